/* Counting and selection by a whole block, of whole warps. */
#ifndef KW_DEVICES_CUDA_KERNELS_SELECT_CUH
#define KW_DEVICES_CUDA_KERNELS_SELECT_CUH

#include "devices/cuda/kernels/threads.cuh"

/* Counts the numbers below `count` for which `holds` is true. */
template <class Predicate>
__device__ int count_where(int count, Predicate holds) {
    __shared__ int totals[KW_WARP];
    int own = 0;
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        own += holds(i);
    own = warp_sum(own);
    if (blockDim.x == KW_WARP) return own;
    __syncthreads();
    if (lane() == 0) totals[warp()] = own;
    __syncthreads();
    return warp_sum(lane() < blockDim.x / KW_WARP ? totals[lane()] : 0);
}

namespace radix {

constexpr int BITS = 8, DIGITS = 1 << BITS, OWN_DIGITS = DIGITS / KW_WARP;

static __shared__ int counts[DIGITS];

/* The digit of the `rank`th greatest of the values counted. Those of greater digits are taken off
 * `rank`. Each warp finds the same. */
KW_DEVICE uint32_t take_digit(int &rank) {
    const int first = lane() * OWN_DIGITS;
    int own = 0;
#pragma unroll
    for (int i = 0; i < OWN_DIGITS; i++)
        own += counts[first + i];
    int reaching = warp_sum(own) - warp_running_sum(own) + own; /* with a digit from `first` on */
    int digits = 0, greater = 0; /* that `rank` values reach, and the values of the others */
#pragma unroll
    for (int i = 0; i < OWN_DIGITS; i++) {
        const int count = counts[first + i];
        reaching >= rank ? digits++ : greater += count;
        reaching -= count;
    }
    rank -= warp_sum(greater);
    return warp_sum(digits) - 1;
}

} // namespace radix

/* The `rank`th greatest of `count` >= `rank` values, `bits(i)`, found a digit at a time. */
template <class Bits>
KW_DEVICE uint32_t select(int rank, int count, Bits bits) {
    using namespace radix;
    uint32_t found = 0;
#pragma unroll 1
    for (int shift = 32 - BITS; shift >= 0; shift -= BITS) {
        __syncthreads();
        for (int i = threadIdx.x; i < DIGITS; i += blockDim.x)
            counts[i] = 0;
        __syncthreads();
#pragma unroll 4
        for (int i = threadIdx.x; i < count; i += blockDim.x) {
            const uint32_t digit = (bits(i) ^ found) >> shift;
            if (digit < DIGITS) atomicAdd(&counts[digit], 1);
        }
        __syncthreads();
        found |= take_digit(rank) << shift;
    }
    return found;
}

#endif
