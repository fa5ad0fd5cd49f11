/* Answers a whole search of a short base in one launch. A thread computes one pair, and finds its
 * place in the results by counting the pairs that precede it. */
#include "devices/cuda/kernels/exact.cuh"
#include "devices/cuda/kernels/round.cuh"

namespace {

constexpr int64_t UNWANTED = INT64_MAX - 1;

/* Keys as integers of the same order, in which the two zeros are equal. */
__device__ int64_t key_bits(double key) {
    const int64_t magnitude = __double_as_longlong(key) & INT64_MAX;
    return key < 0 ? -magnitude : magnitude;
}

/* Whether one pair of a query precedes another. */
__device__ bool precedes(int64_t order, int pair, int64_t other_order, int other_pair) {
    return order < other_order + (pair < other_pair);
}

} // namespace

/* A block takes some queries, whose pairs number at most KW_SHORT_POINTS. A pair that k of its
 * query's first few precede is dropped, and the others are ranked among themselves. */
KW_KERNEL __launch_bounds__(KW_SHORT_THREADS, 1)
    kw_search_short(const __grid_constant__ kw_short_arguments job) {
    const Round &round = job.round;
    __shared__ double keys[KW_SHORT_POINTS];
    __shared__ int64_t orders[KW_SHORT_POINTS], kept_orders[KW_SHORT_POINTS];
    __shared__ int kept_pairs[KW_SHORT_POINTS], kept_counts[KW_SHORT_POINTS];
    const int points = int(round.base.rows), k = int(round.k),
              first_query = blockIdx.x * job.queries_per_block;
    const int pairs = min(job.queries_per_block, int(round.queries.rows) - first_query) * points;
    for (int pair = threadIdx.x; pair < pairs; pair += blockDim.x) {
        const int query = first_query + pair / points, row = pair % points;
        const double key = keys[pair] =
            is_allowed(round, query, row)
                ? exact_key(round.metric, round.queries, query, round.base, row)
                : NAN;
        orders[pair] = key <= round.bound ? key_bits(key) : UNWANTED;
        kept_counts[pair] = 0;
    }
    __syncthreads();

    for (int pair = threadIdx.x; pair < pairs; pair += blockDim.x) {
        const int first = pair - pair % points;
        const int64_t own = orders[pair];
        int rank = 0;
#pragma unroll 4
        for (int other = first; other < first + job.sampled; other++)
            rank += precedes(orders[other], other, own, pair);
        if (rank >= k) continue;
        const int entry = first + atomicAdd(&kept_counts[first], 1);
        kept_orders[entry] = own, kept_pairs[entry] = pair;
    }
    __syncthreads();

    for (int entry = threadIdx.x; entry < pairs; entry += blockDim.x) {
        const int first = entry - entry % points, end = first + kept_counts[first];
        const int64_t results = int64_t(first_query + entry / points) * k;
        const auto give = [&](int place, double key, int64_t index) {
            round.keys[results + place] = kw_metric_flip(round.metric, key);
            round.indices[results + place] = index;
        };
        for (int place = points + (entry - first); place < k; place += points)
            give(place, INFINITY, -1);
        if (entry >= end) continue;

        const int64_t own = kept_orders[entry];
        const int pair = kept_pairs[entry];
        int rank = 0;
#pragma unroll 4
        for (int other = first; other < end; other++)
            rank += precedes(kept_orders[other], kept_pairs[other], own, pair);
        if (rank < k && own == UNWANTED) give(rank, INFINITY, -1);
        if (rank < k && own != UNWANTED) give(rank, keys[pair], round.first_index + (pair - first));
    }
}
