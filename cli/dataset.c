#include "dataset.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

static bool is_number(const char *text) {
    return *text && !text[strspn(text, "0123456789")];
}

static outcome check_samples(const char *path, const kw_table *table) {
    const int32_t rank = kw_table_rank(table);
    if (rank < 1 || rank > 1 + KW_MAX_SAMPLE_RANK)
        return fail("%s has %d axes, but samples need 1 to %d", path, rank, 1 + KW_MAX_SAMPLE_RANK);
    for (int32_t axis = 0; axis < rank; axis++)
        if (kw_table_shape(table, axis) == 0) return fail("%s has no samples", path);
    return SUCCESS;
}

static bool is_wide(kw_type type) {
    return type == KW_F64 || type == KW_I32 || type == KW_I64;
}

static kw_type held_type(const row_set *rows) {
    return rows->singles ? KW_F32 : KW_F64;
}

static void *address_of(const row_set *rows, int64_t row) {
    if (rows->singles) return rows->singles + row * rows->width;
    return rows->values + row * rows->width;
}

/* Reads `count` rows from `first`, which lie together in the table. */
static outcome read_run(kw_context *context, const kw_table *table, row_set *rows, int64_t first,
                        int64_t count) {
    const int64_t shape[] = {count, rows->width}, strides[] = {kw_table_stride(table, 0), 1};
    kw_array *array = NULL;
    kw_status status = wrap_table(context, table, (data_row(rows, first) - 1) * strides[0], 2,
                                  shape, strides, &array);
    if (!status)
        status =
            kw_array_read(array, held_type(rows), address_of(rows, first), count * rows->width);
    kw_array_destroy(array);
    return check(context, status);
}

static outcome read_rows(kw_context *context, const char *path, const kw_table *table,
                         const split *chosen, bool may_narrow, row_set *rows) {
    const int32_t rank = kw_table_rank(table);
    *rows = (row_set){chosen ? chosen->own_learnt + chosen->own_held : kw_table_shape(table, 0),
                      1,
                      rank > 1 ? rank - 1 : 1,
                      {1},
                      kw_table_type(table),
                      .numbers = chosen ? chosen->rows : NULL};
    for (int32_t axis = 1; axis < rank; axis++)
        rows->width *= rows->shape[axis - 1] = kw_table_shape(table, axis);
    if (may_narrow && !is_wide(rows->type))
        rows->singles = allocate(rows->count, rows->width, sizeof(float));
    else
        rows->values = allocate(rows->count, rows->width, sizeof(double));
    if (!rows->singles && !rows->values) return FAILURE;
    for (int64_t first = 0, end = 1; first < rows->count; first = end++) {
        while (end < rows->count && data_row(rows, end) == data_row(rows, end - 1) + 1)
            end++;
        if (read_run(context, table, rows, first, end - first)) return FAILURE;
    }
    for (int64_t i = 0; i < rows->count * rows->width; i++)
        if (!isfinite(value_at(rows, i)))
            return fail("%s: data row %" PRId64 " has a value that is missing or not finite", path,
                        data_row(rows, i / rows->width));
    return SUCCESS;
}

/* Picks the inputs and then the target, where it can, so that other columns may hold anything. */
static outcome load_columns(const data_source *source, kw_table **table, bool *target_is_last) {
    csv_settings csv = source->csv;
    const char *inputs = csv.columns ? csv.columns : source->usual_columns;
    if (!inputs && !(source->target && source->is_series))
        return load_table(source->path, &csv, table);

    const char *parts[] = {inputs ? inputs : "", inputs && source->target ? "," : "",
                           source->target ? source->target : ""};
    const int64_t size = (int64_t)(strlen(parts[0]) + strlen(parts[2]));
    char *list = allocate(size + 2, 1, 1), message[KW_MESSAGE_SIZE], unused[KW_MESSAGE_SIZE];
    if (!list) return FAILURE;
    (void)snprintf(list, (size_t)size + 2, "%s%s%s", parts[0], parts[1], parts[2]);
    csv.columns = list;
    *target_is_last = !try_table(source->path, &csv, table, message);
    free(list);
    if (*target_is_last) return SUCCESS;
    const bool is_binary = !source->csv.columns && strcmp(source->path, "-") != 0 &&
                           !try_table(source->path, &source->csv, table, unused) &&
                           !kw_table_is_text(*table);
    return is_binary ? SUCCESS : fail("%s", message);
}

static outcome find_target(const data_source *source, const kw_table *table, int64_t columns,
                           int64_t *target) {
    char name[KW_MESSAGE_SIZE];
    for (*target = 0; *target < columns; ++*target) {
        kw_table_name(table, *target, name, sizeof name);
        if (strcasecmp(name, source->target) == 0) return SUCCESS;
    }
    *target = is_number(source->target) ? strtoll(source->target, NULL, 10) - 1 : -1;
    if (*target >= 0 && *target < columns) return SUCCESS;
    return fail("%s has no column \"%s\"", source->path, source->target);
}

/* Whether a column is the target's, which may have been picked twice from a CSV file. */
static bool repeats(const kw_table *table, int64_t column, int64_t target) {
    char name[KW_MESSAGE_SIZE], other[KW_MESSAGE_SIZE];
    kw_table_name(table, column, name, sizeof name);
    kw_table_name(table, target, other, sizeof other);
    bool same = strcmp(name, other) == 0;
    const double *values = kw_table_data(table);
    for (int64_t row = 0; same && row < kw_table_shape(table, 0);
         row++, values += kw_table_stride(table, 0))
        same = values[column] == values[target];
    return same;
}

static outcome copy_column(const row_set *all, int64_t column, row_set *copy) {
    *copy = (row_set){all->count, 1, 1, {1}, all->type, .numbers = all->numbers};
    if (!(copy->values = allocate(all->count, 1, sizeof(double)))) return FAILURE;
    for (int64_t row = 0; row < all->count; row++)
        copy->values[row] = value_at(all, row * all->width + column);
    return SUCCESS;
}

/* In place, for which `columns` must rise. */
static void keep_columns(row_set *rows, const int64_t *columns, int64_t count) {
    for (int64_t row = 0, to = 0; row < rows->count; row++)
        for (int64_t i = 0; i < count; i++, to++) {
            const int64_t from = row * rows->width + columns[i];
            if (rows->singles)
                rows->singles[to] = rows->singles[from];
            else
                rows->values[to] = rows->values[from];
        }
    rows->width = rows->shape[0] = count;
}

/* `columns` may be NULL for the first `count`. */
static outcome list_names(const kw_table *table, const int64_t *columns, int64_t count,
                          char **names) {
    enum { MOST = KW_MODEL_NOTES_SIZE / 2 };
    char *list = allocate(MOST, 1, 1), name[KW_MESSAGE_SIZE];
    if (!list) return FAILURE;
    bool usable = true;
    for (int64_t i = 0, length = 0; usable && i < count; i++) {
        kw_table_name(table, columns ? columns[i] : i, name, sizeof name);
        length += snprintf(list + length, (size_t)(MOST - length), "%s%s", i ? "," : "", name);
        usable = length < MOST && name[strspn(name, "0123456789-")] && !strpbrk(name, ",\r\n");
    }
    if (usable)
        *names = list;
    else
        free(list);
    return SUCCESS;
}

/* Replaces x, which is the whole table, with its inputs, and sets y. */
static outcome split_off_target(const data_source *source, const kw_table *table, int64_t target,
                                bool was_picked, dataset *data) {
    const int64_t width = data->x.width;
    int64_t *inputs = allocate(width, 1, sizeof *inputs), count = 0;
    if (!inputs) return FAILURE;
    for (int64_t column = 0; column < width; column++)
        if (was_picked ? !repeats(table, column, target) : column != target && !source->is_series)
            inputs[count++] = column;
    if (source->is_series) inputs[count++] = target;
    const bool failed = count == 0 ? fail("%s has no column besides the target", source->path)
                                   : copy_column(&data->x, target, &data->y) ||
                                         list_names(table, inputs, count, &data->names);
    if (!failed) keep_columns(&data->x, inputs, count);
    free(inputs);
    return failed ? FAILURE : SUCCESS;
}

static outcome divide(const data_source *source, const kw_table *table, bool target_is_last,
                      dataset *data) {
    if (!source->target && !source->is_series)
        return list_names(table, NULL, data->x.width, &data->names);
    if (data->x.rank > 1) return fail("%s is not a table with columns", source->path);
    int64_t target = data->x.width - 1;
    if (!source->target && target > 0)
        return fail("%s has several columns: name one with --target", source->path);
    if (source->target && !target_is_last && find_target(source, table, data->x.width, &target))
        return FAILURE;
    return split_off_target(source, table, target, target_is_last, data);
}

static outcome load_labels(kw_context *context, const data_source *source, int64_t rows,
                           dataset *data) {
    kw_table *table = NULL;
    const bool failed =
        load_table(source->labels, &(csv_settings){0}, &table) ||
        check_samples(source->labels, table) ||
        check_row_count(source->labels, kw_table_shape(table, 0), source->path, rows) ||
        read_rows(context, source->labels, table, source->split, false, &data->y);
    kw_table_destroy(table);
    return failed ? FAILURE : SUCCESS;
}

outcome load_dataset(kw_context *context, const data_source *source, dataset *data) {
    kw_table *table = NULL;
    bool target_is_last = false;
    const bool failed =
        load_columns(source, &table, &target_is_last) || check_samples(source->path, table) ||
        (source->split && draw_split(source->split, kw_table_shape(table, 0))) ||
        read_rows(context, source->path, table, source->split, !source->is_series, &data->x) ||
        divide(source, table, target_is_last, data);
    const int64_t rows = kw_table_shape(table, 0);
    kw_table_destroy(table);
    if (failed) return FAILURE;
    return source->labels ? load_labels(context, source, rows, data) : SUCCESS;
}

void release_dataset(dataset *data) {
    free(data->x.values);
    free(data->x.singles);
    free(data->y.values);
    free(data->names);
    *data = (dataset){0};
}

outcome reshape_rows(row_set *rows, const char *path, int32_t rank, const int64_t *shape) {
    double width = 1;
    for (int32_t axis = 0; axis < rank; axis++)
        width *= (double)shape[axis];
    if (width != (double)rows->width)
        return fail("%s has %" PRId64 " values a sample, but the network needs %.0f", path,
                    rows->width, width);
    rows->rank = rank;
    memcpy(rows->shape, shape, (size_t)rank * sizeof *shape);
    return SUCCESS;
}

void swap_rows(row_set *rows, int64_t one, int64_t other) {
    double *a = rows->values + one * rows->width, *b = rows->values + other * rows->width;
    for (int64_t i = 0; i < rows->width; i++) {
        const double held = a[i];
        a[i] = b[i];
        b[i] = held;
    }
}

outcome upload_rows(kw_context *context, const row_set *rows, int64_t first, int64_t count,
                    kw_array **array) {
    int64_t shape[1 + KW_MAX_SAMPLE_RANK] = {count};
    memcpy(shape + 1, rows->shape, sizeof rows->shape);
    const kw_type type = is_wide(rows->type) ? KW_F64 : KW_F32;
    char device[KW_MESSAGE_SIZE];
    kw_context_device(context, device, sizeof device, NULL, 0);
    if (type == held_type(rows) && strncmp(device, "cpu", 3) == 0)
        return check(context, kw_array_wrap(context, type, 1 + rows->rank, shape, NULL,
                                            address_of(rows, first), KW_WRAP_READ_ONLY, array));
    kw_status status = kw_array_create(context, type, 1 + rows->rank, shape, array);
    if (!status)
        status =
            kw_array_write(*array, held_type(rows), address_of(rows, first), count * rows->width);
    return check(context, status);
}
