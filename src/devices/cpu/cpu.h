/* The CPU device. */
#ifndef KW_DEVICES_CPU_CPU_H
#define KW_DEVICES_CPU_CPU_H

#include "devices/cpu/isa.h"
#include "runtime/device.h"

typedef struct kw_cpu {
    kw_device device;
    const kw_isa *isa;
} kw_cpu;

extern const kw_device_kind kw_cpu_kind;

#endif
