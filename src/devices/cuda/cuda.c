/* Finds and opens GPUs. */
#include "devices/cuda/cuda.h"

#include <stdio.h>
#include <stdlib.h>

#include "devices/cuda/gpu.h"

enum { LEAST_CAPABILITY = 75 };

/* 0 if the driver does not know it. */
static int attribute(const kw_gpu *gpu, int which) {
    int value = 0;
    return gpu->driver.cuDeviceGetAttribute(&value, which, gpu->handle) ? 0 : value;
}

/* Machine code loads under any driver of its toolkit's major version; PTX needs one as new. */
static int driver_needed(int capability) {
    for (const int32_t *native = kw_cuda_built.native; *native; native++)
        if (*native / 10 == capability / 10 && *native <= capability)
            return kw_cuda_built.toolkit / 1000 * 1000;
    return kw_cuda_built.toolkit;
}

/* Loads the driver and learns about a GPU, without making a context on it. */
static kw_status probe(kw_gpu *gpu, int32_t ordinal, kw_error *error) {
    const kw_driver *driver = &gpu->driver;
    (void)snprintf(gpu->device.name, sizeof gpu->device.name, "cuda");
    if (kw_cuda_built.missing)
        return kw_fail(error, KW_UNAVAILABLE, "built without CUDA: %s", kw_cuda_built.missing);
    const kw_status status = kw_driver_open(&gpu->driver, error);
    if (status) return status;

    int count = 0, version = 0;
    if (driver->cuDeviceGetCount(&count) || count == 0)
        return kw_fail(error, KW_UNAVAILABLE, "the NVIDIA driver finds no GPU");
    if (ordinal >= count)
        return kw_fail(error, KW_LIMIT, "there is no cuda:%d: the last GPU is cuda:%d", ordinal,
                       count - 1);
    (void)snprintf(gpu->device.name, sizeof gpu->device.name, "cuda:%d", ordinal);

    char model[80] = "";
    size_t bytes = 0;
    if (KW_DRIVER_CALL(driver, error, cuDriverGetVersion, &version) ||
        KW_DRIVER_CALL(driver, error, cuDeviceGet, &gpu->handle, ordinal) ||
        KW_DRIVER_CALL(driver, error, cuDeviceGetName, model, sizeof model - 1, gpu->handle) ||
        KW_DRIVER_CALL(driver, error, cuDeviceTotalMem, &bytes, gpu->handle))
        return error->status = KW_UNAVAILABLE;
    const int major = attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    const int minor = attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    gpu->capability = 10 * major + minor;
    gpu->is_hopper =
        gpu->capability == 90 && kw_cuda_built.has_wgmma && driver->cuTensorMapEncodeTiled;
    gpu->multiprocessors = attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    gpu->shared_bytes = attribute(gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    gpu->total_bytes = (int64_t)bytes;

    if (gpu->capability < LEAST_CAPABILITY)
        return kw_fail(error, KW_UNAVAILABLE,
                       "%s has compute capability %d.%d, and the kernels need 7.5 or more", model,
                       major, minor);
    const int needed = driver_needed(gpu->capability);
    if (version < needed)
        return kw_fail(error, KW_UNAVAILABLE,
                       "the NVIDIA driver supports CUDA %d.%d, and this build needs %d.%d for %s",
                       version / 1000, version % 1000 / 10, needed / 1000, needed % 1000 / 10,
                       model);
    (void)snprintf(gpu->device.description, sizeof gpu->device.description,
                   "%s, compute capability %d.%d, %lld MiB", model, major, minor,
                   (long long)(gpu->total_bytes / KW_MIB));
    return KW_OK;
}

static kw_status describe(int32_t ordinal, char name[KW_DEVICE_NAME_SIZE],
                          char description[KW_DEVICE_DESCRIPTION_SIZE], kw_error *error) {
    kw_gpu gpu = {0};
    kw_status status = probe(&gpu, ordinal, error);
    const bool found_any = gpu.capability > 0;
    if (status && !found_any && ordinal > 0) status = error->status = KW_LIMIT;
    kw_text_copy(name, KW_DEVICE_NAME_SIZE, gpu.device.name);
    kw_text_copy(description, KW_DEVICE_DESCRIPTION_SIZE, gpu.device.description);
    kw_driver_close(&gpu.driver);
    return status;
}

static kw_status adopt_stream(kw_gpu *gpu, uint64_t stream, kw_error *error) {
    enum { PER_THREAD = 2 }; /* CU_STREAM_PER_THREAD */
    if (stream == PER_THREAD)
        return kw_fail(
            error, KW_INVALID,
            "the per-thread default stream cannot be adopted: work runs on other threads");
    void *owner = NULL;
    gpu->stream = (void *)(uintptr_t)stream;
    if (gpu->driver.cuStreamGetCtx(gpu->stream, &owner) || owner != gpu->context)
        return kw_fail(error, KW_INVALID, "stream %#llx is not of the primary context of %s",
                       (unsigned long long)stream, gpu->device.name);
    return KW_OK;
}

static kw_status make_stream_and_pool(kw_gpu *gpu, const kw_context_options *options,
                                      kw_error *error) {
    const kw_status status = options->adopt_stream
                                 ? adopt_stream(gpu, options->stream, error)
                                 : KW_DRIVER_CALL(&gpu->driver, error, cuStreamCreate, &gpu->stream,
                                                  CU_STREAM_NON_BLOCKING);
    if (status) return status;
    gpu->owns_stream = !options->adopt_stream;
    gpu->device.stream = (uintptr_t)gpu->stream;
    if (KW_DRIVER_CALL(&gpu->driver, error, cuStreamCreate, &gpu->side_stream,
                       CU_STREAM_NON_BLOCKING))
        return error->status;

    const CUmemPoolProps properties = {.allocation_type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location_type = CU_MEM_LOCATION_TYPE_DEVICE,
                                       .location_id = gpu->handle};
    if (!attribute(gpu, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) ||
        gpu->driver.cuMemPoolCreate(&gpu->pool, &properties))
        gpu->pool = NULL;
    return KW_OK;
}

static kw_status open_gpu(const char *variant, const kw_context_options *options,
                          const kw_host *host, kw_device **device, kw_error *error) {
    int32_t ordinal = 0;
    if (kw_device_ordinal("cuda", variant, &ordinal, error)) return KW_INVALID;
    kw_gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu) return kw_fail(error, KW_NO_MEMORY, "out of memory for a device");
    gpu->device.host = *host;

    kw_status status = probe(gpu, ordinal, error);
    if (status == KW_LIMIT) status = error->status = KW_UNAVAILABLE;
    if (!status &&
        KW_DRIVER_CALL(&gpu->driver, error, cuDevicePrimaryCtxRetain, &gpu->context, gpu->handle))
        status = kw_fail(error, KW_UNAVAILABLE, "%s cannot be opened: %s", gpu->device.name,
                         error->message);
    if (!status) status = KW_ON_GPU(gpu, error, make_stream_and_pool(gpu, options, error));
    if (status) {
        kw_gpu_table.close(&gpu->device);
        return status;
    }
    gpu->device.table = &kw_gpu_table;
    *device = &gpu->device;
    return KW_OK;
}

const kw_device_kind kw_cuda_kind = {"cuda", describe, open_gpu};
