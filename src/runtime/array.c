#include "runtime/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Keeps every offset within a view, and sums of a few, inside an int64_t. */
#define MOST_BYTES ((int64_t)1 << 60)

kw_form kw_form_of(const kw_view *view) {
    kw_form form;
    int used = snprintf(form.text, sizeof form.text, "%s (", kw_type_name(view->type));
    for (int axis = 0; axis < view->rank; axis++)
        used += snprintf(form.text + used, sizeof form.text - (size_t)used, "%s%" PRId64,
                         axis ? ", " : "", view->shape[axis]);
    (void)snprintf(form.text + used, sizeof form.text - (size_t)used, ")");
    return form;
}

kw_status kw_array_check_input(const kw_context *context, const kw_array *array, const char *name,
                               kw_error *error) {
    if (!array) return kw_fail(error, KW_INVALID, "%s is NULL", name);
    if (array->context != context)
        return kw_fail(error, KW_INVALID, "%s belongs to another context", name);
    return KW_OK;
}

static kw_status check_writable(const kw_array *array, const char *name, kw_error *error) {
    const kw_view *view = &array->buffer.view;
    if (array->read_only)
        return kw_fail(error, KW_INVALID, "%s is read-only, so it cannot be written", name);
    for (int axis = 0; axis < view->rank && kw_view_count(view) > 0; axis++)
        if (view->shape[axis] > 1 && view->strides[axis] == 0)
            return kw_fail(error, KW_INVALID, "%s has stride 0 on axis %d, so it cannot be written",
                           name, axis);
    return KW_OK;
}

kw_status kw_array_check_output(const kw_context *context, const kw_array *array, const char *name,
                                const kw_view *like, kw_error *error) {
    if (kw_array_check_input(context, array, name, error)) return KW_INVALID;
    const kw_view *view = &array->buffer.view;
    if (view->type != like->type || view->rank != like->rank ||
        memcmp(view->shape, like->shape, (size_t)like->rank * sizeof *like->shape) != 0)
        return kw_fail(error, KW_INVALID, "%s is %s, but must be %s", name, kw_form_of(view).text,
                       kw_form_of(like).text);
    return check_writable(array, name, error);
}

static kw_status check_type(kw_type type, kw_error *error) {
    if (kw_type_name(type)) return KW_OK;
    return kw_fail(error, KW_INVALID, "type is %d, but must be one of KW_F64 to KW_I64", type);
}

/* Checks what every new array is given, and makes the dense view of that form. */
static kw_status read_form(kw_type type, int32_t rank, const int64_t *shape, kw_view *view,
                           kw_error *error) {
    if (check_type(type, error)) return KW_INVALID;
    if (rank < 0 || rank > KW_MAX_RANK)
        return kw_fail(error, KW_INVALID, "rank is %d, but must be 0 to %d", rank, KW_MAX_RANK);
    if (rank > 0 && !shape) return kw_fail(error, KW_INVALID, "shape is NULL");
    int64_t bytes = kw_type_size(type); /* as if empty axes were not there */
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0)
            return kw_fail(error, KW_INVALID, "shape[%d] is %" PRId64 ", but cannot be negative",
                           axis, shape[axis]);
        bytes = kw_size_product(bytes, kw_max(1, shape[axis]));
    }
    *view = kw_view_dense(NULL, type, rank, shape);
    if (bytes <= MOST_BYTES) return KW_OK;
    return kw_fail(error, KW_LIMIT, "an array of %s is past the limit of 2^60 bytes",
                   kw_form_of(view).text);
}

static kw_status read_strides(kw_view *view, const int64_t *strides, kw_error *error) {
    int64_t span = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->shape[axis] <= 1) continue; /* never stepped along */
        view->strides[axis] = strides[axis];
        const int64_t step = kw_max(strides[axis], -kw_max(strides[axis], -INT64_MAX));
        span = kw_size_sum(span, kw_size_product(step, view->shape[axis] - 1));
        if (span > MOST_BYTES / kw_type_size(view->type))
            return kw_fail(error, KW_LIMIT,
                           "strides[%d] is %" PRId64 ", which spans more than 2^60 bytes", axis,
                           strides[axis]);
    }
    return KW_OK;
}

static kw_status check_address(const kw_view *view, kw_error *error) {
    if (!view->data && kw_view_count(view) > 0)
        return kw_fail(error, KW_INVALID, "the memory for %s is NULL", kw_form_of(view).text);
    if ((uintptr_t)view->data % (uintptr_t)kw_type_size(view->type) != 0)
        return kw_fail(error, KW_INVALID, "the memory at %p is not aligned for %s",
                       (void *)view->data, kw_type_name(view->type));
    return KW_OK;
}

static void free_array(kw_resource *resource) {
    kw_array *array = (kw_array *)resource;
    kw_buffer_destroy(array->context->device, &array->buffer);
    kw_free(array);
}

static kw_array *new_array(kw_context *context, kw_error *error) {
    kw_array *array = kw_allocate(&context->memory, sizeof *array, error);
    if (array) *array = (kw_array){{.references = 1, .destroy = free_array}, .context = context};
    return array;
}

kw_status kw_array_allocate(kw_context *context, const kw_view *like, kw_array **array,
                            kw_error *error) {
    if (!(*array = new_array(context, error))) return KW_NO_MEMORY;
    const kw_status status =
        kw_buffer_create(context->device, KW_ON_DEVICE, like, &(*array)->buffer, error);
    if (status) {
        kw_free(*array);
        *array = NULL;
    }
    return status;
}

typedef struct zero_task {
    kw_task task;
    const kw_view *view;
} zero_task;

static kw_status run_zero(kw_task *task, kw_device *device, kw_error *error) {
    return kw_zero(device, ((zero_task *)task)->view, error);
}

static kw_status create(kw_context *context, const kw_view *like, kw_array **array,
                        kw_error *error) {
    if (!array) return kw_fail(error, KW_INVALID, "the place for the array is NULL");
    zero_task *zero = kw_task_create(&context->memory, sizeof *zero, run_zero, 1, error);
    const kw_status status = zero ? kw_array_allocate(context, like, array, error) : KW_NO_MEMORY;
    if (status) {
        kw_free(zero);
        return status;
    }
    kw_context_retain(context);
    zero->view = &(*array)->buffer.view;
    kw_task_use(&zero->task, &(*array)->resource, KW_OVERWRITES);
    kw_queue_submit(&context->queue, &zero->task);
    return KW_OK;
}

kw_status kw_array_create(kw_context *context, kw_type type, int32_t rank, const int64_t *shape,
                          kw_array **array) {
    if (array) *array = NULL;
    if (!context) return KW_INVALID;
    kw_error error;
    kw_view view;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = read_form(type, rank, shape, &view, &error);
    if (!status) status = create(context, &view, array, &error);
    return kw_context_report(context, status, &error);
}

static kw_status wrap(kw_context *context, kw_view *view, void *data, int32_t flags,
                      kw_array **array, kw_error *error) {
    if (!array) return kw_fail(error, KW_INVALID, "the place for the array is NULL");
    if (flags & ~(KW_WRAP_READ_ONLY | KW_WRAP_DEVICE | KW_WRAP_MAPPED))
        return kw_fail(error, KW_INVALID, "flags is %d, but may hold only KW_WRAP_ flags", flags);
    if ((flags & KW_WRAP_DEVICE) && (flags & KW_WRAP_MAPPED))
        return kw_fail(error, KW_INVALID, "flags is %d, but a mapped file is on the host", flags);
    view->data = data;
    view->mapped = flags & KW_WRAP_MAPPED;
    view->on_device = (flags & KW_WRAP_DEVICE) && kw_device_has_own_memory(context->device);
    if (check_address(view, error)) return KW_INVALID;
    if (!(*array = new_array(context, error))) return KW_NO_MEMORY;
    kw_context_retain(context);
    (*array)->buffer.view = *view;
    (*array)->read_only = flags & KW_WRAP_READ_ONLY;
    return KW_OK;
}

kw_status kw_array_wrap(kw_context *context, kw_type type, int32_t rank, const int64_t *shape,
                        const int64_t *strides, void *data, int32_t flags, kw_array **array) {
    if (array) *array = NULL;
    if (!context) return KW_INVALID;
    kw_error error;
    kw_view view;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = read_form(type, rank, shape, &view, &error);
    if (!status && strides) status = read_strides(&view, strides, &error);
    if (!status) status = wrap(context, &view, data, flags, array, &error);
    return kw_context_report(context, status, &error);
}

void kw_array_destroy(kw_array *array) {
    if (array) kw_context_drop(array->context, &array->resource);
}

typedef struct copy_task {
    kw_task task;
    const kw_view *to, *from;
} copy_task;

static kw_status run_copy(kw_task *task, kw_device *device, kw_error *error) {
    const copy_task *copy = (copy_task *)task;
    return kw_transfer(device, copy->to, copy->from, error);
}

static kw_status exchange(kw_array *array, kw_access access, kw_type type, void *host,
                          int64_t count, kw_error *error) {
    const kw_view *ours = &array->buffer.view;
    if (check_type(type, error)) return KW_INVALID;
    if (count != kw_view_count(ours))
        return kw_fail(error, KW_INVALID, "count is %" PRId64 ", but the array is %s", count,
                       kw_form_of(ours).text);
    const kw_view theirs = kw_view_dense(host, type, ours->rank, ours->shape);
    if (check_address(&theirs, error)) return KW_INVALID;
    if (access != KW_READS && check_writable(array, "the array", error)) return KW_INVALID;
    if (kw_views_overlap(ours, &theirs) && !(type == ours->type && kw_view_is_dense(ours)))
        return kw_fail(error, KW_INVALID, "the host memory overlaps the array's own");

    kw_use use;
    copy_task copy = {.task = {.body = run_copy, .uses = &use},
                      .to = access == KW_READS ? &theirs : ours,
                      .from = access == KW_READS ? ours : &theirs};
    kw_task_use(&copy.task, &array->resource, access);
    return kw_queue_run(&array->context->queue, &copy.task, error);
}

kw_status kw_array_write(kw_array *array, kw_type type, const void *host, int64_t count) {
    if (!array) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(array->context, &error);
    if (!status) status = exchange(array, KW_OVERWRITES, type, (void *)host, count, &error);
    return kw_context_report(array->context, status, &error);
}

kw_status kw_array_read(kw_array *array, kw_type type, void *host, int64_t count) {
    if (!array) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(array->context, &error);
    if (!status) status = exchange(array, KW_READS, type, host, count, &error);
    return kw_context_report(array->context, status, &error);
}

kw_type kw_array_type(const kw_array *array) {
    return array ? array->buffer.view.type : -1;
}

int32_t kw_array_rank(const kw_array *array) {
    return array ? array->buffer.view.rank : -1;
}

int64_t kw_array_shape(const kw_array *array, int32_t axis) {
    return axis >= 0 && axis < kw_array_rank(array) ? array->buffer.view.shape[axis] : -1;
}

void *kw_array_data(const kw_array *array) {
    return array ? array->buffer.view.data : NULL;
}
