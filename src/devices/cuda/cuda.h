/* NVIDIA GPUs, through the driver alone. See docs/cuda.md. */
#ifndef KW_DEVICES_CUDA_CUDA_H
#define KW_DEVICES_CUDA_CUDA_H

#include "runtime/device.h"

extern const kw_device_kind kw_cuda_kind;

#endif
