/* Prepares launches of kernels/hopper_nest.cuh, on a GPU that `is_hopper`. */
#ifndef KW_DEVICES_CUDA_HOPPER_H
#define KW_DEVICES_CUDA_HOPPER_H

#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/shapes.h"

enum { KW_LONGEST_BOX = 256, KW_LONGEST_MAP_STEP = 8 };

typedef struct kw_map_axis {
    int64_t size;   /* 1 to 2^32 */
    int64_t stride; /* in bytes: whole chunks, under 2^40. Not read for the first axis */
    int32_t box;    /* the elements that a box takes; KW_HOPPER_DEPTH for the first axis */
    int32_t step;   /* between them; 1 for the first axis. box * step is up to KW_LONGEST_BOX */
} kw_map_axis;

/* Maps an f16 array that starts on a chunk. The first axis is the adjacent one. A box lands in
 * shared memory as a slab's swizzled lines, with zeros for what lies outside the array. */
kw_status kw_hopper_map(const kw_gpu *gpu, const void *data, int32_t rank, const kw_map_axis *axes,
                        kw_tensor_map *map, kw_error *error);

/* The same for a dense matrix whose rows are whole chunks, in boxes of `box_rows`. */
kw_status kw_hopper_map_rows(const kw_gpu *gpu, const void *data, int64_t rows, int64_t chunks,
                             int32_t box_rows, kw_tensor_map *map, kw_error *error);

/* For `items` > 0 of work, which the blocks share out. */
kw_grid kw_grid_hopper(const kw_gpu *gpu, int64_t items);

#endif
