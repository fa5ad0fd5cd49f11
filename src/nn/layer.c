/* One layer, on the caller's arrays. */
#include <stdio.h>

#include "nn/checks.h"
#include "runtime/options.h"

struct kw_layer {
    kw_resource resource;
    kw_context *context;
    kw_chain chain;
    kw_module *learner; /* the module that has the parameters, if any does */
};

static const kw_layer_options default_options = {.size = sizeof default_options};

void kw_layer_options_init(kw_layer_options *options, int64_t size) {
    kw_options_init(options, size, &default_options);
}

static void free_layer(kw_resource *resource) {
    kw_chain_destroy(&((kw_layer *)resource)->chain);
    kw_free(resource);
}

static kw_status create(kw_context *context, const char *description, int32_t rank,
                        const int64_t *shape, const kw_net_options *given, kw_layer **created,
                        kw_error *error) {
    if (!created) return kw_fail(error, KW_INVALID, "the place for the layer is NULL");
    kw_net_options options;
    if (kw_net_options_read(&options, given, error)) return KW_INVALID;
    kw_layer *layer = kw_allocate(&context->memory, sizeof *layer, error);
    if (!layer) return KW_NO_MEMORY;
    *layer = (kw_layer){{.references = 1, .destroy = free_layer}, .context = context};
    kw_chain *chain = &layer->chain;
    kw_status status =
        kw_chain_init(chain, context, description, rank, shape, kw_type_for(&options), error);
    if (!status) status = kw_chain_check_values(chain, options.most_values, error);
    if (!status && chain->layer_count > 1)
        status = kw_fail(error, KW_INVALID, "the description has %d layers, but must have one",
                         chain->layer_count);
    if (status) {
        free_layer(&layer->resource);
        return status;
    }
    layer->learner = chain->modules;
    for (int i = 0; i < chain->count; i++)
        if (chain->modules[i].parameter_count) layer->learner = &chain->modules[i];
    kw_context_retain(context);
    *created = layer;
    return KW_OK;
}

kw_status kw_layer_create(kw_context *context, const char *description, int32_t input_rank,
                          const int64_t *input_shape, const kw_net_options *options,
                          kw_layer **layer) {
    if (layer) *layer = NULL;
    if (!context) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(context, &error);
    if (!status)
        status = create(context, description, input_rank, input_shape, options, layer, &error);
    return kw_context_report(context, status, &error);
}

void kw_layer_destroy(kw_layer *layer) {
    if (layer) kw_context_drop(layer->context, &layer->resource);
}

int32_t kw_layer_output_shape(const kw_layer *layer, int64_t *shape) {
    return layer ? kw_tell_shape(layer->chain.out.rank, layer->chain.out.shape, shape) : -1;
}

int32_t kw_layer_parameter_shape(const kw_layer *layer, int32_t position, int64_t *shape) {
    if (!layer || position < 0 || position >= layer->learner->parameter_count) return -1;
    const kw_parameter *parameter = &layer->learner->parameters[position];
    return kw_tell_shape(parameter->rank, parameter->shape, shape);
}

/* A call's arrays. It writes those from STATE on; going back, it only reads the state. */
enum {
    X,
    OUT_GRADIENT,
    PARAMETERS,
    STATE = PARAMETERS + KW_MOST_PARAMETERS,
    RESULT, /* the output, or the gradient by x */
    GRADIENTS,
    ARRAYS = GRADIENTS + KW_MOST_PARAMETERS
};

typedef struct layer_task {
    kw_task task;
    kw_layer *layer;
    kw_layer_options options;
    bool goes_back;
    const kw_array *arrays[ARRAYS]; /* any may be NULL */
    kw_view views[ARRAYS];
} layer_task;

static bool is_written(const layer_task *self, int slot) {
    return slot > STATE || (slot == STATE && !self->goes_back);
}

static void run_chain(const layer_task *self, kw_algebra *algebra, const kw_buffer *ready) {
    kw_chain *chain = &self->layer->chain;
    const kw_pass pass = {algebra,
                          self->views[X].shape[0],
                          self->options.training,
                          self->options.seed,
                          ready[STATE].view.data,
                          .keeps_state = self->arrays[STATE] && !self->goes_back};
    for (int p = 0; p < KW_MOST_PARAMETERS; p++) {
        self->layer->learner->parameters[p].value = ready[PARAMETERS + p].view.data;
        self->layer->learner->parameters[p].gradient = ready[GRADIENTS + p].view.data;
    }
    char *result = kw_chain_forward(chain, &pass, ready[X].view.data, self->goes_back);
    if (self->goes_back) {
        const kw_view dy = kw_samples_at(algebra, chain->gradients[0], pass.rows, &chain->out);
        kw_move(algebra, &dy, &self->views[OUT_GRADIENT]);
        result = kw_chain_backward(chain, &pass, self->arrays[RESULT]);
    }
    const kw_view *to = &self->views[RESULT];
    const kw_view from = kw_tensor_at(algebra, result, to->rank, to->shape);
    if (self->arrays[RESULT]) kw_move(algebra, to, &from);
}

static kw_status run(kw_task *task, kw_device *device, kw_error *error) {
    const layer_task *self = (layer_task *)task;
    kw_algebra algebra = kw_algebra_of(self->layer->context, self->layer->chain.type, error);
    const bool is_empty = self->views[X].shape[0] == 0;
    kw_progress_start(device->host.progress, 0);
    kw_buffer ready[ARRAYS] = {0};
    for (int i = 0; i < ARRAYS; i++) {
        if (!self->arrays[i] || i == OUT_GRADIENT || i == RESULT) continue;
        ready[i] = i == STATE ? kw_borrow_copy(&algebra, &self->views[i], algebra.type)
                              : kw_borrow(&algebra, &self->views[i], i < STATE);
        if (is_empty && i >= GRADIENTS) kw_clear(&algebra, &ready[i].view);
    }
    if (!is_empty) run_chain(self, &algebra, ready);
    for (int i = 0; i < ARRAYS; i++)
        kw_give_back(&algebra, &ready[i], is_written(self, i) ? &self->views[i] : NULL);
    return algebra.status;
}

static kw_status check_array(layer_task *call, int slot, const kw_array *array, const char *name,
                             const kw_view *like, kw_error *error) {
    const kw_context *context = call->layer->context;
    const kw_status status =
        is_written(call, slot)
            ? kw_check_result(context, array, name, like, call->arrays, ARRAYS, &call->views[slot],
                              error)
            : kw_check_like(context, array, name, like, &call->views[slot], error);
    call->arrays[slot] = array;
    return status;
}

/* Checks the parameters or their gradients, and turns filters to have their channels last. */
static kw_status check_list(layer_task *call, int slot, const kw_array *const *list,
                            kw_error *error) {
    const kw_module *learner = call->layer->learner;
    for (int p = 0; p < learner->parameter_count; p++) {
        const kw_parameter *parameter = &learner->parameters[p];
        const kw_array *array = list ? list[p] : NULL;
        if (!array && slot == GRADIENTS) continue;
        char name[KW_TENSOR_NAME_SIZE];
        (void)snprintf(name, sizeof name, "the %s%s", slot == GRADIENTS ? "gradient of the " : "",
                       parameter->name);
        const kw_view like = kw_view_dense(NULL, KW_F32, parameter->rank, parameter->shape);
        if (check_array(call, slot + p, array, name, &like, error)) return KW_INVALID;
        for (int axis = 1; axis + 1 < like.rank; axis++)
            call->views[slot + p] = kw_axes_swapped(call->views[slot + p], axis, axis + 1);
    }
    return KW_OK;
}

/* What both directions take. `out_gradient` is checked before anything that is written. */
static kw_status check_inputs(layer_task *call, const kw_array *const *parameters,
                              const kw_array *x, const kw_array *out_gradient,
                              const kw_layer_options *options, kw_error *error) {
    const kw_chain *chain = &call->layer->chain;
    call->options = default_options;
    kw_view like = kw_batch_like(-1, &chain->in);
    if (kw_options_read(&call->options, options, "kw_layer_options", error) ||
        check_array(call, X, x, "x", &like, error) ||
        check_list(call, PARAMETERS, parameters, error))
        return KW_INVALID;
    const int64_t rows = call->views[X].shape[0];
    like = kw_batch_like(rows, &chain->out);
    if (call->goes_back &&
        check_array(call, OUT_GRADIENT, out_gradient, "out_gradient", &like, error))
        return KW_INVALID;
    if (!call->options.state) return KW_OK;
    if (!chain->row_state)
        return kw_fail(error, KW_INVALID, "state is set, but only an LSTM has one");
    like = (kw_view){.rank = 3, .shape = {2, rows, chain->row_state / 2}};
    return check_array(call, STATE, call->options.state, "state", &like, error);
}

static kw_status submit(layer_task *call, kw_error *error) {
    kw_context *context = call->layer->context;
    layer_task *self = kw_task_create(&context->memory, sizeof *self, run, 1 + ARRAYS, error);
    if (!self) return KW_NO_MEMORY;
    call->task = self->task;
    *self = *call;
    kw_task_use(&self->task, &self->layer->resource, KW_READS);
    for (int i = 0; i < ARRAYS; i++)
        kw_task_use_array(&self->task, self->arrays[i],
                          !is_written(self, i) ? KW_READS
                          : i == STATE         ? KW_UPDATES
                                               : KW_OVERWRITES);
    kw_queue_submit(&context->queue, &self->task);
    return KW_OK;
}

kw_status kw_layer_forward(kw_layer *layer, const kw_array *const *parameters, const kw_array *x,
                           const kw_layer_options *options, kw_array *out) {
    if (!layer) return KW_INVALID;
    kw_error error;
    layer_task call = {.layer = layer};
    kw_status status = kw_context_enter(layer->context, &error);
    if (!status) status = check_inputs(&call, parameters, x, NULL, options, &error);
    const kw_view like = kw_batch_like(call.views[X].shape[0], &layer->chain.out);
    if (!status) status = check_array(&call, RESULT, out, "out", &like, &error);
    if (!status) status = submit(&call, &error);
    return kw_context_report(layer->context, status, &error);
}

kw_status kw_layer_backward(kw_layer *layer, const kw_array *const *parameters, const kw_array *x,
                            const kw_array *out_gradient, const kw_layer_options *options,
                            kw_array *x_gradient, kw_array *const *parameter_gradients) {
    if (!layer) return KW_INVALID;
    kw_error error;
    layer_task call = {.layer = layer, .goes_back = true};
    kw_status status = kw_context_enter(layer->context, &error);
    if (!status) status = check_inputs(&call, parameters, x, out_gradient, options, &error);
    if (!status && x_gradient)
        status = check_array(&call, RESULT, x_gradient, "x_gradient", &call.views[X], &error);
    if (!status)
        status = check_list(&call, GRADIENTS, (const kw_array *const *)parameter_gradients, &error);
    if (!status) status = submit(&call, &error);
    return kw_context_report(layer->context, status, &error);
}
