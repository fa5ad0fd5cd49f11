/* fvecs, ivecs and bvecs: each row is its length in 32 bits, then its elements, little-endian. */
#include <inttypes.h>
#include <string.h>

#include "elements.h"

static kw_status cut_off(int64_t row, int32_t length, kw_error *error) {
    return kw_fail(error, KW_INVALID,
                   "it is cut off inside row %" PRId64 ", which should have %" PRId32 " columns",
                   row, length);
}

/* Checking every row's length would read the whole file. A row of another length nearly always
 * shifts those after it, so a few will tell. */
static bool map_rows(const kw_reader *reader, int32_t columns, kw_table *table) {
    enum { CHECKED_ROWS = 16 };
    if (kw_source_map(reader->source, reader->options.map_from, &table->mapping) < 0) return false;
    const int64_t pitch = KW_SIZE_OF(int32_t) + columns * kw_type_size(table->type);
    const int64_t rows = table->mapping.size / pitch;
    bool is_sound = table->mapping.size % pitch == 0;
    for (int64_t row = rows - 1; is_sound && row >= 0; row -= kw_ceil_div(rows, CHECKED_ROWS))
        is_sound = memcmp(table->mapping.data + row * pitch, &columns, sizeof columns) == 0;
    if (!is_sound) kw_mapping_close(&table->mapping);
    table->offset = table->gap = is_sound ? sizeof columns : 0;
    table->shape[0] = is_sound ? rows : 0;
    return is_sound;
}

kw_status kw_vecs_read(const kw_reader *reader, kw_table *table, kw_error *error) {
    int32_t columns;
    kw_status status = kw_source_header(reader->source, &columns, sizeof columns, error);
    if (status) return status;
    if (columns < 1)
        return kw_fail(error, KW_INVALID, "row 0 claims %" PRId32 " columns; the least is 1",
                       columns);
    table->type = reader->format->type;
    table->rank = 2;
    table->shape[1] = columns;
    const int64_t row_size = columns * kw_type_size(table->type);
    if (row_size > kw_source_bound(reader->source)) return cut_off(0, columns, error);
    if (map_rows(reader, columns, table)) return KW_OK;

    for (;;) {
        int64_t got;
        if ((status = kw_source_append(reader->source, &table->elements, row_size, &got, error)))
            return status;
        if (got < row_size) return cut_off(table->shape[0], columns, error);
        const int64_t row = ++table->shape[0];
        int32_t length;
        status = kw_source_read(reader->source, &length, sizeof length, &got, error);
        if (status || got == 0) return status;
        if (got < (int64_t)sizeof length) return cut_off(row, columns, error);
        if (length != columns)
            return kw_fail(error, KW_INVALID,
                           "row %" PRId64 " claims %" PRId32 " columns, but row 0 has %" PRId32,
                           row, length, columns);
    }
}

kw_status kw_vecs_write(const kw_writer *writer, const kw_view *array, kw_error *error) {
    const kw_type type = writer->format->type;
    const int64_t rows = kw_rows_of(array), columns = kw_columns_of(array);
    if (columns < 1 || columns > INT32_MAX)
        return kw_fail(error, KW_INVALID, "%s cannot hold rows of %" PRId64 " columns; use npy",
                       writer->format->name, columns);
    const int32_t length = (int32_t)columns;
    kw_status status = kw_elements_fit(writer, array, type, error);
    for (int64_t row = 0; row < rows && !status; row++) {
        if ((status = kw_sink_write(writer->sink, &length, sizeof length, error))) break;
        status = kw_elements_write(writer->sink, array, row * columns, columns, type, false, error);
    }
    return status;
}
