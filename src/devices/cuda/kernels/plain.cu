/* Computes every pair of a slice as the reference does, and lists those that are wanted. */
#include "devices/cuda/kernels/relay.cuh"
#include "devices/cuda/kernels/round.cuh"
#include "devices/cuda/kernels/scalar_nest.cuh"

namespace {

/* A pair's key is past `bound` if sum * sum_weight(x) > sum_limit(q). That spares most pairs a
 * square root and a division. */
__device__ double sum_weight(double squares) {
    return squares == 0 ? 0 : -1 / sqrt(squares);
}

__device__ double sum_limit(const Round &round, double bound, double squares) {
    if (round.metric == KW_EUCLIDEAN) return bound * bound * (1 + 0x1p-50) + 0x1p-1022;
    if (round.metric != KW_COSINE) return bound;
    return (bound - 1 + 4 * kw_fold_slack(round.base.columns)) * sqrt(squares);
}

/* The lanes that list for one query claim their entries together. */
__device__ void list_pair(const Round &round, int place, double key, uint32_t row) {
    const unsigned peers = __match_any_sync(__activemask(), place);
    const int ahead = __popc(peers & ((1U << lane()) - 1));
    const int first = ahead == 0 ? atomicAdd(&round.list_counts[place], __popc(peers)) : 0;
    const int entry = __shfl_sync(peers, first, __ffs(peers) - 1) + ahead;
    if (entry >= round.capacity) return;
    round.list_keys[place * round.capacity + entry] = key;
    round.list_rows[place * round.capacity + entry] = row;
}

/* sums[pair / SCALAR_COLUMNS][pair % SCALAR_COLUMNS], leaving them in registers. */
__device__ __forceinline__ double sum_of(const ScalarSums<double> &sums, int pair) {
    double sum = 0;
#pragma unroll
    for (int i = 0; i < SCALAR_ROWS * SCALAR_COLUMNS; i++)
        sum = i == pair ? sums[i / SCALAR_COLUMNS][i % SCALAR_COLUMNS] : sum;
    return sum;
}

template <kw_fold FOLD>
__device__ __forceinline__ void list_plainly(const Round &round) {
    __shared__ Points<KW_SCALAR_ROWS> queries;
    __shared__ Points<KW_SCALAR_COLUMNS> base;
    __shared__ double limits[KW_SCALAR_ROWS], weights[KW_SCALAR_COLUMNS];
    const bool is_cosine = FOLD == KW_FOLD_PRODUCT && round.metric == KW_COSINE;
    const PointPack<KW_SCALAR_ROWS> query_pack = {queries, round.queries.type, is_cosine};
    const PointPack<KW_SCALAR_COLUMNS> base_pack = {base, round.base.type, is_cosine};
    const auto fold = [](double sum, double q, double x) { return kw_fold_step(FOLD, sum, q, x); };

    /* Both sides of a tile are padded with their last point. */
    const int own = threadIdx.x, first_place = blockIdx.x * KW_SCALAR_ROWS;
    const int rows = min(KW_SCALAR_ROWS, round.chosen_count - first_place);
    if (own < KW_SCALAR_ROWS) {
        const int query = chosen_query(round, first_place + min(own, rows - 1));
        queries.set(own, round.queries, query, is_cosine);
        limits[own] = sum_limit(round, worst_key(round, query), queries.lengths[own].squares);
    }
    const int64_t real_rows = kw_clamp(rows - scalar_row(0), 0, SCALAR_ROWS);
    const unsigned real_pairs = unsigned((1ULL << real_rows * SCALAR_COLUMNS) - 1);

    const int first = round.first + blockIdx.y * round.span;
    const int end = min(round.end, first + round.span);
    for (int position = first; position < end; position += KW_SCALAR_COLUMNS) {
        if (own < KW_SCALAR_COLUMNS) {
            const int row = int(kw_shuffle_row(round.order, min(position + own, end - 1)));
            base.set(own, round.base, row, is_cosine);
            if (FOLD == KW_FOLD_PRODUCT) weights[own] = sum_weight(base.lengths[own].squares);
        }
        __syncthreads();

        ScalarSums<double> sums = {};
        scalar_nest(sums, query_pack, base_pack, fold, rows, round.base.columns);

        unsigned near = 0; /* a bit for each of this thread's pairs */
#pragma unroll
        for (int pair = 0; pair < SCALAR_ROWS * SCALAR_COLUMNS; pair++) {
            const int r = pair / SCALAR_COLUMNS, c = pair % SCALAR_COLUMNS;
            const double weight = FOLD == KW_FOLD_PRODUCT ? weights[scalar_column(c)] : 1;
            if (!(sums[r][c] * weight > limits[scalar_row(r)])) near |= 1U << pair;
        }
        for (near &= real_pairs; __any_sync(ALL_LANES, near); near &= near - 1) {
            const int pair = __ffs(near) - 1;
            const int q = scalar_row(pair / SCALAR_COLUMNS),
                      x = scalar_column(pair % SCALAR_COLUMNS);
            if (!near || position + x >= end) continue;
            const int query = queries.numbers[q], row = base.numbers[x];
            const double key = kw_metric_key(round.metric, sum_of(sums, pair),
                                             queries.lengths[q].squares * base.lengths[x].squares);
            if (is_wanted(round, query, row, key)) list_pair(round, first_place + q, key, row);
        }
        __syncthreads();
    }
}

} // namespace

/* For queries too few to fill a tile's rows: a thread for each pair. Those of one point are
 * adjacent, and share its loads. */
KW_KERNEL __launch_bounds__(KW_FLAT_THREADS, KW_NEST_BLOCKS)
    kw_plain_pairs(const __grid_constant__ Round round) {
    const int pair = int(grid_thread()), place = pair % round.chosen_count;
    const int position = round.first + pair / round.chosen_count;
    if (position >= round.end) return;
    const int query = chosen_query(round, place), row = int(kw_shuffle_row(round.order, position));
    const double key = exact_key(round.metric, round.queries, query, round.base, row);
    if (is_wanted(round, query, row, key)) list_pair(round, place, key, row);
}

/* The same where kw_round_relays. A block has one query, and adjacent blocks share their points. */
KW_KERNEL __launch_bounds__(KW_RELAY_THREADS, 10)
    kw_plain_relayed(const __grid_constant__ Round round) {
    __shared__ Relay relays[KW_RELAY_THREADS / KW_WARP];
    const int place = blockIdx.x % round.chosen_count, query = chosen_query(round, place);
    const int position =
        round.first + blockIdx.x / round.chosen_count * KW_RELAY_THREADS + threadIdx.x;
    const int row = int(kw_shuffle_row(round.order, min(position, round.end - 1)));
    const double key = relays[warp()].key(round, query, row);
    if (position < round.end && is_wanted(round, query, row, key))
        list_pair(round, place, key, row);
}

#define KW_PLAIN_KERNEL(name, fold)                                                                \
    KW_KERNEL __launch_bounds__(KW_SCALAR_THREADS, KW_NEST_BLOCKS)                                 \
        name(const __grid_constant__ Round round) {                                                \
        list_plainly<fold>(round);                                                                 \
    }

KW_PLAIN_KERNEL(kw_plain_product, KW_FOLD_PRODUCT)
KW_PLAIN_KERNEL(kw_plain_squared_gap, KW_FOLD_SQUARED_GAP)
KW_PLAIN_KERNEL(kw_plain_gap, KW_FOLD_GAP)
KW_PLAIN_KERNEL(kw_plain_max_gap, KW_FOLD_MAX_GAP)
