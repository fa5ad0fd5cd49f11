/* The public functions for reading. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_modes.h"
#include "format.h"
#include "report.h"
#include "runtime/options.h"

static const kw_table_options defaults = {.size = sizeof(kw_table_options),
                                          .memory_limit = INT64_MAX,
                                          .header = -1,
                                          .map_from = INT64_MAX};

void KW_CALL kw_table_options_init(kw_table_options *options, int64_t size) {
    kw_options_init(options, size, &defaults);
}

static bool is_unset_or_in(int32_t character, const char *choices) {
    return character >= 0 && character < 128 && strchr(choices, character);
}

static kw_status check_options(const kw_table_options *options, kw_error *error) {
    if (options->memory_limit < 1)
        return kw_fail(error, KW_INVALID, "memory_limit is %" PRId64 "; the least is 1",
                       options->memory_limit);
    if (options->skip < 0)
        return kw_fail(error, KW_INVALID, "skip is %" PRId64 "; the least is 0", options->skip);
    if (options->footer < 0)
        return kw_fail(error, KW_INVALID, "footer is %" PRId64 "; the least is 0", options->footer);
    if (options->header < -1 || options->header > 1)
        return kw_fail(error, KW_INVALID, "header is %" PRId64 ", not -1, 0 or 1", options->header);
    if (!is_unset_or_in(options->separator, ",;|\t "))
        return kw_fail(error, KW_INVALID,
                       "separator is character %" PRId32
                       ", not a comma, semicolon, bar, tab or space",
                       options->separator);
    if (!is_unset_or_in(options->decimal, ".,"))
        return kw_fail(error, KW_INVALID, "decimal is character %" PRId32 ", not a point or comma",
                       options->decimal);
    return KW_OK;
}

static kw_status read_table(kw_reader *reader, const char *path, kw_table *table, kw_error *error) {
    kw_status status = check_options(&reader->options, error);
    if (status) return status;
    const bool is_limited = reader->options.memory_limit < INT64_MAX;
    if ((status = kw_source_open(path, is_limited, &reader->source, error))) return status;
    if ((status = kw_format_find(reader->options.format, path, kw_source_head(reader->source),
                                 &reader->format, error)))
        return status;
    if (reader->options.columns && !reader->format->separator)
        return kw_fail(error, KW_INVALID, "columns can be picked from CSV, but this is %s",
                       reader->format->name);
    table->is_text = reader->format->separator != 0;
    table->elements.limit = reader->options.memory_limit;
    table->names.limit = table->name_starts.limit = INT64_MAX; /* bounded by the text */
    if ((status = reader->format->read(reader, table, error))) return status;
    kw_bytes_trim(&table->elements);
    return kw_bytes_reserve(&table->elements, 0, error);
}

static kw_status load(const char *path, const kw_table_options *options, kw_table **table,
                      kw_error *error) {
    if (table) *table = NULL;
    if (!path || !table) return kw_fail(error, KW_INVALID, "path and table must not be NULL");
    kw_reader reader = {.options = defaults};
    kw_status status = kw_options_read(&reader.options, options, "kw_table_options", error);
    if (status) return status;
    kw_table *loaded = calloc(1, sizeof *loaded);
    if (!loaded) return kw_fail(error, KW_NO_MEMORY, "out of memory");
    kw_float_modes callers;
    kw_float_modes_enter(&callers);
    status = read_table(&reader, path, loaded, error);
    kw_float_modes_leave(&callers);
    kw_source_close(reader.source);
    if (status)
        kw_table_destroy(loaded);
    else
        *table = loaded;
    return status;
}

kw_status KW_CALL kw_table_load(const char *path, const kw_table_options *options, kw_table **table,
                                char *message, int64_t message_size) {
    kw_error error;
    const char *name = path && strcmp(path, "-") == 0 ? "standard input" : path;
    return kw_io_report(load(path, options, table, &error), name, &error, message, message_size);
}

void KW_CALL kw_table_destroy(kw_table *table) {
    if (!table) return;
    kw_mapping_close(&table->mapping);
    free(table->elements.data);
    free(table->names.data);
    free(table->name_starts.data);
    free(table);
}

kw_type KW_CALL kw_table_type(const kw_table *table) {
    return table ? table->type : -1;
}

int32_t KW_CALL kw_table_rank(const kw_table *table) {
    return table ? table->rank : -1;
}

int64_t KW_CALL kw_table_shape(const kw_table *table, int32_t axis) {
    return table && axis >= 0 && axis < table->rank ? table->shape[axis] : -1;
}

void *KW_CALL kw_table_data(const kw_table *table) {
    if (kw_table_is_mapped(table)) return table->mapping.data + table->offset;
    return table ? table->elements.data : NULL;
}

int32_t KW_CALL kw_table_is_mapped(const kw_table *table) {
    return table && table->mapping.data;
}

int64_t KW_CALL kw_table_stride(const kw_table *table, int32_t axis) {
    if (kw_table_shape(table, axis) < 0) return -1;
    const kw_view all = kw_view_dense(NULL, table->type, table->rank, table->shape);
    return all.strides[axis] + (axis == 0 ? table->gap / kw_type_size(table->type) : 0);
}

int32_t KW_CALL kw_table_is_text(const kw_table *table) {
    return table && table->is_text;
}

void KW_CALL kw_table_name(const kw_table *table, int64_t column, char *name, int64_t name_size) {
    const bool named =
        table && column >= 0 && column < table->name_starts.size / (int64_t)sizeof(int64_t);
    kw_text_copy(name, name_size,
                 named ? table->names.data + ((const int64_t *)table->name_starts.data)[column]
                       : "");
}
