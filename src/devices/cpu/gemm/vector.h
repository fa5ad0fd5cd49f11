/* Matrix-vector products and row norms. They use each element once, so they read it where it lies
 * rather than pack it for the nest. */
#ifndef KW_DEVICES_CPU_GEMM_VECTOR_H
#define KW_DEVICES_CPU_GEMM_VECTOR_H

#include "devices/cpu/cpu.h"

/* Runs a plain job with n = 1. If `squares`, each row of a is multiplied by itself, not by b. */
kw_status kw_vector_product(kw_cpu *cpu, const kw_gemm_job *job, bool squares, kw_error *error);

#endif
