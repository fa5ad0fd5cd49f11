/* Strassen's method, as a list of jobs for a device. */
#ifndef KW_OPS_GEMM_STRASSEN_H
#define KW_OPS_GEMM_STRASSEN_H

#include "devices/gemm.h"

enum { KW_MOST_STRASSEN_LEVELS = 2 };

/* Does the work of a plain job in 7^levels jobs, and adds kw_strassen_work to the progress. */
kw_status kw_strassen_multiply(struct kw_device *device, const kw_gemm_job *plain, int32_t levels,
                               kw_error *error);

int64_t kw_strassen_work(const kw_gemm_job *plain, int32_t levels);

#endif
