/* Queues a kernel with a copy of its arguments, and stages its arrays on the device. */
#include <inttypes.h>
#include <string.h>

#include "ops/kernel/kernel.h"

typedef struct staged_array {
    const kw_view *view; /* NULL for another kind of argument */
    kw_buffer buffer;
} staged_array;

/* The two lists, and the values, follow it in one allocation. */
typedef struct launch_task {
    kw_task task;
    const kw_kernel *kernel;
    kw_launch launch;
    kw_argument *arguments;
    staged_array *arrays;
} launch_task;

/* An array that is bound twice is staged once. */
static const staged_array *first_like(const launch_task *self, int32_t position) {
    const staged_array *first = self->arrays;
    while (first->view != self->arrays[position].view)
        first++;
    return first;
}

static kw_status run(kw_task *task, kw_device *device, kw_error *error) {
    launch_task *self = (launch_task *)task;
    const int32_t count = self->launch.argument_count;
    kw_status status = KW_OK;
    kw_progress_start(device->host.progress, 1);
    for (int32_t i = 0; i < count && !status; i++) {
        staged_array *array = &self->arrays[i];
        if (!array->view) continue;
        if (first_like(self, i) == array)
            status = kw_stage_input(device, array->view, KW_DENSE, &array->buffer, error);
        self->arguments[i].data = first_like(self, i)->buffer.view.data;
        self->arguments[i].bytes = kw_view_bytes(array->view);
    }
    if (!status)
        status = device->table->kernel->launch(device, self->kernel->shader, &self->launch, error);
    for (int32_t i = 0; i < count && !status; i++)
        if (self->arguments[i].written)
            status =
                kw_stage_deliver(device, self->arrays[i].view, &first_like(self, i)->buffer, error);
    for (int32_t i = 0; i < count; i++)
        kw_buffer_destroy(device, &self->arrays[i].buffer);
    kw_progress_advance(device->host.progress, 1);
    kw_context_set_explanation(self->kernel->context, "a kernel of the caller's on %s",
                               device->name);
    return status;
}

/* Places a task's parts after its head. With a NULL `self`, it only measures them. */
static void lay_out(const kw_kernel *kernel, launch_task *self, kw_arena *arena) {
    (void)kw_arena_take(arena, 1, sizeof *self);
    kw_argument *arguments = kw_arena_take(arena, kernel->count, sizeof *arguments);
    staged_array *arrays = kw_arena_take(arena, kernel->count, sizeof *arrays);
    for (int32_t i = 0; i < kernel->count; i++) {
        const kw_binding *binding = &kernel->bindings[i];
        const kw_argument *given = &binding->argument;
        void *value = kw_arena_take(arena, given->data ? given->bytes : 0, 1);
        if (!self) continue;
        arguments[i] = *given;
        if (given->data) arguments[i].data = memcpy(value, given->data, (size_t)given->bytes);
        if (!binding->array) continue;
        arrays[i].view = &binding->array->buffer.view;
        kw_task_use(&self->task, kw_array_resource(binding->array), KW_READS);
        if (given->written)
            kw_task_use(&self->task, kw_array_resource(binding->array), KW_OVERWRITES);
    }
    if (!self) return;
    self->launch.arguments = self->arguments = arguments;
    self->launch.argument_count = kernel->count;
    self->arrays = arrays;
}

/* Under the kernel's guard. NULL on failure. */
static launch_task *create_task(kw_kernel *kernel, const kw_launch *shape, kw_error *error) {
    for (int32_t i = 0; i < kernel->count; i++) {
        if (kernel->bindings[i].argument.kind) continue;
        kw_error_format(error, KW_INVALID, "argument %d of the kernel is not set", i);
        return NULL;
    }
    kw_arena arena = {0};
    lay_out(kernel, NULL, &arena);
    launch_task *self = kw_task_create(&kernel->context->memory, kw_round_up(arena.bytes, 8), run,
                                       1 + 2 * (int64_t)kernel->count, error);
    if (!self) return NULL;
    self->kernel = kernel;
    self->launch = *shape;
    kw_task_use(&self->task, &kernel->resource, KW_READS);
    lay_out(kernel, self, &(kw_arena){(char *)self, 0});
    return self;
}

static kw_status check_axis(const kw_launch *shape, int axis, bool grouped, kw_error *error) {
    const int64_t threads = shape->threads[axis], group = shape->group[axis];
    if (threads < 0 || shape->offset[axis] < 0 ||
        kw_size_sum(threads, shape->offset[axis]) > UINT32_MAX)
        return kw_fail(error, KW_INVALID,
                       "axis %d has %" PRId64 " threads from %" PRId64
                       ", but they must lie from 0 to 2^32 - 1",
                       axis, threads, shape->offset[axis]);
    if (grouped && (group < 1 || threads % group != 0))
        return kw_fail(error, KW_INVALID,
                       "axis %d has groups of %" PRId64 ", which must divide its %" PRId64
                       " threads",
                       axis, group, threads);
    return KW_OK;
}

static kw_status submit(kw_kernel *kernel, int32_t rank, const int64_t *threads,
                        const int64_t *group, const int64_t *offset, kw_error *error) {
    if (rank < 1 || rank > 3)
        return kw_fail(error, KW_INVALID, "rank is %d, but must be 1, 2 or 3", rank);
    if (!threads) return kw_fail(error, KW_INVALID, "threads is NULL");
    kw_launch shape = {.rank = rank};
    bool empty = false;
    for (int axis = 0; axis < 3; axis++) {
        shape.threads[axis] = axis < rank ? threads[axis] : 1;
        if (group) shape.group[axis] = axis < rank ? group[axis] : 1;
        if (offset && axis < rank) shape.offset[axis] = offset[axis];
        if (check_axis(&shape, axis, group, error)) return KW_INVALID;
        empty |= shape.threads[axis] == 0;
    }
    if (empty) return KW_OK;
    if (kw_guard_lock(&kernel->guard, KW_READS, error)) return error->status;
    launch_task *task = create_task(kernel, &shape, error);
    kw_guard_unlock(&kernel->guard);
    if (!task) return error->status;
    kw_queue_submit(&kernel->context->queue, &task->task);
    return KW_OK;
}

kw_status kw_kernel_launch(kw_kernel *kernel, int32_t rank, const int64_t *threads,
                           const int64_t *group, const int64_t *offset) {
    if (!kernel) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(kernel->context, &error);
    if (!status) status = submit(kernel, rank, threads, group, offset, &error);
    return kw_context_report(kernel->context, status, &error);
}
