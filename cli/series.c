#include "series.h"

#include <inttypes.h>
#include <math.h>

void order_in_time(const series_settings *settings, dataset *series) {
    const int64_t rows = series->x.count;
    for (int64_t row = 0; settings->newest_first && row < rows / 2; row++) {
        swap_rows(&series->x, row, rows - 1 - row);
        swap_rows(&series->y, row, rows - 1 - row);
    }
}

outcome cut_windows(const series_settings *settings, const dataset *series, int64_t outputs,
                    dataset *windows) {
    const int64_t rows = series->x.count, channels = series->x.width, window = settings->window;
    if (rows < window)
        return fail("the series has %" PRId64 " rows, but a window has %" PRId64, rows, window);
    const int64_t count = rows - window + 1;
    row_set *x = &windows->x, *y = &windows->y;
    *x = (row_set){count, window * channels, 2, {window, channels}, .type = KW_F64};
    *y = (row_set){count, outputs, 1, {outputs}, .type = KW_F64};
    if (!(x->values = allocate(count, x->width, sizeof(double))) ||
        !(y->values = allocate(count, outputs, sizeof(double))))
        return FAILURE;
    const double *inputs = series->x.values, *target = series->y.values;
    for (int64_t i = 0; i < count; i++) {
        const int64_t last = i + window - 1;
        for (int64_t at = 0; at < x->width; at++)
            x->values[i * x->width + at] =
                inputs[i * channels + at] - inputs[last * channels + at % channels];
        for (int64_t output = 0; output < outputs; output++) {
            const int64_t ahead = settings->horizon - (outputs - 1 - output);
            y->values[i * outputs + output] =
                ahead < rows - last ? target[last + ahead] - target[last] : (double)NAN;
        }
    }
    return SUCCESS;
}

double fingerprint(const dataset *series, int64_t rows) {
    double sum = 0;
    for (int64_t row = 0; row < rows; row++)
        sum += (double)(row + 1) * series->y.values[row];
    return sum;
}

void score_forecasts(const dataset *windows, const double *changes, int64_t first, int64_t count,
                     const char *which) {
    const int64_t outputs = windows->y.width;
    double missed = 0, moved = 0;
    for (int64_t at = first * outputs; at < (first + count) * outputs; at++) {
        const double actual = windows->y.values[at];
        missed += (changes[at] - actual) * (changes[at] - actual);
        moved += actual * actual;
    }
    const double terms = (double)(count * outputs);
    note("root mean square error of %" PRId64 " forecasts %s: %.6g; of no change: %.6g", count,
         which, sqrt(missed / terms), sqrt(moved / terms));
}
