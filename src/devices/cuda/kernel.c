/* Users' own kernels, in PTX. */
#include "devices/cuda/kernel.h"

#include <inttypes.h>
#include <string.h>

#include "devices/cuda/formulas/compiled.h"

enum { MOST_THREADS = 1024, MOST_DEPTH = 64, MOST_OUTER_GROUPS = 65535 };

static kw_status load(kw_gpu *gpu, const char *ptx, const char *entry, kw_compiled *compiled,
                      kw_error *error) {
    const kw_driver *driver = &gpu->driver;
    char log[KW_MESSAGE_SIZE] = "";
    int options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)};
    if (KW_DRIVER_CALL(driver, error, cuModuleLoadDataEx, &compiled->module, ptx, 2, options,
                       values)) {
        compiled->module = NULL;
        if (error->status == KW_NO_MEMORY) return KW_NO_MEMORY;
        return kw_fail(error, KW_INVALID, "the PTX does not load: %s", *log ? log : error->message);
    }
    const kw_status status = KW_DRIVER_CALL(driver, error, cuModuleGetFunction, &compiled->function,
                                            compiled->module, entry);
    if (!status || status == KW_NO_MEMORY) return status;
    return kw_fail(error, KW_INVALID, "the PTX has no kernel \"%.100s\"", entry);
}

static void discard(kw_device *device, kw_shader *shader) {
    kw_gpu *gpu = kw_gpu_of(device);
    kw_error ignored;
    if (shader && !kw_gpu_enter(gpu, &ignored)) {
        kw_compiled_discard(gpu, shader);
        (void)kw_gpu_leave(gpu, KW_OK);
    }
    kw_free(shader);
}

static kw_status build(kw_device *device, const kw_kernel_code *code, kw_shader **shader,
                       kw_error *error) {
    if (code->language != KW_PTX) return kw_refuse_language(device->name, "PTX", error);
    kw_gpu *gpu = kw_gpu_of(device);
    char *ptx = kw_allocate_zeroed(device->host.memory, kw_size_sum(code->size, 1), error);
    kw_compiled *compiled =
        ptx ? kw_allocate_zeroed(device->host.memory, sizeof *compiled, error) : NULL;
    kw_status status = KW_NO_MEMORY;
    if (compiled) {
        memcpy(ptx, code->bytes, (size_t)code->size);
        status = KW_ON_GPU(gpu, error, load(gpu, ptx, code->entry, compiled, error));
    }
    kw_free(ptx);
    if (status) discard(device, compiled);
    *shader = status ? NULL : compiled;
    return status;
}

static kw_status check_shape(const kw_launch *launch, kw_error *error) {
    const int64_t *group = launch->group;
    if (!group[0] || launch->offset[0] || launch->offset[1] || launch->offset[2])
        return kw_fail(error, KW_INVALID, "a launch of PTX needs a group, and takes no offset");
    if (kw_size_product(kw_size_product(group[0], group[1]), group[2]) > MOST_THREADS ||
        group[2] > MOST_DEPTH)
        return kw_fail(error, KW_LIMIT, "a group has up to %d threads, and is up to %d deep",
                       MOST_THREADS, MOST_DEPTH);
    for (int axis = 0; axis < 3; axis++) {
        const int64_t groups = launch->threads[axis] / group[axis];
        const int32_t most = axis ? MOST_OUTER_GROUPS : INT32_MAX;
        if (groups > most)
            return kw_fail(error, KW_LIMIT, "axis %d has %" PRId64 " groups, and CUDA takes %d",
                           axis, groups, most);
    }
    return KW_OK;
}

/* The driver reads what the kernel declares, however little is there. From 12.4 it says how much.
 */
static kw_status check_arguments(const kw_gpu *gpu, void *function, const kw_launch *launch,
                                 kw_error *error) {
    for (int32_t i = 0; i <= launch->argument_count; i++) {
        size_t given = 0, offset = 0, wanted = 0;
        if (i < launch->argument_count) {
            const kw_argument *argument = &launch->arguments[i];
            if (argument->kind == KW_ARGUMENT_LOCAL)
                return kw_fail(error, KW_INVALID, "argument %d is local memory, which PTX lacks",
                               i);
            given = argument->kind == KW_ARGUMENT_ARRAY ? sizeof(void *) : (size_t)argument->bytes;
        }
        if (!gpu->driver.cuFuncGetParamInfo) continue;
        if (gpu->driver.cuFuncGetParamInfo(function, (size_t)i, &offset, &wanted)) wanted = 0;
        if (given != wanted)
            return kw_fail(error, KW_INVALID, "argument %d has %zu bytes, but the kernel takes %zu",
                           i, given, wanted);
    }
    return KW_OK;
}

static kw_status start(kw_gpu *gpu, void *function, const kw_launch *launch, kw_error *error) {
    if (check_shape(launch, error) || check_arguments(gpu, function, launch, error))
        return error->status;
    void *parameters[KW_MAX_KERNEL_ARGUMENTS];
    for (int32_t i = 0; i < launch->argument_count; i++) {
        const kw_argument *argument = &launch->arguments[i];
        parameters[i] =
            argument->kind == KW_ARGUMENT_ARRAY ? (void *)&argument->data : argument->data;
    }
    unsigned groups[3], sides[3];
    for (int axis = 0; axis < 3; axis++) {
        sides[axis] = (unsigned)launch->group[axis];
        groups[axis] = (unsigned)launch->threads[axis] / sides[axis];
    }
    return KW_DRIVER_CALL(&gpu->driver, error, cuLaunchKernel, function, groups[0], groups[1],
                          groups[2], sides[0], sides[1], sides[2], 0, gpu->stream, parameters,
                          NULL);
}

static kw_status launch(kw_device *device, kw_shader *shader, const kw_launch *given,
                        kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, start(gpu, ((kw_compiled *)shader)->function, given, error));
}

const kw_kernel_table kw_cuda_kernel = {build, discard, launch, NULL};
