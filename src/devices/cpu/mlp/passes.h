/* What one thread does for a fused MLP: a tile of the batch through all layers, or a band of one
 * layer's weights. */
#ifndef KW_DEVICES_CPU_MLP_PASSES_H
#define KW_DEVICES_CPU_MLP_PASSES_H

#include <stdatomic.h>

#include "devices/cpu/kernels/dense.h"
#include "devices/cpu/nest.h"

/* Some outputs of a layer, from a multiple of KW_DENSE_PADDING on. */
typedef struct kw_band {
    int32_t layer;
    kw_range outputs;
} kw_band;

/* Some rows of the batch, and where they lie in the workspace. */
typedef struct kw_mlp_tile {
    kw_range rows;
    int64_t place;
} kw_mlp_tile;

typedef struct kw_mlp_state {
    const kw_mlp_shape *shape;
    const kw_dense_kernels *kernels;
    /* Each layer's weights in panels: of outputs, and (but for the first layer) of inputs. */
    float *forward[KW_MOST_MLP_LAYERS], *backward[KW_MOST_MLP_LAYERS];
    /* The workspace, a row for each sample in hand. Layer l takes values[l] to values[l + 1], and
     * deltas[l] is the gradient by its sums. */
    kw_sheet values[KW_MOST_MLP_LAYERS + 1], deltas[KW_MOST_MLP_LAYERS];
    float *losses;
    _Atomic bool weights_overflow, overflow, bad_label;
} kw_mlp_state;

void kw_band_pack(kw_mlp_state *state, kw_band band, float *parameters);

void kw_tile_forward(kw_mlp_state *state, kw_mlp_tile tile, const kw_mlp_batch *batch);

/* Follows the forward pass with the loss, and the deltas from `scale` times its gradient. */
void kw_tile_backward(kw_mlp_state *state, kw_mlp_tile tile, const kw_mlp_step *job, float scale);

/* Sums a band's gradients over some rows of the workspace into `sums`, which is laid out as the
 * parameters are. */
void kw_band_sum(const kw_mlp_state *state, kw_band band, kw_range places, bool resume,
                 float *sums);

/* Where a band lies among the parameters: its weights, and its biases. */
void kw_band_runs(const kw_mlp_shape *shape, kw_band band, kw_range runs[2]);

#endif
