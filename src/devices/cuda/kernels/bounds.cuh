/* The screen's test. With q' and x' the codes of a query and a point, the screen computes
 *
 *     score = bias(x) + q' . x'
 *
 * and every pair with key <= bound has score >= threshold(q, bound). docs/cuda.md derives both. */
#ifndef KW_DEVICES_CUDA_KERNELS_BOUNDS_CUH
#define KW_DEVICES_CUDA_KERNELS_BOUNDS_CUH

#include <float.h>

#include "devices/cuda/kernels/search.h"
#include "devices/cuda/kernels/threads.cuh"

/* Codes are zero or normal: tensor cores align a sum by its terms' exponent fields. */
constexpr double LEAST_CODE = 0x1p-14, GREATEST_CODE = 65504;

/* Splits a product of a query's term and a point's: 2 a b <= SPLIT a^2 + b^2 / SPLIT. */
constexpr double SPLIT = 0x1p-10;

/* A score is off by at most (columns + 4) 2^-23 (|bias| + |q'| |x'|). The extra 2% covers what this
 * term itself adds to the bias, and the f64 roundings in this file. */
KW_DEVICE double score_slack(int64_t columns) {
    return 1.02 * double(columns + 4) * 0x1p-23;
}

/* Bounds |v - v'|, given the sums of (v - v')^2 and v'^2. It covers their rounding and that of v,
 * and keeps biases clear of f32's underflow. */
KW_DEVICE double code_error(double error_squares, double squares) {
    return sqrt(error_squares) * (1 + 0x1p-20) + sqrt(squares) * 0x1p-40 + 0x1p-60;
}

/* A point with a NaN is nobody's neighbour. */
KW_DEVICE float point_bias(kw_metric metric, int64_t columns, double squares, double error) {
    if (isnan(error)) return -INFINITY;
    double bias, products; /* the latter is the point's share of |q'| |x'| */
    if (metric == KW_DOT) {
        if (error > 0x1p60) return INFINITY;
        const double query_error =
            KW_CODE_GAIN * (0x1p-11 + 0x1p-20) + sqrt(double(columns)) * LEAST_CODE;
        bias = query_error * sqrt(squares) + KW_CODE_GAIN * (1 + 0x1p-30) * error;
        products = (KW_CODE_GAIN + query_error) * sqrt(squares);
    } else {
        bias = ((1 + 1 / SPLIT) * error * error - squares) / 2;
        products = squares / 2;
    }
    return __double2float_ru(bias + score_slack(columns) * (fabs(bias) + products));
}

/* The least score of a point within `reach` of the query, in the frame. */
KW_DEVICE double least_score(const kw_coded_query &coded, int64_t columns, double reach) {
    reach += coded.error;
    return ((1 - score_slack(columns)) * coded.squares - (1 + SPLIT + 0x1p-40) * reach * reach) / 2;
}

/* Above -infinity, so that masked points never pass. It is NaN, which nothing passes, only for a
 * query whose every key is NaN. */
KW_DEVICE float query_threshold(const kw_round_arguments &round, int place, double bound) {
    const kw_coded_query &coded = round.coded_queries[place];
    const int64_t columns = round.base.columns;
    const double scale = round.frame.scales->scale;
    const double least =
        round.metric == KW_DOT
            ? KW_CODE_GAIN * kw_frame_least_dot(&coded.dot, columns, scale, bound)
            : least_score(coded, columns, kw_frame_reach(round.metric, columns, scale, bound));
    return least < -FLT_MAX ? -FLT_MAX : __double2float_rd(least);
}

/* About the threshold that a point with this score would give as the bound, and seldom more. Only
 * speed rests on it. The point is taken to be as large as the query, or as their distance. */
KW_DEVICE float likely_threshold(const kw_round_arguments &round, int place, float score) {
    if (round.metric == KW_DOT) return score - fabsf(score) * 0x1p-8F;
    const kw_coded_query &coded = round.coded_queries[place];
    const int64_t columns = round.base.columns;
    const double gap = coded.squares - 2 * double(score), squares = fmax(coded.squares, gap);
    const double error_share = round.base_codes ? 0x1p-24 : 0x1p-22; /* e^2, of |x'|^2 */
    const double hidden_by_bias = (error_share / SPLIT + 2 * score_slack(columns)) * squares;
    return float(least_score(coded, columns, sqrt(fmax(gap + hidden_by_bias, 0.0)) + coded.error));
}

#endif
