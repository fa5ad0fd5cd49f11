/* Refuses rows that sum up the others. Their labels lie in the columns that are not picked, so
 * nothing else would tell them from data. */
#ifndef KW_IO_CSV_TOTALS_H
#define KW_IO_CSV_TOTALS_H

#include "csv/rows.h"
#include "format.h"

/* Zero it, set the limit of `labels`, and free its data when done. */
typedef struct kw_totals {
    kw_bytes labels; /* what has been seen of each column that is not picked */
    int64_t last_line;
} kw_totals;

/* Unless this is called, nothing is refused. */
kw_status kw_totals_watch(kw_totals *totals, int64_t width, const int64_t *picked, int64_t count,
                          kw_error *error);

/* The row must have `width` cells. */
kw_status kw_totals_check_row(kw_totals *totals, const kw_row *row, kw_error *error);

/* `table` holds all the rows. */
kw_status kw_totals_check_end(const kw_totals *totals, const kw_table *table, kw_error *error);

#endif
