/* Builds a tree of boxes over a part of few columns, on the GPU. */
#ifndef KW_DEVICES_CUDA_SEARCH_BOXES_H
#define KW_DEVICES_CUDA_SEARCH_BOXES_H

#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/boxes.h"

/* A tree, and the one allocation that it owns. A zeroed one holds nothing. */
typedef struct kw_gpu_boxes {
    kw_box_tree tree;
    kw_scratch memory;
    int32_t dimensions; /* that an index's points behave as if they filled */
} kw_gpu_boxes;

/* What the tree of these points keeps, and what building it takes beside that. */
int64_t kw_gpu_boxes_bytes(const kw_matrix *points, kw_metric metric);
int64_t kw_gpu_order_bytes(const kw_matrix *points);

/* The boxes leave out points with a NaN, and those that `mask` forbids; it may be NULL. The caller
 * releases the memory, on failure too. */
kw_status kw_gpu_boxes_build(kw_gpu *gpu, const kw_matrix *points, kw_metric metric,
                             const uint8_t *mask, kw_gpu_boxes *boxes, kw_error *error);

/* Likewise new boxes, round the points of `tree`, which they share. */
kw_status kw_gpu_boxes_refit(kw_gpu *gpu, const kw_box_tree *tree, const uint8_t *mask,
                             kw_gpu_boxes *boxes, kw_error *error);

#endif
