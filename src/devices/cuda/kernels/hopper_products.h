/* The arguments of hopper_gemm.cu and hopper_conv.cu: f16 products whose operands and results
 * Hopper's copy engine moves, in boxes. Valid in C and in CUDA.
 *
 * A map of results counts in f16 along its first axis, so there an f32 is two elements. */
#ifndef KW_DEVICES_CUDA_KERNELS_HOPPER_PRODUCTS_H
#define KW_DEVICES_CUDA_KERNELS_HOPPER_PRODUCTS_H

#include "devices/conv.h"
#include "devices/cuda/kernels/shapes.h"

/* The maps' axes are an operand's adjacent one, its other, and the items. */
typedef struct kw_hopper_gemm_arguments {
    kw_tensor_map a, b, c;
    int32_t m, n, k;
    int32_t tiles;                 /* of KW_HOPPER_ROWS x KW_TENSOR_TILE, in all the items */
    bool a_is_shared, b_is_shared; /* by the items: its map has only one */
    kw_operand addend;             /* c, for beta */
    kw_finish finish;
} kw_hopper_gemm_arguments;

/* Counts along the axes of a convolution's output. */
typedef struct kw_extent {
    int32_t x, y, images;
} kw_extent;

/* A warpgroup takes a box of pooling windows. Its tile has a row for each position in them, in the
 * order of the images. */
typedef struct kw_hopper_conv_arguments {
    kw_tensor_map images;  /* channels, x, y, images */
    kw_tensor_map filters; /* of kw_hopper_map_rows */
    kw_tensor_map out;     /* filters, x, y, images */
    kw_conv_job job;
    kw_extent box, boxes; /* the windows of a box, and the boxes of the output */
    int32_t box_rows;     /* up to KW_TENSOR_TILE */
    int32_t tap_slabs;    /* that hold the channels */
    int32_t tiles;        /* for each pair of boxes, one for each KW_TENSOR_TILE filters */
    kw_finish finish;
} kw_hopper_conv_arguments;

#endif
