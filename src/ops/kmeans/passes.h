/* The two ways through a rank's points. They give the same bits. */
#ifndef KW_OPS_KMEANS_PASSES_H
#define KW_OPS_KMEANS_PASSES_H

#include "ops/kmeans/problem.h"

/* With at least k points, all on the device. KW_NO_MEMORY from `open` if they do not fit. */
extern const kw_passes kw_resident_passes;

/* With any number, a block at a time. */
extern const kw_passes kw_streamed_passes;

#endif
