/* What the kernels of a round share: who takes part, which pairs count, and the lists. */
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

/* Whether a pair belongs in the results as they stand. */
KW_DEVICE bool is_wanted(const Round &round, int query, int row, double key) {
    const int64_t index = round.first_index + row, gap = index - (round.first_query + query);
    if (round.least_skipped <= gap && gap <= 0) return false;
    if (round.mask && !round.mask[row]) return false;
    const int64_t worst_index = round.k > 0 ? round.indices[(query + 1) * round.k - 1] : -1;
    return kw_precedes(key, index, worst_key(round, query), worst_index);
}

KW_DEVICE int claim_place(const Round &round, int query) {
    return atomicAdd(&round.list_counts[query], 1);
}

/* False if the list has overflowed. */
KW_DEVICE bool fill_place(const Round &round, int query, int place, double key, uint32_t row) {
    if (place >= round.capacity) return false;
    round.list_keys[query * round.capacity + place] = key;
    round.list_rows[query * round.capacity + place] = row;
    return true;
}

#endif
