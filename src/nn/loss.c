#include "nn/loss.h"

#include <inttypes.h>

#include "devices/training.h"
#include "nn/checks.h"
#include "ops/gemm/floats.h"

enum { SQUARES, SQUARES_GRADIENT, LARGEST, TOTAL, ENTROPY, ENTROPY_GRADIENT };

void kw_loss_plan_destroy(kw_loss_plan *plan, kw_device *device) {
    kw_sites_destroy(plan->sites, KW_LOSS_SITES);
    kw_buffer_destroy(device, &plan->classes);
    kw_buffer_destroy(device, &plan->room);
}

/* Runs the rule for the loss, and then, with `gradient_text`, for the gradient. */
static void finish(kw_algebra *algebra, kw_inner_map **sites, const kw_loss_job *job, kw_rule rule,
                   const char *gradient_text) {
    const kw_view loss = kw_tensor_at(algebra, job->loss, 0, NULL);
    const kw_view gradient = kw_matrix_at(algebra, job->gradient, job->lines, job->columns);
    rule.reduction = KW_REDUCE_SUM;
    kw_compute(algebra, &sites[0], &loss, &rule);
    rule.text = gradient_text;
    rule.reduction = KW_REDUCE_NONE;
    if (job->gradient) kw_compute(algebra, &sites[1], &gradient, &rule);
}

static void squared_error(kw_algebra *algebra, kw_loss_plan *plan, const kw_loss_job *job) {
    const kw_view y = kw_matrix_at(algebra, job->out, job->lines, job->columns);
    const kw_view t = kw_matrix_at(algebra, job->targets, job->lines, job->columns);
    const double gain = 1 / ((double)job->lines * (double)job->columns);
    finish(algebra, &plan->sites[SQUARES], job,
           (kw_rule){"(y - t) * (y - t) * gain",
                     .inputs = {{"y", &y, 0}, {"t", &t, 0}, {"gain", NULL, gain}}},
           "(y - t) * (2 * gain)");
}

static void count_classes(kw_algebra *algebra, kw_loss_plan *plan, int64_t count) {
    if (plan->classes.owned) return;
    kw_buffer host = {0};
    double *numbers = (double *)kw_reserve(algebra, KW_ON_HOST, &host, count * KW_SIZE_OF(double));
    for (int64_t i = 0; i < count && !algebra->status; i++)
        numbers[i] = (double)i;
    char *classes =
        kw_reserve(algebra, KW_ON_DEVICE, &plan->classes, count * kw_type_size(algebra->type));
    const kw_view from = kw_view_dense(numbers, KW_F64, 1, &count);
    const kw_view to = kw_vector_at(algebra, classes, count);
    kw_move(algebra, &to, &from);
    kw_buffer_destroy(algebra->device, &host);
    if (algebra->status) kw_buffer_destroy(algebra->device, &plan->classes);
}

static void cross_entropy(kw_algebra *algebra, kw_loss_plan *plan, const kw_loss_job *job) {
    count_classes(algebra, plan, job->columns);
    char *room = kw_reserve(algebra, KW_ON_DEVICE, &plan->room,
                            2 * job->lines * kw_type_size(algebra->type));
    if (algebra->status) return;
    const kw_view y = kw_matrix_at(algebra, job->out, job->lines, job->columns);
    const kw_view label = kw_matrix_at(algebra, job->targets, job->lines, 1);
    const kw_view column = kw_vector_at(algebra, plan->classes.view.data, job->columns);
    const kw_view most = kw_matrix_at(algebra, room, job->lines, 1);
    const kw_view total =
        kw_matrix_at(algebra, kw_element_at(algebra, room, job->lines), job->lines, 1);
    kw_compute(algebra, &plan->sites[LARGEST], &most,
               &(kw_rule){"y", {{"y", &y, 0}}, .reduction = KW_REDUCE_MAX});
    kw_compute(algebra, &plan->sites[TOTAL], &total,
               &(kw_rule){"exp(y - most)",
                          {{"y", &y, 0}, {"most", &most, 0}},
                          .reduction = KW_REDUCE_SUM});
    finish(algebra, &plan->sites[ENTROPY], job,
           (kw_rule){"valid = label >= 0 and label < classes and label == floor(label);"
                     "where(column == label, log(total) + (most - y), where(valid, 0, bad)) * gain",
                     .inputs = {{"y", &y, 0},
                                {"label", &label, 0},
                                {"column", &column, 0},
                                {"most", &most, 0},
                                {"total", &total, 0},
                                {"classes", NULL, (double)job->columns},
                                {"bad", NULL, NAN},
                                {"gain", NULL, 1 / (double)job->lines}}},
           /* Smaller terms would only make subnormal products. */
           "(where(y - most < -60, 0, exp(y - most)) / total - (column == label)) * gain");
}

void kw_loss_run(kw_algebra *algebra, kw_loss_plan *plan, const kw_loss_job *job) {
    (job->kind == KW_SQUARED_ERROR ? squared_error : cross_entropy)(algebra, plan, job);
}

void kw_check_labels(kw_algebra *algebra, const kw_view *labels, int64_t classes) {
    const int64_t count = kw_view_count(labels);
    kw_buffer host = {0};
    double *values = (double *)kw_reserve(algebra, KW_ON_HOST, &host,
                                          kw_size_product(count, KW_SIZE_OF(double)));
    const kw_view wide = kw_view_dense(values, KW_F64, labels->rank, labels->shape);
    kw_move(algebra, &wide, labels);
    for (int64_t i = 0; i < count && !algebra->status; i++)
        if (!kw_is_label(values[i], classes))
            algebra->status =
                kw_fail(algebra->error, KW_INVALID,
                        "the label in row %" PRId64
                        " is %.15g, but must be a whole number from 0 to %" PRId64,
                        labels->rank ? i / (count / labels->shape[0]) : 0, values[i], classes - 1);
    kw_buffer_destroy(algebra->device, &host);
}

/* ---- On the caller's arrays ----------------------------------------------------------------- */

typedef struct loss_task {
    kw_task task;
    kw_context *context;
    kw_loss_kind kind;
    kw_view out, targets;
    kw_view loss, gradient; /* without data if they are not wanted */
} loss_task;

static kw_status run_loss(kw_task *task, kw_device *device, kw_error *error) {
    const loss_task *self = (loss_task *)task;
    kw_algebra algebra =
        kw_algebra_of(self->context, self->out.type == KW_F64 ? KW_F64 : KW_F32, error);
    const int64_t columns = self->out.shape[self->out.rank - 1];
    const bool goes_back = self->gradient.data;
    kw_progress_start(device->host.progress, 0);
    if (self->kind == KW_CROSS_ENTROPY) kw_check_labels(&algebra, &self->targets, columns);
    kw_buffer out = kw_borrow(&algebra, &self->out, true);
    kw_buffer targets = kw_borrow(&algebra, &self->targets, true);
    kw_buffer gradient = goes_back ? kw_borrow(&algebra, &self->gradient, false) : (kw_buffer){0};
    kw_buffer room = {0};
    kw_loss_plan plan = {0};
    const kw_view loss =
        kw_tensor_at(&algebra, kw_reserve(&algebra, KW_ON_DEVICE, &room, sizeof(double)), 0, NULL);
    kw_loss_run(&algebra, &plan,
                &(kw_loss_job){self->kind, kw_view_count(&self->out) / columns, columns,
                               out.view.data, targets.view.data, loss.data, gradient.view.data});
    if (self->loss.data) kw_move(&algebra, &self->loss, &loss);
    kw_loss_plan_destroy(&plan, device);
    kw_buffer_destroy(device, &room);
    kw_give_back(&algebra, &gradient, &self->gradient);
    kw_give_back(&algebra, &targets, NULL);
    kw_give_back(&algebra, &out, NULL);
    return algebra.status;
}

static kw_status submit(kw_context *context, const kw_array *out, const kw_array *targets,
                        const kw_train_options *given, kw_array *loss, kw_array *gradient,
                        kw_error *error) {
    kw_train_options options;
    if (kw_train_options_read(&options, given, error) ||
        kw_check_floats(context, out, "out", 1, KW_MAX_RANK, error))
        return KW_INVALID;
    loss_task call = {.context = context, .kind = options.loss, .out = out->buffer.view};
    if (kw_view_count(&call.out) == 0)
        return kw_fail(error, KW_INVALID, "out is %s, but cannot be empty",
                       kw_form_of(&call.out).text);
    if (kw_check_classes(options.loss, call.out.shape[call.out.rank - 1], error)) return KW_LIMIT;
    const kw_view like = kw_targets_like(call.out, options.loss);
    const kw_array *others[] = {out, targets, loss};
    if (kw_check_like(context, targets, "targets", &like, &call.targets, error) ||
        (loss &&
         kw_check_result(context, loss, "loss", &(kw_view){0}, others, 2, &call.loss, error)) ||
        (gradient && kw_check_result(context, gradient, "out_gradient", &call.out, others, 3,
                                     &call.gradient, error)))
        return KW_INVALID;

    loss_task *self = kw_task_create(&context->memory, sizeof *self, run_loss, 4, error);
    if (!self) return KW_NO_MEMORY;
    call.task = self->task;
    *self = call;
    kw_task_use_array(&self->task, out, KW_READS);
    kw_task_use_array(&self->task, targets, KW_READS);
    kw_task_use_array(&self->task, loss, KW_OVERWRITES);
    kw_task_use_array(&self->task, gradient, KW_OVERWRITES);
    kw_queue_submit(&context->queue, &self->task);
    return KW_OK;
}

kw_status kw_loss(kw_context *context, const kw_array *out, const kw_array *targets,
                  const kw_train_options *options, kw_array *loss, kw_array *out_gradient) {
    if (!context) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = submit(context, out, targets, options, loss, out_gradient, &error);
    return kw_context_report(context, status, &error);
}
