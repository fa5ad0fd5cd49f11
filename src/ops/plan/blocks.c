/* The axes are cut until a block fits. Blocks that differ only along merged axes come one after
 * another, and make one block of the result. */
#include "ops/plan/blocks.h"

#include <inttypes.h>
#include <string.h>

#include "ops/partial.h"
#include "ops/plan/routine.h"
#include "runtime/streamer.h"

/* So large that what the blocks' own jobs add to the progress does not show. */
static const int64_t WHOLE_PROGRESS = (int64_t)1 << 60;

static const char *const POSITIONS[] = {"i", "j"};

typedef struct cutting {
    kw_context *context;
    const kw_problem *whole;
    const kw_axes *axes;
    const kw_view *const *outputs;
    int64_t first_column;
    int64_t steps[KW_MAX_RANK]; /* a block's extents */

    kw_problem block; /* its inputs are the whole's, and then any positions */
    kw_routine *routine;
    kw_lane *lanes; /* for each of the whole's inputs */
    bool has_written;
} cutting;

/* ---- The grid ---- */

static int64_t pieces_along(const cutting *self, int axis) {
    return kw_max(1, kw_ceil_div(self->axes->extents[axis], self->steps[axis]));
}

static int64_t count_blocks(const cutting *self, int32_t axes) {
    int64_t count = 1;
    for (int axis = 0; axis < KW_MAX_RANK; axis++)
        if (axes >> axis & 1) count = kw_size_product(count, pieces_along(self, axis));
    return count;
}

static int64_t start_of(const cutting *self, int64_t block, int axis) {
    const int32_t merged = self->axes->merged, later = KW_ALONG_ALL & ~((2 << axis) - 1);
    const int32_t quicker = merged >> axis & 1 ? merged & later : merged | later;
    return block / count_blocks(self, quicker) % pieces_along(self, axis) * self->steps[axis];
}

static void narrow(const cutting *self, int64_t block, int axis, kw_view *view, int a) {
    const int64_t start = start_of(self, block, axis);
    view->shape[a] = kw_min(self->steps[axis], view->shape[a] - start);
    if (kw_view_count(view) > 0) view->data += start * view->strides[a] * kw_type_size(view->type);
}

static kw_view cut(const cutting *self, int64_t block, kw_view view, const kw_outline *outline) {
    for (int a = 0; a < outline->rank; a++) {
        const int32_t axis = kw_outline_axis(outline, a);
        if (axis >= 0) narrow(self, block, axis, &view, a);
    }
    return view;
}

static kw_view cut_input(const void *cuts, int32_t input, int64_t block) {
    const cutting *self = cuts;
    return cut(self, block, self->lanes[input].whole, &self->axes->inputs[input]);
}

static int side_of(const kw_input *input) {
    return input->role == KW_ROLE_I ? KW_AXIS_I : KW_AXIS_J;
}

/* Sets the block's index maps, and the lengths of its positions. */
static void cut_sides(cutting *self, int64_t block) {
    for (int32_t i = 0; i < self->block.input_count; i++) {
        kw_input *input = &self->block.inputs[i];
        const int axis = side_of(input);
        if (input->bound == KW_BOUND_LISTED) {
            input->rows = self->whole->inputs[i].rows;
            narrow(self, block, axis, &input->rows, 0);
            input->version++;
        } else if (i >= self->whole->input_count) {
            input->array.shape[0] =
                kw_min(self->steps[axis], self->axes->extents[axis] - start_of(self, block, axis));
        }
    }
}

/* The outputs' part in a block. `views` holds what `parts` points to. */
static void cut_outputs(const cutting *self, int64_t block, kw_view views[KW_OUTPUT_COUNT],
                        const kw_view *parts[KW_OUTPUT_COUNT]) {
    for (int i = 0; i < KW_OUTPUT_COUNT; i++) {
        if (self->outputs[i]) views[i] = cut(self, block, *self->outputs[i], &self->axes->result);
        parts[i] = self->outputs[i] ? &views[i] : NULL;
    }
}

/* ---- Choosing the steps ---- */

/* An estimate: a device packs a pairwise job's cells once more. INT64_MAX if it cannot be planned.
 */
static int64_t bytes_of_block(cutting *self) {
    const kw_device *device = self->context->device;
    int64_t bytes = 0;
    for (int32_t i = 0; i < self->whole->input_count; i++) {
        const kw_view *part = &self->block.inputs[i].array;
        self->block.inputs[i].array = cut_input(self, i, 0);
        bytes = kw_size_sum(bytes, kw_stream_weight(device, part, KW_ANY_STRIDES));
    }
    cut_sides(self, 0);
    kw_view views[KW_OUTPUT_COUNT];
    const kw_view *parts[KW_OUTPUT_COUNT];
    cut_outputs(self, 0, views, parts);
    const int64_t each = count_blocks(self, self->axes->merged) > 1 ? 4 * sizeof(double) : 0;
    for (int i = 0; i < KW_OUTPUT_COUNT; i++)
        if (parts[i])
            bytes = kw_size_sum(
                bytes, kw_size_product(kw_view_count(parts[i]),
                                       each + parts[i]->mapped * kw_type_size(parts[i]->type)));
    kw_error ignored;
    if (kw_routine_prepare(self->context, &self->block, parts, &self->routine, &ignored))
        return INT64_MAX;
    return kw_size_sum(bytes,
                       kw_size_product(kw_routine_bytes(self->routine), 1 + self->whole->pairwise));
}

/* Divides the outermost axis, whose pieces lie together, unless another saves clearly more. False
 * if no axis saves much. */
static bool divide(cutting *self, int64_t parts, int64_t *bytes) {
    int best = -1;
    for (int axis = 0; axis < KW_MAX_RANK; axis++) {
        const int64_t step = self->steps[axis];
        if (step == 1 || self->axes->whole >> axis & 1) continue;
        self->steps[axis] = kw_ceil_div(step, parts);
        const int64_t fewer = bytes_of_block(self);
        self->steps[axis] = step;
        if (fewer > *bytes - *bytes / 16) continue;
        best = axis;
        *bytes = fewer;
    }
    if (best >= 0) self->steps[best] = kw_ceil_div(self->steps[best], parts);
    return best >= 0;
}

/* Halves may not do: a piece of the result needs a stand-in, where the whole did not. */
static bool shrink(cutting *self, int64_t *bytes) {
    for (int64_t parts = 2; parts <= 1 << 16; parts *= parts)
        if (divide(self, parts, bytes)) return true;
    return false;
}

/* ---- Running ---- */

static kw_status run_block(cutting *self, int64_t block, const kw_view *const *outputs,
                           kw_error *error) {
    cut_sides(self, block);
    for (int32_t i = 0; i < self->block.input_count; i++) {
        kw_input *input = &self->block.inputs[i];
        if (i < self->whole->input_count) {
            input->array = self->lanes[i].ready;
            input->version += self->lanes[i].fresh;
            continue;
        }
        const int64_t first = start_of(self, block, side_of(input)) +
                              (input->role == KW_ROLE_J ? self->first_column : 0);
        for (int64_t at = 0; at < input->array.shape[0]; at++)
            ((double *)input->array.data)[at] = (double)(first + at);
        input->version++;
    }
    const kw_status status =
        kw_routine_prepare(self->context, &self->block, outputs, &self->routine, error);
    return status ? status : kw_routine_run(self->routine, self->block.inputs, outputs, error);
}

/* The `turns` blocks from `first`, which share their part of the result. */
static kw_status run_and_merge(cutting *self, kw_streamer *streamer, int64_t first, int64_t turns,
                               const kw_view *const *parts, kw_error *error) {
    kw_device *device = self->context->device;
    const kw_view *like = parts[KW_VALUES] ? parts[KW_VALUES] : parts[KW_INDICES];
    kw_partial all, latest = {0};
    kw_status status = kw_partial_create(device, self->axes->reduction, like, &all, error);
    if (!status) status = kw_partial_create(device, self->axes->reduction, like, &latest, error);
    for (int64_t block = first; block < first + turns && !status; block++) {
        const kw_partial *found = block == first ? &all : &latest;
        const kw_view *const outputs[] = {&found->values,
                                          found->indices.data ? &found->indices : NULL};
        status = kw_streamer_take(streamer, block, error);
        if (!status) status = run_block(self, block, outputs, error);
        if (status || block == first) continue;
        kw_partial_renumber(&latest, start_of(self, block, KW_AXIS_J));
        kw_partial_merge(&all, &latest);
        self->context->progress.done = WHOLE_PROGRESS / streamer->blocks * block;
    }
    if (!status)
        status = kw_partial_deliver(device, &all, parts[KW_VALUES], parts[KW_INDICES], error);
    kw_partial_destroy(device, &latest);
    kw_partial_destroy(device, &all);
    return status;
}

static kw_status run_blocks(cutting *self, kw_error *error) {
    kw_device *device = self->context->device;
    const int32_t count = self->whole->input_count;
    kw_streamer streamer = {device, self->lanes,      count, count_blocks(self, KW_ALONG_ALL),
                            0,      .cut = cut_input, self};
    const int64_t turns = count_blocks(self, self->axes->merged);
    kw_status status = KW_OK;
    for (int32_t i = count; i < self->block.input_count && !status; i++) {
        kw_input *input = &self->block.inputs[i];
        const int64_t bytes = self->steps[side_of(input)] * KW_SIZE_OF(double);
        if (!(input->array.data = kw_allocate(device->host.memory, bytes, error)))
            status = KW_NO_MEMORY;
    }
    for (int64_t block = 0; block < streamer.blocks && !status; block += turns) {
        kw_view views[KW_OUTPUT_COUNT];
        const kw_view *parts[KW_OUTPUT_COUNT];
        cut_outputs(self, block, views, parts);
        if (turns > 1)
            status = run_and_merge(self, &streamer, block, turns, parts, error);
        else if (!(status = kw_streamer_take(&streamer, block, error)))
            status = run_block(self, block, parts, error);
        for (int i = 0; i < KW_OUTPUT_COUNT; i++)
            if (parts[i]) kw_stream_let_go(device, parts[i]);
        self->has_written |= !status;
        self->context->progress.done = WHOLE_PROGRESS / streamer.blocks * (block + turns);
    }
    kw_streamer_close(&streamer);
    for (int32_t i = count; i < self->block.input_count; i++) {
        kw_free(self->block.inputs[i].array.data);
        self->block.inputs[i].array.data = NULL;
    }
    kw_routine_release(self->routine);
    self->routine = NULL;
    kw_context_set_explanation(self->context, "%s on %s: in %" PRId64 " block%s",
                               self->whole->pairwise ? "pairwise" : "map", device->name,
                               streamer.blocks, streamer.blocks == 1 ? "" : "s");
    return status;
}

/* Where the estimate was too low, smaller blocks start again. */
static kw_status fit_and_run(cutting *self, kw_error *error) {
    const int64_t room = kw_stream_room(self->context->device) / 4 * 3;
    int64_t bytes = bytes_of_block(self);
    while (bytes > room && shrink(self, &bytes)) {
    }
    kw_progress_start(&self->context->progress, WHOLE_PROGRESS);
    kw_status status;
    do {
        status = run_blocks(self, error);
    } while (status == KW_NO_MEMORY && !self->has_written && shrink(self, &bytes));
    if (!status) self->context->progress.done = WHOLE_PROGRESS;
    return status;
}

/* A block's own positions would count from 0, so they become inputs. */
static void add_positions(cutting *self, kw_shard columns) {
    for (int side = 0; side < KW_COUNT_OF(POSITIONS) && self->whole->pairwise; side++) {
        if (!kw_formula_mentions(self->whole->formula, POSITIONS[side]) ||
            kw_problem_find(self->whole, POSITIONS[side]) >= 0)
            continue;
        self->block.inputs[self->block.input_count++] =
            (kw_input){POSITIONS[side], KW_BOUND_ARRAY, side ? KW_ROLE_J : KW_ROLE_I,
                       .array = kw_view_dense(NULL, KW_F64, 1, (int64_t[]){0})};
        if ((side ? columns.total : self->axes->extents[KW_AXIS_I]) > 1 << 24)
            self->block.precision = 64;
    }
}

static kw_status cut_and_run(cutting *self, kw_shard columns, kw_error *error) {
    kw_memory *memory = &self->context->memory;
    const int32_t count = self->whole->input_count;
    self->block = *self->whole;
    self->block.is_block = true;
    self->block.precision = 8 * kw_type_size(self->axes->type);
    self->block.inputs =
        kw_allocate(memory, (count + KW_COUNT_OF(POSITIONS)) * KW_SIZE_OF(kw_input), error);
    self->lanes = kw_allocate(memory, count * KW_SIZE_OF(kw_lane), error);
    kw_status status = KW_NO_MEMORY;
    if (self->block.inputs && self->lanes) {
        for (int32_t i = 0; i < count; i++) {
            const kw_input *input = &self->whole->inputs[i];
            self->block.inputs[i] = *input;
            self->lanes[i] = (kw_lane){input->array, .layout = KW_ANY_STRIDES};
            if (input->bound < KW_BOUND_ARRAY) self->lanes[i].whole = (kw_view){.rank = 1};
        }
        for (int axis = 0; axis < KW_MAX_RANK; axis++)
            self->steps[axis] = kw_max(1, self->axes->extents[axis]);
        add_positions(self, columns);
        status = fit_and_run(self, error);
    }
    kw_routine_release(self->routine);
    kw_free(self->lanes);
    kw_free(self->block.inputs);
    return status;
}

/* Whether writing one block could change what a later one reads. */
static bool is_tangled(const kw_problem *problem, const kw_axes *axes, const kw_view *output) {
    for (int32_t i = 0; output && i < problem->input_count; i++) {
        const kw_input *input = &problem->inputs[i];
        if (input->bound == KW_BOUND_LISTED && kw_views_overlap(&input->rows, output)) return true;
        if (input->bound < KW_BOUND_ARRAY || !kw_views_overlap(&input->array, output)) continue;
        if (!kw_problem_is_plain_map(problem) || input->array.data != output->data ||
            !kw_views_are_alike(&input->array, output) ||
            axes->inputs[i].axes[0] == KW_AXIS_COMPONENTS)
            return true;
    }
    return false;
}

kw_status kw_run_in_blocks(kw_context *context, const kw_problem *problem, const kw_axes *axes,
                           kw_shard columns, const kw_view *const outputs[KW_OUTPUT_COUNT],
                           kw_error *error) {
    kw_device *device = context->device;
    kw_buffer stand_ins[KW_OUTPUT_COUNT] = {0};
    const kw_view *written[KW_OUTPUT_COUNT];
    kw_status status = KW_OK;
    for (int i = 0; i < KW_OUTPUT_COUNT; i++) {
        written[i] = outputs[i];
        if (status || !is_tangled(problem, axes, outputs[i])) continue;
        status = kw_buffer_create(device, KW_ON_HOST, outputs[i], &stand_ins[i], error);
        written[i] = &stand_ins[i].view;
    }
    cutting self = {context, problem, axes, written, .first_column = columns.first};
    if (!status) status = cut_and_run(&self, columns, error);
    for (int i = 0; i < KW_OUTPUT_COUNT; i++) {
        if (!status) status = kw_stage_deliver(device, outputs[i], &stand_ins[i], error);
        kw_buffer_destroy(device, &stand_ins[i]);
    }
    return status;
}
