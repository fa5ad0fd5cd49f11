/* Lists each cluster's members in the order of their rows, so that sums over them are repeatable.
 */
#include "devices/cuda/kernels/kmeans.h"
#include "devices/cuda/kernels/threads.cuh"

namespace {

using Pass = kw_group_arguments;
constexpr int WARPS = KW_SORT_THREADS / KW_WARP, STEPS = KW_SORT_ROWS / KW_SORT_THREADS;

__device__ int key_of(const Pass &pass, int row) {
    const int label = int(pass.labels[row]);
    return kw_is_member(&pass.points, pass.weights, row) ? label : pass.k;
}

/* The block's segment. */
struct Segment {
    int64_t first, end;
    int32_t *counts;

    __device__ explicit Segment(const Pass &pass)
        : first(int64_t(blockIdx.x) * pass.segment_rows),
          end(kw_min(first + pass.segment_rows, pass.points.rows.rows)),
          counts(pass.counts + blockIdx.x * pass.digits) {}
};

/* A thread's share of the KW_SORT_ROWS places from `first`. They go by warp, step and lane. */
struct Share {
    int rows[STEPS], digits[STEPS];
    int left; /* places, from the thread's first */

    __device__ __forceinline__ Share(const Pass &pass, int64_t first, int64_t end) {
        first += warp() * STEPS * KW_WARP + lane();
        left = int(end - first);
#pragma unroll
        for (int i = 0; i < STEPS; i++)
            rows[i] = int(kw_min(first + i * KW_WARP, end - 1));
#pragma unroll
        for (int i = 0; i < STEPS; i++)
            if (pass.from) rows[i] = pass.from[rows[i]];
#pragma unroll
        for (int i = 0; i < STEPS; i++)
            digits[i] = int(pass.labels[rows[i]]);
        if (pass.weights || pass.points.factors)
#pragma unroll
            for (int i = 0; i < STEPS; i++)
                digits[i] = key_of(pass, rows[i]);
#pragma unroll
        for (int i = 0; i < STEPS; i++)
            digits[i] = digits[i] >> pass.shift & ((1 << pass.bits) - 1);
    }

    __device__ bool has(int step) const {
        return step * KW_WARP < left;
    }
};

/* The lanes that have a digit, and the same one as this lane. */
__device__ __forceinline__ unsigned find_alike(int digit, bool has_one) {
    unsigned alike = __ballot_sync(ALL_LANES, has_one);
#pragma unroll
    for (int bit = 0; bit < KW_DIGIT_BITS; bit++) {
        const bool is_set = digit >> bit & 1;
        alike &= __ballot_sync(ALL_LANES, is_set) ^ (is_set ? 0 : ALL_LANES);
    }
    return alike;
}

/* The sum of the values of the block's earlier threads. A barrier comes between two calls. */
__device__ int add_earlier(int value) {
    __shared__ int sums[WARPS];
    const int sum = warp_running_sum(value);
    if (lane() == KW_WARP - 1) sums[warp()] = sum;
    __syncthreads();
    return sum - value + warp_sum(lane() < warp() ? sums[lane()] : 0);
}

} // namespace

/* A block for each segment. */
KW_KERNEL __launch_bounds__(KW_SORT_THREADS) kw_kmeans_count(const __grid_constant__ Pass pass) {
    __shared__ int counts[KW_MOST_DIGITS];
    const Segment segment(pass);
    for (int digit = threadIdx.x; digit < pass.digits; digit += KW_SORT_THREADS)
        counts[digit] = 0;
    __syncthreads();
    for (int64_t first = segment.first; first < segment.end; first += KW_SORT_ROWS) {
        const Share share(pass, first, segment.end);
#pragma unroll
        for (int i = 0; i < STEPS; i++)
            if (share.has(i)) atomicAdd(&counts[share.digits[i]], 1);
    }
    __syncthreads();
    for (int digit = threadIdx.x; digit < pass.digits; digit += KW_SORT_THREADS)
        segment.counts[digit] = counts[digit];
}

/* Turns each count into the sum of those in earlier segments. A lane takes a digit, and a warp a
 * share of the segments. */
KW_KERNEL __launch_bounds__(KW_SCAN_THREADS) kw_kmeans_scan(const __grid_constant__ Pass pass) {
    constexpr int SHARES = KW_SCAN_THREADS / KW_WARP, SHARE = KW_MOST_SEGMENTS / SHARES;
    __shared__ int sums[SHARES][KW_WARP];
    const int digit = blockIdx.x * KW_WARP + lane(), first = warp() * SHARE;
    const int share = digit < pass.digits ? pass.segments - first : 0;
    int counts[SHARE], sum = 0;
#pragma unroll
    for (int i = 0; i < SHARE; i++)
        sum += counts[i] = i < share ? pass.counts[(first + i) * pass.digits + digit] : 0;
    sums[warp()][lane()] = sum;
    __syncthreads();
    sum = 0;
#pragma unroll
    for (int earlier = 0; earlier < SHARES; earlier++)
        sum += earlier < warp() ? sums[earlier][lane()] : 0;
#pragma unroll
    for (int i = 0; i < SHARE; i++) {
        if (i < share) pass.counts[(first + i) * pass.digits + digit] = sum;
        sum += counts[i];
    }
    if (warp() == SHARES - 1 && digit < pass.digits)
        pass.counts[pass.segments * pass.digits + digit] = sum;
}

/* A block for each segment. Each warp numbers its own rows of a digit, and comes after the earlier
 * warps' rows of that digit. The rows are sorted in shared memory first, so that neighbours are
 * stored together. */
KW_KERNEL __launch_bounds__(KW_SORT_THREADS, 2)
    kw_kmeans_scatter(const __grid_constant__ Pass pass) {
    /* A thread looks after four digits, and adds their 16-bit counts as one word. */
    constexpr int OWN = 4, WORDS = KW_MOST_DIGITS / OWN;
    static_assert(WORDS <= KW_SORT_THREADS && KW_SORT_ROWS < 1 << 16, "the counts fit");
    __shared__ union {
        uint16_t counts[WARPS][KW_MOST_DIGITS];
        uint64_t words[WARPS][WORDS];
        struct alignas(8) {
            int row, digit;
        } sorted[KW_SORT_ROWS];
    } room;
    __shared__ int leaps[KW_MOST_DIGITS]; /* from a digit's places in `sorted` to those in `to` */
    const Segment segment(pass);
    const int own = OWN * threadIdx.x;
    const bool has_digits = own < pass.digits;
    Share share(pass, segment.first, segment.end);

    int next[OWN], totals[OWN], total = 0;
#pragma unroll
    for (int i = 0; i < OWN; i++) {
        const bool is_digit = own + i < pass.digits;
        next[i] = is_digit ? segment.counts[own + i] : 0;
        total += totals[i] = is_digit ? pass.counts[pass.segments * pass.digits + own + i] : 0;
    }
    int start = add_earlier(total);
#pragma unroll
    for (int i = 0; i < OWN; start += totals[i++]) {
        next[i] += start;
        if (blockIdx.x == 0 && pass.digits > pass.k && own + i <= pass.k)
            pass.starts[own + i] = start;
    }

    for (int64_t first = segment.first;;) {
        for (int word = lane(); OWN * word < pass.digits; word += KW_WARP)
            room.words[warp()][word] = 0;
        int places[STEPS];
#pragma unroll
        for (int i = 0; i < STEPS; i++) {
            const unsigned alike = find_alike(share.digits[i], share.has(i));
            uint16_t &seen = room.counts[warp()][share.digits[i]];
            __syncwarp();
            places[i] = seen + __popc(alike & ((1U << lane()) - 1));
            __syncwarp();
            if (alike >> lane() == 1) seen = uint16_t(places[i] + 1);
        }
        __syncthreads();

        uint64_t counts = 0;
#pragma unroll
        for (int w = 0; w < WARPS; w++)
            counts += has_digits ? room.words[w][threadIdx.x] : 0;
        constexpr uint64_t ONES = 0x0001000100010001; /* a product with it has the running sums */
        uint64_t starts = (add_earlier(int(counts * ONES >> 48)) + (counts << 16)) * ONES;
        if (has_digits) {
#pragma unroll
            for (int i = 0; i < OWN; i++) {
                leaps[own + i] = next[i] - uint16_t(starts >> 16 * i);
                next[i] += uint16_t(counts >> 16 * i);
            }
#pragma unroll
            for (int w = 0; w < WARPS; w++) {
                const uint64_t word = room.words[w][threadIdx.x];
                room.words[w][threadIdx.x] = starts;
                starts += word;
            }
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < STEPS; i++)
            places[i] += room.counts[warp()][share.digits[i]];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < STEPS; i++)
            if (share.has(i)) room.sorted[places[i]] = {share.rows[i], share.digits[i]};
        __syncthreads();

        const int rows = int(kw_min(KW_SORT_ROWS, segment.end - first));
#pragma unroll
        for (int i = 0, place = threadIdx.x; i < STEPS; i++, place += KW_SORT_THREADS)
            if (place < rows)
                pass.to[place + leaps[room.sorted[place].digit]] = room.sorted[place].row;
        if ((first += KW_SORT_ROWS) >= segment.end) return;
        share = Share(pass, first, segment.end);
        __syncthreads();
    }
}

/* A warp for each cluster, and for their end, searches the sorted rows 32 ways at a time. */
KW_KERNEL kw_kmeans_starts(const __grid_constant__ Pass pass) {
    for (int64_t cluster = grid_thread() / KW_WARP; cluster <= pass.k;
         cluster += grid_threads() / KW_WARP) {
        int64_t low = 0, high = pass.points.rows.rows;
        while (low < high) {
            const int64_t step = kw_ceil_div(high - low, KW_WARP);
            const int64_t probe = low + (lane() + 1) * step - 1;
            const bool is_before = probe < high && key_of(pass, pass.to[probe]) < cluster;
            low += __popc(__ballot_sync(ALL_LANES, is_before)) * step;
            high = kw_min(high, low + step - 1);
        }
        if (lane() == 0) pass.starts[cluster] = int(low);
    }
}
