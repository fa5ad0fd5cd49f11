/* The OpenCL device: a backend for the portable kernels. */
#ifndef KW_DEVICES_OPENCL_OPENCL_H
#define KW_DEVICES_OPENCL_OPENCL_H

#include "runtime/device.h"

extern const kw_device_kind kw_opencl_kind;

#endif
