#include "devices/cuda/formulas/compiled.h"

static kw_status compile(kw_gpu *gpu, kw_compiled *compiled, const kw_splice *splice,
                         kw_error *error) {
    const kw_driver *driver = &gpu->driver;
    kw_text ptx = {0};
    kw_splice_kernel(splice, &ptx);
    const CUresult result = ptx.failed ? CUDA_ERROR_OUT_OF_MEMORY
                                       : driver->cuModuleLoadData(&compiled->module, ptx.data);
    kw_text_free(&ptx);
    if (result) compiled->module = NULL;
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        return kw_fail(
            error, KW_UNAVAILABLE, "formulas on %s need an NVIDIA driver that supports CUDA %d.%d",
            gpu->device.name, kw_cuda_built.toolkit / 1000, kw_cuda_built.toolkit % 1000 / 10);
    return kw_driver_check(driver, "cuModuleLoadData", result, error);
}

kw_status kw_compiled_launch(kw_gpu *gpu, kw_compiled *compiled, const kw_splice *splice,
                             kw_grid grid, kw_words *words, void *arguments, kw_error *error) {
    kw_status status = compiled->module ? KW_OK : compile(gpu, compiled, splice, error);
    if (!status && !compiled->function)
        status = KW_DRIVER_CALL(&gpu->driver, error, cuModuleGetFunction, &compiled->function,
                                compiled->module, "kw_spliced");
    if (status) {
        kw_compiled_discard(gpu, compiled); /* a module that has failed goes on failing */
        return status;
    }
    return kw_gpu_launch_function(gpu, compiled->function, grid, (void *[]){words, arguments, NULL},
                                  error);
}

void kw_compiled_discard(kw_gpu *gpu, kw_compiled *compiled) {
    if (!compiled->module) return;
    kw_error ignored;
    (void)kw_gpu_synchronize(gpu, &ignored);
    gpu->unloads++;
    (void)gpu->driver.cuModuleUnload(compiled->module);
    *compiled = (kw_compiled){0};
}

double kw_launch_work(const kw_gpu *gpu) {
    return 0x1p34 * gpu->multiprocessors;
}

kw_status kw_pace(kw_gpu *gpu, double *backlog, double work, kw_error *error) {
    if (*backlog > 0 && *backlog + work > kw_launch_work(gpu)) {
        const kw_status status = kw_gpu_synchronize(gpu, error);
        if (status) return status;
        *backlog = 0;
    }
    *backlog += work;
    return kw_progress_check(gpu->device.host.progress, error);
}

kw_status kw_totals_gather(kw_gpu *gpu, kw_totals totals, kw_error *error) {
    enum { LEAST_PER_LANE = 4 };
    if (!totals.parts) return KW_OK;
    totals.lanes = 1;
    while (totals.lanes < KW_WARP && totals.lanes * LEAST_PER_LANE < totals.splits)
        totals.lanes *= 2;
    return kw_gpu_launch(gpu, KW_KERNEL_gather, kw_grid_flat(totals.count * totals.lanes), &totals,
                         error);
}
