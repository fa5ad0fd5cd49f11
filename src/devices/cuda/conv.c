/* Convolution, and its filters' gradient. */
#include <inttypes.h>

#include "devices/cuda/hopper_products.h"
#include "devices/cuda/product.h"

static kw_status check_sides(const kw_device *device, const kw_patches *p, kw_error *error) {
    const int64_t side = kw_max(kw_max(p->size.y, p->size.x), kw_max(p->windows.y, p->windows.x));
    if (side >= KW_LONGEST_SIDE)
        return kw_fail(error, KW_LIMIT,
                       "an image has a side of %" PRId64 " pixels, and %s takes under 2^30", side,
                       device->name);
    if (kw_patch_columns(p) >= KW_LONGEST_SIDE)
        return kw_fail(error, KW_LIMIT, "a filter has %" PRId64 " weights, and %s takes under 2^30",
                       kw_patch_columns(p), device->name);
    return KW_OK;
}

static kw_status convolve(kw_device *device, const kw_conv_job *job, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    const kw_patches *p = &job->patches;
    if (check_sides(device, p, error)) return KW_LIMIT;
    const int64_t depths = kw_patch_columns(p), windows = p->count * p->windows.y * p->windows.x;
    kw_convolve_arguments arguments = {
        *job, kw_dense_panel(job->filters, p->type, job->filter_count, depths)};

    /* Pooling needs whole sums, so a long one is kept in f64 rather than cut into runs. */
    const kw_type core = kw_core_type(p->type, depths > KW_LONGEST_RUN ? KW_F64 : job->sums);
    const int64_t tiles =
        kw_ceil_div(windows, kw_block_windows(p)) * kw_ceil_div(job->filter_count, KW_TENSOR_TILE);
    kw_extent box;
    if (kw_hopper_suits_conv(gpu, job, tiles, &box))
        return KW_ON_GPU(gpu, error, kw_convolve_on_hopper(gpu, job, box, error));
    return KW_ON_GPU(
        gpu, error,
        kw_gpu_launch_tiles(gpu, KW_KERNEL_convolve_f16, core, tiles, &arguments, error));
}

static kw_status filter_gradient(kw_device *device, const kw_filter_gradient_job *job,
                                 kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    const kw_patches *p = &job->patches;
    if (check_sides(device, p, error)) return KW_LIMIT;
    const int64_t m = job->filter_count, n = kw_patch_columns(p), k = kw_patch_rows(p);
    kw_gpu_product product = {
        .items = 1,
        .m = m,
        .n = n,
        .k = k,
        .terms = KW_TERMS_PATCHES,
        .sums = job->sums,
        .a = kw_panel_transposed(kw_dense_panel(job->out_gradient, p->type, k, m)),
        .c = kw_dense_panel(job->filter_gradient, job->filter_gradient_type, m, n),
        .patches = *p,
        .finish = {.alpha = 1}};
    return KW_ON_GPU(gpu, error, kw_gpu_run_product(gpu, &product, error));
}

const kw_conv_table kw_cuda_conv = {convolve, filter_gradient};
