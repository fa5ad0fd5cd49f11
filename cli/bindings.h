/* A formula and its inputs, as arguments give them: NAME=FILE or NAME=NUMBER. */
#ifndef KW_CLI_BINDINGS_H
#define KW_CLI_BINDINGS_H

#include "input.h"

outcome read_formula(const char *text, kw_formula **formula);

/* The length of the name that `text` starts with; 0 if there is none. */
size_t name_length(const char *text);

typedef struct binding {
    char *name;
    kw_role role;
    const char *path; /* NULL for a number */
    double number;
    kw_table *table;
} binding;

/* Zero it first, and release it in any case. */
typedef struct bindings {
    binding *each;
    int count, unnamed;
} bindings;

/* Reads no file yet. Arguments without a name are _1, _2 and so on. */
outcome add_binding(bindings *all, const char *argument, kw_role role);

outcome load_bindings(bindings *all, const csv_settings *csv);

/* Of the j side, it binds this rank's share. */
outcome bind_all(kw_context *context, kw_plan *plan, bool pairwise, const bindings *all);

/* No queued work may still use them. */
void release_bindings(bindings *all);

#endif
