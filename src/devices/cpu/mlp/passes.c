#include "devices/cpu/mlp/passes.h"

/* Threads share the flags, so they write them only to raise them. */
static void raise_if(_Atomic bool *flag, bool happened) {
    if (happened) *flag = true;
}

void kw_band_runs(const kw_mlp_shape *shape, kw_band band, kw_range runs[2]) {
    const kw_mlp_layer *layer = &shape->layers[band.layer];
    runs[0] = (kw_range){layer->weights + band.outputs.first * layer->inputs,
                         band.outputs.count * layer->inputs};
    runs[1] = (kw_range){layer->biases + band.outputs.first, band.outputs.count};
}

void kw_band_pack(kw_mlp_state *state, kw_band band, float *parameters) {
    const kw_dense_kernels *kernels = state->kernels;
    const kw_mlp_layer *layer = &state->shape->layers[band.layer];
    const bool half = state->shape->half;
    const kw_sheet weights = {parameters + layer->weights, layer->inputs};
    for (int64_t piece = 0; piece * KW_DENSE_PADDING < band.outputs.count; piece++) {
        const kw_range rows = kw_range_piece(band.outputs, piece, KW_DENSE_PADDING);
        raise_if(&state->weights_overflow,
                 kernels->transpose(state->forward[band.layer], rows.first,
                                    kw_sheet_at(weights, rows.first, 0), rows.count, layer->inputs,
                                    half));
    }
    for (int64_t column = 0; band.layer > 0 && column < layer->inputs; column += kernels->panel) {
        const kw_sheet panel = {state->backward[band.layer] + column * layer->outputs,
                                kernels->panel};
        kernels->copy(kw_sheet_at(panel, band.outputs.first, 0),
                      kw_sheet_at(weights, band.outputs.first, column), band.outputs.count,
                      kw_min(kernels->panel, layer->inputs - column), half);
    }
}

/* Some rows times packed weights. */
static kw_dense_product through(const kw_mlp_state *state, kw_sheet from, int64_t rows,
                                int64_t depth, float *panels, int64_t columns, kw_sheet to) {
    const int64_t panel = state->kernels->panel;
    return (kw_dense_product){rows, columns,         depth,         from.data, from.pitch,
                              1,    {panels, panel}, panel * depth, .c = to};
}

void kw_tile_forward(kw_mlp_state *state, kw_mlp_tile tile, const kw_mlp_batch *batch) {
    const kw_dense_kernels *kernels = state->kernels;
    const kw_mlp_shape *shape = state->shape;
    const int64_t rows = tile.rows.count;
    const kw_sheet samples = {(float *)batch->x, shape->layers[0].inputs};
    kw_sheet x = kw_sheet_at(state->values[0], tile.place, 0);
    bool overflow = kernels->copy(x, kw_sheet_at(samples, tile.rows.first, 0), rows, samples.pitch,
                                  shape->half);
    for (int l = 0; l < shape->count; l++) {
        const kw_mlp_layer *layer = &shape->layers[l];
        const kw_sheet y = kw_sheet_at(state->values[l + 1], tile.place, 0);
        kw_dense_product product =
            through(state, x, rows, layer->inputs, state->forward[l], layer->outputs, y);
        product.addend = (kw_sheet){batch->parameters + layer->biases, 0};
        product.slope = layer->slope;
        if (layer->activation == KW_LEAKY)
            product.finish = layer->slope == 0 ? KW_DENSE_RELU : KW_DENSE_LEAKY;
        kernels->multiply(&product);
        if (layer->activation >= KW_TANH) kernels->activate(layer, y, rows);
        if (shape->half && l + 1 < shape->count)
            overflow |= kernels->copy(y, y, rows, layer->outputs, true);
        x = y;
    }
    raise_if(&state->overflow, overflow);
}

static void measure(kw_mlp_state *state, kw_mlp_tile tile, const kw_mlp_step *job, float scale) {
    const int last = state->shape->count - 1;
    const int64_t count = state->shape->layers[last].outputs;
    for (int64_t i = 0; i < tile.rows.count; i++) {
        const int64_t row = tile.rows.first + i;
        const int64_t place = tile.place + i;
        const float *y = kw_sheet_at(state->values[last + 1], place, 0).data;
        float *delta = kw_sheet_at(state->deltas[last], place, 0).data;
        if (job->loss == KW_SQUARED_ERROR) {
            state->losses[place] =
                state->kernels->squared_error(delta, y, job->targets + row * count, count, scale);
            continue;
        }
        const bool valid = kw_is_label(job->targets[row], count);
        raise_if(&state->bad_label, !valid);
        state->losses[place] = state->kernels->cross_entropy(
            delta, y, valid ? (int64_t)job->targets[row] : 0, count, scale);
    }
}

void kw_tile_backward(kw_mlp_state *state, kw_mlp_tile tile, const kw_mlp_step *job, float scale) {
    const kw_dense_kernels *kernels = state->kernels;
    const kw_mlp_shape *shape = state->shape;
    const int64_t rows = tile.rows.count;
    measure(state, tile, job, scale);
    for (int l = shape->count - 1; l >= 0; l--) {
        const kw_mlp_layer *layer = &shape->layers[l];
        const kw_sheet delta = kw_sheet_at(state->deltas[l], tile.place, 0);
        const kw_sheet y = kw_sheet_at(state->values[l + 1], tile.place, 0);
        const bool hidden = l + 1 < shape->count;
        const bool fused = hidden && layer->activation == KW_LEAKY;
        if (hidden) {
            kw_dense_product product =
                through(state, kw_sheet_at(state->deltas[l + 1], tile.place, 0), rows,
                        layer[1].outputs, state->backward[l + 1], layer->outputs, delta);
            product.y = y;
            product.slope = layer->slope;
            if (fused) product.finish = KW_DENSE_LEAKY_GRADIENT;
            kernels->multiply(&product);
        }
        if (!fused) kernels->differentiate(layer, delta, y, rows);
        /* An infinity here shows in the biases' gradients. */
        if (shape->half) kernels->copy(delta, delta, rows, layer->outputs, true);
    }
}

void kw_band_sum(const kw_mlp_state *state, kw_band band, kw_range places, bool resume,
                 float *sums) {
    static const float one = 1;
    const int64_t inputs = state->shape->layers[band.layer].inputs;
    const kw_sheet x = kw_sheet_at(state->values[band.layer], places.first, 0);
    const kw_sheet delta = kw_sheet_at(state->deltas[band.layer], places.first, band.outputs.first);
    kw_range runs[2];
    kw_band_runs(state->shape, band, runs);
    kw_dense_product products[] = {
        {band.outputs.count, inputs, places.count, delta.data, 1, delta.pitch, .b = x},
        {1, band.outputs.count, places.count, &one, 0, 0, .b = delta}};
    for (int i = 0; i < 2; i++) {
        products[i].b_panel = state->kernels->panel;
        products[i].c = (kw_sheet){sums + runs[i].first, inputs};
        if (resume) products[i].addend = products[i].c;
        state->kernels->multiply(&products[i]);
    }
}
