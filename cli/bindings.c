#include "bindings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

outcome read_formula(const char *text, kw_formula **formula) {
    char message[KW_MESSAGE_SIZE];
    const kw_status status = kw_formula_parse(text, formula, message, sizeof message);
    if (!status) return SUCCESS;
    return status == KW_INVALID ? misuse("%s", message) : fail("%s", message);
}

size_t name_length(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = 0;
    while (isalnum(bytes[length]) || bytes[length] == '_' || bytes[length] >= 0x80)
        length++;
    return isdigit(bytes[0]) ? 0 : length;
}

outcome add_binding(bindings *all, const char *argument, kw_role role) {
    binding *each = realloc(all->each, (size_t)(all->count + 1) * sizeof *each);
    if (!each) return fail("out of memory for the arguments");
    all->each = each;
    binding *added = &each[all->count++];

    const size_t length = name_length(argument);
    const bool named = length > 0 && argument[length] == '=';
    char numbered[16];
    (void)snprintf(numbered, sizeof numbered, "_%d", all->unnamed += !named);
    *added = (binding){strdup(named ? argument : numbered), .role = role};
    if (!added->name) return fail("out of memory for the arguments");
    if (named) added->name[length] = '\0';
    for (const binding *earlier = each; earlier < added; earlier++)
        if (strcmp(earlier->name, added->name) == 0)
            return misuse("%s is given twice", added->name);

    const char *value = named ? argument + length + 1 : argument;
    if (!*value) return misuse("%s needs a file or a number", added->name);
    char *end;
    added->number = strtod(value, &end);
    if (*end) added->path = value;
    return SUCCESS;
}

/* A file that is named twice is read once: it may be large, or a pipe. */
static const binding *first_to_name(const bindings *all, const binding *self) {
    const binding *first = all->each;
    while (!first->path || strcmp(first->path, self->path) != 0)
        first++;
    return first;
}

outcome load_bindings(bindings *all, const csv_settings *csv) {
    for (int i = 0; i < all->count; i++) {
        binding *self = &all->each[i];
        if (self->path && first_to_name(all, self) == self &&
            load_table(self->path, csv, &self->table))
            return FAILURE;
    }
    return SUCCESS;
}

/* CSV cannot say that it holds a vector. Beside a vector, a map's column would broadcast to a
 * square; and a parameter's rows would be a batch. */
static bool stands_for_vector(const bindings *all, const kw_table *table, kw_role role,
                              bool pairwise) {
    if (!kw_table_is_text(table)) return false;
    const bool column = kw_table_shape(table, 1) == 1;
    if (pairwise) return role == KW_ROLE_PARAMETER && (column || kw_table_shape(table, 0) == 1);
    for (int i = 0; i < all->count; i++)
        if (kw_table_rank(all->each[i].table) == 1) return column;
    return false;
}

static kw_status bind_file(kw_context *context, kw_plan *plan, bool pairwise, const bindings *all,
                           const binding *self) {
    const kw_table *table = first_to_name(all, self)->table;
    int32_t rank = kw_table_rank(table);
    int64_t shape[KW_MAX_RANK] = {0}, strides[KW_MAX_RANK] = {0}, offset = 0;
    for (int32_t axis = 0; axis < rank; axis++) {
        shape[axis] = kw_table_shape(table, axis);
        strides[axis] = kw_table_stride(table, axis);
    }
    if (stands_for_vector(all, table, self->role, pairwise)) {
        rank = 1;
        shape[0] *= shape[1];
        strides[0] = 1;
    }
    if (self->role == KW_ROLE_J && rank > 0) {
        const int32_t axis = rank > 2 ? rank - 2 : 0;
        const row_range own = share_of(shape[axis]);
        shape[axis] = own.count;
        offset = own.count ? own.first * strides[axis] : 0;
    }
    kw_array *array = NULL;
    kw_status status = wrap_table(context, table, offset, rank, shape, strides, &array);
    if (!status) status = kw_plan_bind(plan, self->name, self->role, array, NULL);
    kw_array_destroy(array);
    return status;
}

outcome bind_all(kw_context *context, kw_plan *plan, bool pairwise, const bindings *all) {
    kw_status status = KW_OK;
    for (int i = 0; i < all->count && !status; i++) {
        const binding *self = &all->each[i];
        status = self->path ? bind_file(context, plan, pairwise, all, self)
                            : kw_plan_set(plan, self->name, self->number);
    }
    return check(context, status);
}

void release_bindings(bindings *all) {
    for (int i = 0; i < all->count; i++) {
        free(all->each[i].name);
        kw_table_destroy(all->each[i].table);
    }
    free(all->each);
}
