#ifndef KW_DEVICES_CPU_KERNEL_H
#define KW_DEVICES_CPU_KERNEL_H

#include "devices/kernel.h"

extern const kw_kernel_table kw_cpu_kernel;

#endif
