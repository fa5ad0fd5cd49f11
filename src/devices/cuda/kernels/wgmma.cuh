/* Hopper's tensor cores. Four warps start a product together, and it runs while they go on. */
#ifndef KW_DEVICES_CUDA_KERNELS_WGMMA_CUH
#define KW_DEVICES_CUDA_KERNELS_WGMMA_CUH

#include "devices/cuda/kernels/threads.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define KW_HAS_WGMMA

namespace wgmma {

/* Lets products see the thread's writes to shared memory, once a barrier has followed. */
KW_DEVICE void publish() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* A group of products starts between these two. */
KW_DEVICE void open_group() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

KW_DEVICE void close_group() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* For all but the latest RUNNING groups. */
template <int RUNNING>
KW_DEVICE void wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(RUNNING) : "memory");
}

/* Keeps the compiler from moving work on a sum past this point, such as above a wait. */
KW_DEVICE void pin(float &sum) {
    asm volatile("" : "+f"(sum)::"memory");
}

} // namespace wgmma

#endif

#endif
