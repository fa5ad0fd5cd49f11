#include "nn/step.h"

#include "nn/batches.h"

/* A batch as the layers want it. */
typedef struct loaded {
    int64_t rows;
    char *x, *targets;
} loaded;

static loaded load(kw_net *net, kw_algebra *algebra, kw_loss_kind loss, const kw_view batch[2]) {
    char *x = kw_net_load_inputs(net, algebra, &batch[KW_INPUTS]);
    return (loaded){batch->shape[0], x,
                    kw_net_load_targets(net, algebra, &batch[KW_OUTPUTS], loss)};
}

/* These go around the work that each step repeats. */
static void begin_replay(kw_net *net, const kw_algebra *algebra) {
    const kw_training_table *table = algebra->device->table->training;
    if (table && table->begin_replay) table->begin_replay(algebra->device, &net->replay);
}

static void end_replay(kw_algebra *algebra) {
    const kw_training_table *table = algebra->device->table->training;
    kw_error error;
    if (!table || !table->end_replay || !table->end_replay(algebra->device, &error)) return;
    *algebra->error = error;
    algebra->status = error.status;
}

static void step_fused(kw_net *net, kw_algebra *algebra, kw_loss_kind loss, loaded batch,
                       kw_descent descent, char *first_moment) {
    const kw_mlp_step job = {kw_net_mlp_batch(net, algebra, batch.rows, batch.x),
                             loss,
                             (float *)batch.targets,
                             (float *)first_moment,
                             (float *)net->moments[1].view.data,
                             descent};
    if (algebra->status) return;
    begin_replay(net, algebra);
    algebra->status =
        algebra->device->table->mlp->step(algebra->device, net->mlp, &job, algebra->error);
    end_replay(algebra);
    net->repack = algebra->status;
}

/* Leaves the gradients, and in `findings` the loss and a count of the bad ones. */
static void run_passes(kw_net *net, const kw_pass *pass, kw_loss_kind loss, loaded batch) {
    kw_algebra *algebra = pass->algebra;
    kw_chain *chain = &net->chain;
    char *findings = net->findings.view.data;
    char *out = kw_chain_forward(chain, pass, batch.x, true);
    const int64_t columns = kw_sample_last(&chain->out);
    kw_loss_run(algebra, &net->loss,
                &(kw_loss_job){loss, batch.rows * (kw_sample_count(&chain->out) / columns), columns,
                               out, batch.targets, findings, chain->gradients[0]});
    kw_chain_backward(chain, pass, false);

    const kw_view gradients =
        kw_vector_at(algebra, net->gradients.view.data, chain->parameter_count);
    const kw_view bad = kw_tensor_at(algebra, kw_element_at(algebra, findings, 1), 0, NULL);
    kw_compute(algebra, &net->sites[KW_SITE_CHECK], &bad,
               &(kw_rule){"not (abs(g) < limit)",
                          {{"g", &gradients, 0}, {"limit", NULL, KW_GRADIENT_LIMIT}},
                          .reduction = KW_REDUCE_SUM});
}

static kw_findings find_by_layers(kw_net *net, kw_algebra *algebra, kw_loss_kind loss, loaded batch,
                                  const int64_t *places) {
    const kw_pass pass = {algebra, batch.rows, .training = true,
                          .key = kw_net_key(net, KW_DRAW_DROPOUT, net->ledger.steps),
                          .places = places};
    kw_chain_bind(&net->chain, net->parameters.view.data,
                  kw_net_vector(net, algebra, &net->gradients));
    begin_replay(net, algebra);
    run_passes(net, &pass, loss, batch);
    end_replay(algebra);
    double found[2] = {0};
    kw_fetch(algebra, found, net->findings.view.data, 2);
    return (kw_findings){batch.rows, found[0], .bad_gradient = found[1] != 0};
}

/* A step without rate or momentum changes no weight, and leaves the gradient as its first moment.
 */
static kw_findings find_fused(kw_net *net, kw_algebra *algebra, kw_loss_kind loss, loaded batch) {
    const int64_t skipped = net->ledger.skipped;
    step_fused(net, algebra, loss, batch, (kw_descent){.optimizer = KW_MOMENTUM, .epsilon = 1},
               kw_net_vector(net, algebra, &net->gradients));
    kw_net_settle(net, algebra);
    return (kw_findings){batch.rows, net->ledger.loss,
                         .bad_gradient = net->ledger.skipped > skipped};
}

kw_findings kw_find_gradients(kw_net *net, kw_algebra *algebra, const kw_train_options *options,
                              const kw_view batch[2], const int64_t *places) {
    const loaded ready = load(net, algebra, options->loss, batch);
    if (algebra->status) return (kw_findings){0};
    const kw_ledger before = net->ledger;
    const kw_findings found = net->mlp ? find_fused(net, algebra, options->loss, ready)
                                       : find_by_layers(net, algebra, options->loss, ready, places);
    if (!net->mlp && !algebra->status && !kw_ledger_enter(&net->ledger, &found, false))
        kw_net_settle(net, algebra);
    net->ledger = before;
    kw_net_ledger_changed(net);
    return found;
}

void kw_follow_gradients(kw_net *net, kw_algebra *algebra, const kw_train_options *options,
                         const kw_findings *found) {
    if (algebra->status) return;
    const kw_ledger before = net->ledger;
    kw_net_ledger_changed(net);
    if (!kw_ledger_enter(&net->ledger, found, net->mlp && net->mlp_shape.half)) return;
    const kw_descent descent = kw_descent_of(options);
    kw_descend(algebra, &net->descent,
               &(kw_descent_job){net->chain.parameter_count, net->gradients.view.data,
                                 net->parameters.view.data, net->moments[0].view.data,
                                 net->moments[1].view.data,
                                 kw_rates_at(&descent, net->ledger.steps, 1)});
    if (algebra->status) net->ledger = before;
    net->repack = true;
}

void kw_take_step(kw_net *net, kw_algebra *algebra, const kw_train_options *options,
                  const kw_view batch[2], bool waits) {
    const loaded ready = load(net, algebra, options->loss, batch);
    if (algebra->status) return;
    if (net->mlp) {
        step_fused(net, algebra, options->loss, ready, kw_descent_of(options),
                   net->moments[0].view.data);
    } else {
        const kw_findings found = find_by_layers(net, algebra, options->loss, ready, NULL);
        kw_follow_gradients(net, algebra, options, &found);
    }
    if (waits || net->ledgers != KW_DEVICE_LEADS) kw_net_settle(net, algebra);
}
