/* Matrix products, squared norms and convolution, each as a kw_portable_product. */
#include <stdlib.h>

#include "devices/portable/call.h"
#include "devices/portable/families.h"
#include "devices/portable/product.h"

/* A kernel cannot follow an address, so each item of a scattered batch is a product of its own. */
static kw_status take_scattered(kw_portable *self, const kw_portable_product *whole,
                                kw_error *error) {
    enum { AT_ONCE = 256 };
    kw_portable_product one = *whole;
    const kw_gemm_job *job = &whole->job;
    const kw_operand *given[] = {&job->a, &job->b, &job->c, &job->finish.bias};
    kw_operand *taken[] = {&one.job.a, &one.job.b, &one.job.c, &one.job.finish.bias};
    int64_t addresses[KW_COUNT_OF(given)][AT_ONCE];
    one.job.items = 1;
    for (int64_t item = 0; item < job->items; item++) {
        for (int i = 0; i < KW_COUNT_OF(given); i++) {
            kw_operand seen = *given[i];
            const int64_t bytes = kw_min(AT_ONCE, job->items - item) * KW_SIZE_OF(int64_t);
            if (seen.addresses && item % AT_ONCE == 0 &&
                kw_portable_download(&self->device, addresses[i], seen.addresses + item, bytes,
                                     error))
                return error->status;
            if (seen.addresses) seen.addresses = addresses[i];
            if (seen.addresses || seen.data)
                taken[i]->data = kw_operand_at(&seen, seen.addresses ? item % AT_ONCE : item, 0, 0);
            taken[i]->addresses = NULL;
        }
        if (kw_portable_multiply(self, &one, error)) return error->status;
    }
    return KW_OK;
}

static kw_status take(kw_device *device, kw_portable_product *product, kw_error *error) {
    kw_gemm_job *job = &product->job;
    if (job->k == 0) /* nothing is read, and there may be nothing to bind */
        job->a = job->b = job->c;
    const bool scattered = job->a.addresses || job->b.addresses || job->c.addresses;
    return (scattered ? take_scattered : kw_portable_multiply)(kw_portable_of(device), product,
                                                               error);
}

static kw_status multiply(kw_device *device, const kw_gemm_job *job, kw_error *error) {
    kw_portable_product product = {*job, .terms = job->strassen ? KW_TERMS_BLOCKS : KW_TERMS_PLAIN};
    return take(device, &product, error);
}

static kw_status squared_norms(kw_device *device, const kw_norms_job *job, kw_error *error) {
    kw_portable_product product = {
        kw_plain_product(job->rows, 1, job->columns, job->x, job->x, job->norms),
        .terms = KW_TERMS_OF_SQUARES};
    product.job.items = job->items;
    product.job.sums = job->sums;
    product.job.counts = job->counts;
    return take(device, &product, error);
}

const kw_gemm_table kw_portable_gemm = {multiply, squared_norms};

static kw_operand dense(const char *data, kw_type type, int64_t columns) {
    return (kw_operand){(char *)data, .row_stride = columns, .column_stride = 1, .type = type};
}

/* Kernels find pixels modulo 2^32. */
static kw_status check_reach(kw_device *device, const kw_patches *p, kw_error *error) {
    const kw_pair reach = {p->windows.y * p->pool.y * p->stride.y + llabs(p->origin.y) + p->taps.y,
                           p->windows.x * p->pool.x * p->stride.x + llabs(p->origin.x) + p->taps.x};
    return kw_portable_check_size(kw_portable_of(device), kw_max(reach.y, reach.x),
                                  "pixels on a side, with their padding", error);
}

static kw_status convolve(kw_device *device, const kw_conv_job *job, kw_error *error) {
    const kw_patches *p = &job->patches;
    const int64_t depth = kw_patch_columns(p);
    kw_portable_product product = {
        kw_plain_product(kw_patch_rows(p), job->filter_count, depth, dense(p->images, p->type, 0),
                         kw_operand_transposed(dense(job->filters, p->type, depth)),
                         dense(job->out, job->out_type, 0)),
        KW_TERMS_PATCHES_AS_A, p, job->out_strides};
    product.job.sums = job->sums;
    product.job.finish.bias = dense(job->bias, job->bias_type, 0);
    product.job.finish.relu = job->relu;
    product.job.counts = job->counts;
    return check_reach(device, p, error) ? KW_LIMIT : take(device, &product, error);
}

static kw_status filter_gradient(kw_device *device, const kw_filter_gradient_job *job,
                                 kw_error *error) {
    const kw_patches *p = &job->patches;
    const int64_t m = job->filter_count, n = kw_patch_columns(p);
    kw_portable_product product = {
        kw_plain_product(m, n, kw_patch_rows(p),
                         kw_operand_transposed(dense(job->out_gradient, p->type, m)),
                         dense(p->images, p->type, 0),
                         dense(job->filter_gradient, job->filter_gradient_type, n)),
        .terms = KW_TERMS_PATCHES_AS_B, .patches = p};
    product.job.sums = job->sums;
    product.job.counts = job->counts;
    return check_reach(device, p, error) ? KW_LIMIT : take(device, &product, error);
}

const kw_conv_table kw_portable_conv = {convolve, filter_gradient};
