/* A sum in which no addition rounds has the same bits in any order. That holds if every term is a
 * multiple of some power of two, its grain, and their magnitudes add up to under 2^53 grains. */
#ifndef KW_DEVICES_CUDA_KERNELS_KMEANS_LEDGER_CUH
#define KW_DEVICES_CUDA_KERNELS_KMEANS_LEDGER_CUH

#include "devices/cuda/kernels/kmeans.h"
#include "devices/cuda/kernels/threads.cuh"

/* A grain is kept as a key, which is greater the finer it is. Zero has no grain, and the key 0. */
constexpr uint32_t SPOILT = UINT32_MAX; /* the key of a sum that may have been rounded */

/* Of the value of x's lowest bit, or for a power of two, of a little less. */
KW_DEVICE uint32_t grain_key(float x) {
    const uint32_t bits = __float_as_uint(fabsf(x));
    return 0 - __float_as_uint(fabsf(x) - __uint_as_float(bits & (bits - 1)));
}

/* Whether a column's sum is exact, and so is any sum of its members' gaps from `anchor`, which is
 * one of them. */
KW_DEVICE bool is_exact(const kw_ledger &ledger, int64_t entry, int members, double anchor) {
    const uint32_t key = ledger.grains[entry];
    const double magnitude = fma(double(members), fabs(anchor), ledger.magnitudes[entry]);
    return key != SPOILT && magnitude <= __uint_as_float(0 - key) * (0.999 * 0x1p53);
}

#endif
