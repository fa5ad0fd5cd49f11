#include "csv/rows.h"

#include <inttypes.h>
#include <string.h>

#include "ascii.h"

enum { MOST_COLUMNS = 1 << 24 }; /* a cell takes 16 bytes here, but may take one in the file */

static bool ends_line(char c) {
    return c == '\n' || c == '\r' || c == '\0';
}

static bool is_padding(char c, char separator) {
    return c == ' ' || (c == '\t' && separator != '\t');
}

static const char *skip_padding(const char *at, char separator) {
    while (is_padding(*at, separator))
        at++;
    return at;
}

static kw_cell trimmed(const char *begin, const char *end, char separator) {
    while (end > begin && is_padding(end[-1], separator))
        end--;
    return (kw_cell){begin, end};
}

void kw_cursor_skip_line(kw_cursor *cursor) {
    const char *at = cursor->at + strcspn(cursor->at, "\r\n");
    const size_t returns = *at != '\r'     ? 0
                           : at[1] != '\r' ? 1
                                           : 2; /* Python's csv module writes CR CR LF on Windows */
    at += at[returns] == '\n' ? returns + 1 : *at != '\0';
    cursor->at = at;
    cursor->line++;
}

/* "#N/A" and a spreadsheet's other errors are cells, not comments. A Markdown fence is one. */
static bool is_comment(const char *at) {
    if (strncmp(at, "```", 3) == 0) return true;
    return at[0] == '#' && !(at[1] >= 'A' && at[1] <= 'Z' && (at[2] < 'a' || at[2] > 'z'));
}

static void note_comment(const kw_cursor *cursor, kw_row *row) {
    const char *at = cursor->at + 1;
    if (*cursor->at != '#' || *at == ' ' || cursor->separator == ' ') return;
    int64_t count = 1;
    bool has_number = kw_is_digit(*at), is_word = true;
    for (; !ends_line(*at); at++) {
        is_word &= *at != ' ';
        if (*at != cursor->separator) continue;
        count++;
        has_number |= kw_is_digit(at[1 + strspn(at + 1, " \"-")]);
    }
    const bool is_error = is_word && at[-1] == '!'; /* #DIV/0! in another language */
    if ((!has_number && !is_error) || count <= row->comment_count) return;
    row->comment_line = cursor->line;
    row->comment_count = count;
}

kw_status kw_row_check_comments(const kw_row *row, int64_t width, kw_error *error) {
    if (!row->comment_line || row->comment_count < width) return KW_OK;
    return kw_fail(error, KW_INVALID,
                   "line %" PRId64 " starts with #, and could be a comment or data; put a space "
                   "after the # of a comment, or quotes around a cell",
                   row->comment_line);
}

static bool ends_cell(char c, char separator) {
    return c == separator || ends_line(c) || (c == '\t' && separator == ' ');
}

/* Takes a cell that opens with a quote. One that goes on after its closing quote is kept whole. */
static kw_status take_quoted(kw_cursor *cursor, kw_cell *cell, kw_error *error) {
    const char *open = cursor->at, *close = open + 1;
    const int64_t line = cursor->line;
    for (; *close != '"' || close[1] == '"'; close += *close == '"' ? 2 : 1) {
        if (!*close)
            return kw_fail(error, KW_INVALID, "line %" PRId64 " opens a quote that is never closed",
                           line);
        cursor->line += *close == '\n' || (*close == '\r' && close[1] != '\n');
    }
    const char *end = close + 1;
    while (!ends_cell(*end, cursor->separator))
        end++;
    cursor->at = end;
    *cell = trimmed(open, end, cursor->separator);
    if (cell->end == close + 1) *cell = trimmed(skip_padding(open + 1, ' '), close, ' ');
    return KW_OK;
}

static kw_status read_cells(kw_cursor *cursor, kw_row *row, kw_error *error) {
    const char separator = cursor->separator;
    const char *at = skip_padding(cursor->at, separator);
    int64_t count = 0, width = 0, filled = 0;
    for (bool more = true; more;) {
        kw_status status = KW_OK;
        const int64_t needed = (count + 1) * (int64_t)sizeof(kw_cell);
        if (count == MOST_COLUMNS)
            return kw_fail(error, KW_LIMIT, "line %" PRId64 " has more than 2^24 columns",
                           row->line);
        if (needed > row->storage.capacity) {
            if ((status = kw_bytes_reserve(&row->storage, needed, error))) return status;
            row->cells = (kw_cell *)row->storage.data;
        }
        kw_cell *cell = &row->cells[count++];
        const char *begin = at;
        if (*at == '"') {
            cursor->at = at;
            if ((status = take_quoted(cursor, cell, error))) return status;
            at = cursor->at;
        } else {
            /* No digit, sign or point ends a cell, and one comparison passes over them all. */
            while ((unsigned char)(*at - '-') <= '9' - '-' || !ends_cell(*at, separator))
                at++;
            *cell = trimmed(begin, at, separator);
        }
        /* A lone "" is how a missing value is written in a file of one column. */
        if (!kw_cell_is_empty(*cell) || (count == 1 && *begin == '"' && ends_line(*at))) {
            width = count;
            filled++;
        }
        more = !ends_line(*at);
        if (more) at = skip_padding(at + 1, separator);
    }
    cursor->at = at;
    row->count = count;
    row->width = width;
    row->filled = filled;
    return KW_OK;
}

kw_status kw_row_read(kw_cursor *cursor, kw_row *row, kw_error *error) {
    row->comment_line = row->comment_count = 0;
    for (row->after_gap = false; *cursor->at;) {
        if (is_comment(cursor->at)) {
            note_comment(cursor, row);
            kw_cursor_skip_line(cursor);
            continue;
        }
        row->line = cursor->line;
        const kw_status status = read_cells(cursor, row, error);
        if (status) return status;
        kw_cursor_skip_line(cursor);
        if (row->filled > 0) return KW_OK;
        row->after_gap = true;
    }
    row->count = row->width = row->filled = 0;
    return KW_OK;
}

int kw_cell_shown(kw_cell cell) {
    const int64_t whole = cell.end - cell.begin;
    int64_t length = kw_min(whole, 40);
    while (length > 0 && length < whole && ((unsigned char)cell.begin[length] & 0xC0) == 0x80)
        length--;
    return (int)length;
}
