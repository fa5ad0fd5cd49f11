/* The CPU device. */
#ifndef KW_DEVICES_CPU_CPU_H
#define KW_DEVICES_CPU_CPU_H

#include "devices/cpu/isa.h"
#include "runtime/device.h"

typedef struct kw_cpu {
    kw_device device;
    const kw_isa *isa;
    char *scratch; /* see kw_cpu_borrow */
    int64_t scratch_bytes;
} kw_cpu;

/* Scratch for one job at a time, or NULL on failure. Up to 16 MiB of it stays with the device after
 * kw_cpu_return, so that a run of small jobs allocates nothing. */
char *kw_cpu_borrow(kw_cpu *cpu, int64_t bytes, kw_error *error);
void kw_cpu_return(kw_cpu *cpu);

extern const kw_device_kind kw_cpu_kind;

#endif
