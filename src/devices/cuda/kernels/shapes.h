/* The block shapes of the loop nests, which the host needs to launch them. Valid in C and in
 * CUDA. */
#ifndef KW_DEVICES_CUDA_KERNELS_SHAPES_H
#define KW_DEVICES_CUDA_KERNELS_SHAPES_H

#include <stdalign.h>

#include "base/sizes.h"

enum {
    KW_WARP = 32,
    KW_FLAT_THREADS = 256, /* a block of any kernel outside the nests */
    KW_NEST_BLOCKS = 2,    /* on a multiprocessor: one's finish overlaps the other's arithmetic */

    KW_TENSOR_THREADS = 128,
    KW_TENSOR_TILE = 128, /* rows, and columns */
    KW_CHUNK_BYTES = 16,  /* the widest copy */
    KW_TENSOR_CHUNK = 8,  /* f16 values in a chunk */
    KW_TENSOR_STAGE_BYTES = 32768,
    KW_F64_THREADS = 256, /* a tile of f64 sums takes a multiprocessor to itself */

    KW_HOPPER_THREADS = 384, /* two warpgroups that multiply, and one that loads */
    KW_HOPPER_ROWS = 2 * KW_TENSOR_TILE,
    KW_HOPPER_DEPTH = 64, /* of a slab */
    KW_HOPPER_BYTES = 224 * 1024,
    KW_MOST_MAP_AXES = 5,

    KW_THIN_THREADS = 128,
    KW_THIN_ROWS = 16,
    KW_THIN_BLOCKS = 4, /* on a multiprocessor */

    KW_RAW_ROWS = 64,
    KW_RAW_BLOCKS = 2,

    KW_SCALAR_THREADS = 256,
    KW_SCALAR_ROWS = 64,
    KW_SCALAR_COLUMNS = 128
};

/* Compute capability 7.5 has neither asynchronous copies nor the shared memory for a pipeline. */
#define KW_TENSOR_STAGES(capability) ((capability) >= 80 ? 3 : 1)

/* Tells Hopper's copy engine how an array lies, and the box that one copy takes from it. */
typedef struct kw_tensor_map {
    alignas(64) uint64_t opaque[16];
} kw_tensor_map;

#endif
