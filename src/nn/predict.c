/* Running a network without training it: predictions, streams, the loss and the inputs' gradient.
 */
#include <inttypes.h>

#include "nn/batches.h"
#include "nn/sharded.h"
#include "runtime/options.h"

/* Samples go in chunks with about this much working memory: within a cache, or enough for a GPU. */
#define HOST_CHUNK_BYTES (8 * KW_MIB)
#define DEVICE_CHUNK_BYTES (256 * KW_MIB)

static const kw_predict_options default_options = {.size = sizeof default_options};

void kw_predict_options_init(kw_predict_options *options, int64_t size) {
    kw_options_init(options, size, &default_options);
}

typedef struct query query;

/* Deals with some rows of the query's arrays. */
typedef void chunk_body(query *self, kw_algebra *algebra, int64_t first, int64_t rows);

struct query {
    kw_task task;
    kw_net *net;
    kw_view x, y, result; /* y has no data if there is none */
    int64_t stream;
    kw_loss_kind loss;
    double loss_sum;
};

/* The layers' outputs. A fused network puts them in `like` if they fit there as they are. */
static char *run_layers(kw_net *net, kw_algebra *algebra, const kw_view *x, const kw_view *like) {
    char *inputs = kw_net_load_inputs(net, algebra, x);
    if (!net->mlp) {
        kw_chain_bind(&net->chain, net->parameters.view.data, NULL);
        return kw_chain_forward(&net->chain, &(kw_pass){algebra, .rows = x->shape[0]}, inputs,
                                false);
    }
    char *out = kw_net_place_outputs(net, algebra, like);
    const kw_mlp_inference job = {kw_net_mlp_batch(net, algebra, x->shape[0], inputs),
                                  (float *)out};
    if (algebra->status) return out;
    algebra->status =
        algebra->device->table->mlp->infer(algebra->device, net->mlp, &job, algebra->error);
    net->repack = algebra->status;
    if (net->mlp_shape.half) kw_net_settle(net, algebra);
    return out;
}

static void predict_chunk(query *self, kw_algebra *algebra, int64_t first, int64_t rows) {
    const kw_view x = kw_view_slice(&self->x, first, rows);
    const kw_view out = kw_view_slice(&self->result, first, rows);
    kw_net_deliver(self->net, algebra, &out, run_layers(self->net, algebra, &x, &out));
}

static void evaluate_chunk(query *self, kw_algebra *algebra, int64_t first, int64_t rows) {
    kw_net *net = self->net;
    const kw_view x = kw_view_slice(&self->x, first, rows);
    const kw_view y = kw_view_slice(&self->y, first, rows);
    const kw_view like = kw_samples_at(algebra, NULL, rows, &net->chain.out);
    const int64_t columns = kw_sample_last(&net->chain.out);
    char *out = run_layers(net, algebra, &x, &like);
    char *targets = kw_net_load_targets(net, algebra, &y, self->loss);
    kw_loss_run(algebra, &net->loss,
                &(kw_loss_job){self->loss, kw_view_count(&like) / columns, columns, out, targets,
                               net->findings.view.data, NULL});
    double mean = 0;
    kw_fetch(algebra, &mean, net->findings.view.data, 1);
    self->loss_sum += mean * (double)rows;
}

/* Carries a gradient through one of the two scalings. NULL is a gradient of ones. */
static void scale_gradient(kw_net *net, kw_algebra *algebra, kw_end end, const kw_view *to,
                           const kw_view *from) {
    const kw_view scale =
        kw_scaling_view(algebra, &net->scaling[end].scale, to->shape[to->rank - 1]);
    const int site = end == KW_INPUTS ? KW_SITE_X_GRADIENT : KW_SITE_OUT_GRADIENT;
    kw_compute(algebra, &net->sites[site], to,
               &(kw_rule){end == KW_INPUTS ? "g / scale" : "g * scale",
                          .inputs = {{"g", from, 1}, {"scale", &scale, 0}}});
}

static void gradient_chunk(query *self, kw_algebra *algebra, int64_t first, int64_t rows) {
    kw_net *net = self->net;
    kw_chain *chain = &net->chain;
    const kw_pass pass = {algebra, .rows = rows};
    const kw_view x = kw_view_slice(&self->x, first, rows);
    const kw_view given = self->y.data ? kw_view_slice(&self->y, first, rows) : self->y;
    const kw_view result = kw_view_slice(&self->result, first, rows);
    kw_chain_bind(chain, net->parameters.view.data, NULL);
    kw_chain_forward(chain, &pass, kw_net_load_inputs(net, algebra, &x), true);
    const kw_view dy = kw_samples_at(algebra, chain->gradients[0], rows, &chain->out);
    scale_gradient(net, algebra, KW_OUTPUTS, &dy, given.data ? &given : NULL);
    const kw_view dx =
        kw_samples_at(algebra, kw_chain_backward(chain, &pass, true), rows, &chain->in);
    scale_gradient(net, algebra, KW_INPUTS, &result, &dx);
}

static kw_status in_chunks(query *self, kw_algebra *algebra, chunk_body *body, bool fused) {
    kw_net *net = self->net;
    kw_progress *progress = algebra->device->host.progress;
    const kw_chain *chain = &net->chain;
    const int64_t row_bytes =
        fused ? (kw_sample_count(&chain->in) + kw_sample_count(&chain->out)) * KW_SIZE_OF(float)
              : kw_chain_row_bytes(chain);
    const int64_t room =
        kw_device_has_own_memory(algebra->device) ? DEVICE_CHUNK_BYTES : HOST_CHUNK_BYTES;
    const int64_t chunk = kw_max(1, room / row_bytes);
    const int64_t total = self->x.shape[0];
    const int64_t part = kw_progress_in_parts(progress, total);
    kw_context_set_explanation(net->context, "%s", net->explanation);
    kw_net_settle(net, algebra);
    for (int64_t first = 0; first < total && !algebra->status; first += chunk) {
        const int64_t rows = kw_min(chunk, total - first);
        if (!(algebra->status = kw_progress_check(progress, algebra->error)))
            body(self, algebra, first, rows);
        progress->done = (first + rows) * part;
    }
    return algebra->status;
}

static kw_status run_predict(kw_task *task, kw_device *device, kw_error *error) {
    (void)device;
    query *self = (query *)task;
    kw_algebra algebra = kw_net_algebra(self->net, error);
    return in_chunks(self, &algebra, predict_chunk, self->net->mlp);
}

static kw_status run_gradient(kw_task *task, kw_device *device, kw_error *error) {
    (void)device;
    query *self = (query *)task;
    kw_algebra algebra = kw_net_algebra(self->net, error);
    return in_chunks(self, &algebra, gradient_chunk, false);
}

static kw_status run_evaluate(kw_task *task, kw_device *device, kw_error *error) {
    (void)device;
    query *self = (query *)task;
    kw_algebra algebra = kw_net_algebra(self->net, error);
    kw_train_options options;
    kw_train_options_init(&options, sizeof options);
    options.loss = self->loss;
    const kw_shard shard =
        kw_net_meet(self->net, &algebra, "an evaluation", &options, self->x.shape[0]);
    if (self->loss == KW_CROSS_ENTROPY)
        kw_check_labels(&algebra, &self->y, kw_sample_last(&self->net->chain.out));
    in_chunks(self, &algebra, evaluate_chunk, self->net->mlp);
    if (!algebra.status)
        algebra.status = kw_peers_fold(kw_context_peers(self->net->context), &self->loss_sum, 1,
                                       sizeof self->loss_sum, kw_add_f64, error);
    double mean = self->loss_sum / (double)shard.total;
    const kw_view from = kw_view_dense(&mean, KW_F64, 0, NULL);
    kw_move(&algebra, &self->result, &from);
    return algebra.status;
}

/* ---- Streams -------------------------------------------------------------------------------- */

/* The features of one time step, at either end. */
static kw_sample step_of(const kw_chain *chain, kw_end end) {
    if (end == KW_OUTPUTS) return (kw_sample){1, .shape = {kw_sample_last(&chain->out)}};
    return (kw_sample){1, .shape = {chain->in.rank == 2 ? chain->in.shape[1] : 1}};
}

static kw_status check_streams(const kw_chain *chain, kw_error *error) {
    bool streams = chain->row_state > 0 && chain->in.rank <= 2;
    for (int i = 0; i < chain->count; i++) {
        const kw_module *module = &chain->modules[i];
        streams &= module->kind != &kw_conv_kind && module->kind != &kw_pool_kind &&
                   !(module->kind == &kw_flatten_kind && module->in.rank > 1);
    }
    if (streams) return KW_OK;
    return kw_fail(error, KW_INVALID,
                   "a stream needs an LSTM, and no convolution, pooling or flattening of steps");
}

static void start_stream(kw_net *net, kw_algebra *algebra, int64_t rows) {
    net->stream_rows = -1;
    if (!net->stream.context) {
        const int64_t shape[] = {1, step_of(&net->chain, KW_INPUTS).shape[0]};
        algebra->status = kw_chain_init(&net->stream, net->context, net->description, 2, shape,
                                        algebra->type, algebra->error);
        if (algebra->status) kw_chain_destroy(&net->stream);
    }
    kw_reserve(algebra, KW_ON_DEVICE, &net->stream_state,
               kw_size_product(rows, net->chain.row_state * kw_type_size(algebra->type)));
    kw_clear(algebra, &net->stream_state.view);
    if (!algebra->status) net->stream_rows = rows;
}

static kw_status run_stream(kw_task *task, kw_device *device, kw_error *error) {
    const query *self = (query *)task;
    kw_net *net = self->net;
    kw_algebra algebra = kw_net_algebra(net, error);
    const int64_t rows = self->x.shape[0];
    kw_progress_start(device->host.progress, 0);
    if (self->stream == KW_STREAM_START) start_stream(net, &algebra, rows);
    if (algebra.status) return algebra.status;
    if (net->stream_rows < 0)
        return kw_fail(error, KW_INVALID, "there is no stream to continue: start one first");
    if (net->stream_rows != rows)
        return kw_fail(error, KW_INVALID, "x has %" PRId64 " rows, but the stream has %" PRId64,
                       rows, net->stream_rows);
    if (rows == 0) return KW_OK;
    const kw_buffer state = net->stream_state;
    const int64_t count = rows * net->chain.row_state;
    char *next = kw_reserve(&algebra, KW_ON_DEVICE, &net->next_stream_state,
                            count * kw_type_size(algebra.type));
    const kw_view to = kw_vector_at(&algebra, next, count),
                  from = kw_vector_at(&algebra, state.view.data, count);
    kw_move(&algebra, &to, &from);
    const kw_pass pass = {&algebra, rows, .state = next, .keeps_state = true};
    kw_chain_bind(&net->stream, net->parameters.view.data, NULL);
    char *x = kw_net_load_inputs(net, &algebra, &self->x);
    kw_net_deliver(net, &algebra, &self->result, kw_chain_forward(&net->stream, &pass, x, false));
    if (algebra.status) return algebra.status;
    net->stream_state = net->next_stream_state;
    net->next_stream_state = state;
    return KW_OK;
}

/* ---- The calls ------------------------------------------------------------------------------ */

/* Checks the result, which `name` calls, and queues the query. `y` may be NULL. */
static kw_status submit(query *call, kw_task_body *body, const kw_array *x, const kw_array *y,
                        kw_array *result, const char *name, const kw_view *like, kw_error *error) {
    kw_context *context = call->net->context;
    if (kw_check_result(context, result, name, like, (const kw_array *[]){x, y}, 2, &call->result,
                        error))
        return KW_INVALID;
    query *self = kw_task_create(&context->memory, sizeof *self, body, 4, error);
    if (!self) return KW_NO_MEMORY;
    call->task = self->task;
    *self = *call;
    kw_task_use(&self->task, &self->net->resource, KW_UPDATES);
    kw_task_use_array(&self->task, x, KW_READS);
    kw_task_use_array(&self->task, y, KW_READS);
    kw_task_use_array(&self->task, result, KW_OVERWRITES);
    kw_queue_submit(&context->queue, &self->task);
    return KW_OK;
}

static kw_status predict(kw_net *net, const kw_array *x, const kw_predict_options *given,
                         kw_array *out, kw_error *error) {
    kw_predict_options options = default_options;
    if (kw_options_read(&options, given, "kw_predict_options", error)) return KW_INVALID;
    if (options.stream < KW_STREAM_NONE || options.stream > KW_STREAM_CONTINUE)
        return kw_fail(error, KW_INVALID, "stream is %" PRId64 ", but must be a KW_STREAM_ value",
                       options.stream);
    const kw_chain *chain = &net->chain;
    if (options.stream && check_streams(chain, error)) return KW_INVALID;
    const kw_sample inputs = options.stream ? step_of(chain, KW_INPUTS) : chain->in;
    const kw_sample outputs = options.stream ? step_of(chain, KW_OUTPUTS) : chain->out;
    query call = {.net = net, .stream = options.stream};
    kw_view like = kw_batch_like(-1, &inputs);
    if (kw_check_like(net->context, x, "x", &like, &call.x, error)) return KW_INVALID;
    like = kw_batch_like(call.x.shape[0], &outputs);
    return submit(&call, options.stream ? run_stream : run_predict, x, NULL, out, "out", &like,
                  error);
}

kw_status kw_net_predict(kw_net *net, const kw_array *x, const kw_predict_options *options,
                         kw_array *out) {
    if (!net) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(net->context, &error);
    if (!status) status = predict(net, x, options, out, &error);
    return kw_context_report(net->context, status, &error);
}

static kw_status evaluate(kw_net *net, const kw_array *x, const kw_array *y,
                          const kw_train_options *given, kw_array *loss, kw_error *error) {
    kw_train_options options;
    kw_view samples[2];
    kw_status status = kw_train_options_read(&options, given, error);
    if (!status) status = kw_net_check_samples(net, x, y, options.loss, samples, error);
    if (status) return status;
    query call = {
        .net = net, .x = samples[KW_INPUTS], .y = samples[KW_OUTPUTS], .loss = options.loss};
    return submit(&call, run_evaluate, x, y, loss, "loss", &(kw_view){0}, error);
}

kw_status kw_net_evaluate(kw_net *net, const kw_array *x, const kw_array *y,
                          const kw_train_options *options, kw_array *loss) {
    if (!net) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(net->context, &error);
    if (!status) status = evaluate(net, x, y, options, loss, &error);
    return kw_context_conclude(net->context, status, &error);
}

static kw_status differentiate(kw_net *net, const kw_array *x, const kw_array *out_gradient,
                               kw_array *x_gradient, kw_error *error) {
    query call = {.net = net};
    kw_view like = kw_batch_like(-1, &net->chain.in);
    if (kw_check_like(net->context, x, "x", &like, &call.x, error)) return KW_INVALID;
    like = kw_batch_like(call.x.shape[0], &net->chain.out);
    if (out_gradient &&
        kw_check_like(net->context, out_gradient, "out_gradient", &like, &call.y, error))
        return KW_INVALID;
    return submit(&call, run_gradient, x, out_gradient, x_gradient, "x_gradient", &call.x, error);
}

kw_status kw_net_input_gradient(kw_net *net, const kw_array *x, const kw_array *out_gradient,
                                kw_array *x_gradient) {
    if (!net) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(net->context, &error);
    if (!status) status = differentiate(net, x, out_gradient, x_gradient, &error);
    return kw_context_report(net->context, status, &error);
}
