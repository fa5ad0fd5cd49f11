#include "devices/cpu/formulas/tally.h"

#include <string.h>

#include "devices/common/heap.h"

enum {
    FEATURE_BYTES = 16384, /* of the columns in a pass, so that they stay in L1 from row to row */
    VALUE_BYTES = 2048     /* of a row of values that wait to be sifted or copied */
};

static bool keeps_totals(const kw_tally *self) {
    return self->finish->loop.collect != KW_COLLECT_EACH;
}

static int64_t number_bytes(const kw_tally *self) {
    return kw_type_size(self->recipe->finish->type);
}

int64_t kw_standings_width(const kw_pairwise_recipe *recipe, const kw_pairwise_job *job) {
    if (recipe->collect == KW_COLLECT_EACH) return 0;
    return recipe->collect == KW_COLLECT_SMALLEST ? kw_min(job->k, job->columns.count)
                                                  : recipe->finish->output_count;
}

void kw_tally_init(kw_tally *self, const kw_pairwise_recipe *recipe, const kw_routine *finish,
                   const kw_pairwise_job *job, const kw_environment *environment, int64_t rows,
                   kw_arena *arena) {
    const kw_program *program = recipe->finish;
    *self = (kw_tally){.recipe = recipe, .job = job, .finish = finish, .batch = -1};
    self->pass.environment = environment;
    self->pass.scratch = kw_arena_take(arena, finish->scratch_bytes, 1);
    self->features =
        kw_arena_take(arena, program->input_count + program->column_count, sizeof(char *));
    self->lanes = keeps_totals(self)
                      ? kw_arena_take(arena, rows, kw_loop_totals_pitch(&finish->loop))
                      : kw_arena_take(arena, KW_TILE_ROWS, VALUE_BYTES);
}

static const char *const *list_features(const kw_tally *self, const char **list,
                                        const kw_side *side, int64_t count) {
    for (int64_t f = 0; f < count; f++)
        list[f] = (const char *)side->features +
                  (self->batch * side->feature_batch + f * side->pitch) * number_bytes(self);
    return list;
}

static void clear_totals(const kw_tally *self) {
    const kw_program *program = self->recipe->finish;
    kw_loop_primitives(&self->finish->loop)
        ->splat(self->lanes, kw_number_bits(program->type, kw_collect_start(self->recipe->collect)),
                self->rows.count * program->output_count);
}

void kw_tally_open(kw_tally *self, int64_t batch, kw_range rows, kw_standings standings) {
    const kw_program *program = self->recipe->finish;
    if (batch != self->batch) {
        self->batch = batch;
        self->pass.splats =
            list_features(self, self->features, &self->job->rows, program->input_count);
        self->pass.streams = list_features(self, self->features + program->input_count,
                                           &self->job->columns, program->column_count);
    }
    self->rows = rows;
    self->standings = standings;
    for (int64_t i = 0; i < rows.count * standings.width; i++) {
        standings.keys[i] = kw_collect_start(self->recipe->collect);
        standings.indices[i] = -1;
    }
    if (keeps_totals(self)) clear_totals(self);
}

static void run_finish(kw_tally *self, kw_range rows, kw_range columns, char *out, int64_t pitch) {
    kw_pass *pass = &self->pass;
    pass->first_row = rows.first;
    pass->rows = rows.count;
    pass->first_column = columns.first;
    pass->count = columns.count;
    pass->out = out;
    pass->out_pitch = pitch;
    kw_routine_run(self->finish, pass);
}

static kw_heap heap_of(kw_standings standings, int64_t row) {
    const kw_standings own = kw_standings_from(standings, row);
    return (kw_heap){own.keys, own.indices, own.width};
}

static void sift(const kw_tally *self, int64_t row, kw_range columns, const char *values) {
    const kw_primitives *primitives = kw_loop_primitives(&self->finish->loop);
    const kw_heap heap = heap_of(self->standings, row - self->rows.first);
    const bool wide = self->recipe->finish->type == KW_F64;
    for (int64_t j = 0;
         (j = primitives->find(values, j, columns.count, heap.keys[0])) < columns.count; j++)
        kw_heap_offer(heap, wide ? ((const double *)values)[j] : ((const float *)values)[j],
                      columns.first + j);
}

/* For up to a tile's rows, and VALUE_BYTES of each. */
static void take_values(kw_tally *self, kw_range rows, kw_range columns) {
    const kw_pairwise_job *job = self->job;
    const int64_t size = number_bytes(self);
    if (self->recipe->collect == KW_COLLECT_SMALLEST) {
        run_finish(self, rows, columns, self->lanes, VALUE_BYTES);
        for (int64_t i = 0; i < rows.count; i++)
            sift(self, rows.first + i, columns, self->lanes + i * VALUE_BYTES);
        return;
    }
    const int64_t pitch = job->columns.count * size;
    char *out = (char *)job->values + (self->batch * job->rows.count + rows.first) * pitch +
                columns.first * size;
    if (columns.count * size % kw_loop_width(&self->finish->loop) == 0) {
        run_finish(self, rows, columns, out, pitch);
        return;
    }
    run_finish(self, rows, columns, self->lanes, VALUE_BYTES);
    for (int64_t i = 0; i < rows.count; i++)
        memcpy(out + i * pitch, self->lanes + i * VALUE_BYTES, (size_t)(columns.count * size));
}

static void take(kw_tally *self, kw_range rows, kw_range columns, const char *folds) {
    self->pass.folds = folds;
    if (keeps_totals(self)) {
        const int64_t pitch = kw_loop_totals_pitch(&self->finish->loop);
        run_finish(self, rows, columns, self->lanes + (rows.first - self->rows.first) * pitch,
                   pitch);
        return;
    }
    for (int64_t i = 0; i * KW_TILE_ROWS < rows.count; i++) {
        if (folds) self->pass.folds = folds + i * KW_TILE_ROWS * kw_loop_width(&self->finish->loop);
        take_values(self, kw_range_piece(rows, i, KW_TILE_ROWS), columns);
    }
}

void kw_tally_take(kw_tally *self, kw_range rows, kw_range columns, const char *folds) {
    if (folds) {
        take(self, rows, columns, folds);
        return;
    }
    int64_t bytes = kw_ceil_div(FEATURE_BYTES, kw_max(self->recipe->finish->column_count, 1));
    if (!keeps_totals(self)) bytes = kw_min(bytes, VALUE_BYTES);
    const int64_t step =
        kw_round_up(bytes, kw_loop_width(&self->finish->loop)) / number_bytes(self);
    for (int64_t j = 0; j * step < columns.count; j++)
        take(self, rows, kw_range_piece(columns, j, step), NULL);
}

void kw_tally_settle(kw_tally *self, int64_t columns) {
    if (!keeps_totals(self)) return;
    const kw_primitives *primitives = kw_loop_primitives(&self->finish->loop);
    const int64_t lanes = kw_min(columns, primitives->vector_bytes / number_bytes(self));
    double *keys = self->standings.keys;
    for (int64_t i = 0; i < self->rows.count * self->standings.width; i++)
        keys[i] = primitives->reduce(self->recipe->collect, keys[i],
                                     self->lanes + i * primitives->vector_bytes, lanes);
    clear_totals(self);
}

static void put(const kw_tally *self, int64_t position, double value) {
    if (self->recipe->finish->type == KW_F64)
        ((double *)self->job->values)[position] = value;
    else
        ((float *)self->job->values)[position] = (float)value;
}

void kw_tally_publish(const kw_tally *self, int64_t row, kw_standings standings, int64_t parts,
                      int64_t stride) {
    const kw_collect collect = self->recipe->collect;
    const kw_heap own = heap_of(standings, 0);
    for (int64_t part = 1; part < parts; part++) {
        const kw_heap other = heap_of(standings, part * stride);
        for (int64_t i = 0; i < own.size; i++) {
            if (collect == KW_COLLECT_SMALLEST)
                kw_heap_offer(own, other.keys[i], other.indices[i]);
            else
                own.keys[i] = kw_collect_step(collect, own.keys[i], other.keys[i]);
        }
    }
    if (collect != KW_COLLECT_SMALLEST) {
        for (int64_t i = 0; i < own.size; i++)
            put(self, row * own.size + i, own.keys[i]);
        return;
    }
    kw_heap_close(own, KW_SQEUCLIDEAN); /* or any metric that lists the least first */
    const int64_t k = self->job->k;
    for (int64_t i = 0; i < k; i++) {
        put(self, row * k + i, i < own.size ? own.keys[i] : INFINITY);
        self->job->indices[row * k + i] = i < own.size ? own.indices[i] : -1;
    }
}
