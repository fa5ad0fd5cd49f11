/* Looks down a file's first rows for signs that its layout was guessed wrongly. */
#include <inttypes.h>
#include <stdlib.h>

#include "ascii.h"
#include "csv/layout.h"
#include "csv/numbers.h"

/* Walks the rows after the first row of data. */
typedef struct scout {
    kw_cursor cursor;
    kw_row row;
    kw_status status; /* a want of memory; what is wrong with the text is met again later */
    kw_error *error;
} scout;

static bool advance(scout *self) {
    const kw_status status =
        self->status ? self->status : kw_row_read(&self->cursor, &self->row, self->error);
    if (status != KW_INVALID) self->status = status;
    return !status && self->row.count > 0;
}

/* -1 unless the cell is digits alone. */
static int64_t whole_number(kw_cell cell) {
    const int64_t number = kw_take_count(&cell.begin);
    return cell.begin == cell.end ? number : -1;
}

/* ---- A header of numbers -------------------------------------------------------------------- */

/* The step by which whole numbers go from column `first` to the end of the row; or 0. */
static int64_t even_step(const kw_row *row, int64_t first) {
    int64_t step = 0;
    for (int64_t i = first + 1; i < row->width; i++) {
        const int64_t left = whole_number(row->cells[i - 1]), right = whole_number(row->cells[i]);
        if (left < 0 || right < 0 || (i > first + 1 && right - left != step)) return 0;
        step = right - left;
    }
    return step;
}

static bool is_year(kw_cell cell) {
    return whole_number(cell) >= 1800 && whole_number(cell) <= 2200;
}

static bool lists_years(const kw_row *row, int64_t first, scout *below) {
    const int64_t step = even_step(row, first);
    return step != 0 && (row->width - first > 2 || llabs(step) == 1) &&
           is_year(row->cells[first]) && is_year(row->cells[row->width - 1]) && advance(below) &&
           !is_year(kw_row_cell(&below->row, first));
}

static bool is_mostly_floats(const kw_row *row) {
    int64_t floats = 0;
    for (int64_t i = 0; i < row->width; i++) {
        kw_decimal number;
        floats += kw_decimal_read(row->cells[i].begin, row->cells[i].end, &number) && number.mark;
    }
    return 2 * floats > row->width;
}

/* pandas names its columns 0, 1, 2 and so on, and gives each float a point. The shorter the count,
 * the more it takes to tell it from data. */
static bool counts_columns(const kw_row *row, int64_t first, scout *below) {
    enum { LONG_COUNT = 16, ROWS_UNDER_A_PAIR = 8 };
    const int64_t count = row->width - first;
    if (whole_number(row->cells[first]) != 0 || (count > 1 && even_step(row, first) != 1))
        return false;
    if (first > 0 && kw_cell_is_empty(row->cells[0])) /* over its row numbers */
        return advance(below) && !kw_cell_is_empty(below->row.cells[0]);
    if (count >= LONG_COUNT)
        return advance(below) && whole_number(kw_row_cell(&below->row, first)) != count;
    for (int rows = 0; rows < (count > 2 ? 1 : ROWS_UNDER_A_PAIR); rows++)
        if (count == 1 || !advance(below) || !is_mostly_floats(&below->row)) return false;
    return true;
}

/* As in "Date,1,5,10", over dates. */
static bool names_first_column(const kw_row *row, int64_t first, scout *below) {
    if (first == 0 || !kw_cell_could_be_name(row->cells[0])) return false;
    int rows = 0;
    for (; rows < KW_SAMPLE_ROWS && advance(below); rows++)
        if (!kw_is_digit(*below->row.cells[0].begin)) return false;
    return rows > 0;
}

kw_status kw_layout_check_first_row(const kw_layout *layout, kw_error *error) {
    static const struct {
        bool (*shows)(const kw_row *row, int64_t first_number, scout *below);
        const char *cause;
    } signs[] = {{counts_columns, "counts 0, 1, 2 and so on"},
                 {lists_years, "lists years"},
                 {names_first_column, "has a name over numbers or dates"}};
    const kw_row *row = &layout->row;
    int64_t first = 0;
    while (first < row->width - 1 && !kw_cell_is_number(row->cells[first], false))
        first++;
    scout below = {.row.storage.limit = row->storage.limit, .error = error};
    for (int i = 0; i < KW_COUNT_OF(signs) && !below.status; i++) {
        below.cursor = layout->cursor;
        if (signs[i].shows(row, first, &below))
            below.status =
                kw_fail(error, KW_INVALID,
                        "line %" PRId64 " %s, and could be a header or data; set the option header",
                        row->line, signs[i].cause);
    }
    free(below.row.storage.data);
    return below.status;
}

/* ---- One column that looks like two --------------------------------------------------------- */

/* Whether the cells could be the two parts of 12,05 or 1 050. */
static bool could_be_halves(const kw_row *row, char separator) {
    if (row->count != 2) return false;
    kw_cell left = row->cells[0];
    const kw_cell right = row->cells[1];
    left.begin += *left.begin == '-';
    return whole_number(left) >= 0 && left.end + 1 == right.begin && kw_is_digit(*right.begin) &&
           (separator == ',' || strspn(right.begin, "0123456789") == 3);
}

/* A number of its own would have no leading zero, and a whole one is never -0. */
static bool shows_halves(const kw_row *row) {
    const char *left = row->cells[0].begin, *right = row->cells[1].begin;
    return (right[0] == '0' && kw_is_digit(right[1])) || strncmp(left, "-0,", 3) == 0;
}

kw_status kw_layout_check_separator(const kw_layout *layout, kw_error *error) {
    enum { MOST_ROWS = 1024 };
    const char separator = layout->cursor.separator;
    if (separator != ',' && separator != ' ') return KW_OK;
    scout below = {layout->cursor, {.storage.limit = layout->row.storage.limit}, KW_OK, error};
    int64_t line = 0;
    const kw_row *row = &layout->row;
    for (int rows = 0; rows < MOST_ROWS; rows++, row = &below.row) {
        if (!could_be_halves(row, separator)) {
            line = 0;
            break;
        }
        if (!line && shows_halves(row)) line = row->line;
        if (!advance(&below)) break;
    }
    free(below.row.storage.data);
    if (below.status || !line) return below.status;
    return kw_fail(error, KW_INVALID,
                   "line %" PRId64 " could be two numbers or one; set the option separator, or for "
                   "decimal commas the option decimal",
                   line);
}
