/* Keeps the running results: a block for each query empties its list into them. */
#include "devices/cuda/kernels/bounds.cuh"
#include "devices/cuda/kernels/exact.cuh"
#include "devices/cuda/kernels/round.cuh"

KW_KERNEL kw_open_results(const __grid_constant__ kw_results_arguments results) {
    for (int64_t i = grid_thread(); i < results.count; i += grid_threads()) {
        results.keys[i] = results.bound;
        results.indices[i] = -1;
    }
}

KW_KERNEL kw_close_results(const __grid_constant__ kw_results_arguments results) {
    for (int64_t i = grid_thread(); i < results.count; i += grid_threads())
        results.keys[i] =
            kw_metric_flip(results.metric, results.indices[i] < 0 ? INFINITY : results.keys[i]);
}

namespace {

/* The row of an unwanted candidate. With an infinite key, it sorts last. */
constexpr uint32_t DROPPED = UINT32_MAX;

/* The length of the prefix of 0 to `count - 1` for which `holds` is true. */
template <class Count, class Predicate>
__device__ Count prefix_length(Count count, Predicate holds) {
    Count low = 0;
    while (low < count) {
        const Count middle = low + (count - low) / 2;
        if (holds(middle))
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* One query's candidates, in shared memory. The whole block calls each method. */
struct List {
    const Round &round;
    int query;
    double *keys;
    int64_t *ranks;
    uint32_t *rows;

    __device__ __forceinline__ void load(int count) {
        for (int i = threadIdx.x; i < count; i += blockDim.x) {
            keys[i] = round.list_keys[query * round.capacity + i];
            rows[i] = round.list_rows[query * round.capacity + i];
        }
        __syncthreads();
    }

    /* A bitonic network whose comparisons all point one way, so that any count will do. */
    __device__ __forceinline__ void sort(int count) {
        for (int run = 1; run < count; run *= 2) {
            for (int gap = run; gap > 0; gap /= 2) {
                for (int pair = threadIdx.x;; pair += blockDim.x) {
                    const int i = 2 * pair - (pair & (gap - 1));
                    const int j = gap == run ? i ^ (2 * run - 1) : i + gap;
                    if (i >= count) break;
                    if (j >= count) continue;
                    const double key_i = keys[i], key_j = keys[j];
                    const uint32_t row_i = rows[i], row_j = rows[j];
                    if (!kw_precedes(key_j, row_j, key_i, row_i)) continue;
                    keys[i] = key_j, rows[i] = row_j;
                    keys[j] = key_i, rows[j] = row_i;
                }
                __syncthreads();
            }
        }
    }

    /* Turns the screen's entries into keys and rows. */
    __device__ __forceinline__ void compute(int first, int end) {
        for (int i = first + threadIdx.x; i < end; i += blockDim.x) {
            const int row = int(kw_shuffle_row(round.order, rows[i]));
            const double key = exact_key(round.metric, round.queries, query, round.base, row);
            const bool wanted = is_wanted(round, query, row, key);
            keys[i] = wanted ? key : INFINITY;
            rows[i] = wanted ? row : DROPPED;
        }
        if (threadIdx.x == 0) atomicAdd(&round.report->reranked, end - first);
        __syncthreads();
    }

    /* What worst_key would be after merging the first k entries, which are sorted. */
    __device__ __forceinline__ double worst_key_after() const {
        const int k = int(round.k);
        const double *held = round.keys + query * round.k;
        const int taken = prefix_length(k, [&](int i) { return keys[i] < held[k - 1 - i]; });
        return fmax(taken > 0 ? keys[taken - 1] : -INFINITY,
                    taken < k ? held[k - 1 - taken] : -INFINITY);
    }

    /* Computes the most promising entries, then those that the bound they give still leaves in
     * doubt. Returns how many entries that makes, or -1 if too many are in doubt. */
    __device__ __forceinline__ int rerank(int count) {
        if (round.k == 0 && count > round.rerank_limit) return -1;
        int first = 0,
            end = round.k > 0 ? int(kw_min(count, round.k + KW_SPARE_CANDIDATES)) : count;
        if (end < count) sort(count);
        while (first < end) {
            compute(first, end);
            if (first > 0 || end == count) break;
            sort(end);
            const float threshold = query_threshold(round, query, worst_key_after());
            const int doubtful =
                prefix_length(count - end, [&](int i) { return -keys[end + i] >= threshold; });
            if (doubtful > round.rerank_limit) return -1;
            first = end;
            end += doubtful;
            __syncthreads();
        }
        return end;
    }

    /* Merges sorted entries into the results, in place: old ones move up, the last first. */
    __device__ __forceinline__ void merge(int count) {
        const int64_t k = round.k;
        double *held_keys = round.keys + query * k;
        int64_t *held_indices = round.indices + query * k;
        count = prefix_length(int(kw_min(count, k)), [&](int i) { return rows[i] != DROPPED; });
        if (count == 0) return;
        for (int i = threadIdx.x; i < count; i += blockDim.x)
            ranks[i] = prefix_length(k, [&](int64_t j) {
                return kw_precedes(held_keys[j], held_indices[j], keys[i],
                                   round.first_index + rows[i]);
            });
        __syncthreads();

        /* Past the points seen so far there is only padding, which need not move. */
        const int64_t filled = kw_min(k, round.first_index + round.end);
        for (int64_t top = filled - 1; top >= ranks[0]; top -= blockDim.x) {
            const int64_t from = top - threadIdx.x;
            const bool moves = from >= ranks[0];
            const double key = moves ? held_keys[from] : 0;
            const int64_t index = moves ? held_indices[from] : 0;
            const int64_t to = from + prefix_length(count, [&](int i) { return ranks[i] <= from; });
            __syncthreads();
            if (moves && to < k) held_keys[to] = key, held_indices[to] = index;
        }
        for (int i = threadIdx.x; i < count; i += blockDim.x) {
            const int64_t to = ranks[i] + i;
            if (to < k) held_keys[to] = keys[i], held_indices[to] = round.first_index + rows[i];
        }
    }

    __device__ __forceinline__ void hand_over(int count) const {
        for (int i = threadIdx.x; i < count; i += blockDim.x)
            if (rows[i] != DROPPED)
                round.found[atomicAdd(&round.report->found, 1)] = {keys[i], query, int(rows[i])};
    }
};

} // namespace

/* Takes capacity * KW_SETTLE_BYTES of shared memory. */
KW_KERNEL __launch_bounds__(KW_SETTLE_THREADS, KW_SETTLE_BLOCKS)
    kw_settle(const __grid_constant__ Round round) {
    extern __shared__ double space[];
    const int query = chosen_query(round, blockIdx.x);
    int count = round.list_counts[query];
    if (count == 0) return;
    __syncthreads();
    if (threadIdx.x == 0) round.list_counts[query] = 0;

    List list = {round, query, space, reinterpret_cast<int64_t *>(space + round.capacity),
                 reinterpret_cast<uint32_t *>(space + 2 * round.capacity)};
    if (count <= round.capacity) {
        list.load(count);
        if (round.screened) count = list.rerank(count);
    }
    if (count < 0 || count > round.capacity) {
        if (threadIdx.x == 0) round.deferred[atomicAdd(&round.report->deferred, 1)] = query;
    } else if (round.k == 0) {
        list.hand_over(count);
    } else {
        list.sort(count);
        list.merge(count);
    }
}
