/* Works out how a CSV file is laid out, and refuses where it could be read in two ways. */
#ifndef KW_IO_CSV_LAYOUT_H
#define KW_IO_CSV_LAYOUT_H

#include "csv/rows.h"
#include "format.h"

enum { KW_SAMPLE_ROWS = 64 }; /* that a guess rests on */

typedef struct kw_layout {
    kw_cursor cursor; /* just after `row` */
    kw_row header;    /* of no cells, if there is none */
    kw_row row;       /* the first row of data */
    int64_t width;    /* of the table */
} kw_layout;

/* `text` ends in NUL. The limits of the layout's two rows must be set. */
kw_status kw_layout_find(kw_layout *layout, const char *text, const kw_table_options *options,
                         kw_error *error);

/* Parts of that. They refuse a first row of data that looks like a header, and a guessed separator
 * that looks like part of a number. */
kw_status kw_layout_check_first_row(const kw_layout *layout, kw_error *error);
kw_status kw_layout_check_separator(const kw_layout *layout, kw_error *error);

/* Appends to `picked`, as int64_t, the columns that `list` names, or if it is NULL all that are in
 * use; and gives their names to `table`. */
kw_status kw_layout_pick(const kw_layout *layout, const char *list, kw_bytes *picked,
                         kw_table *table, kw_error *error);

#endif
