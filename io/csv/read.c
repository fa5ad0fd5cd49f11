/* Reads CSV and TSV as a matrix of f64. */
#include <inttypes.h>
#include <stdlib.h>

#include "ascii.h"
#include "csv/layout.h"
#include "csv/numbers.h"
#include "csv/totals.h"
#include "utf16.h"

enum { UNMARKED = 1, MARKED = 2 };

typedef struct csv_file {
    kw_bytes text;
    bool was_utf16;
    kw_layout layout;
    kw_bytes picked;
    kw_bytes forms; /* a byte for each picked column: the kinds of number that it has had */
    kw_notation notation;
    kw_totals totals;
} csv_file;

/* Leaves `text` as UTF-8 that ends in its only NUL. */
static kw_status read_text(kw_source *source, csv_file *file, kw_error *error) {
    const unsigned char *head = kw_source_head(source);
    if (memcmp(head, "PK\3\4", 4) == 0)
        return kw_fail(
            error, KW_INVALID,
            "it is a zip archive, as xlsx, ods and npz files are; save it as CSV or npy");
    const bool utf16 = memcmp(head, "\xFF\xFE", 2) == 0 || memcmp(head, "\xFE\xFF", 2) == 0;
    file->was_utf16 = utf16;
    kw_bytes *text = &file->text;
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

/* Ends the text before its last `lines` lines that hold anything. */
static void cut_footer(kw_bytes *text, int64_t lines) {
    char *end = text->data + text->size - 1;
    for (; lines > 0 && end > text->data; lines--) {
        while (end > text->data && strchr(",;|\t \r\n", end[-1]))
            end--;
        while (end > text->data && end[-1] != '\n' && end[-1] != '\r')
            end--;
    }
    *end = '\0';
}

/* Whether 1.234 could be a thousand and more. Where points set thousands apart, spreadsheets save
 * semicolons, or tabs in UTF-16, and numbers under a thousand have no point. */
static bool points_may_group(const csv_file *file) {
    const kw_layout *layout = &file->layout;
    if (layout->cursor.separator == ';') return true;
    if (layout->cursor.separator != '\t' && layout->width > 1) return false;
    const bool is_metatrader = *kw_row_cell(&layout->header, 0).begin == '<';
    return (file->was_utf16 && !is_metatrader) ||
           memchr(file->forms.data, UNMARKED | MARKED, (size_t)file->forms.size);
}

static kw_status append_row(csv_file *file, kw_table *table, kw_error *error) {
    const kw_row *row = &file->layout.row;
    const int64_t *picked = (const int64_t *)file->picked.data;
    const int64_t columns = table->shape[1], size = columns * (int64_t)sizeof(double);
    kw_status status = kw_bytes_reserve(&table->elements, size, error);
    if (status) return status;
    unsigned char *forms = (unsigned char *)file->forms.data;
    double *values = (double *)(table->elements.data + table->elements.size);
    for (int64_t i = 0; i < columns; i++) {
        kw_decimal number;
        if ((status = kw_notation_read(&file->notation, row, picked[i], &number, error)))
            return status;
        forms[i] |= number.mark ? MARKED : UNMARKED;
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
        kw_status status = kw_row_check_comments(row, layout->width, error);
        if (!status) status = kw_totals_check_row(&file->totals, row, error);
        if (status || (status = append_row(file, table, error))) return status;
        if (all_columns && row->filled > table->shape[1])
            return kw_fail(error, KW_INVALID,
                           "line %" PRId64 " has a value in a column that starts empty", row->line);
        if ((status = kw_row_read(&layout->cursor, row, error))) return status;
    }
    kw_status status = kw_row_check_comments(row, layout->width, error);
    if (status || (status = kw_totals_check_end(&file->totals, table, error))) return status;
    return kw_notation_check(&file->notation, points_may_group(file), error);
}

static kw_status read_file(csv_file *file, const kw_reader *reader, kw_table *table,
                           kw_error *error) {
    const kw_table_options *options = &reader->options;
    kw_status status = read_text(reader->source, file, error);
    if (status) return status;
    cut_footer(&file->text, options->footer);
    const char *text = file->text.data;
    if (strncmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3; /* a byte-order mark */
    if ((status = kw_layout_find(&file->layout, text, options, error))) return status;
    if ((status = kw_layout_pick(&file->layout, options->columns, &file->picked, table, error)))
        return status;
    table->type = KW_F64;
    table->rank = 2;
    const int64_t columns = table->shape[1] = file->picked.size / (int64_t)sizeof(int64_t);
    if ((status = kw_bytes_reserve(&file->forms, columns, error))) return status;
    memset(file->forms.data, 0, (size_t)columns);
    file->forms.size = columns;
    /* In a single column, a space is more likely a stray separator. */
    file->notation.spaces_group = file->layout.width > 1 || options->separator;
    if (options->columns && !options->keep_totals &&
        (status = kw_totals_watch(&file->totals, file->layout.width,
                                  (const int64_t *)file->picked.data, columns, error)))
        return status;
    return read_rows(file, !options->columns, table, error);
}

kw_status kw_csv_read(const kw_reader *reader, kw_table *table, kw_error *error) {
    const kw_bytes empty = {.limit = reader->options.memory_limit};
    const char given = (char)reader->options.decimal;
    csv_file file = {.text = empty,
                     .layout = {.header.storage = empty, .row.storage = empty},
                     .picked = empty,
                     .forms = empty,
                     .notation = {.mark = given, .is_certain = given != 0},
                     .totals.labels = empty};
    const kw_status status = read_file(&file, reader, table, error);
    free(file.text.data);
    free(file.layout.header.storage.data);
    free(file.layout.row.storage.data);
    free(file.picked.data);
    free(file.forms.data);
    free(file.totals.labels.data);
    return status;
}
