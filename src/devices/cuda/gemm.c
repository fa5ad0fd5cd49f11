/* Matrix products and squared norms. */
#include "devices/cuda/product.h"

static kw_status multiply(kw_device *device, const kw_gemm_job *job, kw_error *error) {
    /* Without tiles, a thread reuses b over several rows, so b should be the large operand. */
    if (!job->strassen && job->n > 1 && job->n <= KW_THIN && job->n < job->m) {
        const kw_gemm_job transposed = kw_gemm_transposed(job);
        return multiply(device, &transposed, error);
    }
    kw_gpu *gpu = kw_gpu_of(device);
    kw_gpu_product product = {.items = job->items,
                              .m = job->m,
                              .n = job->n,
                              .k = job->k,
                              .terms = KW_TERMS_PRODUCTS,
                              .sums = job->sums,
                              .a = {job->a, job->a_blocks},
                              .b = kw_panel_transposed((kw_panel){job->b, job->b_blocks}),
                              .c = {job->c, job->c_blocks},
                              .finish = job->finish};
    return KW_ON_GPU(gpu, error, kw_gpu_run_product(gpu, &product, error));
}

static kw_status squared_norms(kw_device *device, const kw_norms_job *job, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    kw_gpu_product product = {.items = job->items,
                              .m = job->rows,
                              .n = 1,
                              .k = job->columns,
                              .terms = KW_TERMS_SQUARES,
                              .sums = job->sums,
                              .a = kw_whole_panel(job->x, job->rows, job->columns),
                              .c = kw_whole_panel(job->norms, job->rows, 1),
                              .finish = {.alpha = 1}};
    return KW_ON_GPU(gpu, error, kw_gpu_run_product(gpu, &product, error));
}

const kw_gemm_table kw_cuda_gemm = {multiply, squared_norms};
