/* The GPU's context and memory. */
#include "devices/cuda/gpu.h"

#include <string.h>

#include "devices/cuda/kernels/copy.h"
#include "devices/cuda/replay.h"

/* Calls a function of the driver's whose last parameter is the stream. */
#define IN_ORDER(gpu, error, function, ...)                                                        \
    (kw_replay_flush(gpu, error)                                                                   \
         ? (error)->status                                                                         \
         : KW_DRIVER_CALL(&(gpu)->driver, error, function, __VA_ARGS__, (gpu)->stream))

/* What the pool may keep for reuse: a search's sketch and working memory, as far as the GPU can
 * spare them. Memory that the driver has to map anew costs more than a search does. */
static int64_t cached_bytes(const kw_gpu *gpu) {
    return kw_clamp(gpu->total_bytes / 64, 320 * KW_MIB, 1024 * KW_MIB);
}

kw_status kw_gpu_enter(kw_gpu *gpu, kw_error *error) {
    return KW_DRIVER_CALL(&gpu->driver, error, cuCtxPushCurrent, gpu->context);
}

kw_status kw_gpu_leave(kw_gpu *gpu, kw_status status) {
    void *context = NULL;
    (void)gpu->driver.cuCtxPopCurrent(&context);
    return status;
}

/* The pool's threshold counts memory in use too, so it has to follow that. */
static void note_allocated(kw_gpu *gpu, int64_t change) {
    uint64_t threshold =
        (uint64_t)(atomic_fetch_add(&gpu->allocated, change) + change + cached_bytes(gpu));
    if (gpu->pool)
        (void)gpu->driver.cuMemPoolSetAttribute(gpu->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                                &threshold);
}

kw_status kw_gpu_allocate(kw_gpu *gpu, int64_t bytes, void **data, kw_error *error) {
    const kw_driver *driver = &gpu->driver;
    *data = NULL;
    kw_status status = kw_memory_reserve(gpu->device.host.memory, bytes, error);
    if (status) return status;
    if (bytes > gpu->total_bytes)
        status = KW_NO_MEMORY;
    else if (gpu->pool)
        status = KW_DRIVER_CALL(driver, error, cuMemAllocFromPoolAsync, data, (size_t)bytes,
                                gpu->pool, gpu->stream);
    else
        status = KW_DRIVER_CALL(driver, error, cuMemAlloc, data, (size_t)bytes);
    if (!status) {
        note_allocated(gpu, bytes);
        return KW_OK;
    }
    *data = NULL;
    kw_memory_return(gpu->device.host.memory, bytes);
    if (status != KW_NO_MEMORY) return status;
    return kw_fail(error, KW_NO_MEMORY, "%s has no memory for %lld more bytes", gpu->device.name,
                   (long long)bytes);
}

void kw_gpu_release(kw_gpu *gpu, void *data, int64_t bytes) {
    if (!data) return;
    kw_error ignored;
    (void)kw_replay_flush(gpu, &ignored);
    if (gpu->pool) {
        (void)gpu->driver.cuMemFreeAsync(data, gpu->stream);
    } else {
        (void)gpu->driver.cuStreamSynchronize(gpu->stream);
        (void)gpu->driver.cuMemFree(data);
    }
    note_allocated(gpu, -bytes);
    kw_memory_return(gpu->device.host.memory, bytes);
}

kw_status kw_gpu_borrow(kw_gpu *gpu, int64_t bytes, kw_scratch *block, kw_error *error) {
    const int64_t most_kept = kw_min(64 * KW_MIB, gpu->device.host.memory->limit / 16);
    *block = (kw_scratch){NULL, bytes};
    if (bytes > most_kept || gpu->lent == KW_COUNT_OF(gpu->kept))
        return kw_gpu_allocate(gpu, bytes, &block->data, error);
    kw_scratch *kept = &gpu->kept[gpu->lent];
    if (!kept->data || kept->bytes < bytes) {
        kw_gpu_release(gpu, kept->data, kept->bytes);
        kept->bytes = bytes;
        if (kw_gpu_allocate(gpu, bytes, &kept->data, error)) return error->status;
    }
    gpu->lent++;
    block->data = kept->data;
    return KW_OK;
}

void kw_gpu_give_back(kw_gpu *gpu, kw_scratch block) {
    if (gpu->lent > 0 && block.data == gpu->kept[gpu->lent - 1].data)
        gpu->lent--;
    else
        kw_gpu_release(gpu, block.data, block.bytes);
}

kw_status kw_gpu_zero(kw_gpu *gpu, void *data, int64_t bytes, kw_error *error) {
    return IN_ORDER(gpu, error, cuMemsetD8Async, data, 0, (size_t)bytes);
}

kw_status kw_gpu_copy(kw_gpu *gpu, void *to, const void *from, int64_t bytes, kw_error *error) {
    return IN_ORDER(gpu, error, cuMemcpyDtoDAsync, to, from, (size_t)bytes);
}

/* Both transfers wait, because the driver returns early from memory that the caller has pinned. */
kw_status kw_gpu_upload(kw_gpu *gpu, void *to, const void *from, int64_t bytes, kw_error *error) {
    const kw_status status = IN_ORDER(gpu, error, cuMemcpyHtoDAsync, to, from, (size_t)bytes);
    return status ? status : kw_gpu_synchronize(gpu, error);
}

/* A kernel delivers a few bytes about 7 microseconds sooner than the copy engine. */
static kw_status post(kw_gpu *gpu, void *to, const void *from, int64_t bytes, kw_error *error) {
    kw_copy_arguments copy = {kw_view_dense(NULL, KW_U8, 1, &bytes),
                              kw_view_dense((void *)from, KW_U8, 1, &bytes), bytes};
    if (KW_DRIVER_CALL(&gpu->driver, error, cuMemHostGetDevicePointer, (void **)&copy.to.data,
                       gpu->letterbox, 0) ||
        kw_gpu_launch(gpu, KW_KERNEL_copy, kw_grid_flat(bytes), &copy, error) ||
        kw_gpu_synchronize(gpu, error))
        return error->status;
    memcpy(to, gpu->letterbox, (size_t)bytes);
    return KW_OK;
}

kw_status kw_gpu_download(kw_gpu *gpu, void *to, const void *from, int64_t bytes, kw_error *error) {
    enum { LETTERBOX_BYTES = 256 };
    if (bytes > 0 && bytes <= LETTERBOX_BYTES) {
        if (!gpu->letterbox &&
            gpu->driver.cuMemHostAlloc(&gpu->letterbox, LETTERBOX_BYTES, CU_MEMHOSTALLOC_DEVICEMAP))
            gpu->letterbox = NULL;
        if (gpu->letterbox) return post(gpu, to, from, bytes, error);
    }
    const kw_status status = IN_ORDER(gpu, error, cuMemcpyDtoHAsync, to, from, (size_t)bytes);
    return status ? status : kw_gpu_synchronize(gpu, error);
}

kw_status kw_gpu_upload_aside(kw_gpu *gpu, void *to, const void *from, int64_t bytes,
                              kw_error *error) {
    const kw_driver *driver = &gpu->driver;
    if (KW_DRIVER_CALL(driver, error, cuMemcpyHtoDAsync, to, from, (size_t)bytes, gpu->side_stream))
        return error->status;
    return KW_DRIVER_CALL(driver, error, cuStreamSynchronize, gpu->side_stream);
}

kw_status kw_gpu_synchronize(kw_gpu *gpu, kw_error *error) {
    if (kw_replay_flush(gpu, error)) return error->status;
    return KW_DRIVER_CALL(&gpu->driver, error, cuStreamSynchronize, gpu->stream);
}
