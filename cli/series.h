/* A time series as samples. Each is a window of rows, less its last row; its targets are the
 * changes from there. So a network meets the same numbers at any level, and 0 forecasts no change.
 */
#ifndef KW_CLI_SERIES_H
#define KW_CLI_SERIES_H

#include "dataset.h"

typedef struct series_settings {
    int64_t window, horizon; /* the window is 0 for data that is no series */
    bool newest_first;
} series_settings;

/* Puts a series that load_dataset has read in the order of time. */
void order_in_time(const series_settings *settings, dataset *series);

/* Sample i ends on row i + window - 1. Its `outputs` targets end `horizon` rows later, and are NaN
 * past the series' end. */
outcome cut_windows(const series_settings *settings, const dataset *series, int64_t outputs,
                    dataset *windows);

/* Identifies the first `rows` of a series. */
double fingerprint(const dataset *series, int64_t rows);

/* Prints the error of `changes`, which has a row for each window, beside that of no change: for
 * `count` windows from `first`, whose targets are known. */
void score_forecasts(const dataset *windows, const double *changes, int64_t first, int64_t count,
                     const char *which);

#endif
