/* What the kernels of a round share: who takes part, and which pairs count. */
#ifndef KW_DEVICES_CUDA_KERNELS_ROUND_CUH
#define KW_DEVICES_CUDA_KERNELS_ROUND_CUH

#include "devices/cuda/kernels/elements.cuh"
#include "devices/cuda/kernels/search.h"

using Round = kw_round_arguments;

KW_DEVICE int chosen_query(const Round &round, int place) {
    return round.chosen ? round.chosen[place] : place;
}

/* The key that a query's new neighbours may not exceed. */
KW_DEVICE double worst_key(const Round &round, int query) {
    if (round.k > 0) return round.keys[(query + 1) * round.k - 1];
    return round.bounds ? round.bounds[query] : round.bound;
}

/* Whether a pair is neither skipped nor masked. */
KW_DEVICE bool is_allowed(const Round &round, int query, int row) {
    const int64_t gap = round.first_index + row - (round.first_query + query);
    return (gap < round.least_skipped || gap > 0) && (!round.mask || round.mask[row]);
}

/* Whether a pair belongs in the results as they stand. */
KW_DEVICE bool is_wanted(const Round &round, int query, int row, double key) {
    const int64_t worst_index = round.k > 0 ? round.indices[(query + 1) * round.k - 1] : -1;
    return kw_precedes(key, round.first_index + row, worst_key(round, query), worst_index) &&
           is_allowed(round, query, row);
}

/* Scores as integers of the same order, all above 0. */
KW_DEVICE uint32_t score_bits(float score) {
    const uint32_t bits = __float_as_uint(score);
    return bits >> 31 ? ~bits : bits | 1U << 31;
}

KW_DEVICE float score_of_bits(uint32_t bits) {
    return __uint_as_float(bits >> 31 ? bits ^ 1U << 31 : ~bits);
}

#endif
