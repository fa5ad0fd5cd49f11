/* Shares a fused MLP's work among the threads, so that no sum's order depends on their number.
 *
 * A large batch of a small network is cut into slices, each with gradients of its own, and a tile's
 * share is added to them while it is still in cache. Otherwise the batch goes a chunk at a time:
 * threads first take tiles through the layers, and then bands of the weights over the whole chunk.
 */
#include "devices/cpu/mlp/mlp.h"

#include <string.h>

#include "devices/cpu/cpu.h"
#include "devices/cpu/mlp/passes.h"
#include "runtime/pool.h"

enum {
    TILE = 96, /* rows: 64 inputs and a panel of weights then fit in L1 together */
    BAND = 48, /* outputs: whole register tiles, and whole vectors */
    CHUNK = 384,
    MOST_SLICES = 64,
    LEAST_SLICE = 2 * TILE,
    MOST_SLICED_PARAMETERS = 1 << 16, /* two packed copies and the gradients fit in L2 */
    /* The least that pays for another thread. */
    PRODUCTS_A_THREAD = 1 << 18,
    UPDATES_A_THREAD = 1 << 14
};

struct kw_mlp {
    kw_mlp_state state;
    kw_band *bands;
    int64_t band_count;
    void *weights, *workspace; /* the allocations behind the state */
    int64_t places, slices;    /* that the workspace has */
    float *sums;               /* (slices, parameters) */
};

/* One job, as the threads see it. */
typedef struct work {
    kw_mlp *mlp;
    const kw_mlp_batch *batch;
    const kw_mlp_step *step;
    kw_progress *progress; /* of a step, which may be cancelled until it updates */
    float *out;
    kw_range rows;  /* in hand... */
    int64_t stride; /* ...and how many of them make an item */
    int64_t slices;
    float scale, limit;
    double losses[MOST_SLICES];
    _Atomic bool bad_gradient;
    kw_update_job update;
} work;

static const kw_dense_kernels *kernels_of(const kw_device *device) {
    return ((const kw_cpu *)device)->isa->dense;
}

static int64_t workers_for(const kw_device *device, int64_t amount, int64_t least) {
    return kw_clamp(amount / least, 1, kw_pool_size(device->host.pool));
}

/* ---- Memory --------------------------------------------------------------------------------- */

static void carve_weights(kw_mlp *mlp, kw_arena *arena) {
    kw_mlp_state *state = &mlp->state;
    const int64_t panel = state->kernels->panel;
    mlp->band_count = 0;
    for (int l = 0; l < state->shape->count; l++) {
        const kw_mlp_layer *layer = &state->shape->layers[l];
        state->forward[l] =
            kw_arena_take(arena, kw_round_up(layer->outputs, panel) * layer->inputs, sizeof(float));
        state->backward[l] = kw_arena_take(
            arena, l ? kw_round_up(layer->inputs, panel) * layer->outputs : 0, sizeof(float));
        mlp->band_count += kw_ceil_div(layer->outputs, BAND);
    }
    mlp->bands = kw_arena_take(arena, mlp->band_count, sizeof *mlp->bands);
}

static kw_sheet take_sheet(kw_arena *arena, int64_t rows, int64_t columns) {
    int64_t pitch = kw_round_up(columns, KW_DENSE_PADDING);
    if (pitch % 128 == 0) pitch += KW_DENSE_PADDING; /* or a column would crowd into few sets */
    return (kw_sheet){kw_arena_take(arena, rows * pitch, sizeof(float)), pitch};
}

static void carve_workspace(kw_mlp *mlp, kw_arena *arena, int64_t places, int64_t slices) {
    kw_mlp_state *state = &mlp->state;
    const kw_mlp_shape *shape = state->shape;
    state->values[0] = take_sheet(arena, places, shape->layers[0].inputs);
    for (int l = 0; l < shape->count; l++) {
        state->values[l + 1] = take_sheet(arena, places, shape->layers[l].outputs);
        state->deltas[l] = take_sheet(arena, slices ? places : 0, shape->layers[l].outputs);
    }
    state->losses = kw_arena_take(arena, places, sizeof(float));
    mlp->sums = kw_arena_take(arena, slices * shape->parameter_count, sizeof(float));
}

static kw_status reserve(kw_device *device, kw_mlp *mlp, int64_t rows, int64_t slices,
                         kw_error *error) {
    const int64_t most = kw_max(CHUNK, TILE * kw_pool_size(device->host.pool));
    const int64_t places = kw_max(mlp->places, kw_min(kw_round_up(rows, TILE), most));
    slices = kw_max(slices, mlp->slices);
    if (places == mlp->places && slices == mlp->slices) return KW_OK;
    kw_free(mlp->workspace);
    mlp->places = mlp->slices = 0;
    kw_arena arena = {0};
    carve_workspace(mlp, &arena, places, slices);
    if (!(mlp->workspace = kw_allocate_zeroed(device->host.memory, arena.bytes, error)))
        return KW_NO_MEMORY;
    carve_workspace(mlp, &(kw_arena){mlp->workspace, 0}, places, slices);
    mlp->places = places;
    mlp->slices = slices;
    return KW_OK;
}

static void destroy(kw_device *device, kw_mlp *mlp) {
    (void)device;
    kw_free(mlp->workspace);
    kw_free(mlp->weights);
    kw_free(mlp);
}

static kw_status create(kw_device *device, const kw_mlp_shape *shape, kw_mlp **created,
                        kw_error *error) {
    kw_mlp *mlp = kw_allocate_zeroed(device->host.memory, sizeof *mlp, error);
    if (!mlp) return KW_NO_MEMORY;
    mlp->state.shape = shape;
    mlp->state.kernels = kernels_of(device);
    kw_arena arena = {0};
    carve_weights(mlp, &arena);
    if (!(mlp->weights = kw_allocate_zeroed(device->host.memory, arena.bytes, error))) {
        destroy(device, mlp);
        return KW_NO_MEMORY;
    }
    carve_weights(mlp, &(kw_arena){mlp->weights, 0});
    kw_band *band = mlp->bands;
    for (int l = 0; l < shape->count; l++)
        for (int64_t i = 0; i * BAND < shape->layers[l].outputs; i++)
            *band++ =
                (kw_band){l, kw_range_piece((kw_range){0, shape->layers[l].outputs}, i, BAND)};
    *created = mlp;
    return KW_OK;
}

/* ---- What a thread does with one item ------------------------------------------------------- */

static void pack_band(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const work *self = argument;
    kw_band_pack(&self->mlp->state, self->mlp->bands[item], self->batch->parameters);
}

static void infer_tile(void *argument, int64_t item, int32_t worker) {
    const work *self = argument;
    kw_mlp_state *state = &self->mlp->state;
    const kw_mlp_tile tile = {kw_range_piece(self->rows, item, self->stride),
                              worker * self->stride};
    kw_tile_forward(state, tile, self->batch);
    const int64_t outputs = state->shape->layers[state->shape->count - 1].outputs;
    for (int64_t i = 0; i < tile.rows.count; i++)
        memcpy(self->out + (tile.rows.first + i) * outputs,
               kw_sheet_at(state->values[state->shape->count], tile.place + i, 0).data,
               (size_t)outputs * sizeof(float));
}

static void train_tile(const work *self, kw_mlp_tile tile) {
    kw_tile_forward(&self->mlp->state, tile, self->batch);
    kw_tile_backward(&self->mlp->state, tile, self->step, self->scale);
}

static double sum_losses(const kw_mlp_state *state, kw_range places) {
    double sum = 0;
    for (int64_t i = 0; i < places.count; i++)
        sum += state->losses[places.first + i];
    return sum;
}

static void train_slice(void *argument, int64_t item, int32_t worker) {
    work *self = argument;
    const kw_mlp_state *state = &self->mlp->state;
    const kw_range slice = kw_range_piece(self->rows, item, self->stride);
    float *sums = self->mlp->sums + item * state->shape->parameter_count;
    double loss = 0;
    for (int64_t i = 0; i * TILE < slice.count && !kw_progress_cancelled(self->progress); i++) {
        const kw_mlp_tile tile = {kw_range_piece(slice, i, TILE), worker * TILE};
        const kw_range places = {tile.place, tile.rows.count};
        train_tile(self, tile);
        for (int l = 0; l < state->shape->count; l++)
            kw_band_sum(state, (kw_band){l, {0, state->shape->layers[l].outputs}}, places, i > 0,
                        sums);
        loss += sum_losses(state, places);
    }
    self->losses[item] = loss;
}

static void total_band(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    work *self = argument;
    const kw_mlp_state *state = &self->mlp->state;
    kw_range runs[2];
    kw_band_runs(state->shape, self->mlp->bands[item], runs);
    for (int i = 0; i < 2; i++)
        if (!state->kernels->total(self->mlp->sums + runs[i].first, runs[i].count, self->slices,
                                   state->shape->parameter_count, self->limit))
            self->bad_gradient = true;
}

static void train_chunk_tile(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const work *self = argument;
    train_tile(self,
               (kw_mlp_tile){kw_range_piece(self->rows, item, self->stride), item * self->stride});
}

static void sum_chunk_band(void *argument, int64_t item, int32_t worker) {
    const work *self = argument;
    kw_band_sum(&self->mlp->state, self->mlp->bands[item], (kw_range){0, self->rows.count},
                self->rows.first > 0, self->mlp->sums);
    if (self->rows.first + self->rows.count == self->batch->rows)
        total_band(argument, item, worker);
}

static void update_band(void *argument, int64_t item, int32_t worker) {
    const work *self = argument;
    const kw_mlp_state *state = &self->mlp->state;
    kw_range runs[2];
    kw_band_runs(state->shape, self->mlp->bands[item], runs);
    for (int i = 0; i < 2; i++)
        state->kernels->update(&self->update, runs[i].first, runs[i].count);
    pack_band(argument, item, worker);
}

/* ---- Jobs ----------------------------------------------------------------------------------- */

static void each_band(kw_device *device, work *self, int64_t passes, kw_loop_body *body) {
    const int64_t amount = passes * self->mlp->state.shape->parameter_count;
    kw_pool_run_on(device->host.pool, workers_for(device, amount, UPDATES_A_THREAD),
                   self->mlp->band_count, body, self);
}

static int64_t workers_for_rows(const kw_device *device, const work *self) {
    return workers_for(device,
                       kw_size_product(self->rows.count, self->mlp->state.shape->parameter_count),
                       PRODUCTS_A_THREAD);
}

/* Cuts the rows in hand evenly, into tiles of up to `most`. */
static void each_tile(kw_device *device, work *self, int64_t most, kw_loop_body *body) {
    const int64_t workers = workers_for_rows(device, self);
    const int64_t tiles = kw_round_up(kw_ceil_div(self->rows.count, most), workers);
    self->stride = kw_round_up(kw_ceil_div(self->rows.count, tiles), KW_TILE_ROWS);
    kw_pool_run_on(device->host.pool, kw_min(workers, kw_ceil_div(self->mlp->places, self->stride)),
                   kw_ceil_div(self->rows.count, self->stride), body, self);
}

static kw_status begin(kw_device *device, work *self, kw_error *error) {
    kw_mlp_state *state = &self->mlp->state;
    state->overflow = state->bad_label = false;
    if (self->batch->repack) {
        state->weights_overflow = false;
        each_band(device, self, 1, pack_band);
    }
    return reserve(device, self->mlp, self->batch->rows, self->slices, error);
}

static kw_status infer(kw_device *device, kw_mlp *mlp, const kw_mlp_inference *job,
                       kw_error *error) {
    work self = {mlp, &job->batch, .out = job->out, .rows = {0, job->batch.rows}};
    if (begin(device, &self, error)) return KW_NO_MEMORY;
    each_tile(device, &self, TILE, infer_tile);
    if (mlp->state.overflow || mlp->state.weights_overflow)
        job->batch.ledger->fault = KW_FAULT_OVERFLOW;
    return KW_OK;
}

/* Each of these two leaves the gradients' sums in the first slice, and returns that of the loss. */
static double train_by_slices(kw_device *device, work *self) {
    self->stride = kw_round_up(kw_ceil_div(self->rows.count, self->slices), TILE);
    self->slices = kw_ceil_div(self->rows.count, self->stride);
    kw_pool_run_on(device->host.pool, workers_for_rows(device, self), self->slices, train_slice,
                   self);
    each_band(device, self, self->slices, total_band);
    double loss = 0;
    for (int64_t i = 0; i < self->slices; i++)
        loss += self->losses[i];
    return loss;
}

static double train_by_chunks(kw_device *device, work *self) {
    double loss = 0;
    for (int64_t i = 0; i * CHUNK < self->batch->rows && !kw_progress_cancelled(self->progress);
         i++) {
        self->rows = kw_range_piece((kw_range){0, self->batch->rows}, i, CHUNK);
        each_tile(device, self, TILE, train_chunk_tile);
        kw_pool_run_on(device->host.pool, workers_for_rows(device, self), self->mlp->band_count,
                       sum_chunk_band, self);
        loss += sum_losses(&self->mlp->state, (kw_range){0, self->rows.count});
    }
    return loss;
}

static kw_status step(kw_device *device, kw_mlp *mlp, const kw_mlp_step *job, kw_error *error) {
    kw_mlp_state *state = &mlp->state;
    const kw_mlp_shape *shape = state->shape;
    kw_ledger *ledger = job->batch.ledger;
    const int64_t rows = job->batch.rows;
    const bool sliced = rows > CHUNK && shape->parameter_count <= MOST_SLICED_PARAMETERS;
    const double scale = shape->half ? ldexp(1, (int)ledger->loss_scale) : 1;
    const double terms =
        (double)rows *
        (double)(job->loss == KW_SQUARED_ERROR ? shape->layers[shape->count - 1].outputs : 1);
    work self = {mlp,
                 &job->batch,
                 job,
                 device->host.progress,
                 .rows = {0, rows},
                 .slices = sliced ? kw_min(rows / LEAST_SLICE, MOST_SLICES) : 1,
                 .scale = (float)scale,
                 .limit = (float)(KW_GRADIENT_LIMIT * scale * terms)};
    if (begin(device, &self, error)) return KW_NO_MEMORY;

    const double loss = sliced ? train_by_slices(device, &self) : train_by_chunks(device, &self);
    if (kw_progress_check(self.progress, error)) return error->status;
    const kw_findings found = {rows, loss / terms, state->bad_label,
                               state->overflow || state->weights_overflow, self.bad_gradient};
    if (!kw_ledger_enter(ledger, &found, shape->half)) return KW_OK;
    self.update = (kw_update_job){shape->parameter_count,
                                  mlp->sums,
                                  job->batch.parameters,
                                  job->first,
                                  job->second,
                                  kw_rates_at(&job->descent, ledger->steps, 1 / (scale * terms))};
    each_band(device, &self, 1, update_band);
    return KW_OK;
}

const kw_mlp_table kw_cpu_mlp = {create, destroy, infer, step};

/* ---- The optimiser alone -------------------------------------------------------------------- */

typedef struct update_work {
    const kw_dense_kernels *kernels;
    const kw_update_job *job;
} update_work;

static void update_piece(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const update_work *self = argument;
    const kw_range piece = kw_range_piece((kw_range){0, self->job->count}, item, UPDATES_A_THREAD);
    self->kernels->update(self->job, piece.first, piece.count);
}

static kw_status update(kw_device *device, const kw_update_job *job, kw_error *error) {
    (void)error;
    update_work self = {kernels_of(device), job};
    kw_pool_run_on(device->host.pool, workers_for(device, job->count, UPDATES_A_THREAD),
                   kw_ceil_div(job->count, UPDATES_A_THREAD), update_piece, &self);
    return KW_OK;
}

const kw_training_table kw_cpu_training = {.update = update};
