/* Strassen's method, as a list of jobs for a device. */
#ifndef KW_OPS_GEMM_STRASSEN_H
#define KW_OPS_GEMM_STRASSEN_H

#include "devices/gemm.h"

enum { KW_MOST_STRASSEN_LEVELS = 2 };

/* 7 to the power of `levels`. */
int32_t kw_strassen_steps(int32_t levels);

/* One of the jobs that, run in order, do the work of a plain one. With no levels it is that job. */
kw_gemm_job kw_strassen_step(const kw_gemm_job *plain, int32_t levels, int32_t step);

#endif
