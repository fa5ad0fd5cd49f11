/* A step of Strassen's method on large matrices. The nest would sum a's blocks again for each few
 * columns of b, so they are summed ahead, for as many rows as a bounded buffer holds. */
#ifndef KW_DEVICES_CPU_GEMM_AHEAD_H
#define KW_DEVICES_CPU_GEMM_AHEAD_H

#include "devices/cpu/cpu.h"

bool kw_is_worth_summing_ahead(const kw_gemm_job *job);

kw_status kw_multiply_summed_ahead(kw_cpu *cpu, const kw_gemm_job *job, kw_error *error);

#endif
