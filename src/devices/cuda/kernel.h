#ifndef KW_DEVICES_CUDA_KERNEL_H
#define KW_DEVICES_CUDA_KERNEL_H

#include "devices/kernel.h"

extern const kw_kernel_table kw_cuda_kernel;

#endif
