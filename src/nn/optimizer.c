#include "nn/optimizer.h"

#include <inttypes.h>

#include "nn/checks.h"
#include "ops/gemm/floats.h"

enum { FIRST, SECOND, PLAIN, ADAPTIVE };

void kw_descent_plan_destroy(kw_descent_plan *plan, kw_device *device) {
    kw_sites_destroy(plan->sites, KW_COUNT_OF(plan->sites));
    for (int i = FIRST; i <= SECOND; i++)
        kw_buffer_destroy(device, &plan->new_moments[i]);
}

static kw_view room_like(kw_algebra *algebra, kw_buffer *room, const kw_view *like) {
    return kw_vector_at(algebra, kw_reserve(algebra, KW_ON_DEVICE, room, kw_view_bytes(like)),
                        like->shape[0]);
}

/* Any map may find no memory, so only the last one changes anything. Copies need none. */
static void descend_by_maps(kw_algebra *algebra, kw_descent_plan *plan, const kw_descent_job *job) {
    kw_inner_map **sites = plan->sites;
    const kw_rates *r = &job->rates;
    const kw_view w = kw_vector_at(algebra, job->parameters, job->count);
    const kw_view g = kw_vector_at(algebra, job->gradient, job->count);
    const kw_view m = kw_vector_at(algebra, job->first, job->count);
    const kw_view v = kw_vector_at(algebra, job->second, job->count);
    const kw_view new_m = room_like(algebra, &plan->new_moments[FIRST], &m);
    const kw_view new_v = r->adaptive ? room_like(algebra, &plan->new_moments[SECOND], &v) : v;
    kw_rule moment = {"keep * m + take * (gain * g + decay * w)",
                      .inputs = {{"m", &m, 0},
                                 {"keep", NULL, r->keep1},
                                 {"take", NULL, r->take1},
                                 {"g", &g, 0},
                                 {"w", &w, 0},
                                 {"gain", NULL, r->gain},
                                 {"decay", NULL, r->decay}}};
    kw_rule step = {"shrink * w - rate * m", .inputs = {{"w", &w, 0},
                                                        {"m", &new_m, 0},
                                                        {"shrink", NULL, r->shrink},
                                                        {"rate", NULL, r->rate},
                                                        {"unbias", NULL, r->unbias},
                                                        {"epsilon", NULL, r->epsilon}}};
    kw_compute(algebra, &sites[FIRST], &new_m, &moment);
    if (r->adaptive) {
        moment.text = "d = gain * g + decay * w; keep * m + take * d * d";
        moment.inputs[0].view = &v;
        moment.inputs[1].number = r->keep2;
        moment.inputs[2].number = r->take2;
        kw_compute(algebra, &sites[SECOND], &new_v, &moment);
        step.text = "shrink * w - rate * (m / (sqrt(v) * unbias + epsilon))";
        step.inputs[6] = (kw_map_input){"v", &new_v, 0};
    }
    kw_compute(algebra, &sites[r->adaptive ? ADAPTIVE : PLAIN], &w, &step);
    kw_move(algebra, &m, &new_m);
    if (r->adaptive) kw_move(algebra, &v, &new_v);
}

void kw_descend(kw_algebra *algebra, kw_descent_plan *plan, const kw_descent_job *job) {
    if (algebra->status || job->count == 0) return;
    const kw_training_table *table = algebra->device->table->training;
    if (algebra->type == KW_F32 && table && table->update) {
        const kw_update_job update = {job->count,
                                      (float *)job->gradient,
                                      (float *)job->parameters,
                                      (float *)job->first,
                                      job->rates.adaptive ? (float *)job->second : NULL,
                                      job->rates};
        algebra->status = table->update(algebra->device, &update, algebra->error);
        return;
    }
    const int64_t ticket = kw_progress_shield(algebra->device->host.progress);
    descend_by_maps(algebra, plan, job);
    kw_progress_unshield(algebra->device->host.progress, ticket);
}

/* ---- On the caller's arrays ----------------------------------------------------------------- */

enum { GRADIENT, PARAMETERS, FIRST_MOMENT, SECOND_MOMENT, ARRAYS };

typedef struct optimize_task {
    kw_task task;
    kw_context *context;
    kw_descent descent;
    int64_t step;
    int count; /* of the views */
    kw_view views[ARRAYS];
} optimize_task;

static kw_status run_optimize(kw_task *task, kw_device *device, kw_error *error) {
    const optimize_task *self = (optimize_task *)task;
    kw_algebra algebra = kw_algebra_of(self->context, self->views[PARAMETERS].type, error);
    kw_buffer ready[ARRAYS] = {0};
    kw_descent_plan plan = {0};
    kw_progress_start(device->host.progress, 0);
    for (int i = 0; i < self->count; i++)
        ready[i] = kw_borrow(&algebra, &self->views[i], true);
    kw_descend(&algebra, &plan,
               &(kw_descent_job){kw_view_count(&self->views[PARAMETERS]), ready[GRADIENT].view.data,
                                 ready[PARAMETERS].view.data, ready[FIRST_MOMENT].view.data,
                                 ready[SECOND_MOMENT].view.data,
                                 kw_rates_at(&self->descent, self->step, 1)});
    task->has_begun_updates = !algebra.status;
    for (int i = 0; i < self->count; i++)
        kw_give_back(&algebra, &ready[i], i == GRADIENT ? NULL : &self->views[i]);
    kw_descent_plan_destroy(&plan, device);
    return algebra.status;
}

static kw_status submit(kw_context *context, const kw_array *const arrays[ARRAYS], int64_t step,
                        const kw_train_options *given, kw_error *error) {
    static const char *const names[] = {"gradient", "parameters", "first_moment", "second_moment"};
    kw_train_options options;
    if (kw_train_options_read(&options, given, error) ||
        kw_array_check_input(context, arrays[PARAMETERS], names[PARAMETERS], error))
        return KW_INVALID;
    const kw_view *like = &arrays[PARAMETERS]->buffer.view;
    if (like->type != KW_F64 && like->type != KW_F32)
        return kw_fail(error, KW_INVALID, "parameters is %s, but must hold f64 or f32",
                       kw_form_of(like).text);
    if (step < 1) return kw_fail(error, KW_INVALID, "step is %" PRId64 ", but counts from 1", step);
    const int count = options.optimizer == KW_MOMENTUM ? SECOND_MOMENT : ARRAYS;
    optimize_task call = {
        .context = context, .descent = kw_descent_of(&options), .step = step, .count = count};
    if (kw_check_like(context, arrays[GRADIENT], names[GRADIENT], like, call.views, error))
        return KW_INVALID;
    for (int i = PARAMETERS; i < count; i++) {
        if (kw_array_check_output(context, arrays[i], names[i], like, error) ||
            kw_check_apart(arrays[i], names[i], arrays, i, error))
            return KW_INVALID;
        call.views[i] = arrays[i]->buffer.view;
    }

    optimize_task *self =
        kw_task_create(&context->memory, sizeof *self, run_optimize, ARRAYS, error);
    if (!self) return KW_NO_MEMORY;
    call.task = self->task;
    *self = call;
    for (int i = 0; i < call.count; i++)
        kw_task_use_array(&self->task, arrays[i], i == GRADIENT ? KW_READS : KW_UPDATES);
    kw_queue_submit(&context->queue, &self->task);
    return KW_OK;
}

kw_status kw_optimize(kw_context *context, const kw_array *gradient, int64_t step,
                      const kw_train_options *options, kw_array *parameters, kw_array *first_moment,
                      kw_array *second_moment) {
    if (!context) return KW_INVALID;
    const kw_array *const arrays[] = {gradient, parameters, first_moment, second_moment};
    kw_error error;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = submit(context, arrays, step, options, &error);
    return kw_context_report(context, status, &error);
}
