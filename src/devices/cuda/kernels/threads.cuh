/* What every kernel needs to find its place. */
#ifndef KW_DEVICES_CUDA_KERNELS_THREADS_CUH
#define KW_DEVICES_CUDA_KERNELS_THREADS_CUH

#include "devices/cuda/kernels/shapes.h"

/* A kernel takes one struct, and has a row in KW_CUDA_KERNELS. */
#define KW_KERNEL extern "C" __global__ void
#define KW_DEVICE static __device__ __forceinline__

constexpr unsigned ALL_LANES = 0xFFFFFFFF;

KW_DEVICE int lane() {
    return threadIdx.x % KW_WARP;
}

KW_DEVICE int warp() {
    return threadIdx.x / KW_WARP;
}

KW_DEVICE int64_t grid_thread() {
    return int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

KW_DEVICE int64_t grid_threads() {
    return int64_t(gridDim.x) * blockDim.x;
}

/* Every lane gets the same sum, in a fixed order. */
template <class T>
KW_DEVICE T warp_sum(T value) {
#pragma unroll
    for (int gap = KW_WARP / 2; gap > 0; gap /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, gap);
    return value;
}

/* Of this lane's value and those of the lanes before it. */
KW_DEVICE int warp_running_sum(int value) {
#pragma unroll
    for (int gap = 1; gap < KW_WARP; gap *= 2) {
        const int below = __shfl_up_sync(ALL_LANES, value, gap);
        if (lane() >= gap) value += below;
    }
    return value;
}

#if __CUDA_ARCH__ >= 800
KW_DEVICE int warp_sum(int value) {
    return __reduce_add_sync(ALL_LANES, value);
}
#endif

#endif
