/* Finds and opens OpenCL devices. They are numbered across all platforms: GPUs with memory of their
 * own, then other GPUs, then the rest. */
#include "devices/opencl/opencl.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "devices/opencl/queue.h"
#include "devices/portable/portable.h"

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64, LEAST_SHARED_BYTES = 32768 };

typedef enum { DISCRETE_GPU, INTEGRATED_GPU, OTHER_DEVICE, CLASS_COUNT } device_class;

/* A property of 32 or 64 bits, which lands in the low bytes; 0 if the driver does not know it. */
static int64_t property(const kw_loader *loader, void *device, uint32_t what) {
    int64_t value = 0;
    return loader->clGetDeviceInfo(device, what, sizeof value, &value, NULL) ? 0 : value;
}

static device_class class_of(const kw_loader *loader, void *device) {
    if (property(loader, device, CL_DEVICE_TYPE) & ~(int64_t)(CL_DEVICE_TYPE_GPU | 1))
        return OTHER_DEVICE; /* simulators claim to be of every type */
    return property(loader, device, CL_DEVICE_HOST_UNIFIED_MEMORY) ? INTEGRATED_GPU : DISCRETE_GPU;
}

static kw_status find_device(kw_opencl *self, int32_t ordinal, kw_error *error) {
    const kw_loader *loader = &self->loader;
    void *platforms[MOST_PLATFORMS];
    uint32_t platform_count = 0;
    if (loader->clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count) || !platform_count)
        return kw_fail(error, KW_UNAVAILABLE, "no OpenCL driver: the loader finds no platform");
    int32_t seen = 0;
    for (device_class wanted = 0; wanted < CLASS_COUNT; wanted++) {
        for (int64_t p = 0; p < kw_min(platform_count, MOST_PLATFORMS); p++) {
            void *devices[MOST_DEVICES];
            uint32_t count = 0;
            if (loader->clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices,
                                       &count))
                continue;
            for (int64_t d = 0; d < kw_min(count, MOST_DEVICES); d++) {
                if (class_of(loader, devices[d]) != wanted || seen++ != ordinal) continue;
                self->platform = platforms[p];
                self->device = devices[d];
                return KW_OK;
            }
        }
    }
    if (seen == 0) return kw_fail(error, KW_UNAVAILABLE, "the OpenCL drivers find no device");
    return kw_fail(error, KW_LIMIT, "there is no opencl:%d: the last device is opencl:%d", ordinal,
                   seen - 1);
}

static kw_status check_device(const kw_opencl *self, const char *model, kw_error *error) {
    const kw_loader *loader = &self->loader;
    char version[256] = "";
    (void)loader->clGetDeviceInfo(self->device, CL_DEVICE_OPENCL_C_VERSION, sizeof version - 1,
                                  version, NULL);
    const char *lacking = NULL;
    if (property(loader, self->device, CL_DEVICE_LOCAL_MEM_SIZE) < LEAST_SHARED_BYTES)
        lacking = "32 KiB of local memory";
    if (property(loader, self->device, CL_DEVICE_MAX_WORK_GROUP_SIZE) < KW_GROUP)
        lacking = "groups of 256 threads";
    if (strcmp(version, "OpenCL C 1.2") < 0) lacking = "OpenCL C 1.2";
    if (!property(loader, self->device, CL_DEVICE_COMPILER_AVAILABLE)) lacking = "a compiler";
    if (!property(loader, self->device, CL_DEVICE_AVAILABLE)) lacking = "a working driver";
    return lacking ? kw_fail(error, KW_UNAVAILABLE, "%s lacks %s", model, lacking) : KW_OK;
}

static void learn_traits(kw_opencl *self, const char *platform) {
    const kw_loader *loader = &self->loader;
    kw_backend *backend = &self->backend;
    const bool rounds_well = property(loader, self->device, CL_DEVICE_SINGLE_FP_CONFIG) &
                             CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    backend->language = KW_OPENCL_C;
    backend->compiles = true;
    backend->has_f64 = property(loader, self->device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    backend->is_gpu = class_of(loader, self->device) != OTHER_DEVICE;
    backend->is_nvidia = strcmp(platform, "NVIDIA CUDA") == 0;
    backend->flags =
        rounds_well ? "-w -D EXACT_DIVISION -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    backend->units =
        (int32_t)kw_clamp(property(loader, self->device, CL_DEVICE_MAX_COMPUTE_UNITS), 1, 4096);
    backend->slots = KW_MOST_SLOTS;
    backend->longest_value = property(loader, self->device, CL_DEVICE_MAX_PARAMETER_SIZE) -
                             (KW_MOST_SLOTS + 1) * KW_SIZE_OF(void *);
    backend->largest_buffer = property(loader, self->device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    backend->most_groups = (1 << 30) / KW_GROUP;
    backend->most_laps = INT32_MAX;
}

/* Loads the drivers and learns about a device, without making a context on it. */
static kw_status probe(kw_opencl *self, int32_t ordinal, kw_error *error) {
    const kw_loader *loader = &self->loader;
    kw_backend *backend = &self->backend;
    backend->table = &kw_opencl_table;
    kw_text_copy(backend->name, sizeof backend->name, "opencl");
    if (kw_loader_open(&self->loader, error) || find_device(self, ordinal, error))
        return error->status;
    (void)snprintf(backend->name, sizeof backend->name, "opencl:%d", ordinal);

    char model[256] = "", platform[256] = "";
    (void)loader->clGetDeviceInfo(self->device, CL_DEVICE_NAME, sizeof model - 1, model, NULL);
    (void)loader->clGetPlatformInfo(self->platform, CL_PLATFORM_NAME, sizeof platform - 1, platform,
                                    NULL);
    learn_traits(self, platform);
    const int32_t mebibytes =
        (int32_t)(property(loader, self->device, CL_DEVICE_GLOBAL_MEM_SIZE) / KW_MIB);
    (void)snprintf(backend->description, sizeof backend->description, "%.64s, %.48s, %d MiB%s%s",
                   model, platform, mebibytes, backend->is_gpu ? "" : ", not a GPU",
                   backend->has_f64 ? "" : ", no f64");
    return check_device(self, model, error);
}

static kw_status describe(int32_t ordinal, char name[KW_DEVICE_NAME_SIZE],
                          char description[KW_DEVICE_DESCRIPTION_SIZE], kw_error *error) {
    kw_opencl self = {0};
    const kw_status status = probe(&self, ordinal, error);
    kw_text_copy(name, KW_DEVICE_NAME_SIZE, self.backend.name);
    kw_text_copy(description, KW_DEVICE_DESCRIPTION_SIZE, self.backend.description);
    kw_loader_close(&self.loader);
    return status;
}

static kw_status make_queue(kw_opencl *self, kw_error *error) {
    const intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)self->platform, 0};
    int32_t result = 0;
    self->context = self->loader.clCreateContext(properties, 1, &self->device, NULL, NULL, &result);
    if (kw_opencl_check("clCreateContext", result, error)) return error->status;
    self->queue = self->loader.clCreateCommandQueue(self->context, self->device, 0, &result);
    return kw_opencl_check("clCreateCommandQueue", result, error);
}

static kw_status open_device(const char *variant, const kw_context_options *options,
                             const kw_host *host, kw_device **device, kw_error *error) {
    const bool gpu_only = variant && strcmp(variant, "gpu") == 0;
    int32_t ordinal = 0;
    if (!gpu_only && kw_device_ordinal("opencl", variant, &ordinal, error)) return KW_INVALID;
    /* Loading a driver for the CPU would take time, start threads and install signal handlers. */
    if (gpu_only && !kw_may_have_gpu())
        return kw_fail(error, KW_UNAVAILABLE, "this system shows no GPU");
    kw_opencl *self = calloc(1, sizeof *self);
    if (!self) return kw_fail(error, KW_NO_MEMORY, "out of memory for a device");

    kw_status status = probe(self, ordinal, error);
    if (!status && gpu_only && !self->backend.is_gpu)
        status = kw_fail(error, KW_UNAVAILABLE, "the OpenCL drivers find no GPU");
    if (!status) status = make_queue(self, error);
    if (!status) return kw_portable_open(&self->backend, options, host, device, error);
    kw_opencl_table.close(&self->backend);
    return error->status = KW_UNAVAILABLE;
}

const kw_device_kind kw_opencl_kind = {"opencl", describe, open_device};
