#include "csv/layout.h"

#include <inttypes.h>

#include "ascii.h"
#include "csv/numbers.h"

static bool has_number(const kw_row *row) {
    for (int64_t i = 0; i < row->width; i++)
        if (kw_cell_is_number(row->cells[i], row->width > 1)) return true;
    return false;
}

static bool is_heading(const kw_row *row) {
    if (has_number(row)) return false;
    for (int64_t i = 0; i < row->width; i++)
        if (kw_cell_could_be_name(row->cells[i])) return true;
    return false;
}

/* The separator that sets a number apart in most of the first rows. Those that no number contains
 * come first, and win a tie. A single column counts for `usual`. */
static kw_status find_separator(kw_layout *layout, int32_t decimal, kw_error *error) {
    const char usual = decimal == ',' ? ';' : ',';
    const kw_cursor start = layout->cursor;
    kw_row *row = &layout->row;
    int best = 0;
    layout->cursor.separator = usual;
    for (const char *candidate = decimal == ',' ? "\t;| " : "\t;|, "; *candidate; candidate++) {
        kw_cursor cursor = start;
        cursor.separator = *candidate;
        int votes = 0;
        for (int i = 0; i < KW_SAMPLE_ROWS && *cursor.at; i++) {
            const kw_status status = kw_row_read(&cursor, row, error);
            if (status == KW_INVALID) break; /* met again, if this separator is the one */
            if (status) return status;
            votes +=
                (row->width > 1 || (row->count > 1 && *candidate == ';') || *candidate == usual) &&
                has_number(row);
        }
        if (votes <= best) continue;
        best = votes;
        layout->cursor.separator = *candidate;
    }
    return KW_OK;
}

/* Excel's first line "sep=;". */
static char take_separator_line(kw_cursor *cursor) {
    const char *at = cursor->at + (*cursor->at == '"');
    if (!kw_same_letters(at, "sep=", 4) || !at[4] || !strchr(",;|\t", at[4])) return 0;
    kw_cursor_skip_line(cursor);
    return at[4];
}

/* Passes over titles, and keeps the last row of text as the header. */
static kw_status find_data(kw_layout *layout, int64_t header_option, kw_error *error) {
    int64_t filled_above = 0; /* in the row just above the header */
    for (;;) {
        const kw_status status = kw_row_read(&layout->cursor, &layout->row, error);
        if (status) return status;
        if (layout->row.count == 0)
            return kw_row_check_comments(&layout->row, layout->header.width, error)
                       ? KW_INVALID
                       : kw_fail(error, KW_INVALID, "it has no rows of numbers");
        const bool heading = header_option < 0 ? is_heading(&layout->row)
                                               : header_option == 1 && layout->header.count == 0;
        if (!heading) break;
        filled_above = layout->row.after_gap ? 0 : layout->header.filled;
        const kw_row spare = layout->header;
        layout->header = layout->row;
        layout->row = spare;
    }
    if (filled_above >= layout->row.filled)
        return kw_fail(error, KW_INVALID,
                       "line %" PRId64 " has text under what may be the header: it could be units, "
                       "names or damaged data; remove one of the two, or set the option skip",
                       layout->header.line);
    return KW_OK;
}

static kw_status check_header(kw_layout *layout, kw_error *error) {
    kw_row *header = &layout->header;
    const kw_row *row = &layout->row;
    if (header->count >= row->width) return KW_OK;
    if (header->filled == 1 && row->after_gap) { /* a title, over a table with no header */
        header->count = header->width = 0;
        return KW_OK;
    }
    return kw_fail(error, KW_INVALID,
                   "line %" PRId64 " has %" PRId64 " columns, but the header on line %" PRId64
                   " has %" PRId64 "; for a title set the option skip, and for decimal commas the "
                   "option decimal",
                   row->line, row->width, header->line, header->count);
}

kw_status kw_layout_find(kw_layout *layout, const char *text, const kw_table_options *options,
                         kw_error *error) {
    kw_cursor *cursor = &layout->cursor;
    *cursor = (kw_cursor){.at = text, .line = 1};
    while (cursor->line <= options->skip && *cursor->at)
        kw_cursor_skip_line(cursor);
    cursor->separator = take_separator_line(cursor);
    if (options->separator) cursor->separator = (char)options->separator;
    const bool is_guessed = !cursor->separator;
    kw_status status = !is_guessed ? KW_OK : find_separator(layout, options->decimal, error);
    if (status || (status = find_data(layout, options->header, error))) return status;
    if (layout->header.count > 0)
        status = check_header(layout, error);
    else if (options->header < 0)
        status = kw_layout_check_first_row(layout, error);
    if (!status && is_guessed) status = kw_layout_check_separator(layout, error);
    layout->width = kw_max(layout->header.width, layout->row.width);
    return status;
}
