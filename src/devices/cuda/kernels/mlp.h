/* The fused MLP's kernels, as the host launches them. Valid in C and in CUDA.
 *
 * Everything is cut into squares of 16 x 16, each of four quarters, and a width is padded with
 * zeros to 1, 2, 4 or 8 squares. A band is 16 rows of the batch. Each warp takes a band through all
 * layers in its registers, against weights in shared memory; a block's bands make a tile. */
#ifndef KW_DEVICES_CUDA_KERNELS_MLP_H
#define KW_DEVICES_CUDA_KERNELS_MLP_H

#include "devices/mlp.h"

enum {
    KW_SQUARE = 16,
    KW_SQUARE_VALUES = KW_SQUARE * KW_SQUARE,
    KW_SQUARE_BYTES = 2 * KW_SQUARE_VALUES,
    KW_QUARTER_BYTES = KW_SQUARE_BYTES / 4,
    KW_WARPGROUP = 4,     /* on Hopper, a block has a multiple of this many warps */
    KW_TOTAL_SLOTS = 128, /* that a block of mlp_total adds up: four for each lane */

    /* Each pass has a kernel for layers up to each of these widths. */
    KW_MLP_NARROW = 64,
    KW_MLP_WIDE = 128
};

/* The most warps in a block: what the registers allow. */
#define KW_MLP_WARPS(learns, wide) ((learns) ? ((wide) ? 8 : 16) : ((wide) ? 16 : 24))

typedef struct kw_fused_layer {
    kw_mlp_layer shape;
    int32_t depth, breadth; /* squares of inputs, and of outputs */
    int32_t stash;          /* squares that a band keeps for the layers before */
    int32_t slots;          /* sums of the gradient that those have */
} kw_fused_layer;

/* Each layer has a stage: its f16 weights, and then its f32 biases. A quarter of weights has a line
 * for each of 8 outputs; quarters follow each other along the outputs first. */
typedef struct kw_fused_net {
    int32_t count, slot_count;
    int64_t parameter_count;
    kw_fused_layer layers[KW_MOST_MLP_LAYERS];
    int32_t stage_starts[KW_MOST_MLP_LAYERS + 1]; /* in bytes; the last is the end */
    char *stages;
} kw_fused_net;

KW_SHARED int32_t kw_weight_bytes(const kw_fused_layer *layer) {
    return layer->depth * layer->breadth * KW_SQUARE_BYTES;
}

/* A band's stash: each layer's inputs, half a square of ones, and the last layer's gradient. */
KW_SHARED int32_t kw_band_bytes(const kw_fused_net *net) {
    const kw_fused_layer *last = &net->layers[net->count - 1];
    return (last->stash + last->depth + last->breadth) * KW_SQUARE_BYTES + KW_SQUARE_BYTES / 2;
}

/* What a step's three kernels hand on to each other. It starts as zeros. */
typedef struct kw_mlp_handover {
    uint32_t bad_label, overflow, bad_gradient, blocks_done; /* zeros again after each step */
    bool descends;
    double loss;
    kw_rates rates;
} kw_mlp_handover;

/* mlp_infer_*, and the first part of mlp_learn_*. Shared memory holds the weights, in
 * `weight_bytes`, and then the stash. */
typedef struct kw_mlp_pass {
    kw_fused_net net;
    kw_mlp_batch batch;
    float *out;
    /* Either all stages stay in shared memory, or two halves take them in turn. */
    bool resident;
    int32_t weight_bytes;
} kw_mlp_pass;

/* mlp_learn_*; then mlp_total, with a block for the account and one for each KW_TOTAL_SLOTS; and
 * then mlp_descend, with a thread for each slot. */
typedef struct kw_mlp_lesson {
    kw_mlp_pass pass;
    kw_loss_kind loss;
    const float *targets;
    float *first, *second;
    kw_descent descent;
    int32_t blocks, warps; /* of mlp_learn_* */
    float *sums;           /* (blocks, slot_count); mlp_total leaves their total in the first */
    double *losses;        /* (blocks, warps) */
    kw_mlp_handover *handover;
} kw_mlp_lesson;

#endif
