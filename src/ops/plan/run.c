/* Queues a plan's run, with a copy of its inputs as they are now. */
#include <string.h>

#include "base/hash.h"
#include "ops/plan/plan.h"
#include "ops/plan/sharded.h"
#include "runtime/streamer.h"

typedef struct run_task {
    kw_task task;
    kw_context *context;
    kw_problem problem; /* the plan's, with the inputs below */
    kw_routine *routine;
    const kw_view *outputs[KW_OUTPUT_COUNT];
    int32_t count;
    kw_input inputs[]; /* then as many kw_holding */
} run_task;

static kw_holding *held_by(run_task *self) {
    return (kw_holding *)(self->inputs + self->count);
}

static bool is_shared(const kw_context *context, const kw_problem *problem) {
    return problem->pairwise && kw_context_peers(context);
}

static bool may_run_whole(const run_task *self, const kw_device *device) {
    for (int32_t i = 0; i < self->count; i++)
        if (kw_stream_is_paged(device, &self->inputs[i].array)) return false;
    for (int i = 0; i < KW_OUTPUT_COUNT; i++)
        if (self->outputs[i] && kw_stream_is_paged(device, self->outputs[i])) return false;
    return !is_shared(self->context, &self->problem) &&
           kw_stream_fits(device, kw_routine_bytes(self->routine));
}

static kw_status run_in_parts(const run_task *self, kw_error *error) {
    const kw_problem *problem = &self->problem;
    kw_routine_empty(self->routine);
    kw_axes axes;
    kw_status status = kw_axes_find(problem, self->outputs[KW_VALUES], &axes, error);
    if (status) return status;
    if (is_shared(self->context, problem))
        status = kw_run_on_shards(self->context, problem, &axes, self->outputs, error);
    else
        status = kw_run_in_blocks(self->context, problem, &axes,
                                  (kw_shard){0, axes.extents[KW_AXIS_J]}, self->outputs, error);
    kw_region_free(axes.memory);
    return status;
}

static kw_status run(kw_task *task, kw_device *device, kw_error *error) {
    run_task *self = (run_task *)task;
    /* The writes that went through the queue need no new binding to be seen. */
    for (int32_t i = 0; i < self->count; i++) {
        const kw_holding held = held_by(self)[i];
        const int64_t writes = (held.array ? held.array->resource.delivered : 0) +
                               (held.rows ? held.rows->resource.delivered : 0);
        const uint64_t bound = kw_hash(0, (uint64_t)self->inputs[i].version);
        self->inputs[i].version = (int64_t)kw_hash(bound, (uint64_t)writes);
    }
    if (may_run_whole(self, device)) {
        const kw_status status = kw_routine_run(self->routine, self->inputs, self->outputs, error);
        if (status != KW_NO_MEMORY || !kw_routine_can_restart(self->routine)) return status;
    }
    return run_in_parts(self, error);
}

static kw_status check_outputs(const kw_plan *plan, const kw_array *values, const kw_array *indices,
                               kw_error *error) {
    const bool has_indices = kw_problem_has_indices(&plan->problem);
    if (indices && !has_indices)
        return kw_fail(error, KW_INVALID, "indices must be NULL, as this plan gives none");
    if (!values && !indices)
        return kw_fail(error, KW_INVALID,
                       has_indices ? "values and indices are both NULL" : "values is NULL");
    if (values) {
        const kw_view *view = &values->buffer.view;
        if (view->type != KW_F64 && view->type != KW_F32 && view->type != KW_F16)
            return kw_fail(error, KW_INVALID, "values is %s, but must be f64, f32 or f16",
                           kw_type_name(view->type));
        if (kw_array_check_output(plan->context, values, "values", view, error)) return KW_INVALID;
    }
    if (!indices) return KW_OK;
    kw_view like = indices->buffer.view;
    like.type = KW_I64;
    if (values && kw_views_overlap(&values->buffer.view, &indices->buffer.view))
        return kw_fail(error, KW_INVALID, "values and indices overlap");
    return kw_array_check_output(plan->context, indices, "indices", &like, error);
}

/* Fresh but for its `count`. NULL on failure. */
static run_task *take_task(kw_plan *plan, kw_error *error) {
    const int32_t count = plan->problem.input_count;
    run_task *self = (run_task *)plan->spare;
    plan->spare = NULL;
    if (self && self->count == count) {
        self->task = (kw_task){.body = run, .uses = self->task.uses};
        return self;
    }
    kw_free(self);
    const int64_t size =
        KW_SIZE_OF(run_task) + count * (KW_SIZE_OF(kw_input) + KW_SIZE_OF(kw_holding));
    self =
        kw_task_create(&plan->context->memory, size, run, 2 * count + 2 + KW_OUTPUT_COUNT, error);
    if (self) self->count = count;
    return self;
}

static kw_status make_task(kw_plan *plan, kw_array *const results[KW_OUTPUT_COUNT], run_task **made,
                           kw_error *error) {
    const kw_view *outputs[KW_OUTPUT_COUNT];
    for (int i = 0; i < KW_OUTPUT_COUNT; i++)
        outputs[i] = results[i] ? &results[i]->buffer.view : NULL;
    const kw_status status =
        kw_routine_prepare(plan->context, &plan->problem, outputs, &plan->routine, error);
    if (status) return status;
    run_task *self = *made = take_task(plan, error);
    if (!self) return KW_NO_MEMORY;
    self->context = plan->context;
    self->problem = plan->problem;
    self->problem.inputs = self->inputs;
    self->routine = plan->routine;
    memcpy(self->outputs, outputs, sizeof outputs);
    kw_task_use(&self->task, &plan->resource, KW_READS);
    kw_task_use(&self->task, kw_routine_resource(plan->routine), KW_READS);
    for (int32_t i = 0; i < self->count; i++) {
        const kw_holding held = held_by(self)[i] = plan->held[i];
        self->inputs[i] = plan->problem.inputs[i];
        if (held.array) kw_task_use(&self->task, kw_array_resource(held.array), KW_READS);
        if (held.rows) kw_task_use(&self->task, kw_array_resource(held.rows), KW_READS);
    }
    for (int i = 0; i < KW_OUTPUT_COUNT; i++)
        if (results[i]) kw_task_use(&self->task, &results[i]->resource, KW_OVERWRITES);
    return KW_OK;
}

/* The handle and our lock hold the plan. Any other hold may be that of a run which a fork cut
 * short, and whose memory can be neither used nor freed. */
static void forget_unfinished_run(kw_plan *plan) {
    plan->forks = plan->context->forks;
    if (plan->resource.references <= 2) return;
    plan->routine = NULL;
    plan->spare = NULL;
}

static kw_status submit(kw_plan *plan, kw_array *values, kw_array *indices, kw_error *error) {
    if (check_outputs(plan, values, indices, error)) return KW_INVALID;
    run_task *task = NULL;
    if (kw_guard_lock(&plan->guard, KW_READS, error)) return error->status;
    if (plan->forks != plan->context->forks) forget_unfinished_run(plan);
    const kw_status status = make_task(plan, (kw_array *[]){values, indices}, &task, error);
    if (!status && kw_routine_is_quick(plan->routine)) {
        plan->spare = kw_queue_submit_quick(&plan->context->queue, &task->task);
        task = NULL;
    }
    kw_guard_unlock(&plan->guard);
    if (task) kw_queue_submit(&plan->context->queue, &task->task);
    return status;
}

kw_status kw_plan_run(kw_plan *plan, kw_array *values, kw_array *indices) {
    if (!plan) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(plan->context, &error);
    if (!status) status = submit(plan, values, indices, &error);
    if (plan->problem.pairwise) return kw_context_conclude(plan->context, status, &error);
    return kw_context_report(plan->context, status, &error);
}
