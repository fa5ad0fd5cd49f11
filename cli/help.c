#include "help.h"

#include <stdio.h>
#include <string.h>

enum { HELP_COLUMN = 24 };

const command overview = {
    .name = "kernweld",
    .summary = "Exact neighbours, k-means, formulas and small networks, on a CPU or a GPU",
    .usage = "kernweld COMMAND [ARGUMENTS]\n"
             "kernweld [COMMAND] --help\n"
             "kernweld --manual | --version\n",
    .details = "Files are npy, CSV, IDX, fvecs, ivecs or bvecs, plain or gzipped, and - is\n"
               "standard input. The result goes to standard output as CSV, or to -o FILE, whole\n"
               "or not at all. Summaries and progress go to standard error. The exit status is\n"
               "0, 1 for a failure, or 2 for wrong usage. --manual writes the man page.\n",
    .examples = "kernweld knn base.npy queries.csv -k 10\n"
                "kernweld knn train.npy test.npy -k 5 --labels train-y.npy -o predicted.csv\n"
                "kernweld kmeans images.npy -k 100 --plot centres.png\n"
                "kernweld map 'a*b + 1' a=a.npy b=b.csv\n"
                "kernweld train prices.csv --target close --window 32 -o prices.safetensors\n"};

static void print_indented(const char *lines) {
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        printf("  %.*s\n", (int)(end - lines), lines);
}

static void print_details_and_examples(const command *self) {
    if (self->details) printf("\n%s", self->details);
    printf("\nExamples:\n");
    print_indented(self->examples);
}

static void print_option(const option *self) {
    const int used = printf("  %s%s%s %s", self->alias ? self->alias : "", self->alias ? ", " : "",
                            self->name, self->value);
    const bool fits = used < HELP_COLUMN;
    printf("%s%*s%s\n", fits ? "" : "\n", HELP_COLUMN - (fits ? used : 0), "", self->help);
}

void print_overview(const command *const *commands) {
    printf("%s.\n\nUsage:\n", overview.summary);
    print_indented(overview.usage);
    printf("\nCommands:\n");
    for (; *commands; commands++)
        printf("  %-10s%s\n", (*commands)->name, (*commands)->summary);
    print_details_and_examples(&overview);
}

void print_help(const command *self) {
    printf("Usage: kernweld %s %s\n\n%s.\n\nOptions:\n", self->name, self->usage, self->summary);
    for (int group = 0; group < COUNT_OF(self->groups); group++)
        for (const option *entry = self->groups[group].options; entry && entry->name; entry++)
            print_option(entry);
    print_details_and_examples(self);
}

void print_version(void) {
    const int version = kw_version();
    printf("kernweld %d.%d.%d", version / 10000, version / 100 % 100, version % 100);
}
