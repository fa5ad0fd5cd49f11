/* The definition of each metric, shared by the reference, the CPU and the CUDA kernels. No compiler
 * may contract or reorder these operations.
 *
 * A pair's `sum` is a fold over its columns, first to last, from +0. Its `key` is the distance,
 * negated for KW_DOT, so that smaller is always better. */
#ifndef KW_DEVICES_COMMON_METRIC_H
#define KW_DEVICES_COMMON_METRIC_H

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/sizes.h"
#include "kernweld.h"

typedef enum {
    KW_FOLD_PRODUCT,
    KW_FOLD_SQUARED_GAP,
    KW_FOLD_GAP,
    KW_FOLD_MAX_GAP,
    KW_FOLD_COUNT
} kw_fold;

KW_SHARED kw_fold kw_metric_fold(kw_metric metric) {
    switch (metric) {
    case KW_EUCLIDEAN:
    case KW_SQEUCLIDEAN: return KW_FOLD_SQUARED_GAP;
    case KW_MANHATTAN: return KW_FOLD_GAP;
    case KW_CHEBYSHEV: return KW_FOLD_MAX_GAP;
    default: return KW_FOLD_PRODUCT;
    }
}

/* Every fold keeps a NaN. */
KW_SHARED double kw_fold_step(kw_fold fold, double sum, double q, double x) {
    const double gap = q - x;
    switch (fold) {
    case KW_FOLD_PRODUCT: return fma(q, x, sum);
    case KW_FOLD_SQUARED_GAP: return fma(gap, gap, sum);
    case KW_FOLD_GAP: return sum + fabs(gap);
    default: return fabs(gap) > sum || isnan(gap) ? fabs(gap) : sum;
    }
}

/* Cosine multiplies each vector by `unit` before any fold, so that nothing overflows. `squares` is
 * the product fold of the scaled vector with itself. */
typedef struct kw_length {
    double unit, squares;
} kw_length;

/* The power of two that takes a vector's largest magnitude into [1, 2), or as near as a normal
 * number can. A vector of a narrower type cannot leave f64's range, and its unit is 1. */
KW_SHARED double kw_cosine_unit(double largest) {
    int64_t bits;
    memcpy(&bits, &largest, sizeof bits);
    bits = (2046 - kw_clamp((bits >> 52) & 0x7FF, 1, 2045)) << 52;
    double unit;
    memcpy(&unit, &bits, sizeof unit);
    return unit;
}

/* `squares`, read for KW_COSINE alone, is the product of the two vectors' kw_length.squares. */
KW_SHARED double kw_metric_key(kw_metric metric, double sum, double squares) {
    if (metric == KW_EUCLIDEAN) return sqrt(sum);
    if (metric == KW_DOT) return -sum;
    if (metric != KW_COSINE) return sum;
    if (squares == 0) return 1;
    const double distance = 1 - sum / sqrt(squares);
    return distance < 0 ? 0 : distance > 2 ? 2 : distance;
}

/* Turns a key into a distance, and back. */
KW_SHARED double kw_metric_flip(kw_metric metric, double value) {
    return metric == KW_DOT ? -value : value;
}

/* The order of neighbours. A NaN key precedes nothing, and index -1 follows every real one: so
 * results that start as (bound, -1) take exactly the pairs with key <= bound. */
KW_SHARED bool kw_precedes(double key, int64_t index, double other_key, int64_t other_index) {
    return key < other_key || (key == other_key && (uint64_t)index < (uint64_t)other_index);
}

#endif
