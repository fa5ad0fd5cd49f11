/* Subcommands and their options: one table gives the parser, the help and the man page. */
#ifndef KW_CLI_ARGUMENTS_H
#define KW_CLI_ARGUMENTS_H

#include <stddef.h>

#include "report.h"

/* Each kind sets a field of its own type. */
typedef enum {
    OPTION_FLAG,    /* bool */
    OPTION_TEXT,    /* const char * */
    OPTION_INTEGER, /* int64_t, from `least` */
    OPTION_SIZE,    /* int64_t: bytes, from a number and perhaps K, M, G or T */
    OPTION_REAL,    /* double, never NaN */
    OPTION_LIST,    /* text_list: the option may be repeated */
    OPTION_CHOICE   /* int64_t: the position in `value`, which reads "one|two|three" */
} option_kind;

/* Zero it first, and free `values` in any case. */
typedef struct text_list {
    const char **values;
    int count;
} text_list;

typedef struct option {
    const char *name;  /* with its dashes; NULL ends a table */
    const char *value; /* what the help calls it */
    option_kind kind;
    size_t offset; /* of its field */
    const char *help;
    int64_t least;
    const char *alias;
} option;

/* A table of options, and where their struct lies in the subcommand's settings. */
typedef struct option_group {
    const option *options;
    size_t offset;
} option_group;

/* The arguments that are not options. */
typedef struct operands {
    char **values;
    int count;
} operands;

typedef struct command {
    const char *name, *summary, *usage;
    const char *details, *examples; /* whole lines; `details` may be NULL */
    option_group groups[4];
    int least_operands, most_operands;
    bool formula_first; /* the first argument may start with a minus sign, and be no option */
    outcome (*run)(operands arguments);
} command;

extern const command map_command, pairwise_command, train_command, predict_command;
extern const command clc_command, knn_command, kmeans_command, devices_command, selftest_command;

/* Sets the fields of `settings` that are given, and leaves the operands in `arguments`. */
outcome parse_arguments(const command *self, operands *arguments, void *settings);

/* The position of `text` in `choices`, which reads "one|two|three"; or -1. */
int64_t find_choice(const char *choices, const char *text);

bool asks_for_help(operands arguments);

#endif
