/* Merges and stores the totals of a formula's reduction. */
#ifndef KW_DEVICES_CUDA_KERNELS_TOTALS_CUH
#define KW_DEVICES_CUDA_KERNELS_TOTALS_CUH

#include <cuda_fp16.h>

#include "devices/cuda/kernels/formulas.h"
#include "devices/cuda/kernels/threads.cuh"

KW_DEVICE kw_total no_total(kw_collect collect) {
    return {collect == KW_COLLECT_SUM ? 0 : collect == KW_COLLECT_MAX ? -INFINITY : INFINITY, -1};
}

/* NaN precedes nothing, and infinity precedes only what is missing. */
KW_DEVICE bool precedes(kw_total a, kw_total b) {
    return a.value < b.value || (a.value == b.value && uint64_t(a.column) < uint64_t(b.column));
}

template <class T>
KW_DEVICE T merge_values(kw_collect collect, T a, T b) {
    return collect == KW_COLLECT_SUM ? a + b : collect == KW_COLLECT_MAX ? fmax(a, b) : fmin(a, b);
}

KW_DEVICE kw_total merge(kw_collect collect, kw_total a, kw_total b) {
    if (collect == KW_COLLECT_SMALLEST) return precedes(b, a) ? b : a;
    return {merge_values(collect, a.value, b.value), -1};
}

/* Of each `lanes` adjacent lanes of a whole warp. */
KW_DEVICE kw_total merge_lanes(kw_collect collect, kw_total total, int lanes) {
#pragma unroll 1
    for (int away = lanes / 2; away > 0; away /= 2)
        total = merge(collect, total,
                      {__shfl_xor_sync(ALL_LANES, total.value, away),
                       __shfl_xor_sync(ALL_LANES, total.column, away)});
    return total;
}

template <class T>
KW_DEVICE void store_real(kw_type type, char *data, int64_t offset, T value) {
    if (type == KW_F64)
        reinterpret_cast<double *>(data)[offset] = value;
    else if (type == KW_F32)
        reinterpret_cast<float *>(data)[offset] = float(value);
    else
        reinterpret_cast<__half *>(data)[offset] = __half(value);
}

KW_DEVICE void store_result(const kw_totals &totals, int64_t result, double value) {
    const kw_view &output = totals.output;
    int64_t offset = 0;
#pragma unroll 1
    for (int axis = output.rank - 1; axis > 0; axis--) {
        const int64_t outer = uint64_t(result) / uint64_t(output.shape[axis]);
        offset += (result - outer * output.shape[axis]) * output.strides[axis];
        result = outer;
    }
    store_real(output.type, output.data, offset + result * output.strides[0], value);
}

#endif
