/* What a network learns from or is asked about, on the host. */
#ifndef KW_CLI_DATASET_H
#define KW_CLI_DATASET_H

#include "input.h"
#include "split.h"

/* Rows of equal shape. */
typedef struct row_set {
    int64_t count, width; /* width: the values in a row */
    int32_t rank;         /* with `shape`, of one row */
    int64_t shape[KW_MAX_SAMPLE_RANK];
    kw_type type; /* in the file */
    double *values;
    float *singles; /* in their place, for inputs that f32 holds exactly and that are no series */
    const int64_t *numbers; /* of the rows in the file; NULL if they are all there, in order */
} row_set;

/* For messages: a row's place in its file, from 1. */
static inline int64_t data_row(const row_set *rows, int64_t row) {
    return 1 + (rows->numbers ? rows->numbers[row] : row);
}

static inline double value_at(const row_set *rows, int64_t index) {
    return rows->singles ? rows->singles[index] : rows->values[index];
}

/* Zero it first, and release it in any case. */
typedef struct dataset {
    row_set x, y; /* y has no values if there are no targets */
    char *names;  /* of x's columns as a list for --columns, if they all have such a name */
} dataset;

typedef struct data_source {
    const char *path;
    const char *labels, *target; /* a file of targets, or their column in `path`, or neither */
    csv_settings csv;
    const char *usual_columns; /* or NULL: for a CSV file, unless `csv` names some */
    /* The target is then x's last column too; and its only one, unless `csv` names more. */
    bool is_series;
    split *split; /* or NULL. It is drawn, and only its rows are read */
} data_source;

/* About how many multiply-adds a small network takes for so many passes over the data. */
static inline double work_of_passes(const data_source *source, double passes) {
    enum { WEIGHTS_PER_VALUE = 256 };
    return glimpse_of(source->path, &source->csv).values * WEIGHTS_PER_VALUE * passes;
}

outcome load_dataset(kw_context *context, const data_source *source, dataset *data);
void release_dataset(dataset *data);

/* Gives rows of `width` values this shape instead, which must hold as many. */
outcome reshape_rows(row_set *rows, const char *path, int32_t rank, const int64_t *shape);

void swap_rows(row_set *rows, int64_t one, int64_t other);

/* An array on the device, of `count` rows from `first`: f64 if the file's were wider than f32. It
 * may lie over the rows, which must outlast all work on it. */
outcome upload_rows(kw_context *context, const row_set *rows, int64_t first, int64_t count,
                    kw_array **array);

#endif
