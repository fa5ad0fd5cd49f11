#include <stddef.h>

#include "devices/cpu/cpu.h"
#include "devices/cuda/cuda.h"

const kw_device_kind *const kw_device_kinds[] = {&kw_cuda_kind, &kw_cpu_kind, NULL};
