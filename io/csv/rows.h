/* Splits text into rows of cells. */
#ifndef KW_IO_CSV_ROWS_H
#define KW_IO_CSV_ROWS_H

#include <stdbool.h>

#include "bytes.h"

/* Part of the text, less its quotes and the spaces around it. Quotes inside it are still doubled.
 */
typedef struct kw_cell {
    const char *begin, *end;
} kw_cell;

typedef struct kw_cursor {
    const char *at; /* in text that ends in NUL */
    int64_t line;   /* from 1 */
    char separator; /* ' ' stands for any run of spaces and tabs */
} kw_cursor;

/* Set the limit of `storage`, and free its data when done. */
typedef struct kw_row {
    kw_cell *cells;
    int64_t count;  /* of cells; 0 at the end of the text */
    int64_t width;  /* up to the last cell that is not empty */
    int64_t filled; /* cells that are not empty */
    int64_t line;
    bool after_gap; /* empty rows came just before it */
    /* The widest comment just before it that could be a row; a line of 0 for none. */
    int64_t comment_line, comment_count;
    kw_bytes storage;
} kw_row;

/* Reads the next row that is neither empty nor a comment. */
kw_status kw_row_read(kw_cursor *cursor, kw_row *row, kw_error *error);

/* Refuses if a comment just before the row could be one of a table so wide, as "#1001,2.5" could.
 */
kw_status kw_row_check_comments(const kw_row *row, int64_t width, kw_error *error);

void kw_cursor_skip_line(kw_cursor *cursor);

static inline bool kw_cell_is_empty(kw_cell cell) {
    return cell.begin == cell.end;
}

/* An empty cell if the row has no such column. */
static inline kw_cell kw_row_cell(const kw_row *row, int64_t column) {
    return column < row->count ? row->cells[column] : (kw_cell){"", ""};
}

/* For "%.*s" in a message: enough of the cell to recognise it. */
int kw_cell_shown(kw_cell cell);

#endif
