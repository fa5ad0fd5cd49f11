/* The screen's product of byte codes on AVX2, where multiplies are scarce. It sums four cells in 16
 * bits before it widens them, which takes five multiplies instead of eight. Its panels and sums are
 * those of AVX2's ordinary tile, but the panels' codes must leave it room. */
#ifndef KW_DEVICES_CPU_KERNELS_GROUPED_H
#define KW_DEVICES_CPU_KERNELS_GROUPED_H

#include "devices/cpu/nest.h"

/* A run starts at a multiple of four cells. */
extern const kw_tile kw_grouped_tile;

/* The least step at which the codes of these values leave room. `count` is a multiple of 16. */
float kw_grouped_step(const float *values, int64_t count);

#endif
