/* The frame in which a screen sees points, and what a bound on keys means inside it. Valid in C and
 * in CUDA; docs/architecture.md derives the bounds.
 *
 * A point x is seen as v = (u - centre) * scale, where u is x, or x / |x| for KW_COSINE. KW_DOT
 * centres the base alone, and sees a query as q / |q|. Any frame gives right answers; a good one
 * keeps the rounding of v small beside the distances between neighbours. */
#ifndef KW_DEVICES_COMMON_FRAME_H
#define KW_DEVICES_COMMON_FRAME_H

#include "devices/common/metric.h"

enum {
    KW_FRAME_SAMPLE = 64,         /* rows that a frame is fitted to */
    KW_SCREEN_MAX_COLUMNS = 65536 /* keeps 8-bit sums in an int32, and f32 sums within 1% */
};

/* Fits a frame to `values`, (rows <= KW_FRAME_SAMPLE, columns), ignoring outliers and non-finite
 * rows, and overwrites them. Fills `centre` and returns the scale: a power of two that brings
 * the largest |v[c]| of the rows it kept into [0.5, 1), as far as 2^+-900 can. */
double kw_frame_fit(kw_metric metric, double *values, int64_t rows, int64_t columns,
                    double *centre);

/* Bounds on a distance in the frame. */
typedef struct kw_span {
    double low, high;
} kw_span;

/* Covers the rounding of one f64 fold, with a few operations before and after it. */
KW_SHARED double kw_fold_slack(int64_t columns) {
    return (double)(columns + 8) * 0x1p-52;
}

/* Covers what underflow can take from one f64 fold. */
KW_SHARED double kw_fold_underflow(int64_t columns) {
    return (double)(columns + 1) * 0x1p-1022;
}

/* A distance in the frame that no pair with key <= bound exceeds. It is measured in the metric's
 * own norm, the Euclidean one for KW_COSINE, where it also covers computing u in f64. May be
 * infinite. Not for KW_DOT. */
KW_SHARED double kw_frame_reach(kw_metric metric, int64_t columns, double scale, double bound) {
    const double slack = kw_fold_slack(columns);
    double reach = bound > 0 ? bound : 0;
    if (metric == KW_EUCLIDEAN) reach *= reach;
    if (metric == KW_COSINE) reach = 2 * (reach + 4 * slack); /* |u - u'|^2 = 2 (1 - cos) */
    if (metric != KW_MANHATTAN && metric != KW_CHEBYSHEV)
        reach = sqrt(reach + kw_fold_underflow(columns));
    return reach * (1 + 2 * slack) * scale + 0x1p-1022;
}

/* What KW_DOT needs to know of a query q, all computed in f64 in any order. */
typedef struct kw_dot_query {
    double length;      /* |q| */
    double centre_dot;  /* q . centre */
    double centre_size; /* the sum of |q[c] * centre[c]| */
} kw_dot_query;

/* A value that (q / |q|) . v + kw_fold_slack * |v| reaches for every pair with key <= bound, given
 * |v| < 2^64. It is -infinity where the products may overflow or underflow. */
KW_SHARED double kw_frame_least_dot(const kw_dot_query *query, int64_t columns, double scale,
                                    double bound) {
    const double gain = scale / query->length;
    const bool in_range = query->length > 0x1p-400 && query->length < 0x1p400 && gain > 0x1p-800 &&
                          gain < 0x1p800 && query->centre_size < 0x1p900;
    if (!in_range || bound > 0x1p900) return -INFINITY;
    bound = fmax(bound, -0x1p900); /* a looser bound is still right */
    const double doubt = 2 * kw_fold_slack(columns) * (query->centre_size + fabs(bound)) +
                         2 * kw_fold_underflow(columns);
    return (-bound - query->centre_dot - doubt) * gain;
}

#endif
