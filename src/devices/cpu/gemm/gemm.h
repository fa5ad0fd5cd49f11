/* The CPU's tables for products and convolution. */
#ifndef KW_DEVICES_CPU_GEMM_GEMM_H
#define KW_DEVICES_CPU_GEMM_GEMM_H

#include "devices/conv.h"

extern const kw_gemm_table kw_cpu_gemm;
extern const kw_conv_table kw_cpu_conv;

#endif
