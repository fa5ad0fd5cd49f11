#include "nn/coop/call.h"

#include <inttypes.h>
#include <string.h>

#include "base/float_modes.h"
#include "base/half.h"
#include "nn/checks.h"

typedef struct coop_task {
    kw_task task;
    kw_context *context;
    kw_coop_call call;
    kw_view views[KW_COOP_ARRAYS];
} coop_task;

double kw_coop_rounded(double value) {
    kw_float_modes modes;
    kw_float_modes_enter(&modes);
    const volatile double rounded = kw_half_to_float(kw_half_from_double(value));
    kw_float_modes_leave(&modes);
    return rounded;
}

kw_view kw_coop_temporary(kw_coop_work *work, kw_type type, const kw_view *like) {
    kw_view view = kw_tensor_at(&work->algebra, NULL, like->rank, like->shape);
    view.type = type;
    view.data = kw_reserve(&work->algebra, KW_ON_DEVICE, &work->room[work->temporaries++],
                           kw_view_bytes(&view));
    return view;
}

void kw_coop_compute(kw_coop_work *work, const kw_view *out, kw_rule rule) {
    kw_compute(&work->algebra, &work->sites[work->steps++], out, &rule);
}

void kw_coop_add_rows(kw_coop_work *work, const kw_view *a, const kw_view *sum) {
    const kw_view total = kw_coop_temporary(work, KW_F32, sum);
    kw_coop_compute(work, &total, (kw_rule){"a", {{"a", a, 0}}, .reduction = KW_REDUCE_SUM});
    kw_coop_compute(work, sum, (kw_rule){"a + b", .inputs = {{"a", sum, 0}, {"b", &total, 0}}});
}

/* One array is updated by one last kernel. Several are updated as copies, and then all or none. */
static bool updates_several(const kw_coop_call *call) {
    int count = 0;
    for (int i = 0; i < KW_COOP_ARRAYS; i++)
        count += call->arguments[i].access == KW_UPDATES;
    return count > 1;
}

static kw_status run(kw_task *task, kw_device *device, kw_error *error) {
    const coop_task *self = (coop_task *)task;
    const kw_coop_argument *arguments = self->call.arguments;
    kw_coop_work work = {kw_algebra_of(self->context, KW_F32, error),
                         .numbers = self->call.numbers};
    kw_status *status = &work.algebra.status;
    kw_buffer staged[KW_COOP_ARRAYS] = {0};
    kw_progress_start(device->host.progress, 0);
    kw_context_set_explanation(self->context, "cooperative vectors on %s", device->name);
    for (int i = 0; i < KW_COOP_ARRAYS && !*status; i++) {
        staged[i].view = self->views[i];
        if (arguments[i].access == KW_UPDATES && updates_several(&self->call))
            staged[i] = kw_borrow_copy(&work.algebra, &self->views[i], self->views[i].type);
        else if (arguments[i].array && self->views[i].on_device != kw_device_has_own_memory(device))
            *status = kw_stage_input(device, &self->views[i], KW_DENSE, &staged[i], error);
        work.views[i] = staged[i].view;
    }
    /* A gradient is not left half updated. */
    const int64_t ticket = kw_progress_shield(device->host.progress);
    if (!*status) self->call.body(&work);
    task->has_begun_updates = !*status;
    for (int i = 0; i < KW_COOP_ARRAYS; i++)
        kw_give_back(&work.algebra, &staged[i],
                     arguments[i].access == KW_READS ? NULL : &self->views[i]);
    kw_progress_unshield(device->host.progress, ticket);
    for (int i = 0; i < KW_COOP_STEPS; i++)
        kw_buffer_destroy(device, &work.room[i]);
    kw_sites_destroy(work.sites, KW_COOP_STEPS);
    return *status;
}

static bool is_batch(const kw_coop_argument *argument) {
    return argument->axes[0] == 'b';
}

static kw_status check_form(const kw_context *context, const kw_coop_argument *argument,
                            kw_view *view, kw_error *error) {
    const kw_array *array = argument->array;
    if (kw_array_check_input(context, array, argument->name, error) ||
        (argument->access != KW_READS &&
         kw_array_check_output(context, array, argument->name, &array->buffer.view, error)))
        return KW_INVALID;
    *view = array->buffer.view;
    const int32_t rank = (int32_t)strlen(argument->axes);
    if (!argument->has_own_type && view->type != KW_F16)
        return kw_fail(error, KW_INVALID, "%s is %s, but must hold f16", argument->name,
                       kw_form_of(view).text);
    if (is_batch(argument) && view->rank == 1)
        *view = (kw_view){view->data,
                          view->type,
                          2,
                          {1, view->shape[0]},
                          {0, view->strides[0]},
                          .on_device = view->on_device};
    if (argument->axes[0] != '*' && view->rank != rank)
        return kw_fail(error, KW_INVALID, "%s is %s, but must have %s%d ax%ss", argument->name,
                       kw_form_of(view).text, is_batch(argument) ? "1 or " : "", rank,
                       rank == 1 ? "i" : "e");
    return KW_OK;
}

static bool agree(const coop_task *self, int one, int other) {
    const kw_coop_argument *a = &self->call.arguments[one], *b = &self->call.arguments[other];
    const kw_view *x = &self->views[one], *y = &self->views[other];
    if (a->axes[0] == '*' && b->axes[0] == '*')
        return x->rank == y->rank &&
               memcmp(x->shape, y->shape, (size_t)x->rank * sizeof *x->shape) == 0;
    if (is_batch(a) && is_batch(b) && kw_array_rank(a->array) != kw_array_rank(b->array))
        return false;
    for (int axis = 0; a->axes[axis]; axis++) {
        const char *same = strchr(b->axes, a->axes[axis]);
        if (same && x->shape[axis] != y->shape[same - b->axes]) return false;
    }
    return true;
}

static kw_status check_pair(const coop_task *self, int one, int other, kw_error *error) {
    const kw_coop_argument *a = &self->call.arguments[one], *b = &self->call.arguments[other];
    const kw_view *x = &a->array->buffer.view, *y = &b->array->buffer.view;
    if (!agree(self, one, other))
        return kw_fail(error, KW_INVALID, "%s is %s, which does not fit %s, %s", a->name,
                       kw_form_of(x).text, b->name, kw_form_of(y).text);
    const bool both_read = a->access == KW_READS && b->access == KW_READS;
    if (both_read || (a->may_be_an_input && a->array == b->array) || !kw_views_overlap(x, y))
        return KW_OK;
    return kw_fail(error, KW_INVALID, "%s overlaps %s", a->name, b->name);
}

static kw_status submit(kw_context *context, const kw_coop_call *call, kw_error *error) {
    coop_task checked = {.context = context, .call = *call};
    for (int i = 0; i < KW_COOP_ARRAYS && call->arguments[i].name; i++) {
        if (call->arguments[i].optional && !call->arguments[i].array) continue;
        if (check_form(context, &call->arguments[i], &checked.views[i], error)) return KW_INVALID;
        for (int other = 0; other < i; other++)
            if (call->arguments[other].array && check_pair(&checked, i, other, error))
                return KW_INVALID;
    }
    coop_task *self = kw_task_create(&context->memory, sizeof *self, run, KW_COOP_ARRAYS, error);
    if (!self) return KW_NO_MEMORY;
    checked.task = self->task;
    *self = checked;
    for (int i = 0; i < KW_COOP_ARRAYS; i++)
        kw_task_use_array(&self->task, call->arguments[i].array, call->arguments[i].access);
    kw_queue_submit(&context->queue, &self->task);
    return KW_OK;
}

kw_status kw_coop_submit(kw_context *context, const kw_coop_call *call, kw_error *refusal) {
    if (!context) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(context, &error);
    if (!status && refusal) return kw_context_report(context, refusal->status, refusal);
    if (!status) status = submit(context, call, &error);
    return kw_context_report(context, status, &error);
}
