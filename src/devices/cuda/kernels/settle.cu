/* Keeps the running results. A block for each query sets its threshold before a screen, and empties
 * its list into them after any round. */
#include "devices/cuda/kernels/bounds.cuh"
#include "devices/cuda/kernels/relay.cuh"
#include "devices/cuda/kernels/round.cuh"
#include "devices/cuda/kernels/select.cuh"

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

/* A point that could not be coded scores +infinity. It always passes, but ranks as the least. */
__device__ uint32_t ranking_bits(uint32_t bits) {
    return bits == score_bits(INFINITY) ? 0 : bits;
}

/* In place of a count: the query must do the slice another way. */
constexpr int DEFERRED = -1;

__shared__ int gathered;

/* One query's candidates, in shared memory. The whole block calls each method. */
struct List {
    const Round &round;
    int place, query;
    double *keys;
    uint32_t *rows;
    void *spare; /* for the warps' relays, and then for the entries' ranks */

    /* Calls `copy(entry, i)` for each `i` below `count` that is `wanted`, with the entries that
     * follow the first `held`, as far as there is room. Returns how many there would then be. */
    template <class Wanted, class Copy>
    __device__ __forceinline__ int gather(int held, int count, Wanted wanted, Copy copy) {
        __syncthreads();
        if (threadIdx.x == 0) gathered = held;
        __syncthreads();
#pragma unroll 4
        for (int i = threadIdx.x; i < count; i += blockDim.x) {
            if (!wanted(i)) continue;
            const int entry = atomicAdd(&gathered, 1);
            if (entry < round.room) copy(entry, i);
        }
        __syncthreads();
        return gathered;
    }

    /* Takes a plain kernel's list, and sorts it. Of a long one it takes only the k best, and those
     * that f32 cannot tell from them. Returns their count, or DEFERRED. */
    __device__ __forceinline__ int load(int count) {
        const double *listed_keys = round.list_keys + place * round.capacity;
        const uint32_t *listed_rows = round.list_rows + place * round.capacity;
        const auto bits = [&](int i) { return score_bits(0 - float(listed_keys[i])); };
        const bool is_long = round.k > 0 && count > kw_min(2 * round.k + KW_WARP, round.room);
        const uint32_t low = is_long ? select(int(round.k), count, bits) : 0;
        count = gather(
            0, count, [&](int i) { return bits(i) >= low; },
            [&](int entry, int i) { keys[entry] = listed_keys[i], rows[entry] = listed_rows[i]; });
        if (count > round.room) return DEFERRED;
        sort(count);
        return count;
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

    /* Turns positions into keys and rows. A warp's spare lanes repeat its last. */
    __device__ __forceinline__ void compute(int first, int end) {
        Relay &relay = static_cast<Relay *>(spare)[warp()];
        for (int i = first + threadIdx.x; i - lane() < end; i += blockDim.x) {
            const int row = int(kw_shuffle_row(round.order, rows[min(i, end - 1)]));
            __syncwarp();
            const double key = kw_round_relays(&round)
                                   ? relay.key(round, query, row)
                                   : exact_key(round.metric, round.queries, query, round.base, row);
            if (i >= end) continue;
            const bool wanted = is_wanted(round, query, row, key);
            keys[i] = wanted ? key : INFINITY;
            rows[i] = wanted ? row : DROPPED;
        }
        if (threadIdx.x == 0) atomicAdd(&round.report->reranked, end - first);
        __syncthreads();
    }

    /* What worst_key would be after merging the entries, which are sorted. */
    __device__ __forceinline__ double worst_key_after(int count) const {
        const int k = int(round.k);
        const double *held = round.keys + query * round.k;
        const int taken =
            prefix_length(min(k, count), [&](int i) { return keys[i] < held[k - 1 - i]; });
        return fmax(taken > 0 ? keys[taken - 1] : -INFINITY,
                    taken < k ? held[k - 1 - taken] : -INFINITY);
    }

    /* Takes the screen's list. It computes the k best by score and those near them, then any that
     * the bound they give still leaves in doubt, and sorts them. That bound also shows whether a
     * guessed threshold let in all that it should. Returns their count, or DEFERRED. */
    __device__ __forceinline__ int rerank(int count) {
        const kw_candidate *candidates = round.candidates + place * round.capacity;
        const bool meets_itself = round.least_skipped <= 0;
        const int sure = round.k > 0 ? int(kw_min(count, round.k + meets_itself)) : 0;
        uint32_t low = 0, high = UINT32_MAX;
        if (0 < sure && sure < count) {
            const uint32_t last = select(
                sure, count, [&](int i) { return ranking_bits(score_bits(candidates[i].score)); });
            low = min(last, score_bits(likely_threshold(round, place, score_of_bits(last))));
        }
        for (int held = 0;;) {
            const int end = gather(
                held, count,
                [&](int i) {
                    const uint32_t bits = score_bits(candidates[i].score);
                    return low <= bits && bits < high;
                },
                [&](int entry, int i) { rows[entry] = candidates[i].position; });
            if (end > round.room || end - sure > round.rerank_limit) return DEFERRED;
            if (end > held) compute(held, end);
            if (round.k == 0) return end;
            if (end > held) sort(end);
            if (held > 0) return end;

            const float threshold = query_threshold(round, place, worst_key_after(end));
            if (round.guess_rank > 0 && threshold < round.thresholds[place]) return DEFERRED;
            if (end == count) return end;
            held = end;
            high = low;
            low = score_bits(threshold) - 1; /* a score of -0 passes a threshold of +0 */
        }
    }

    /* Merges sorted entries into the results, in place: old ones move up, the last first. */
    __device__ __forceinline__ void merge(int count) {
        const int64_t k = round.k;
        double *held_keys = round.keys + query * k;
        int64_t *held_indices = round.indices + query * k;
        count = prefix_length(int(kw_min(count, k)), [&](int i) { return rows[i] != DROPPED; });
        if (count == 0) return;
        const auto hold = [&](int64_t to, int i) {
            held_keys[to] = keys[i], held_indices[to] = round.first_index + rows[i];
        };
        if (__syncthreads_and(held_indices[0] < 0)) {
            for (int i = threadIdx.x; i < count; i += blockDim.x)
                hold(i, i);
            return;
        }

        int64_t *ranks = static_cast<int64_t *>(spare);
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
        for (int i = threadIdx.x; i < count; i += blockDim.x)
            if (ranks[i] + i < k) hold(ranks[i] + i, i);
    }

    __device__ __forceinline__ void hand_over(int count) const {
        for (int i = threadIdx.x; i < count; i += blockDim.x)
            if (rows[i] != DROPPED)
                round.found[atomicAdd(&round.report->found, 1)] = {keys[i], query, int(rows[i])};
    }
};

} // namespace

KW_KERNEL kw_aim(const __grid_constant__ Round round) {
    const int place = blockIdx.x;
    float threshold = query_threshold(round, place, worst_key(round, chosen_query(round, place)));
    if (round.guess_rank > 0) {
        uint32_t *slots = round.slots + place * round.slot_count;
        const uint32_t last = select(round.guess_rank, round.slot_count,
                                     [&](int i) { return ranking_bits(slots[i]); });
        const float guess = likely_threshold(round, place, score_of_bits(last));
        if (last > 0 && guess > threshold) threshold = guess;

        const int reached = count_where(
            round.slot_count, [&](int i) { return score_of_bits(slots[i]) >= threshold; });
        for (int i = threadIdx.x; i < round.slot_count; i += blockDim.x)
            slots[i] = 0;
        if (threadIdx.x == 0 && reached >= round.hopeless_slots) {
            round.list_counts[place] = round.capacity + 1;
            atomicAdd(&round.report->hopeless, 1);
        }
    }
    if (threadIdx.x == 0) round.thresholds[place] = threshold;
}

/* Takes kw_keyed_bytes(room) of shared memory, and enough more for the ranks or the relays. */
KW_KERNEL __launch_bounds__(KW_SETTLE_THREADS, 1) kw_settle(const __grid_constant__ Round round) {
    extern __shared__ __align__(16) char space[];
    const int place = blockIdx.x, query = chosen_query(round, place);
    int count = round.list_counts[place];
    if (count == 0 && round.guess_rank == 0) return;
    __syncthreads();
    if (threadIdx.x == 0) round.list_counts[place] = 0;

    List list = {round,
                 place,
                 query,
                 reinterpret_cast<double *>(space),
                 reinterpret_cast<uint32_t *>(space + round.room * sizeof(double)),
                 space + kw_keyed_bytes(round.room)};
    count = count > round.capacity ? DEFERRED
            : round.screened       ? list.rerank(count)
                                   : list.load(count);
    if (count >= 0) {
        round.k > 0 ? list.merge(count) : list.hand_over(count);
    } else if (threadIdx.x == 0) {
        round.deferred[atomicAdd(&round.report->deferred, 1)] = query;
    }
}
