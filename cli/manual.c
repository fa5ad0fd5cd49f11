#include "manual.h"

#include <stdio.h>

#include "devices.h"
#include "help.h"
#include "input.h"

/* Tables of options that have a section to themselves. */
static const struct {
    const option *options;
    const char *title;
} SHARED[] = {{csv_options, "CSV OPTIONS"}, {device_options, "DEVICE OPTIONS"}};

static const char ENDING[] = ".SH ENVIRONMENT\n"
                             ".TP\n.B KERNWELD_DEVICE\nThe device to take in place of auto.\n"
                             ".TP\n.B KERNWELD_MPI\n0 to work alone under an MPI launcher, or 1 to "
                             "work as a rank under any.\n"
                             ".SH SEE ALSO\n"
                             "The whole manual is installed in\n.IR share/doc/kernweld/docs "
                             ":\nbegin with\n.IR command.md .\n";

/* Escapes whatever roff would act on, or would set as another character. */
static void print_text(const char *text) {
    for (const char *next = text; *next; next++)
        if (*next == '-')
            printf("\\-");
        else if (*next == '\\')
            printf("\\e");
        else if (*next == '\'')
            printf("\\(aq");
        else if (*next == '.' && (next == text || next[-1] == '\n'))
            printf("\\&.");
        else
            putchar(*next);
}

static void print_between(const char *before, const char *text, const char *after) {
    printf("%s", before);
    print_text(text);
    printf("%s", after);
}

static void print_options(const option *options) {
    for (const option *entry = options; entry && entry->name; entry++) {
        printf(".TP\n");
        if (entry->alias) print_between("\\fB", entry->alias, "\\fR, ");
        print_between("\\fB", entry->name, "\\fR");
        if (*entry->value) print_between(" \\fI", entry->value, "\\fR");
        print_between("\n", entry->help, "\n");
    }
}

static const char *shared_title(const option *options) {
    for (int i = 0; i < COUNT_OF(SHARED); i++)
        if (SHARED[i].options == options) return SHARED[i].title;
    return NULL;
}

static void print_command(const command *self) {
    printf(".SS kernweld %s ", self->name);
    print_between("\\fR", self->usage, "\n");
    print_between("", self->summary, ".\n");
    if (self->details) print_text(self->details);
    for (int group = 0; group < COUNT_OF(self->groups); group++) {
        const char *title = shared_title(self->groups[group].options);
        if (title)
            printf(".TP\n.B %s\nsee that section\n", title);
        else
            print_options(self->groups[group].options);
    }
    print_between(".PP\nExamples:\n.IP \"\" 2\n.nf\n", self->examples, ".fi\n");
}

void print_manual(const command *const *commands) {
    printf(".TH KERNWELD 1 \"\" \"");
    print_version();
    printf("\"\n.nh\n.ad l\n");
    print_between(".SH NAME\nkernweld \\- ", overview.summary, "\n");
    print_between(".SH SYNOPSIS\n.nf\n", overview.usage, ".fi\n");
    print_between(".SH DESCRIPTION\n", overview.details, ".SH COMMANDS\n");
    for (; *commands; commands++)
        print_command(*commands);
    for (int i = 0; i < COUNT_OF(SHARED); i++) {
        printf(".SH %s\n", SHARED[i].title);
        print_options(SHARED[i].options);
    }
    print_between(".SH EXAMPLES\n.nf\n", overview.examples, ".fi\n");
    printf("%s", ENDING);
}
