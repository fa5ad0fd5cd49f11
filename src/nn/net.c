#include "nn/net.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/options.h"

static void free_net(kw_resource *resource) {
    kw_net *net = (kw_net *)resource;
    kw_device *device = net->context->device;
    if (net->mlp) device->table->mlp->destroy(device, net->mlp);
    if (net->replay) device->table->training->destroy_replay(device, net->replay);
    kw_buffer *buffers[] = {&net->parameters,   &net->gradients,         &net->device_ledger,
                            &net->stream_state, &net->next_stream_state, &net->findings};
    for (int i = 0; i < KW_COUNT_OF(buffers); i++)
        kw_buffer_destroy(device, buffers[i]);
    for (int i = 0; i < 2; i++) {
        kw_buffer_destroy(device, &net->moments[i]);
        kw_buffer_destroy(device, &net->scaling[i].offset);
        kw_buffer_destroy(device, &net->scaling[i].scale);
    }
    for (int i = 0; i < KW_DOCKS; i++) {
        kw_buffer_destroy(device, &net->docks[i].room);
        kw_sites_destroy(net->docks[i].sites, KW_COUNT_OF(net->docks[i].sites));
    }
    kw_descent_plan_destroy(&net->descent, device);
    kw_sites_destroy(net->sites, KW_COUNT_OF(net->sites));
    kw_loss_plan_destroy(&net->loss, device);
    kw_chain_destroy(&net->stream);
    kw_chain_destroy(&net->chain);
    kw_free(net->description);
    kw_free(net);
}

char *kw_net_vector(kw_net *net, kw_algebra *algebra, kw_buffer *vector) {
    if (vector->owned) return vector->view.data;
    kw_reserve(algebra, KW_ON_DEVICE, vector,
               net->chain.parameter_count * kw_type_size(algebra->type));
    kw_clear(algebra, &vector->view);
    if (algebra->status) kw_buffer_destroy(algebra->device, vector);
    return vector->view.data;
}

/* ---- The ledger ----------------------------------------------------------------------------- */

static kw_view host_ledger(kw_net *net) {
    return kw_view_dense(&net->ledger, KW_U8, 1, (int64_t[]){sizeof net->ledger});
}

kw_mlp_batch kw_net_mlp_batch(kw_net *net, kw_algebra *algebra, int64_t rows, char *x) {
    kw_mlp_batch batch = {rows, (float *)x, (float *)net->parameters.view.data, net->repack,
                          &net->ledger};
    if (!net->device_ledger.owned) return batch;
    const kw_view ours = host_ledger(net);
    if (net->ledgers == KW_HOST_LEADS) kw_move(algebra, &net->device_ledger.view, &ours);
    if (!algebra->status) net->ledgers = KW_DEVICE_LEADS;
    batch.ledger = (kw_ledger *)net->device_ledger.view.data;
    return batch;
}

static kw_status describe_fault(const kw_net *net, kw_error *error) {
    const kw_ledger *ledger = &net->ledger;
    const int64_t step = ledger->steps + 1;
    switch (ledger->fault) {
    case KW_FAULT_LABEL:
        return kw_fail(error, KW_INVALID,
                       "a label of step %" PRId64 " is not a whole number from 0 to %" PRId64, step,
                       kw_sample_last(&net->chain.out) - 1);
    case KW_FAULT_OVERFLOW:
        return kw_fail(error, KW_LIMIT,
                       "f16 overflow: an input, a weight or a layer's output is past 65504; scale "
                       "the inputs, or use f32");
    case KW_FAULT_LOSS:
        return kw_fail(error, KW_INVALID,
                       "the loss is %s at step %" PRId64 ", which was not taken; look for NaN in "
                       "the data, or lower the learning rate",
                       isnan(ledger->loss) ? "NaN" : "infinite", step);
    default:
        return kw_fail(error, KW_INVALID,
                       "a gradient is NaN or overflows at step %" PRId64 ", which was not taken; "
                       "scale the data, or lower the learning rate",
                       step);
    }
}

void kw_net_settle(kw_net *net, kw_algebra *algebra) {
    if (net->ledgers == KW_DEVICE_LEADS) {
        const kw_view ours = host_ledger(net);
        const kw_status status =
            kw_transfer(algebra->device, &ours, &net->device_ledger.view, algebra->error);
        if (status) {
            algebra->status = status;
            return;
        }
        net->ledgers = KW_LEDGERS_AGREE;
    }
    if (!net->ledger.fault) return;
    algebra->status = describe_fault(net, algebra->error);
    net->ledger.fault = KW_FAULT_NONE;
    kw_net_ledger_changed(net);
}

/* ---- What the calls share ------------------------------------------------------------------- */

kw_status kw_net_run(kw_net *net, kw_task *task, kw_task_body *body, const kw_array *x,
                     const kw_array *y, kw_error *error) {
    kw_use uses[3];
    *task = (kw_task){.body = body, .uses = uses};
    kw_task_use(task, &net->resource, KW_UPDATES);
    kw_task_use_array(task, x, KW_READS);
    kw_task_use_array(task, y, KW_READS);
    const kw_status status = kw_queue_run(&net->context->queue, task, error);
    task->uses = NULL;
    return status;
}

kw_status kw_net_check_samples(const kw_net *net, const kw_array *x, const kw_array *y,
                               kw_loss_kind loss, kw_view views[2], kw_error *error) {
    const kw_view inputs = kw_batch_like(-1, &net->chain.in);
    if (kw_check_like(net->context, x, "x", &inputs, &views[KW_INPUTS], error)) return KW_INVALID;
    const int64_t rows = views[KW_INPUTS].shape[0];
    if (rows == 0 && !kw_context_peers(net->context))
        return kw_fail(error, KW_INVALID, "x has no samples, but needs at least one");
    if (kw_check_classes(loss, kw_sample_last(&net->chain.out), error)) return KW_LIMIT;
    const kw_view targets = kw_targets_like(kw_batch_like(rows, &net->chain.out), loss);
    return kw_check_like(net->context, y,
                         loss == KW_CROSS_ENTROPY ? "y, the labels," : "y, the targets,", &targets,
                         &views[KW_OUTPUTS], error);
}

/* ---- Making one ----------------------------------------------------------------------------- */

/* As PyTorch draws them. The host does it, so they are the same on every device. */
static void draw_parameters(kw_net *net, kw_algebra *algebra) {
    const kw_chain *chain = &net->chain;
    kw_buffer host = {0};
    kw_reserve(algebra, KW_ON_HOST, &host, chain->parameter_count * KW_SIZE_OF(float));
    kw_clear(algebra, &host.view);
    float *values = (float *)host.view.data;
    const uint64_t key = kw_net_key(net, KW_DRAW_WEIGHTS, 0);
    for (int i = 0; i < chain->count && !algebra->status; i++) {
        for (int p = 0; p < chain->modules[i].parameter_count; p++) {
            const kw_parameter *parameter = &chain->modules[i].parameters[p];
            const double bound = 1 / sqrt((double)parameter->fan_in);
            for (int64_t at = parameter->offset; at < parameter->offset + parameter->count; at++)
                values[at] =
                    (float)(((double)(kw_mix(key + (uint64_t)at) >> 11) * 0x1p-52 - 1) * bound);
        }
    }
    const kw_view from = kw_view_dense(values, KW_F32, 1, &chain->parameter_count);
    const kw_view to = kw_vector_at(algebra, kw_net_vector(net, algebra, &net->parameters),
                                    chain->parameter_count);
    kw_move(algebra, &to, &from);
    kw_buffer_destroy(algebra->device, &host);
}

kw_view kw_scaling_view(const kw_algebra *algebra, const kw_buffer *vector, int64_t columns) {
    char *end = vector->view.data + vector->view.shape[0];
    kw_view view = kw_vector_at(algebra, end - columns * KW_SIZE_OF(double), columns);
    view.type = KW_F64;
    return view;
}

static void fill(kw_algebra *algebra, kw_buffer *vector, int64_t count, double value) {
    kw_view from = kw_view_dense(&value, KW_F64, 1, &count);
    from.strides[0] = 0;
    if (!kw_reserve(algebra, KW_ON_DEVICE, vector, count * KW_SIZE_OF(double))) return;
    const kw_view to = kw_scaling_view(algebra, vector, count);
    kw_move(algebra, &to, &from);
}

/* Fuses the network if the device agrees, and says how it will run. */
static void choose_path(kw_net *net, kw_algebra *algebra) {
    if (algebra->status) return;
    kw_device *device = algebra->device;
    kw_error refusal;
    kw_status status = KW_UNSUPPORTED;
    if (net->chain.type != KW_F32 || !kw_chain_as_mlp(&net->chain, &net->mlp_shape)) {
        kw_error_format(&refusal, status,
                        "only up to %d dense layers with built-in activations are fused, in f32 or "
                        "f16",
                        KW_MOST_MLP_LAYERS);
    } else if (!device->table->mlp) {
        kw_error_format(&refusal, status, "%s fuses no networks", device->name);
    } else {
        net->mlp_shape.half = net->options.precision == 16;
        status = device->table->mlp->create(device, &net->mlp_shape, &net->mlp, &refusal);
    }
    if (status) net->mlp = NULL;
    if (status == KW_UNSUPPORTED) {
        (void)snprintf(net->explanation, sizeof net->explanation,
                       "network: layer by layer in %s; %.400s", kw_type_name(net->chain.type),
                       refusal.message);
    } else if (status) {
        algebra->status = status;
        *algebra->error = refusal;
    } else {
        (void)snprintf(net->explanation, sizeof net->explanation,
                       "network: %d dense layers fused in %s", net->mlp_shape.count,
                       net->mlp_shape.half ? "f16" : "f32");
        if (kw_device_has_own_memory(device))
            kw_reserve(algebra, KW_ON_DEVICE, &net->device_ledger, sizeof net->ledger);
    }
}

typedef struct start_task {
    kw_task task;
    kw_net *net;
} start_task;

static kw_status start(kw_task *task, kw_device *device, kw_error *error) {
    (void)device;
    kw_net *net = ((start_task *)task)->net;
    kw_algebra algebra = kw_net_algebra(net, error);
    draw_parameters(net, &algebra);
    for (int end = KW_INPUTS; end <= KW_OUTPUTS; end++) {
        const int64_t count = kw_sample_last(end == KW_INPUTS ? &net->chain.in : &net->chain.out);
        fill(&algebra, &net->scaling[end].offset, count, 0);
        fill(&algebra, &net->scaling[end].scale, count, 1);
    }
    kw_reserve(&algebra, KW_ON_DEVICE, &net->findings, 2 * sizeof(double));
    choose_path(net, &algebra);
    kw_context_set_explanation(net->context, "%s", net->explanation);
    return algebra.status;
}

static kw_status build(kw_net *net, const char *description, int32_t rank, const int64_t *shape,
                       kw_error *error) {
    const kw_status status = kw_chain_init(&net->chain, net->context, description, rank, shape,
                                           kw_type_for(&net->options), error);
    if (status) return status;
    if (kw_chain_check_values(&net->chain, net->options.most_values, error)) return KW_LIMIT;
    net->options.most_values = INT64_MAX; /* it is no property of the network */
    const size_t size = strlen(description) + 1;
    if (!(net->description = kw_allocate(&net->context->memory, (int64_t)size, error)))
        return KW_NO_MEMORY;
    memcpy(net->description, description, size);
    start_task first = {.net = net};
    return kw_net_run(net, &first.task, start, NULL, NULL, error);
}

static kw_status create(kw_context *context, const char *description, int32_t rank,
                        const int64_t *shape, const kw_net_options *given, kw_net **created,
                        kw_error *error) {
    if (!created) return kw_fail(error, KW_INVALID, "the place for the network is NULL");
    kw_net_options options;
    if (kw_net_options_read(&options, given, error)) return KW_INVALID;
    kw_net *net = kw_allocate(&context->memory, sizeof *net, error);
    if (!net) return KW_NO_MEMORY;
    *net = (kw_net){{.references = 1, .destroy = free_net},
                    context,
                    options,
                    .optimizer = KW_ADAM,
                    .ledger = {.loss_scale = KW_FIRST_LOSS_SCALE},
                    .ledgers = KW_HOST_LEADS,
                    .repack = true,
                    .stream_rows = -1};
    const kw_status status = build(net, description, rank, shape, error);
    if (status) {
        free_net(&net->resource);
        return status;
    }
    kw_context_retain(context);
    *created = net;
    return KW_OK;
}

kw_status kw_net_create(kw_context *context, const char *description, int32_t input_rank,
                        const int64_t *input_shape, const kw_net_options *options, kw_net **net) {
    if (net) *net = NULL;
    if (!context) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(context, &error);
    if (!status)
        status = create(context, description, input_rank, input_shape, options, net, &error);
    return kw_context_report(context, status, &error);
}

void kw_net_destroy(kw_net *net) {
    if (net) kw_context_drop(net->context, &net->resource);
}

int64_t kw_net_describe(const kw_net *net, char *description, int64_t description_size,
                        kw_net_options *options) {
    kw_text_copy(description, description_size, net ? net->description : "");
    if (net && options) {
        kw_net_options whole = net->options;
        whole.size = sizeof whole;
        kw_options_init(options, kw_min(options->size, whole.size), &whole);
    }
    return net ? (int64_t)strlen(net->description) + 1 : 1;
}

int32_t kw_net_input_shape(const kw_net *net, int64_t *shape) {
    return net ? kw_tell_shape(net->chain.in.rank, net->chain.in.shape, shape) : -1;
}

int32_t kw_net_output_shape(const kw_net *net, int64_t *shape) {
    return net ? kw_tell_shape(net->chain.out.rank, net->chain.out.shape, shape) : -1;
}
