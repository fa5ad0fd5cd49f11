/* Fits a frame as kw_frame_fit does, but on the GPU, which then need not wait for the host. One
 * block reads a few rows; f16 forgives a rough frame. */
#include "devices/cuda/kernels/teams.cuh"

namespace {

constexpr int ROWS = KW_FIT_THREADS / KW_WARP;

/* The upper word of a magnitude, which orders as the magnitude does, with NaN last. */
using Size = int;
constexpr int EXPONENT_BIT = 20;
constexpr Size INFINITE = 0x7FF << EXPONENT_BIT;

struct Sample {
    const char *rows[ROWS];
    double factors[ROWS]; /* that make the rows unit vectors, or 1 */
    Size spreads[ROWS];   /* each row's largest gap to the centre */
    unsigned kept;        /* a bit for each row that is no outlier */
    Size largest;         /* of their spreads */

    /* Moves the centre to the mean of the kept rows, and measures all rows from there. */
    template <class T>
    __device__ __forceinline__ void recentre(const kw_fit_arguments &job) {
        const double weight = (1 - 0x1p-46) / max(__popc(kept), 1); /* the sum cannot overflow */
        Size own[ROWS] = {};
        for (int column = threadIdx.x; column < job.points.columns; column += KW_FIT_THREADS) {
            double values[ROWS], centre = 0;
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                values[r] =
                    widen(__ldg(reinterpret_cast<const T *>(rows[r]) + column)) * factors[r];
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                if (kept >> r & 1) centre += values[r] * weight;
            if (job.is_narrow) centre = job.frame.narrow_centre[column] = float(centre);
            job.frame.centre[column] = centre;
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                own[r] = max(own[r], __double2hiint(values[r] - centre) & INT32_MAX);
        }
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            for (int gap = KW_WARP / 2; gap > 0; gap /= 2)
                own[r] = max(own[r], __shfl_xor_sync(ALL_LANES, own[r], gap));
            if (lane() == 0) atomicMax(&spreads[r], own[r]);
        }
    }

    /* By one warp. An outlier is over four times as far out as the median of the finite rows that
     * are not at the centre. */
    __device__ void judge() {
        const Size own = lane() < ROWS ? spreads[lane()] : INFINITE;
        const bool counts = 0 < own && own < INFINITE;
        int below = 0;
        for (int r = 0; r < ROWS; r++)
            below += 0 < spreads[r] && spreads[r] < own;
        const int middle = __popc(__ballot_sync(ALL_LANES, counts)) / 2;
        const Size median = warp_max(counts && below <= middle ? own : 0);
        const bool is_kept = own < INFINITE && own - (2 << EXPONENT_BIT) <= median;
        const unsigned all_kept = __ballot_sync(ALL_LANES, is_kept);
        const Size farthest = warp_max(is_kept ? own : 0);
        __syncwarp();
        if (lane() < ROWS) spreads[lane()] = 0;
        if (lane() == 0) kept = all_kept, largest = farthest;
    }

    __device__ static Size warp_max(Size size) {
        for (int gap = KW_WARP / 2; gap > 0; gap /= 2)
            size = max(size, __shfl_xor_sync(ALL_LANES, size, gap));
        return size;
    }
};

} // namespace

KW_KERNEL __launch_bounds__(KW_FIT_THREADS)
    kw_fit_frame(const __grid_constant__ kw_fit_arguments job) {
    __shared__ Sample sample;
    const bool is_uncentred = job.is_narrow && job.metric == KW_COSINE;
    const int64_t columns = job.points.columns;
    const char *row =
        kw_matrix_row(&job.points, kw_shuffle_row(job.order, warp() % int(job.points.rows)));
    double factor = 1;
    if (job.metric == KW_COSINE && !is_uncentred) {
        const kw_length length = measure({job.points, row, KW_WARP, lane()});
        factor = length.unit / sqrt(length.squares); /* a zero row becomes NaN, and is left out */
    }
    if (lane() == 0) {
        sample.rows[warp()] = row;
        sample.factors[warp()] = factor;
        sample.spreads[warp()] = 0;
    }
    if (threadIdx.x == 0) sample.kept = 0;
    if (columns + threadIdx.x < kw_round_up(columns, KW_TENSOR_CHUNK))
        job.frame.centre[columns + threadIdx.x] = job.frame.narrow_centre[columns + threadIdx.x] =
            0;

    /* From the origin, which finds rows of outlying size; then for those that an offset hid. */
    unsigned centred = 0; /* the rows whose mean is the centre */
#pragma unroll 1
    for (int round = 0; round < (is_uncentred ? 1 : 3); round++) {
        __syncthreads();
        if (round == 2 && sample.kept == centred) break;
        centred = sample.kept;
        with_type(job.points.type, [&](auto element) { sample.recentre<decltype(element)>(job); });
        __syncthreads();
        if (warp() == 0) sample.judge();
    }
    if (threadIdx.x != 0) return;
    const int limit = job.is_narrow ? 100 : 900;
    const int exponent = sample.largest > 0 ? (sample.largest >> EXPONENT_BIT) - 1022 : 0;
    const double gain = ldexp(double(KW_CODE_GAIN), int(kw_clamp(-exponent, -limit, limit)));
    *job.frame.scales = {is_uncentred ? KW_CODE_GAIN * KW_CODE_GAIN : gain, float(gain)};
}
