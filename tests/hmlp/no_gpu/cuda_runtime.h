/* Stands in for CUDA, so that the batched calls run where there is no GPU. Its one device is the
 * CPU, whose work is done when a call returns. */
#ifndef KW_TESTS_HMLP_NO_GPU_CUDA_RUNTIME_H
#define KW_TESTS_HMLP_NO_GPU_CUDA_RUNTIME_H

#include <cstdlib>
#include <cstring>

#define KW_NO_GPU

using cudaError_t = int;
using cudaStream_t = struct no_stream *;
using cudaEvent_t = struct no_event *;
enum { cudaEventDisableTiming, cudaStreamNonBlocking, cudaMemcpyDefault };

constexpr auto does_nothing = [](auto...) -> cudaError_t { return 0; };
constexpr auto cudaEventRecord = does_nothing, cudaEventDestroy = does_nothing,
               cudaStreamCreateWithFlags = does_nothing, cudaStreamWaitEvent = does_nothing,
               cudaStreamSynchronize = does_nothing, cudaStreamDestroy = does_nothing;

inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, int) {
    *event = nullptr;
    return 0;
}

inline const char *cudaGetErrorString(cudaError_t) {
    return "out of memory";
}

inline cudaError_t cudaGetDevice(int *device) {
    *device = -1;
    return 0;
}

inline cudaError_t cudaMalloc(void **block, size_t bytes) {
    return !(*block = malloc(bytes));
}

inline void cudaFree(void *block) {
    free(block);
}

inline cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, int, cudaStream_t) {
    memcpy(to, from, bytes);
    return 0;
}

#endif
