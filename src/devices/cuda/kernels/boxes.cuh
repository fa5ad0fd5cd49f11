/* What building boxes and walking them share: where a point stands, and folds over a warp. */
#ifndef KW_DEVICES_CUDA_KERNELS_BOXES_CUH
#define KW_DEVICES_CUDA_KERNELS_BOXES_CUH

#include <type_traits>

#include "devices/common/metric.h"
#include "devices/cuda/kernels/boxes.h"
#include "devices/cuda/kernels/elements.cuh"

KW_DEVICE double element(const kw_matrix &points, int64_t row, int column) {
    double value;
    with_type(points.type, [&](auto type) {
        value =
            widen(reinterpret_cast<const decltype(type) *>(kw_matrix_row(&points, row))[column]);
    });
    return value;
}

static __device__ __noinline__ kw_length length_of(const kw_matrix &points, int64_t row) {
    kw_length length = {1, 0};
    if (points.type == KW_F64) {
        double largest = 0;
#pragma unroll 1
        for (int c = 0; c < points.columns; c++)
            largest = fmax(largest, fabs(element(points, row, c)));
        length.unit = kw_cosine_unit(largest);
    }
#pragma unroll 1
    for (int c = 0; c < points.columns; c++) {
        const double value = element(points, row, c) * length.unit;
        length.squares = fma(value, value, length.squares);
    }
    return length;
}

/* A vector's element, as that of its unit vector. Zero stays zero. */
static __device__ __noinline__ double direction(double value, kw_length length) {
    return length.squares == 0 ? 0 : value * length.unit / sqrt(length.squares);
}

/* Integers that order as the numbers do. */
KW_DEVICE int64_t ordered_bits(double value) {
    const int64_t bits = __double_as_longlong(value + 0.0); /* no -0 */
    return bits ^ (bits >> 63 & INT64_MAX);
}

template <class T, class Fold>
KW_DEVICE T warp_fold(T value, Fold fold) {
#pragma unroll
    for (int gap = KW_WARP / 2; gap > 0; gap /= 2)
        value = fold(value, __shfl_xor_sync(ALL_LANES, value, gap));
    return value;
}

template <class T>
KW_DEVICE T warp_least(T value) {
#if __CUDA_ARCH__ >= 800
    if constexpr (std::is_integral_v<T>) return __reduce_min_sync(ALL_LANES, value);
#endif
    return warp_fold(value, [](T a, T b) { return min(a, b); });
}

KW_DEVICE unsigned warp_union(unsigned bits) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(ALL_LANES, bits);
#else
    return warp_fold(bits, [](unsigned a, unsigned b) { return a | b; });
#endif
}

#endif
