#include "support/points.h"

#include <math.h>
#include <stdlib.h>

enum { ANCHORS = 12 };

static double make_value(random_state *random, spread kind, int64_t row, double row_size,
                         double anchor) {
    const double noise = random_normal(random);
    switch (kind) {
    case OFFSET: return 100 + noise * 0x1p-10;
    case CLUSTERS: return 40 * anchor + noise * 0x1p-12;
    case DUPLICATES: return anchor;
    case LATTICE: return (double)(random_below(random, 4) - 1);
    case SORTED: return (double)row / 64 + noise / 16;
    case FEW_DIRECTIONS: return noise / 32;
    default: return noise * row_size;
    }
}

double *make_points(random_state *random, spread kind, int64_t rows, int64_t columns,
                    double scale) {
    double *anchors = allocate(ANCHORS * columns, sizeof *anchors);
    for (int64_t i = 0; i < ANCHORS * columns; i++)
        anchors[i] = random_normal(random);

    double *points = allocate(rows * columns, sizeof *points);
    for (int64_t i = 0; i < rows; i++) {
        double *row = points + i * columns;
        const bool rare = random_below(random, 97) == 0;
        const double *anchor = anchors + random_below(random, ANCHORS) * columns;
        const double decades = kind == MIXED_SIZES ? 3 : kind == OUTLIERS && rare ? 30 : 0;
        const double size = pow(10, decades * (2 * random_uniform(random) - 1));
        for (int64_t c = 0; c < columns; c++)
            row[c] = make_value(random, kind, i, size, anchor[c]);
        for (int64_t a = 0; kind == FEW_DIRECTIONS && a < ANCHORS; a++) {
            const double weight = random_normal(random) / (double)(a + 1);
            for (int64_t c = 0; c < columns; c++)
                row[c] += weight * anchors[a * columns + c];
        }
        const double strays[] = {NAN, INFINITY, -INFINITY};
        if (kind == NON_FINITE && rare) {
            const int64_t c = random_below(random, columns);
            row[c] = RANDOM_CHOICE(random, strays);
        }
        for (int64_t c = 0; c < columns; c++)
            row[c] *= scale;
    }
    free(anchors);
    return points;
}
