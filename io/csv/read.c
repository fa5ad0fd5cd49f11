/* Reads CSV and TSV as a matrix of f64. */
#include <inttypes.h>
#include <stdlib.h>

#include "ascii.h"
#include "csv/layout.h"
#include "decimal.h"
#include "utf16.h"

/* What the numbers so far say about the decimal mark. */
typedef struct decimal_mark {
    char character; /* or 0, before the first */
    bool certain;   /* it cannot be a thousands separator */
    int64_t line;   /* of the first, or 0 if the options gave it */
    kw_cell cell;
} decimal_mark;

typedef struct csv_file {
    kw_bytes text;
    kw_layout layout;
    kw_bytes picked;
    decimal_mark mark;
} csv_file;

/* Leaves `text` as UTF-8 that ends in its only NUL. */
static kw_status read_text(kw_source *source, kw_bytes *text, kw_error *error) {
    const unsigned char *head = kw_source_head(source);
    const bool utf16 = memcmp(head, "\xFF\xFE", 2) == 0 || memcmp(head, "\xFE\xFF", 2) == 0;
    kw_status status = KW_OK;
    bool binary = false;
    for (int64_t got = KW_MIB; got == KW_MIB && !binary;) {
        if ((status = kw_source_append(source, text, KW_MIB, &got, error))) return status;
        binary = !utf16 && memchr(text->data + text->size - got, 0, (size_t)got);
    }
    if (utf16) {
        const kw_bytes wide = *text;
        *text = (kw_bytes){.limit = wide.limit};
        status = kw_utf16_decode(text, &wide, error);
        free(wide.data);
        if (status) return status;
        binary = memchr(text->data, 0, (size_t)text->size);
    }
    if (binary)
        return kw_fail(error, KW_INVALID,
                       "it has zero bytes, so it is not CSV; a binary file must be npy or IDX, or "
                       "end in .fvecs, .ivecs or .bvecs");
    return kw_bytes_append(text, "", 1, error);
}

/* Whether a number such as 1,234 or 12.500 could be a whole one with its thousands set apart. Only
 * files with semicolons come from places where a point does that. */
static bool could_be_grouped(kw_cell cell, const char *mark, char separator) {
    const char *digits = cell.begin + !kw_is_digit(*cell.begin);
    return (*mark == ',' || separator == ';') && mark > digits && mark - digits <= 3 &&
           *digits != '0' && cell.end - mark == 4 && kw_is_digit(mark[1]) && kw_is_digit(mark[2]);
}

static kw_status note_mark(csv_file *file, kw_cell cell, const char *at, kw_error *error) {
    decimal_mark *mark = &file->mark;
    const int64_t line = file->layout.row.line;
    if (!mark->character) *mark = (decimal_mark){.character = *at, .line = line, .cell = cell};
    if (*at == mark->character) {
        mark->certain = !could_be_grouped(cell, at, file->layout.cursor.separator);
        return KW_OK;
    }
    if (mark->line == 0)
        return kw_fail(error, KW_INVALID,
                       "line %" PRId64 " has \"%.*s\", but the option decimal is '%c'; remove any "
                       "thousands separators",
                       line, kw_cell_shown(cell), cell.begin, mark->character);
    return kw_fail(error, KW_INVALID,
                   "line %" PRId64 " has \"%.*s\", but line %" PRId64
                   " has \"%.*s\": use one decimal mark, and no thousands separators",
                   line, kw_cell_shown(cell), cell.begin, mark->line, kw_cell_shown(mark->cell),
                   mark->cell.begin);
}

/* Why a cell that is not empty is no number. */
static const char *diagnose(kw_cell cell) {
    int64_t digits = 0, exponents = 0, groupers = 0, others = 0;
    for (const char *at = cell.begin + (*cell.begin == '-'); at < cell.end; at++) {
        if (kw_is_digit(*at))
            digits++;
        else if (strchr("., '\xC2\xA0\xE2\x80\xAF", *at)) /* with the bytes of no-break spaces */
            groupers++;
        else if (kw_lower(*at) == 'e' && kw_is_digit(at[1 + (at[1] == '+')]))
            exponents++;
        else
            others += !(*at == '+' && exponents > 0);
    }
    if (digits > 3 && groupers > 0 && exponents + others == 0)
        return "remove any thousands separators, or leave it out with the option columns";
    if (digits > 3 && exponents == 1 && others == 0) return "the largest is about 1.8e308";
    return "write nan for a missing value, or leave text out with the option columns";
}

static kw_status bad_cell(const kw_layout *layout, int64_t column, kw_error *error) {
    const kw_row *row = &layout->row;
    const kw_cell cell = kw_row_cell(row, column);
    if (kw_cell_is_empty(cell))
        return kw_fail(error, KW_INVALID,
                       "line %" PRId64 ", column %" PRId64
                       " is empty; write nan for a missing value",
                       row->line, column + 1);
    return kw_fail(error, KW_INVALID,
                   "line %" PRId64 ", column %" PRId64 ": \"%.*s\" is not a number; %s", row->line,
                   column + 1, kw_cell_shown(cell), cell.begin, diagnose(cell));
}

static kw_status append_row(csv_file *file, kw_table *table, kw_error *error) {
    const kw_row *row = &file->layout.row;
    const int64_t *picked = (const int64_t *)file->picked.data;
    const int64_t columns = table->shape[1], size = columns * (int64_t)sizeof(double);
    kw_status status = kw_bytes_reserve(&table->elements, size, error);
    if (status) return status;
    double *values = (double *)(table->elements.data + table->elements.size);
    for (int64_t i = 0; i < columns; i++) {
        const kw_cell cell = row->cells[picked[i]];
        kw_decimal number;
        if (!kw_decimal_read(cell.begin, cell.end, &number))
            return bad_cell(&file->layout, picked[i], error);
        if (number.mark && (*number.mark != file->mark.character || !file->mark.certain) &&
            (status = note_mark(file, cell, number.mark, error)))
            return status;
        values[i] = number.value;
    }
    table->elements.size += size;
    table->shape[0]++;
    return KW_OK;
}

static kw_status read_rows(csv_file *file, bool all_columns, kw_table *table, kw_error *error) {
    kw_layout *layout = &file->layout;
    kw_row *row = &layout->row;
    const int64_t first_line = layout->header.count > 0 ? layout->header.line : row->line;
    /* Columns that are not picked may be empty in the first row alone. */
    const int64_t most = all_columns ? layout->width : kw_max(layout->width, row->count);
    while (row->count > 0) {
        const int64_t found = row->width > most ? row->width : row->count;
        if (found < layout->width || row->width > most)
            return kw_fail(error, KW_INVALID,
                           "line %" PRId64 " has %" PRId64 " column%s, but line %" PRId64
                           " has %" PRId64,
                           row->line, found, found == 1 ? "" : "s", first_line, layout->width);
        if (layout->width == 1 && row->after_gap && table->shape[0] > 0)
            return kw_fail(error, KW_INVALID,
                           "line %" PRId64 " comes after an empty line, which in a single column "
                           "could be a missing value; remove it, or write nan",
                           row->line);
        kw_status status = append_row(file, table, error);
        if (status) return status;
        if (all_columns && row->filled > table->shape[1])
            return kw_fail(error, KW_INVALID,
                           "line %" PRId64 " has a value in a column that starts empty", row->line);
        if ((status = kw_row_read(&layout->cursor, row, error))) return status;
    }
    const decimal_mark *mark = &file->mark;
    if (mark->character && !mark->certain)
        return kw_fail(error, KW_INVALID,
                       "in \"%.*s\" on line %" PRId64
                       ", the '%c' could mark decimals or thousands; "
                       "set the option decimal, or remove the thousands separators",
                       kw_cell_shown(mark->cell), mark->cell.begin, mark->line, mark->character);
    return KW_OK;
}

static kw_status read_file(csv_file *file, const kw_reader *reader, kw_table *table,
                           kw_error *error) {
    const kw_table_options *options = &reader->options;
    kw_status status = read_text(reader->source, &file->text, error);
    if (status) return status;
    const char *text = file->text.data;
    if (strncmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3; /* a byte-order mark */
    if ((status = kw_layout_find(&file->layout, text, options, error))) return status;
    if ((status = kw_layout_pick(&file->layout, options->columns, &file->picked, table, error)))
        return status;
    table->type = KW_F64;
    table->rank = 2;
    table->shape[1] = file->picked.size / (int64_t)sizeof(int64_t);
    return read_rows(file, !options->columns, table, error);
}

kw_status kw_csv_read(const kw_reader *reader, kw_table *table, kw_error *error) {
    const kw_bytes empty = {.limit = reader->options.memory_limit};
    const char given = (char)reader->options.decimal;
    csv_file file = {.text = empty,
                     .layout = {.header.storage = empty, .row.storage = empty},
                     .picked = empty,
                     .mark = {.character = given, .certain = given != 0}};
    const kw_status status = read_file(&file, reader, table, error);
    free(file.text.data);
    free(file.layout.header.storage.data);
    free(file.layout.row.storage.data);
    free(file.picked.data);
    return status;
}
