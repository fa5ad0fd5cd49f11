/* Files as matrices: the first axis gives the rows, and all the others a row's columns. */
#ifndef KW_CLI_INPUT_H
#define KW_CLI_INPUT_H

#include "arguments.h"
#include "kernweld_io.h"
#include "ranks.h"

/* How to read CSV files of points. Three are positions among the options' choices. */
typedef struct csv_settings {
    const char *columns;
    int64_t skip, footer, header, separator, decimal;
    bool keep_totals;
} csv_settings;

extern const option csv_options[];

/* From now on, tables are mapped whatever their size, where they can be. Otherwise they may take
 * this much memory. */
void map_large_tables(int64_t memory_limit);

/* A file as it is, of any rank. It may be mapped. */
outcome load_table(const char *path, const csv_settings *csv, kw_table **table);

/* The same, but a failure's cause goes to `message`, of KW_MESSAGE_SIZE, and is not printed. */
kw_status try_table(const char *path, const csv_settings *csv, kw_table **table, char *message);

/* A file's size, as far as a quick look tells. A pipe, or a file that is long to read, counts as
 * large and wide. */
typedef struct glimpse {
    double rows, values;
    bool is_wide; /* a formula of it computes in f64 */
} glimpse;

glimpse glimpse_of(const char *path, const csv_settings *csv);

/* A read-only array over a table's elements, from the one at `offset`. */
kw_status wrap_table(kw_context *context, const kw_table *table, int64_t offset, int32_t rank,
                     const int64_t *shape, const int64_t *strides, kw_array **array);

/* Zero it first, and release it even if loading fails. */
typedef struct input {
    const char *path;
    int64_t rows, columns;
    row_range own; /* the rows in `array` */
    int32_t rank;  /* with `shape`, as in the file */
    int64_t shape[KW_MAX_RANK];
    kw_array *array;   /* points and vectors only */
    int64_t *integers; /* integers only */
    kw_table *table;
    double *widened;
} input;

/* Leaves the points in `array`. Those of i32 or i64 become f64, if that is exact. */
outcome load_points(kw_context *context, const char *path, const csv_settings *csv, input *points);

/* The same for only this rank's share of them. */
outcome load_own_points(kw_context *context, const char *path, const csv_settings *csv,
                        input *points);

/* Leaves whole numbers, of whatever type, in `integers`. There must be a row for each of `owner`'s.
 */
outcome load_integers(kw_context *context, const char *path, const input *owner, input *numbers);

/* The same, with exactly one number for each row, in a column or a line. */
outcome load_column(kw_context *context, const char *path, const input *owner, input *numbers);

/* The same of any numbers. Those of `owner`'s own rows are left in `array`. */
outcome load_vector(kw_context *context, const char *path, const input *owner, input *numbers);

/* The file `path` must have a row for each of the file `owner`'s. */
outcome check_row_count(const char *path, int64_t rows, const char *owner, int64_t owner_rows);

/* Both must have as many columns, and in the same order where they are named. */
outcome check_same_columns(const input *first, const input *second);

/* No queued work may still use it. */
void release_input(input *self);

#endif
