/* The device table: each entry visits the GPU's context for one call. */
#include <stdlib.h>

#include "devices/cuda/formulas/formulas.h"
#include "devices/cuda/gpu.h"
#include "devices/cuda/kernel.h"
#include "devices/cuda/kernels/copy.h"
#include "devices/cuda/kmeans/kmeans.h"
#include "devices/cuda/networks.h"
#include "devices/cuda/product.h"
#include "devices/cuda/search/search.h"

/* Also takes a half-open GPU, which has no table yet. */
static void close_gpu(kw_device *device) {
    kw_gpu *gpu = kw_gpu_of(device);
    const kw_driver *driver = &gpu->driver;
    kw_error ignored;
    if (gpu->context && !kw_gpu_enter(gpu, &ignored)) {
        for (int i = 0; i < KW_COUNT_OF(gpu->kept); i++)
            kw_gpu_release(gpu, gpu->kept[i].data, gpu->kept[i].bytes);
        if (device->table) (void)kw_gpu_synchronize(gpu, &ignored);
        for (int i = 0; i < KW_COUNT_OF(gpu->modules); i++)
            if (gpu->modules[i]) (void)driver->cuModuleUnload(gpu->modules[i]);
        if (gpu->letterbox) (void)driver->cuMemFreeHost(gpu->letterbox);
        if (gpu->pool) (void)driver->cuMemPoolDestroy(gpu->pool);
        if (gpu->side_stream) (void)driver->cuStreamDestroy(gpu->side_stream);
        if (gpu->owns_stream) (void)driver->cuStreamDestroy(gpu->stream);
        (void)kw_gpu_leave(gpu, KW_OK);
    }
    if (gpu->context) (void)driver->cuDevicePrimaryCtxRelease(gpu->handle);
    kw_driver_close(&gpu->driver);
    free(gpu);
}

static kw_status allocate(kw_device *device, int64_t bytes, void **data, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, kw_gpu_allocate(gpu, bytes, data, error));
}

static void release(kw_device *device, void *data, int64_t bytes) {
    kw_gpu *gpu = kw_gpu_of(device);
    kw_error ignored;
    const bool entered = !kw_gpu_enter(gpu, &ignored);
    kw_gpu_release(gpu, data, bytes);
    if (entered) (void)kw_gpu_leave(gpu, KW_OK);
}

static kw_status zero(kw_device *device, void *data, int64_t bytes, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, kw_gpu_zero(gpu, data, bytes, error));
}

static kw_status upload(kw_device *device, void *to, const void *from, int64_t bytes,
                        kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, kw_gpu_upload(gpu, to, from, bytes, error));
}

static kw_status upload_aside(kw_device *device, void *to, const void *from, int64_t bytes,
                              kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, kw_gpu_upload_aside(gpu, to, from, bytes, error));
}

static kw_status download(kw_device *device, void *to, const void *from, int64_t bytes,
                          kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, kw_gpu_download(gpu, to, from, bytes, error));
}

static kw_status copy_views(kw_gpu *gpu, const kw_view *to, const kw_view *from, kw_error *error) {
    if (kw_view_is_dense(to) && kw_view_is_dense(from))
        return kw_gpu_copy(gpu, to->data, from->data, kw_view_bytes(to), error);
    kw_copy_arguments arguments = {*to, *from, kw_view_count(to)};
    return kw_gpu_launch(gpu, KW_KERNEL_copy, kw_grid_flat(arguments.count), &arguments, error);
}

static kw_status copy(kw_device *device, const kw_view *to, const kw_view *from, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, copy_views(gpu, to, from, error));
}

static kw_status synchronize(kw_device *device, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, kw_gpu_synchronize(gpu, error));
}

const kw_device_table kw_gpu_table = {
    .close = close_gpu,
    .allocate = allocate,
    .release = release,
    .zero = zero,
    .upload = upload,
    .upload_aside = upload_aside,
    .download = download,
    .copy = copy,
    .synchronize = synchronize,
    .training = &kw_cuda_training,
    .mlp = &kw_cuda_mlp,
    .search = &kw_cuda_search,
    .kmeans = &kw_cuda_kmeans,
    .map = &kw_cuda_map,
    .pairwise = &kw_cuda_pairwise,
    .gemm = &kw_cuda_gemm,
    .conv = &kw_cuda_conv,
    .kernel = &kw_cuda_kernel,
};
