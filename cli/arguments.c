#include "arguments.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static outcome set_integer(const option *self, const char *text, int64_t *field) {
    char *end;
    errno = 0;
    *field = strtoll(text, &end, 10);
    if (end == text || *end || errno)
        return misuse("%s takes a whole number of 64 bits, not \"%s\"", self->name, text);
    if (*field < self->least)
        return misuse("%s is %s, but must be at least %" PRId64, self->name, text, self->least);
    return SUCCESS;
}

static outcome set_real(const option *self, const char *text, double *field) {
    char *end;
    *field = strtod(text, &end);
    if (end == text || *end || isnan(*field))
        return misuse("%s takes a number, not \"%s\"", self->name, text);
    return SUCCESS;
}

static outcome set_size(const option *self, const char *text, int64_t *field) {
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
    if (end[unit != NULL] || !(bytes >= 1 && bytes < 0x1p63))
        return misuse("%s takes a size such as 500M or 1.5G, not \"%s\"", self->name, text);
    *field = (int64_t)bytes;
    return SUCCESS;
}

int64_t find_choice(const char *choices, const char *text) {
    for (int64_t position = 0; *choices; position++) {
        const size_t length = strcspn(choices, "|");
        if (strlen(text) == length && strncmp(choices, text, length) == 0) return position;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

static outcome set_choice(const option *self, const char *text, int64_t *field) {
    if ((*field = find_choice(self->value, text)) >= 0) return SUCCESS;
    return misuse("%s takes %s, not \"%s\"", self->name, self->value, text);
}

static outcome append(const char *text, text_list *field) {
    const char **values = realloc(field->values, (size_t)(field->count + 1) * sizeof *values);
    if (!values) return fail("out of memory for the arguments");
    field->values = values;
    values[field->count++] = text;
    return SUCCESS;
}

static outcome set_value(const option *self, const char *text, void *field) {
    if (self->kind == OPTION_INTEGER) return set_integer(self, text, field);
    if (self->kind == OPTION_SIZE) return set_size(self, text, field);
    if (self->kind == OPTION_REAL) return set_real(self, text, field);
    if (self->kind == OPTION_CHOICE) return set_choice(self, text, field);
    if (self->kind == OPTION_LIST) return append(text, field);
    *(const char **)field = text;
    return *text ? SUCCESS : misuse("%s needs a value", self->name);
}

/* Whether `argument` is this option. `attached` is the value in "--name=value" or "-k5", or NULL.
 * Abbreviations are not taken, since a later option could make one ambiguous. */
static bool matches(const char *name, const char *argument, const char **attached) {
    if (!name || strncmp(argument, name, strlen(name)) != 0) return false;
    const char *rest = argument + strlen(name);
    *attached = *rest ? rest + (*rest == '=') : NULL;
    return !*rest || *rest == '=' || name[1] != '-';
}

/* Takes the option at `*position`, and leaves that at the last argument that it used. */
static outcome take_option(const command *self, operands arguments, int *position, char *settings) {
    const char *argument = arguments.values[*position], *value;
    for (int group = 0; group < COUNT_OF(self->groups); group++)
        for (const option *entry = self->groups[group].options; entry && entry->name; entry++) {
            if (!matches(entry->name, argument, &value) && !matches(entry->alias, argument, &value))
                continue;
            void *field = settings + self->groups[group].offset + entry->offset;
            if (entry->kind == OPTION_FLAG) {
                *(bool *)field = true;
                return value ? misuse("%s takes no value", entry->name) : SUCCESS;
            }
            if (!value && ++*position == arguments.count)
                return misuse("%s needs a value", entry->name);
            return set_value(entry, value ? value : arguments.values[*position], field);
        }
    return misuse("%s has no option %s", self->name, argument);
}

/* Options of one letter are told from a formula such as "-a*b" by their length. */
static bool is_leading_formula(const command *self, int position, const char *argument) {
    return self->formula_first && position == 0 && strlen(argument) > 2 && argument[1] != '-';
}

outcome parse_arguments(const command *self, operands *arguments, void *settings) {
    int kept = 0;
    bool options_ended = false;
    outcome result = SUCCESS;
    for (int i = 0; i < arguments->count; i++) {
        char *argument = arguments->values[i];
        if (options_ended || argument[0] != '-' || !argument[1] ||
            is_leading_formula(self, i, argument))
            arguments->values[kept++] = argument;
        else if (strcmp(argument, "--") == 0)
            options_ended = true;
        else if ((result = take_option(self, *arguments, &i, settings)))
            return result;
    }
    arguments->count = kept;
    if (kept < self->least_operands)
        return misuse("too few arguments for: kernweld %s %s", self->name, self->usage);
    if (kept > self->most_operands)
        return misuse("\"%s\" is one argument too many", arguments->values[self->most_operands]);
    return SUCCESS;
}

bool asks_for_help(operands arguments) {
    for (int i = 0; i < arguments.count && strcmp(arguments.values[i], "--") != 0; i++)
        if (strcmp(arguments.values[i], "--help") == 0 || strcmp(arguments.values[i], "-h") == 0)
            return true;
    return false;
}
