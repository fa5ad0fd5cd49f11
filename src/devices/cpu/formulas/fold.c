#include "devices/cpu/formulas/fold.h"

#include <string.h>

#include "base/bits.h"

/* Below these, centring and sampling cost more than the matrix tile saves. */
enum { LEAST_DEPTH = 32, LEAST_ROWS = 24, LEAST_PAIRS = 1 << 15 };

/* A pair that is measured again costs as much as ten or so in a tile. */
enum { SAMPLED_PAIRS = 256, MOST_LOST_PAIRS = 4 };

enum {
    SLAB_BYTES = 1024, /* of a row */
    PANEL_BYTES = 32768,
    BLOCK_BYTES = 240 * SLAB_BYTES, /* of the rows that share the cost of packing a panel */
    MOST_ROWS = 160 * KW_TILE_ROWS,
    STACKED_ROWS = 8 * KW_TILE_ROWS /* of distances, which share the cost of calling the finish */
};

static const char *cells_of(const kw_pairwise_job *job, kw_type type, const kw_side *side,
                            int64_t batch, int64_t point) {
    return (const char *)side->cells +
           (batch * side->cell_batch + point * job->depth) * kw_type_size(type);
}

static const char *centre_of(const kw_pairwise_job *job, kw_type type, int64_t batch) {
    return (const char *)job->centre + batch * job->depth * kw_type_size(type);
}

static int64_t draw_below(uint64_t *state, int64_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*state >> 16) % limit;
}

/* Whether few enough pairs are close, for their distance from the centre. */
static bool norms_would_serve(const kw_isa *isa, kw_type type, const kw_pairwise_job *job) {
    const kw_distance_kernels *kernels = &isa->distances[type];
    int64_t lost = 0;
    uint64_t state = 0;
    for (int pair = 0; pair < SAMPLED_PAIRS && lost <= MOST_LOST_PAIRS; pair++) {
        const int64_t batch = draw_below(&state, job->batches);
        const char *a = cells_of(job, type, &job->rows, batch, draw_below(&state, job->rows.count));
        const char *b =
            cells_of(job, type, &job->columns, batch, draw_below(&state, job->columns.count));
        const char *centre = centre_of(job, type, batch);
        const double norms =
            kernels->measure(a, centre, job->depth) + kernels->measure(b, centre, job->depth);
        lost += !(kernels->measure(a, b, job->depth) > norms / 4);
    }
    return lost <= MOST_LOST_PAIRS;
}

kw_fold_method kw_fold_method_for(const kw_pairwise_recipe *recipe, const kw_isa *isa,
                                  const kw_pairwise_job *job) {
    if (recipe->form == KW_STEP_DOT) return KW_BY_PRODUCT;
    const int64_t pairs =
        kw_size_product(job->batches, kw_size_product(job->rows.count, job->columns.count));
    return recipe->form == KW_STEP_SQDIST && job->depth >= LEAST_DEPTH &&
                   job->rows.count >= LEAST_ROWS && pairs >= LEAST_PAIRS &&
                   norms_would_serve(isa, recipe->step->type, job)
               ? KW_BY_NORMS
               : KW_BY_STEP;
}

int64_t kw_fold_rows(kw_type type, int64_t depth) {
    return kw_min(BLOCK_BYTES / kw_min(depth * kw_type_size(type), SLAB_BYTES), MOST_ROWS);
}

static kw_type type_of(const kw_folder *self) {
    return self->step->loop.program->type;
}

static const kw_distance_kernels *distances_of(const kw_folder *self) {
    return &self->step->loop.isa->distances[type_of(self)];
}

static const char *point_of(const kw_folder *self, const kw_side *side, int64_t point,
                            int64_t cell) {
    return cells_of(self->tally->job, type_of(self), side, self->tally->batch, point) +
           cell * self->tile.cell_bytes;
}

static const char *centre_from(const kw_folder *self, int64_t cell) {
    return centre_of(self->tally->job, type_of(self), self->tally->batch) +
           cell * self->tile.cell_bytes;
}

static char *row_norm(const kw_folder *self, int64_t row) {
    return self->row_norms + (row - self->tally->rows.first) * self->tile.cell_bytes;
}

static char *column_norm(const kw_folder *self, int64_t column) {
    return self->column_norms + (column - self->first_column) * self->tile.cell_bytes;
}

static kw_rows pack_rows(void *operation, kw_range rows, kw_range cells, char *buffer) {
    const kw_folder *self = operation;
    const kw_pairwise_job *job = self->tally->job;
    const int64_t size = self->tile.cell_bytes;
    const kw_rows in_place = {point_of(self, &job->rows, rows.first, cells.first),
                              job->depth * size};
    if (self->method != KW_BY_NORMS) return in_place;

    char *norms = row_norm(self, rows.first);
    if (cells.first == 0) memset(norms, 0, (size_t)(rows.count * size));
    const char *centre = centre_from(self, cells.first);
    for (int64_t i = 0; i < rows.count; i++)
        distances_of(self)->centre_row(buffer + i * cells.count * size,
                                       in_place.data + i * in_place.pitch, centre, cells.count,
                                       norms + i * size);
    return (kw_rows){buffer, cells.count * size};
}

static const char *pack_panel(void *operation, kw_range columns, kw_range cells, char *buffer) {
    const kw_folder *self = operation;
    const kw_pairwise_job *job = self->tally->job;
    const int64_t lanes = self->tile.columns;
    const int64_t width = kw_loop_width(&self->step->loop);
    if (columns.count < lanes) memset(buffer, 0, (size_t)(cells.count * width));
    const kw_operand from = {.data =
                                 (char *)point_of(self, &job->columns, columns.first, cells.first),
                             .type = type_of(self),
                             .row_stride = 1,
                             .column_stride = job->depth};
    self->step->loop.isa->floats[from.type].pack(&(kw_cells){buffer, width, lanes, 0}, &from,
                                                 cells.count, columns.count, 0);
    if (self->method == KW_BY_NORMS) {
        char *norms = column_norm(self, columns.first);
        if (cells.first == 0) memset(norms, 0, (size_t)width);
        distances_of(self)->centre_panel(buffer, centre_from(self, cells.first), cells.count,
                                         norms);
    }
    return buffer;
}

static void run_step(void *operation, int64_t rows, int64_t cells, kw_rows a, const char *panel,
                     char *sums, bool resume) {
    kw_folder *self = operation;
    kw_pass *pass = &self->pass;
    pass->rows = rows;
    pass->count = cells;
    pass->cells = a;
    pass->panel = panel;
    pass->folds = resume ? sums : self->folds;
    pass->out = sums;
    kw_routine_run(self->step, pass);
}

static void finish(void *operation, kw_range rows, kw_range columns, const char *sums) {
    kw_tally_take(((kw_folder *)operation)->tally, rows, columns, sums);
}

static void measure_again(const kw_folder *self, kw_range rows, kw_range columns,
                          const uint64_t *lost, char *distances) {
    const kw_pairwise_job *job = self->tally->job;
    for (int64_t i = 0; i < rows.count; i++) {
        const char *a = point_of(self, &job->rows, rows.first + i, 0);
        for (uint64_t mask = lost[i] & kw_low_bits(columns.count); mask;) {
            const int64_t j = kw_pop_bit(&mask);
            const double distance = distances_of(self)->measure(
                a, point_of(self, &job->columns, columns.first + j, 0), job->depth);
            const int64_t at = i * self->tile.columns + j;
            if (type_of(self) == KW_F64)
                ((double *)distances)[at] = distance;
            else
                ((float *)distances)[at] = (float)distance;
        }
    }
}

static void finish_distances(void *operation, kw_range rows, kw_range columns,
                             const char *products) {
    const kw_folder *self = operation;
    uint64_t lost[KW_TILE_ROWS];
    const int64_t stacked = (rows.first - self->tally->rows.first) % STACKED_ROWS;
    char *distances = self->folds + stacked * self->pass.out_pitch;
    if (distances_of(self)->expand(distances, products, rows.count, row_norm(self, rows.first),
                                   column_norm(self, columns.first), lost))
        measure_again(self, rows, columns, lost, distances);
    const kw_range stack = {rows.first - stacked, stacked + rows.count};
    if (stack.count == STACKED_ROWS || kw_range_end(stack) == kw_range_end(self->tally->rows))
        kw_tally_take(self->tally, stack, columns, self->folds);
}

void kw_folder_init(kw_folder *self, kw_tally *tally, const kw_routine *step, kw_fold_method method,
                    kw_extent most, kw_arena *arena) {
    const kw_type type = step->loop.program->type;
    const kw_tile *tile = step->loop.isa->tiles->products[type];
    const int64_t width = kw_loop_width(&step->loop);
    *self = (kw_folder){.tally = tally,
                        .step = step,
                        .method = method,
                        .tile = method == KW_BY_STEP
                                    ? (kw_tile){NULL, tile->columns, tile->cell_bytes, run_step, 0}
                                    : *tile,
                        .nest = {&self->tile, tally->job->depth, pack_rows, pack_panel,
                                 method == KW_BY_NORMS ? finish_distances : finish},
                        .pass = {.environment = tally->pass.environment, .out_pitch = width}};
    const int64_t rows = kw_round_up(most.rows, KW_TILE_ROWS);
    const int64_t slab = kw_min(PANEL_BYTES / width, SLAB_BYTES / tile->cell_bytes);
    self->blocking =
        (kw_blocking){.slab_cells = kw_even_step(tally->job->depth, slab, 8),
                      .block_rows = rows,
                      .strip_rows = rows,
                      .block_columns = kw_round_up(
                          kw_min(most.count, 2 * SLAB_BYTES / tile->cell_bytes), tile->columns),
                      .group_columns = tile->columns};
    self->scratch = kw_arena_take(arena, kw_blocked_scratch(&self->nest, &self->blocking), 1);
    self->pass.scratch = kw_arena_take(arena, step->scratch_bytes, 1);
    self->folds = kw_arena_take(arena, STACKED_ROWS, width);
    self->row_norms = kw_arena_take(arena, most.rows, tile->cell_bytes);
    self->column_norms =
        kw_arena_take(arena, kw_round_up(most.count, tile->columns), tile->cell_bytes);
    if (!arena->base) return;
    kw_loop_primitives(&step->loop)
        ->splat(self->folds, kw_number_bits(type, tally->recipe->start),
                KW_TILE_ROWS * kw_loop_vectors(&step->loop));
}

void kw_folder_run(kw_folder *self, kw_range columns) {
    self->first_column = columns.first;
    kw_blocked_run(&self->nest, &self->blocking, self, self->tally->rows, columns,
                   (kw_range){0, self->nest.cells}, self->scratch);
}
