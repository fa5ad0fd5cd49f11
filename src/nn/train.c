/* Training: one step, and a whole fit. */
#include "nn/batches.h"
#include "nn/sharded.h"
#include "nn/step.h"

/* A fused fit reads the ledger this often, so that the GPU is never far behind the progress. */
enum { STEPS_IN_FLIGHT = 64 };

/* Another kind of optimiser cannot use these moments. */
static void ready_optimizer(kw_net *net, kw_algebra *algebra, kw_optimizer optimizer) {
    for (int i = 0; i < 2; i++)
        kw_net_vector(net, algebra, &net->moments[i]);
    if ((optimizer == KW_MOMENTUM) != (net->optimizer == KW_MOMENTUM)) {
        kw_net_settle(net, algebra);
        for (int i = 0; i < 2; i++)
            kw_clear(algebra, &net->moments[i].view);
        if (algebra->status) return;
        net->ledger.steps = 0;
        kw_net_ledger_changed(net);
    }
    net->optimizer = optimizer;
}

typedef struct train_task {
    kw_task task;
    kw_net *net;
    kw_train_options options;
    kw_view samples[2];
    double *loss;   /* of a step; or NULL */
    kw_view losses; /* of a fit; or without data */
} train_task;

static kw_status run_step(kw_task *task, kw_device *device, kw_error *error) {
    const train_task *self = (train_task *)task;
    kw_net *net = self->net;
    kw_algebra algebra = kw_net_algebra(net, error);
    kw_progress_start(device->host.progress, 0);
    kw_context_set_explanation(net->context, "%s", net->explanation);
    const int64_t rows = self->samples->shape[0];
    const kw_shard shard = kw_net_meet(net, &algebra, "a step", &self->options, rows);
    ready_optimizer(net, &algebra, self->options.optimizer);
    if (kw_context_peers(net->context)) {
        kw_share share = kw_share_open(&algebra, self->samples, shard, false);
        kw_share_step(&share, net, &algebra, &self->options, 0, 0, shard.total);
        kw_share_close(&share, device);
    } else {
        kw_take_step(net, &algebra, &self->options, self->samples, self->loss);
    }
    if (algebra.status == KW_INVALID && self->options.loss == KW_CROSS_ENTROPY) {
        kw_algebra inquiry = kw_net_algebra(net, error); /* a bad label is the better message */
        kw_check_labels(&inquiry, &self->samples[KW_OUTPUTS], kw_sample_last(&net->chain.out));
        if (inquiry.status) return inquiry.status;
    }
    if (!algebra.status && self->loss) *self->loss = net->ledger.loss;
    return algebra.status;
}

/* Where a fit's batches come from: the feeds, or with ranks the share. */
typedef struct supply {
    int64_t total;
    kw_feed feeds[2];
    kw_share share;
} supply;

/* Runs the rest of the network's epoch, and returns its mean loss. */
static double run_epoch(const train_task *self, kw_algebra *algebra, supply *samples,
                        int64_t progress_part) {
    kw_net *net = self->net;
    kw_progress *progress = algebra->device->host.progress;
    const int64_t total = samples->total;
    kw_feed *feeds = samples->feeds;
    const uint64_t key = kw_net_key(net, KW_DRAW_ORDER, net->epoch);
    net->ledger.rows = 0;
    net->ledger.loss_sum = 0;
    kw_net_ledger_changed(net);
    int64_t done = progress->done;
    for (int64_t first = net->row, step = 1; first < total && !algebra->status; step++) {
        const int64_t rows = kw_min(self->options.batch_size, total - first);
        algebra->status = kw_progress_check(progress, algebra->error);
        if (kw_context_peers(net->context)) {
            kw_share_step(&samples->share, net, algebra, &self->options, key, first, rows);
        } else {
            const kw_view batch[] = {kw_feed_take(algebra, &feeds[KW_INPUTS], key, first, rows),
                                     kw_feed_take(algebra, &feeds[KW_OUTPUTS], key, first, rows)};
            kw_take_step(net, algebra, &self->options, batch, step % STEPS_IN_FLIGHT == 0);
        }
        first += rows;
        progress->done = done += rows * progress_part;
    }
    kw_net_settle(net, algebra);
    if ((net->row += net->ledger.rows) == total) {
        net->epoch++;
        net->row = 0;
    }
    return net->ledger.loss_sum / (double)net->ledger.rows;
}

static kw_status run_fit(kw_task *task, kw_device *device, kw_error *error) {
    const train_task *self = (train_task *)task;
    const kw_train_options *options = &self->options;
    kw_net *net = self->net;
    kw_algebra algebra = kw_net_algebra(net, error);
    const kw_shard shard = kw_net_meet(net, &algebra, "a fit", options, self->samples->shape[0]);
    if (algebra.status) return algebra.status;
    const int64_t total = shard.total;
    if (net->row >= total) net->row = 0; /* these are other samples */
    const int64_t part = kw_progress_in_parts(
        device->host.progress, kw_max(0, kw_size_product(options->epochs, total) - net->row));
    kw_context_set_explanation(net->context, "%s", net->explanation);
    kw_net_settle(net, &algebra);
    if (options->loss == KW_CROSS_ENTROPY)
        kw_check_labels(&algebra, &self->samples[KW_OUTPUTS], kw_sample_last(&net->chain.out));
    if (algebra.status || options->epochs == 0) return algebra.status;

    ready_optimizer(net, &algebra, options->optimizer);
    const bool shuffles = options->shuffle && (options->batch_size < total || net->row);
    supply samples = {.total = total};
    if (kw_context_peers(net->context)) {
        kw_net_follow_first_rank(net, &algebra);
        samples.share = kw_share_open(&algebra, self->samples, shard, shuffles);
    } else {
        for (int end = KW_INPUTS; end <= KW_OUTPUTS; end++)
            samples.feeds[end] = kw_feed_open(&algebra, &self->samples[end], shuffles);
    }
    for (int64_t epoch = 0; epoch < options->epochs && !algebra.status; epoch++) {
        double loss = run_epoch(self, &algebra, &samples, part);
        if (!self->losses.data) continue;
        const kw_view to = kw_view_slice(&self->losses, epoch, 1);
        const kw_view from = kw_view_dense(&loss, KW_F64, 1, to.shape);
        kw_move(&algebra, &to, &from);
    }
    for (int end = KW_INPUTS; end <= KW_OUTPUTS; end++)
        kw_feed_close(&samples.feeds[end], device);
    kw_share_close(&samples.share, device);
    return algebra.status;
}

static kw_status check(train_task *call, const kw_array *x, const kw_array *y,
                       const kw_train_options *options, kw_error *error) {
    kw_status status = kw_context_enter(call->net->context, error);
    if (!status) status = kw_train_options_read(&call->options, options, error);
    return status ? status
                  : kw_net_check_samples(call->net, x, y, call->options.loss, call->samples, error);
}

kw_status kw_net_step(kw_net *net, const kw_array *x, const kw_array *y,
                      const kw_train_options *options, double *loss) {
    if (!net) return KW_INVALID;
    kw_error error;
    train_task call = {.net = net, .loss = loss};
    kw_status status = check(&call, x, y, options, &error);
    if (!status) status = kw_net_run(net, &call.task, run_step, x, y, &error);
    return kw_context_conclude(net->context, status, &error);
}

static kw_status submit_fit(train_task *call, const kw_array *x, const kw_array *y,
                            kw_array *losses, kw_error *error) {
    kw_context *context = call->net->context;
    const kw_view like = {.rank = 1, .shape = {call->options.epochs}};
    if (losses && kw_check_result(context, losses, "losses", &like, (const kw_array *[]){x, y}, 2,
                                  &call->losses, error))
        return KW_INVALID;
    train_task *self = kw_task_create(&context->memory, sizeof *self, run_fit, 4, error);
    if (!self) return KW_NO_MEMORY;
    call->task = self->task;
    *self = *call;
    kw_task_use(&self->task, &self->net->resource, KW_UPDATES);
    kw_task_use_array(&self->task, x, KW_READS);
    kw_task_use_array(&self->task, y, KW_READS);
    kw_task_use_array(&self->task, losses, KW_OVERWRITES);
    kw_queue_submit(&context->queue, &self->task);
    return KW_OK;
}

kw_status kw_net_fit(kw_net *net, const kw_array *x, const kw_array *y,
                     const kw_train_options *options, kw_array *losses) {
    if (!net) return KW_INVALID;
    kw_error error;
    train_task call = {.net = net};
    kw_status status = check(&call, x, y, options, &error);
    if (!status) status = submit_fit(&call, x, y, losses, &error);
    return kw_context_conclude(net->context, status, &error);
}
