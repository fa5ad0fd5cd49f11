/* Answers a whole search of a short base in one launch. A warp keeps each of its queries' k best,
 * an entry to a lane, so there are no lists to settle. */
#include "devices/cuda/kernels/exact.cuh"
#include "devices/cuda/kernels/round.cuh"
#include "devices/cuda/kernels/scalar_nest.cuh"

namespace {

struct Entry {
    double key;
    int row;

    __device__ bool precedes(Entry other) const {
        return kw_precedes(key, row, other.key, other.row);
    }
    __device__ Entry of_lane(int from) const {
        return {__shfl_sync(ALL_LANES, key, from), __shfl_sync(ALL_LANES, row, from)};
    }
};

/* (KW_SCALAR_ROWS, k), in shared memory. A lane touches only its own entries. */
struct Bests {
    int k;
    double *keys;
    int *rows;

    __device__ Entry get(int query) const {
        return lane() < k ? Entry{keys[query * k + lane()], rows[query * k + lane()]} : Entry{};
    }
    __device__ void set(int query, Entry entry) const {
        if (lane() < k) keys[query * k + lane()] = entry.key, rows[query * k + lane()] = entry.row;
    }
};

/* Takes a point from each lane into the sorted entries of the first k, and gives this lane's. */
__device__ __noinline__ Entry admit(Entry own, int k, Entry offered) {
    for (;;) {
        const unsigned better = __ballot_sync(ALL_LANES, offered.precedes(own.of_lane(k - 1)));
        if (!better) return own;
        const int from = __ffs(better) - 1;
        const Entry next = offered.of_lane(from), before = own.of_lane(max(lane() - 1, 0));
        if (next.precedes(own)) own = lane() > 0 && next.precedes(before) ? before : next;
        if (lane() == from) offered.key = NAN;
    }
}

template <kw_fold FOLD>
__device__ __forceinline__ void answer(const Round &round) {
    extern __shared__ double space[];
    __shared__ Points<KW_SCALAR_ROWS> queries;
    __shared__ Points<KW_SCALAR_COLUMNS> base;
    const bool is_cosine = FOLD == KW_FOLD_PRODUCT && round.metric == KW_COSINE;
    const PointPack<KW_SCALAR_ROWS> query_pack = {queries, round.queries.type, is_cosine};
    const PointPack<KW_SCALAR_COLUMNS> base_pack = {base, round.base.type, is_cosine};
    const auto fold = [](double sum, double q, double x) { return kw_fold_step(FOLD, sum, q, x); };

    /* Both sides of a tile are padded with their last point. */
    const int own = threadIdx.x, first_query = blockIdx.x * KW_SCALAR_ROWS;
    const int rows = min(KW_SCALAR_ROWS, int(round.queries.rows) - first_query);
    const int k = int(round.k), points = int(round.base.rows);
    const Bests bests = {k, space, reinterpret_cast<int *>(space + KW_SCALAR_ROWS * k)};
    if (own < KW_SCALAR_ROWS)
        queries.set(own, round.queries, first_query + min(own, rows - 1), is_cosine);
    for (int r = 0; r < SCALAR_ROWS; r++)
        bests.set(scalar_row(r), {round.bound, -1});

    for (int first = 0; first < points; first += KW_SCALAR_COLUMNS) {
        if (own < KW_SCALAR_COLUMNS)
            base.set(own, round.base, min(first + own, points - 1), is_cosine);
        ScalarSums<double> sums = {};
        scalar_nest(sums, query_pack, base_pack, fold, rows, round.base.columns);
#pragma unroll
        for (int r = 0; r < SCALAR_ROWS; r++) {
            const int q = scalar_row(r);
            if (q >= rows) break;
            Entry best = bests.get(q);
#pragma unroll
            for (int c = 0; c < SCALAR_COLUMNS; c++) {
                const int x = scalar_column(c), row = first + x;
                const bool counts = row < points && is_allowed(round, first_query + q, row);
                if (!__any_sync(ALL_LANES, counts)) continue;
                const double squares = queries.lengths[q].squares * base.lengths[x].squares;
                const double key = kw_metric_key(round.metric, sums[r][c], squares);
                best = admit(best, k, {counts ? key : NAN, row});
            }
            bests.set(q, best);
        }
        __syncthreads();
    }

    for (int q = scalar_row(0); q < min(scalar_row(SCALAR_ROWS), rows) && lane() < k; q++) {
        const Entry best = bests.get(q);
        const int64_t at = int64_t(first_query + q) * k + lane();
        round.keys[at] = kw_metric_flip(round.metric, best.row < 0 ? INFINITY : best.key);
        round.indices[at] = best.row < 0 ? -1 : round.first_index + best.row;
    }
}

} // namespace

/* A block for each tile of queries, with KW_SCALAR_ROWS * k * KW_KEYED_BYTES of shared memory. */
#define KW_SHORT_KERNEL(name, fold)                                                                \
    KW_KERNEL __launch_bounds__(KW_SCALAR_THREADS, KW_NEST_BLOCKS)                                 \
        name(const __grid_constant__ Round round) {                                                \
        answer<fold>(round);                                                                       \
    }

KW_SHORT_KERNEL(kw_short_product, KW_FOLD_PRODUCT)
KW_SHORT_KERNEL(kw_short_squared_gap, KW_FOLD_SQUARED_GAP)
KW_SHORT_KERNEL(kw_short_gap, KW_FOLD_GAP)
KW_SHORT_KERNEL(kw_short_max_gap, KW_FOLD_MAX_GAP)
