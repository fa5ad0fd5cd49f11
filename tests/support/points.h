/* Seeded point sets, of the kinds that break low-precision searches. */
#ifndef KW_TESTS_SUPPORT_POINTS_H
#define KW_TESTS_SUPPORT_POINTS_H

#include "support/harness.h"

typedef enum {
    GAUSSIAN,
    OFFSET,         /* far from the origin, beside their spread */
    CLUSTERS,       /* tight and distant */
    OUTLIERS,       /* a few rows up to 1e30 times larger or smaller */
    DUPLICATES,     /* a few points, many times over */
    LATTICE,        /* small integers: ties, and zero vectors */
    SORTED,         /* along a line, in order */
    NON_FINITE,     /* a few NaNs and infinities */
    MIXED_SIZES,    /* each row at its own scale */
    FEW_DIRECTIONS, /* a decaying spectrum, as real data has */
    SPREAD_COUNT
} spread;

/* (rows, columns), times `scale`. The caller frees it. */
double *make_points(random_state *random, spread kind, int64_t rows, int64_t columns, double scale);

#endif
