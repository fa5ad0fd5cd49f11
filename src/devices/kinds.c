#include <stddef.h>

#include "devices/cpu/cpu.h"
#include "devices/cuda/cuda.h"
#include "devices/d3d12/d3d12.h"
#include "devices/opencl/opencl.h"

const kw_device_kind *const kw_device_kinds[] = {&kw_cuda_kind, &kw_cpu_kind, &kw_opencl_kind,
                                                 &kw_d3d12_kind, NULL};

const char *const kw_preferred_gpus[] = {"cuda", "opencl:gpu",
#if defined(_WIN32) /* vkd3d does not say whether it runs on hardware */
                                         "d3d12",
#endif
                                         NULL};
