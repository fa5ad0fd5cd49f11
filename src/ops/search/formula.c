#include "ops/search/formula.h"

#include <inttypes.h>

#include "devices/common/heap.h"
#include "ops/plan/routine.h"
#include "runtime/transfer.h"

enum {
    BLOCK_VALUES = 1 << 21, /* of a block's points, which are widened to f64, and of its results */
    VALUE_BYTES = 128,      /* for one of each, with the device's copies */
    FEATURES = 4,           /* of a point, beside its columns */
    MATCHES_AT_ONCE = 256
};

/* The user's formula knows the first four. */
enum { X, Y, I, J, LISTED, WITH_SELF, INPUT_COUNT };
static const char guard[] = "_1 if listed and (with_self or i != j) else nan";

typedef struct block_search {
    kw_context *context;
    const kw_search_job *job;
    kw_input inputs[INPUT_COUNT];
    kw_problem problem;
    kw_routine *routine;
    /* On the host, with room for a whole block: */
    double *numbers[2], *keys;
    int64_t *places;
} block_search;

static void name_inputs(kw_input inputs[INPUT_COUNT]) {
    inputs[X] = (kw_input){"x", KW_BOUND_ARRAY, .role = KW_ROLE_I};
    inputs[Y] = (kw_input){"y", KW_BOUND_ARRAY, .role = KW_ROLE_J};
    inputs[I] = (kw_input){"i", KW_BOUND_ARRAY, .role = KW_ROLE_I};
    inputs[J] = (kw_input){"j", KW_BOUND_ARRAY, .role = KW_ROLE_J};
    inputs[LISTED] = (kw_input){"listed", KW_BOUND_NUMBER, KW_ROLE_J, .number = 1};
    inputs[WITH_SELF] = (kw_input){"with_self", .bound = KW_BOUND_NUMBER};
}

static void check_scalar(kw_workshop *shop, void *problem) {
    const kw_outline result = kw_problem_shape(shop, problem, NULL)->result;
    if (result.rank > 2)
        kw_give_up(shop, KW_INVALID,
                   "the metric has %" PRId64 " components, but a distance must be a scalar",
                   result.shape[2]);
}

kw_status kw_formula_metric(const kw_context *context, const kw_formula *distance, int64_t columns,
                            kw_formula **metric, kw_error *error) {
    kw_input inputs[INPUT_COUNT];
    name_inputs(inputs);
    inputs[X].array = inputs[Y].array = kw_view_dense(NULL, KW_F64, 2, (int64_t[]){1, columns});
    kw_problem problem = {distance, .pairwise = true, .inputs = inputs, .input_count = Y + 1};
    kw_region *none;
    kw_status status = kw_routine_check_device(context->device, true, error);
    if (!status) status = kw_workshop_run(check_scalar, &problem, &none, error);
    if (status) return status;

    kw_formula *guarding;
    status = kw_formula_parse(guard, &guarding, error->message, sizeof error->message);
    if (!status)
        status = kw_formula_call(guarding, 1, (kw_formula *const *)&distance, metric,
                                 error->message, sizeof error->message);
    kw_formula_destroy(guarding);
    return error->status = status;
}

static void bind_view(kw_input *input, kw_view view, bool on_device) {
    input->bound = KW_BOUND_ARRAY;
    input->array = view;
    input->array.on_device = on_device;
    input->version++;
}

/* Rows `first` on, up to `most` of them, of the queries (X) or of the base (Y). */
static void bind_points(block_search *self, int side, int64_t first, int64_t most) {
    const kw_search_job *job = self->job;
    const kw_matrix *points = side == X ? &job->queries : &job->base;
    const bool on_device = kw_device_has_own_memory(self->context->device);
    const int64_t shape[] = {kw_min(most, points->rows - first), points->columns};
    kw_view view = kw_view_dense((char *)kw_matrix_row(points, first), points->type, 2, shape);
    view.strides[0] = points->pitch / kw_type_size(points->type);
    bind_view(&self->inputs[side], view, on_device);

    const int64_t number = first + (side == X ? job->first_query : job->first_index);
    for (int64_t row = 0; row < shape[0]; row++)
        self->numbers[side][row] = (double)(number + row);
    bind_view(&self->inputs[I + side], kw_view_dense(self->numbers[side], KW_F64, 1, shape), false);
    if (side == Y && job->mask)
        bind_view(&self->inputs[LISTED],
                  kw_view_dense((uint8_t *)job->mask + first, KW_U8, 1, shape), on_device);
}

static kw_heap heap_of(const kw_search_job *job, int64_t query) {
    return (kw_heap){job->distances + query * job->k, job->indices + query * job->k, job->k};
}

/* These two take one query's `count` results. */

static void keep_nearest(const block_search *self, int64_t row, int64_t count) {
    const kw_search_job *job = self->job;
    const kw_heap heap = heap_of(job, (int64_t)self->numbers[X][row] - job->first_query);
    for (int64_t at = row * count; at < (row + 1) * count; at++)
        if (self->places[at] >= 0 && self->keys[at] <= job->bound)
            kw_heap_offer(heap, self->keys[at], (int64_t)self->numbers[Y][self->places[at]]);
}

static void list_matches(const block_search *self, int64_t row, int64_t count) {
    const kw_search_job *job = self->job;
    kw_match found[MATCHES_AT_ONCE];
    int64_t found_count = 0;
    for (int64_t column = 0; column < count; column++) {
        const kw_match match = {(int64_t)self->numbers[X][row], (int64_t)self->numbers[Y][column],
                                self->keys[row * count + column]};
        if (match.key <= job->bound &&
            (job->skip != KW_SKIP_SELF_AND_LOWER || match.index > match.query))
            found[found_count++] = match;
        if (found_count == MATCHES_AT_ONCE || (found_count > 0 && column == count - 1)) {
            job->matches->add(job->matches, found, found_count);
            found_count = 0;
        }
    }
}

static kw_status measure(block_search *self, kw_error *error) {
    const bool nearest = self->problem.reduction == KW_REDUCE_KMIN;
    const int64_t shape[] = {self->inputs[X].array.shape[0],
                             nearest ? self->problem.k : self->inputs[Y].array.shape[0]};
    const kw_view keys = kw_view_dense(self->keys, KW_F64, 2, shape);
    const kw_view places = kw_view_dense(self->places, KW_I64, 2, shape);
    const kw_view *const outputs[KW_OUTPUT_COUNT] = {&keys, nearest ? &places : NULL};
    kw_status status = kw_progress_check(&self->context->progress, error);
    if (!status)
        status = kw_routine_prepare(self->context, &self->problem, outputs, &self->routine, error);
    if (!status) status = kw_routine_run(self->routine, self->inputs, outputs, error);
    for (int64_t row = 0; row < shape[0] && !status; row++)
        (nearest ? keep_nearest : list_matches)(self, row, shape[1]);
    return status;
}

static kw_status search_blocks(block_search *self, kw_error *error) {
    const kw_search_job *job = self->job;
    const int64_t values =
        kw_clamp(kw_memory_spare(&self->context->memory) / VALUE_BYTES, 1, BLOCK_VALUES);
    const int64_t most = kw_max(1, values / (job->base.columns + FEATURES));
    /* A radius search stores each block's whole matrix, which is best kept near square. */
    const int64_t points = kw_min(job->base.rows, job->matches ? kw_min(most, 2048) : most);
    const int64_t results = job->matches ? points : kw_min(job->k, points);
    const int64_t queries = kw_min(job->queries.rows, kw_clamp(values / results, 1, most));
    self->problem.k = results;
    kw_arena arena = {0};
    for (int pass = 0; pass < 2; pass++) {
        if (pass) arena = (kw_arena){kw_allocate(&self->context->memory, arena.bytes, error), 0};
        if (pass && !arena.base) return KW_NO_MEMORY;
        self->numbers[X] = kw_arena_take(&arena, queries, sizeof(double));
        self->numbers[Y] = kw_arena_take(&arena, points, sizeof(double));
        self->keys = kw_arena_take(&arena, queries * results, sizeof(double));
        self->places = kw_arena_take(&arena, job->matches ? 0 : queries * results, sizeof(int64_t));
    }
    kw_status status = KW_OK;
    for (int64_t i = 0; i < job->queries.rows && !status; i += queries) {
        bind_points(self, X, i, queries);
        for (int64_t j = 0; j < job->base.rows && !status; j += points) {
            bind_points(self, Y, j, points);
            status = measure(self, error);
        }
    }
    kw_routine_release(self->routine);
    kw_free(arena.base);
    return status;
}

kw_status kw_formula_search(kw_context *context, const kw_formula *metric, const kw_search_job *job,
                            kw_error *error) {
    block_search self = {.context = context, .job = job};
    name_inputs(self.inputs);
    self.inputs[WITH_SELF].number = job->skip == KW_SKIP_NONE;
    self.problem = (kw_problem){metric,
                                .pairwise = true,
                                .inner = true,
                                .folds_in_order = true,
                                .reduction = job->matches ? KW_REDUCE_NONE : KW_REDUCE_KMIN,
                                .precision = 64,
                                .inputs = self.inputs,
                                .input_count = INPUT_COUNT};
    for (int64_t at = 0; job->opens && at < job->queries.rows * job->k; at++) {
        job->distances[at] = INFINITY;
        job->indices[at] = -1;
    }
    const kw_status status = job->base.rows > 0 ? search_blocks(&self, error) : KW_OK;
    for (int64_t i = 0; !status && job->closes && job->k > 0 && i < job->queries.rows; i++)
        kw_heap_close(heap_of(job, i), job->metric);
    return status;
}
