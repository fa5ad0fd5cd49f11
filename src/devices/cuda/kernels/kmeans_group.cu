/* Lists each cluster's members in the order of their rows, so that sums over them are repeatable.
 */
#include "devices/cuda/kernels/kmeans.h"
#include "devices/cuda/kernels/threads.cuh"

namespace {

using Pass = kw_group_arguments;
constexpr int MOST_DIGITS = 1 << KW_DIGIT_BITS;

__device__ int key_of(const Pass &pass, int row) {
    const int label = int(pass.labels[row]);
    return kw_is_member(&pass.points, pass.weights, row) ? label : pass.k;
}

__device__ int row_at(const Pass &pass, int64_t place) {
    return pass.from ? pass.from[place] : int(place);
}

__device__ int digit_of(const Pass &pass, int row) {
    return key_of(pass, row) >> pass.shift & ((1 << pass.bits) - 1);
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

} // namespace

/* A block for each segment. */
KW_KERNEL kw_kmeans_count(const __grid_constant__ Pass pass) {
    __shared__ int counts[MOST_DIGITS];
    const Segment segment(pass);
    for (int digit = threadIdx.x; digit < pass.digits; digit += blockDim.x)
        counts[digit] = 0;
    __syncthreads();
    for (int64_t place = segment.first + threadIdx.x; place < segment.end; place += blockDim.x)
        atomicAdd(&counts[digit_of(pass, row_at(pass, place))], 1);
    __syncthreads();
    for (int digit = threadIdx.x; digit < pass.digits; digit += blockDim.x)
        segment.counts[digit] = counts[digit];
}

/* Turns each count into the sum of those in earlier segments. A lane takes a digit, and a warp a
 * share of the segments. */
KW_KERNEL __launch_bounds__(KW_SCAN_THREADS) kw_kmeans_scan(const __grid_constant__ Pass pass) {
    constexpr int WARPS = KW_SCAN_THREADS / KW_WARP, SHARE = KW_MOST_SEGMENTS / WARPS;
    __shared__ int sums[WARPS][KW_WARP];
    const int digit = blockIdx.x * KW_WARP + lane(), first = warp() * SHARE;
    const int share = digit < pass.digits ? pass.segments - first : 0;
    int counts[SHARE], sum = 0;
#pragma unroll
    for (int i = 0; i < SHARE; i++)
        sum += counts[i] = i < share ? pass.counts[(first + i) * pass.digits + digit] : 0;
    sums[warp()][lane()] = sum;
    __syncthreads();
    sum = 0;
    for (int earlier = 0; earlier < warp(); earlier++)
        sum += sums[earlier][lane()];
#pragma unroll
    for (int i = 0; i < SHARE; i++) {
        if (i < share) pass.counts[(first + i) * pass.digits + digit] = sum;
        sum += counts[i];
    }
    if (warp() == WARPS - 1 && digit < pass.digits)
        pass.counts[pass.segments * pass.digits + digit] = sum;
}

/* A warp for each segment, which takes its rows in order. */
KW_KERNEL __launch_bounds__(KW_WARP) kw_kmeans_scatter(const __grid_constant__ Pass pass) {
    constexpr int BATCH = 8; /* of loads in flight */
    __shared__ int places[MOST_DIGITS];
    const Segment segment(pass);
    const int32_t *totals = pass.counts + pass.segments * pass.digits;
    int lower = 0; /* rows with a lower digit than the warp's present ones */
    for (int first = lane(); first - lane() < pass.digits; first += BATCH * KW_WARP) {
        int total[BATCH], earlier[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            const int digit = first + i * KW_WARP;
            total[i] = digit < pass.digits ? totals[digit] : 0;
            earlier[i] = digit < pass.digits ? segment.counts[digit] : 0;
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            int sum = total[i];
            for (int gap = 1; gap < KW_WARP; gap *= 2) {
                const int below = __shfl_up_sync(ALL_LANES, sum, gap);
                if (lane() >= gap) sum += below;
            }
            places[first + i * KW_WARP] = lower + (sum - total[i]) + earlier[i];
            lower += __shfl_sync(ALL_LANES, sum, KW_WARP - 1);
        }
    }
    __syncwarp();

    for (int64_t first = segment.first + lane(); first - lane() < segment.end;
         first += BATCH * KW_WARP) {
        int rows[BATCH], digits[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            rows[i] = row_at(pass, kw_min(first + i * KW_WARP, segment.end - 1));
            digits[i] = digit_of(pass, rows[i]);
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            const bool is_real = first + i * KW_WARP < segment.end;
            unsigned alike = __ballot_sync(ALL_LANES, is_real);
#pragma unroll
            for (int bit = 0; bit < KW_DIGIT_BITS; bit++) {
                const bool is_set = digits[i] >> bit & 1;
                alike &= __ballot_sync(ALL_LANES, is_set) ^ (is_set ? 0 : ALL_LANES);
            }
            const int place = places[digits[i]] + __popc(alike & ((1U << lane()) - 1));
            if (is_real) pass.to[place] = rows[i];
            __syncwarp();
            if (is_real && alike >> lane() == 1) places[digits[i]] = place + 1;
            __syncwarp();
        }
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
