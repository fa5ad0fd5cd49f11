#include "devices/common/frame.h"

#include <stdlib.h>

/* A row this many times farther from the centre than the median row is an outlier. */
#define OUTLIER_FACTOR 4.0

typedef struct sample {
    double *values;
    int64_t rows, columns;
    double spread[KW_FRAME_SAMPLE]; /* each row's largest gap to the centre */
} sample;

/* Infinity if a gap is NaN. */
static double largest_gap(const double *row, const double *centre, int64_t columns) {
    int64_t largest = 0; /* magnitudes order as their bits do, with NaN last */
    for (int64_t c = 0; c < columns; c++) {
        const double gap = fabs(row[c] - centre[c]);
        int64_t bits;
        memcpy(&bits, &gap, sizeof bits);
        largest = kw_max(largest, bits);
    }
    double gap;
    memcpy(&gap, &largest, sizeof gap);
    return isnan(gap) ? INFINITY : gap;
}

/* A zero row becomes NaN, and so is left out. */
static void normalise(double *row, const double *origin, int64_t columns) {
    const double unit = kw_cosine_unit(largest_gap(row, origin, columns));
    double squares = 0;
    for (int64_t c = 0; c < columns; c++) {
        row[c] *= unit;
        squares += row[c] * row[c];
    }
    const double factor = 1 / sqrt(squares);
    for (int64_t c = 0; c < columns; c++)
        row[c] *= factor;
}

static int compare(const void *a, const void *b) {
    const double x = *(const double *)a;
    const double y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Measures each row's spread, and returns the largest that is no outlier; 0 if none is finite. */
static double measure(sample *data, const double *centre) {
    double sorted[KW_FRAME_SAMPLE];
    int64_t finite = 0;
    for (int64_t i = 0; i < data->rows; i++) {
        data->spread[i] = largest_gap(data->values + i * data->columns, centre, data->columns);
        if (isfinite(data->spread[i])) sorted[finite++] = data->spread[i];
    }
    if (finite == 0) return 0;
    qsort(sorted, (size_t)finite, sizeof *sorted, compare);
    int64_t last = finite / 2;
    while (last + 1 < finite && sorted[last] == 0) /* mostly one point: judge by the others */
        last++;
    const double cutoff = OUTLIER_FACTOR * sorted[last];
    while (last + 1 < finite && sorted[last + 1] <= cutoff)
        last++;
    return sorted[last];
}

/* Moves the centre to the mean of the rows within `cutoff` of it. */
static void recentre(const sample *data, double cutoff, double *centre) {
    int64_t kept = 0;
    for (int64_t i = 0; i < data->rows; i++)
        kept += data->spread[i] <= cutoff;
    memset(centre, 0, (size_t)data->columns * sizeof *centre);
    /* Just under the mean, so that the sum cannot overflow. */
    const double weight = (1 - 0x1p-46) / (double)kw_max(kept, 1);
    for (int64_t i = 0; i < data->rows; i++) {
        if (data->spread[i] > cutoff) continue;
        const double *row = data->values + i * data->columns;
        for (int64_t c = 0; c < data->columns; c++)
            centre[c] += row[c] * weight;
    }
}

double kw_frame_fit(kw_metric metric, double *values, int64_t rows, int64_t columns,
                    double *centre) {
    sample data = {.values = values, .rows = rows, .columns = columns};
    memset(centre, 0, (size_t)columns * sizeof *centre);
    for (int64_t i = 0; i < rows && metric == KW_COSINE; i++)
        normalise(values + i * columns, centre, columns);
    /* The first round drops rows of outlying size; the second, those that an offset hid. */
    for (int round = 0; round < 2; round++)
        recentre(&data, measure(&data, centre), centre);
    int exponent;
    (void)frexp(measure(&data, centre), &exponent);
    return ldexp(1, (int)kw_clamp(-exponent, -900, 900));
}
