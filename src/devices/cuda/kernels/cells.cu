/* Packs the cells of a pairwise formula's fold. */
#include <cuda_fp16.h>

#include "devices/cuda/kernels/formulas.h"
#include "devices/cuda/kernels/threads.cuh"

/* A thread moves a chunk's worth of one point's cells, so that it reads whole sectors. */
template <class T>
KW_DEVICE void transpose(const kw_cells_arguments &job) {
    const int64_t pitch = job.to.pitch, chunks = kw_half_chunks(job.depth);
    for (int64_t at = grid_thread(); at < job.to.batches * chunks * pitch; at += grid_threads()) {
        const int64_t point = at % pitch, batch = at / pitch / chunks;
        const int64_t first = at / pitch % chunks * KW_TENSOR_CHUNK;
        const T *from =
            static_cast<const T *>(job.cells) + batch * job.cell_batch + point * job.depth;
        T *to = static_cast<T *>(job.to.panels) + batch * job.depth * pitch + point;
#pragma unroll
        for (int64_t c = first; c < first + KW_TENSOR_CHUNK; c++)
            if (c < job.depth) to[c * pitch] = point < job.count ? __ldg(from + c) : 0;
    }
}

KW_KERNEL kw_transpose_cells(const __grid_constant__ kw_cells_arguments job) {
    if (job.type == KW_F64)
        transpose<double>(job);
    else
        transpose<float>(job);
}

template <class T, class Merge>
KW_DEVICE T across_warp(T value, Merge merge) {
    for (int away = KW_WARP / 2; away > 0; away /= 2)
        value = merge(value, __shfl_xor_sync(ALL_LANES, value, away));
    return value;
}

/* A warp scales a point until its largest cell is in [2^14, 2^15), and splits it. */
KW_DEVICE void split(const kw_cells_arguments &job, int64_t at) {
    const int64_t batch = at / job.to.pitch, point = at % job.to.pitch;
    const int padded = kw_half_chunks(job.depth) * KW_TENSOR_CHUNK;
    const float *cells =
        static_cast<const float *>(job.cells) + batch * job.cell_batch + point * job.depth;
    const auto cell = [&](int c) {
        if (c >= job.depth || point >= job.count) return 0.0F;
        return job.centre ? cells[c] - job.centre[batch * job.depth + c] : cells[c];
    };

    float largest = 0;
    for (int c = lane(); c < padded; c += KW_WARP)
        largest = isnan(cell(c)) ? INFINITY : fmaxf(largest, fabsf(cell(c)));
    largest = across_warp(largest, [](float a, float b) { return fmaxf(a, b); });
    /* Within this range, no product of scales or sum of norms overflows or underflows. */
    const bool ordinary = largest >= 0x1p-40F && largest <= 0x1p40F;
    const int exponent = ordinary ? ilogbf(largest) - 14 : 0;
    const double gain = ldexpf(1, -exponent);

    __half *parts = static_cast<__half *>(job.to.halves) + 2 * at * padded;
    __half *lows = parts + (job.are_rows ? 0 : padded);
    __half *highs = parts + (job.are_rows ? padded : 0);
    double guard = 0;
    for (int c = lane(); c < padded; c += KW_WARP) {
        const double value = ordinary ? cell(c) : 0, scaled = value * gain;
        const __half high = float(scaled), low = float(scaled) - float(high);
        highs[c] = high, lows[c] = low;
        if (job.centre)
            guard += value * value;
        else if (fabs(scaled) < 0x1p-3) /* the low part is subnormal */
            guard += 0x1p38 * fabs(scaled - float(high) - float(low));
    }
    guard = across_warp(guard, [](double a, double b) { return a + b; });
    if (lane() > 0) return;
    job.to.scales[at] = ldexpf(1, exponent);
    job.to.guards[at] = ordinary || largest == 0 ? float(guard) : NAN;
}

KW_KERNEL kw_split_cells(const __grid_constant__ kw_cells_arguments job) {
    for (int64_t at = grid_thread() / KW_WARP; at < job.to.batches * job.to.pitch;
         at += grid_threads() / KW_WARP)
        split(job, at);
}
