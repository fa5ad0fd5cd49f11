/* A matrix product inside another operation's task. It checks nothing, and leaves the progress
 * alone. */
#ifndef KW_OPS_GEMM_MATMUL_H
#define KW_OPS_GEMM_MATMUL_H

#include <stdlib.h>

#include "devices/gemm.h"
#include "runtime/device.h"

/* A view of rank 2 on the device, or of rank 1 as a row that repeats: the usual bias. */
static inline kw_operand kw_operand_of(const kw_view *view) {
    return (kw_operand){.data = view->data,
                        .row_stride = view->rank == 2 ? view->strides[0] : 0,
                        .column_stride = view->strides[view->rank - 1],
                        .type = view->type};
}

/* Whether a plain job must be transposed before a device sees it. */
static inline bool kw_fills_by_columns(const kw_gemm_job *job) {
    return job->m > 1 && llabs(job->c.row_stride) < llabs(job->c.column_stride);
}

/* Runs a job from kw_plain_product, which can be kept and run many times. */
static inline kw_status kw_matmul(kw_device *device, const kw_gemm_job *job, kw_error *error) {
    if (!kw_fills_by_columns(job)) return device->table->gemm->multiply(device, job, error);
    const kw_gemm_job turned = kw_gemm_transposed(job);
    return device->table->gemm->multiply(device, &turned, error);
}

#endif
