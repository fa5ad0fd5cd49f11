#include "input.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/view.h"
#include "system.h"

const option csv_options[] = {
    {"--columns", "LIST", OPTION_TEXT, offsetof(csv_settings, columns),
     .help = "CSV: columns to use, by name or from 1, as in x,y,5-9"},
    {"--skip", "N", OPTION_INTEGER, offsetof(csv_settings, skip),
     .help = "CSV: lines to pass over at the top"},
    {"--footer", "N", OPTION_INTEGER, offsetof(csv_settings, footer),
     .help = "CSV: lines to leave out at the end"},
    {"--keep-totals", "", OPTION_FLAG, offsetof(csv_settings, keep_totals),
     .help = "CSV: a row that looks like a total is data"},
    {"--header", "auto|no|yes", OPTION_CHOICE, offsetof(csv_settings, header),
     .help = "CSV: whether the first row holds names"},
    {"--separator", "auto|comma|semicolon|tab|space|bar", OPTION_CHOICE,
     offsetof(csv_settings, separator), .help = "CSV: what stands between columns"},
    {"--decimal", "auto|point|comma", OPTION_CHOICE, offsetof(csv_settings, decimal),
     .help = "CSV: the decimal mark"},
    {0}};

/* Reading a small file takes no time, and then nothing hangs on its staying as it is. */
static struct { int64_t map_from, memory_limit; } tables = {(int64_t)1 << 30, INT64_MAX};

void map_large_tables(int64_t memory_limit) {
    tables.map_from = 0;
    tables.memory_limit = memory_limit;
}

static kw_table_options options_for(const csv_settings *csv) {
    kw_table_options options;
    kw_table_options_init(&options, sizeof options);
    options.map_from = tables.map_from;
    options.memory_limit = tables.memory_limit;
    options.columns = csv->columns;
    options.skip = csv->skip;
    options.footer = csv->footer;
    options.keep_totals = csv->keep_totals;
    options.header = csv->header - 1;
    options.separator = (const int32_t[]){0, ',', ';', '\t', ' ', '|'}[csv->separator];
    options.decimal = (const int32_t[]){0, '.', ','}[csv->decimal];
    return options;
}

kw_status try_table(const char *path, const csv_settings *csv, kw_table **table, char *message) {
    const kw_table_options options = options_for(csv);
    return kw_table_load(path, &options, table, message, KW_MESSAGE_SIZE);
}

glimpse glimpse_of(const char *path, const csv_settings *csv) {
    kw_table_options options = options_for(csv);
    options.map_from = 0;
    options.memory_limit = KW_MIB;
    kw_table *table = NULL;
    if (!is_plain_file(path) || kw_table_load(path, &options, &table, NULL, 0))
        return (glimpse){1 << 20, 1 << 24, true};
    const kw_type type = kw_table_type(table);
    glimpse seen = {1, 1, type == KW_F64 || type == KW_I32 || type == KW_I64};
    for (int32_t axis = 0; axis < kw_table_rank(table); axis++) {
        seen.values *= (double)kw_table_shape(table, axis);
        if (axis == 0) seen.rows = seen.values;
    }
    kw_table_destroy(table);
    return seen;
}

outcome load_table(const char *path, const csv_settings *csv, kw_table **table) {
    char message[KW_MESSAGE_SIZE];
    const kw_status status = try_table(path, csv, table, message);
    if (status == KW_LIMIT && strstr(message, "memory limit"))
        return fail("%s; only plain npy, vecs and IDX files of bytes are taken in blocks", message);
    return status ? fail("%s", message) : SUCCESS;
}

kw_status wrap_table(kw_context *context, const kw_table *table, int64_t offset, int32_t rank,
                     const int64_t *shape, const int64_t *strides, kw_array **array) {
    const kw_type type = kw_table_type(table);
    return kw_array_wrap(context, type, rank, shape, strides,
                         (char *)kw_table_data(table) + offset * kw_type_size(type),
                         KW_WRAP_READ_ONLY | (kw_table_is_mapped(table) ? KW_WRAP_MAPPED : 0),
                         array);
}

static int64_t pitch_of(const input *self) {
    return self->rank > 0 ? kw_table_stride(self->table, 0) : 1;
}

static outcome load(kw_context *context, const char *path, const csv_settings *csv, bool is_shared,
                    input *self) {
    if (load_table(path, csv, &self->table)) return FAILURE;
    int64_t shape[] = {1, 1};
    self->rank = kw_table_rank(self->table);
    for (int32_t axis = 0; axis < self->rank; axis++)
        shape[axis > 0] *= self->shape[axis] = kw_table_shape(self->table, axis);
    if (shape[0] > 0 && shape[1] == 0) return fail("%s has rows, but no columns", path);
    self->path = path;
    self->rows = shape[0];
    self->columns = shape[1];
    self->own = is_shared ? share_of(self->rows) : (row_range){0, self->rows};
    shape[0] = self->own.count;
    return check(context,
                 wrap_table(context, self->table, shape[0] ? self->own.first * pitch_of(self) : 0,
                            2, shape, (int64_t[]){pitch_of(self), 1}, &self->array));
}

static bool same_number(double real, int64_t integer) {
    return real >= -0x1p63 && real < 0x1p63 && (int64_t)real == integer && (double)integer == real;
}

/* Reads the array as f64 into `widened`, and lets go of it. */
static outcome widen(kw_context *context, input *self) {
    if (!(self->widened = allocate(self->own.count, self->columns, sizeof(double)))) return FAILURE;
    const kw_status status =
        kw_array_read(self->array, KW_F64, self->widened, self->own.count * self->columns);
    kw_array_destroy(self->array);
    self->array = NULL;
    return check(context, status);
}

static outcome make_points(kw_context *context, input *points) {
    const kw_type type = kw_table_type(points->table);
    if (type != KW_I32 && type != KW_I64) return SUCCESS;
    if (widen(context, points)) return FAILURE;
    const int64_t *given = kw_table_data(points->table);
    const int64_t first = points->own.first * points->columns;
    for (int64_t i = 0; type == KW_I64 && i < points->own.count * points->columns; i++)
        if (!same_number(points->widened[i], given[first + i]))
            return fail("%s: row %" PRId64 " has %" PRId64 ", which f64 cannot hold exactly",
                        points->path, (first + i) / points->columns, given[first + i]);
    const int64_t shape[] = {points->own.count, points->columns};
    return check(context, kw_array_wrap(context, KW_F64, 2, shape, NULL, points->widened,
                                        KW_WRAP_READ_ONLY, &points->array));
}

outcome load_points(kw_context *context, const char *path, const csv_settings *csv, input *points) {
    return load(context, path, csv, false, points) ? FAILURE : make_points(context, points);
}

outcome load_own_points(kw_context *context, const char *path, const csv_settings *csv,
                        input *points) {
    return load(context, path, csv, true, points) ? FAILURE : make_points(context, points);
}

static outcome load_whole_numbers(kw_context *context, const char *path, input *numbers) {
    if (load(context, path, &(csv_settings){0}, false, numbers)) return FAILURE;
    const int64_t count = numbers->rows * numbers->columns;
    if (!(numbers->integers = allocate(count, 1, sizeof(int64_t)))) return FAILURE;
    if (check(context, kw_array_read(numbers->array, KW_I64, numbers->integers, count)))
        return FAILURE;
    if (kw_table_type(numbers->table) == KW_I64) return SUCCESS;
    if (widen(context, numbers)) return FAILURE;
    for (int64_t i = 0; i < count; i++) {
        const int64_t value = numbers->integers[i]; /* past 2^53, CSV may have been rounded */
        if (!same_number(numbers->widened[i], value) || value >= 1LL << 53 || value <= -(1LL << 53))
            return fail("%s: row %" PRId64 " has %.17g, which is not a whole number below 2^53",
                        path, i / numbers->columns, numbers->widened[i]);
    }
    return SUCCESS;
}

outcome check_row_count(const char *path, int64_t rows, const char *owner, int64_t owner_rows) {
    if (rows == owner_rows) return SUCCESS;
    return fail("%s has %" PRId64 " rows, but needs one for each of the %" PRId64 " in %s", path,
                rows, owner_rows, owner);
}

static outcome check_rows(const input *numbers, const input *owner) {
    return check_row_count(numbers->path, numbers->rows, owner->path, owner->rows);
}

outcome load_integers(kw_context *context, const char *path, const input *owner, input *numbers) {
    return load_whole_numbers(context, path, numbers) ? FAILURE : check_rows(numbers, owner);
}

static outcome check_column(const input *numbers, const input *owner) {
    if (numbers->rows == 1 && numbers->columns == owner->rows) return SUCCESS;
    if (numbers->columns == 1) return check_rows(numbers, owner);
    return fail("%s has %" PRId64 " columns, but must have one", numbers->path, numbers->columns);
}

outcome load_column(kw_context *context, const char *path, const input *owner, input *numbers) {
    return load_whole_numbers(context, path, numbers) ? FAILURE : check_column(numbers, owner);
}

outcome load_vector(kw_context *context, const char *path, const input *owner, input *numbers) {
    if (load(context, path, &(csv_settings){0}, false, numbers) || check_column(numbers, owner))
        return FAILURE;
    kw_array_destroy(numbers->array);
    const int64_t stride = numbers->columns == 1 ? pitch_of(numbers) : 1;
    numbers->own = owner->own;
    return check(context, wrap_table(context, numbers->table,
                                     owner->own.count ? owner->own.first * stride : 0, 1,
                                     &owner->own.count, &stride, &numbers->array));
}

outcome check_same_columns(const input *first, const input *second) {
    if (first->columns != second->columns)
        return fail("columns differ: %s has %" PRId64 ", but %s has %" PRId64, first->path,
                    first->columns, second->path, second->columns);
    char name[KW_MESSAGE_SIZE], other[KW_MESSAGE_SIZE];
    for (int64_t i = 0; first->rows > 0 && i < first->columns; i++) {
        kw_table_name(first->table, i, name, sizeof name);
        kw_table_name(second->table, i, other, sizeof other);
        if (!*name || !*other || strcasecmp(name, other) == 0) continue;
        for (int64_t j = 0; j < second->columns; j++) {
            kw_table_name(second->table, j, other, sizeof other);
            if (strcasecmp(name, other) == 0)
                return fail("columns differ: \"%s\" is number %" PRId64 " in %s, but %" PRId64
                            " in %s; list them by name with --columns",
                            name, i + 1, first->path, j + 1, second->path);
        }
    }
    return SUCCESS;
}

void release_input(input *self) {
    kw_array_destroy(self->array);
    kw_table_destroy(self->table);
    free(self->integers);
    free(self->widened);
}
