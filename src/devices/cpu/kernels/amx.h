/* The screen's product of byte codes on AMX. Its panels and sums are those of AVX-512's tile. */
#ifndef KW_DEVICES_CPU_KERNELS_AMX_H
#define KW_DEVICES_CPU_KERNELS_AMX_H

#include "devices/cpu/nest.h"

extern const kw_tile kw_amx_tile;

#endif
