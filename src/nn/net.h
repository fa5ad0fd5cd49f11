/* A network: a chain, and all that it has learnt. Only tasks touch what changes. */
#ifndef KW_NN_NET_H
#define KW_NN_NET_H

#include "nn/checks.h"
#include "nn/loss.h"
#include "nn/optimizer.h"

/* The two ends of a network. */
typedef enum { KW_INPUTS, KW_OUTPUTS } kw_end;

/* The layers see (value - offset) / scale. */
typedef struct kw_scaling {
    kw_buffer offset, scale; /* f64, on the device */
    bool has_offset, has_scale;
} kw_scaling;

/* One of a scaling's vectors, for values with `columns` in their last axis. A stream may have fewer
 * than the network's samples, and takes the last. */
kw_view kw_scaling_view(const kw_algebra *algebra, const kw_buffer *vector, int64_t columns);

/* Where a batch waits, if it is not fit for the layers as it is. */
typedef struct kw_dock {
    kw_buffer room;
    kw_inner_map *sites[3]; /* converting; scaling too; and that in f64 */
} kw_dock;

enum { KW_DOCK_X, KW_DOCK_Y, KW_DOCK_OUT, KW_DOCKS };

/* What a network draws random numbers for. */
enum { KW_DRAW_WEIGHTS, KW_DRAW_ORDER, KW_DRAW_DROPOUT };

struct kw_net {
    kw_resource resource;
    kw_context *context;
    kw_net_options options;
    char *description;
    kw_chain chain;
    char explanation[KW_MESSAGE_SIZE];

    /* Flat vectors on the device. All but the parameters are made when first needed. */
    kw_buffer parameters, moments[2], gradients;
    kw_scaling scaling[2];
    int64_t optimizer;  /* whose moments those are */
    int64_t epoch, row; /* where kw_net_fit goes on */

    /* A fused network on a GPU has a second ledger there, and either may be the newer. */
    kw_ledger ledger;
    kw_buffer device_ledger;
    enum { KW_LEDGERS_AGREE, KW_HOST_LEADS, KW_DEVICE_LEADS } ledgers;

    kw_mlp_shape mlp_shape;
    kw_mlp *mlp; /* NULL: it goes layer by layer */
    bool repack;
    kw_replay *replay; /* of a step; or NULL */

    kw_chain stream; /* the chain again, for one time step; made when first needed */
    kw_buffer stream_state, next_stream_state; /* they change places after each good step */
    int64_t stream_rows;                       /* -1 until one starts */

    kw_dock docks[KW_DOCKS];
    kw_loss_plan loss;
    kw_buffer findings; /* the loss, and a count of bad gradients */
    kw_descent_plan descent;
    kw_inner_map *sites[3];
};

enum { KW_SITE_CHECK, KW_SITE_OUT_GRADIENT, KW_SITE_X_GRADIENT };

static inline kw_algebra kw_net_algebra(kw_net *net, kw_error *error) {
    return kw_algebra_of(net->context, net->chain.type, error);
}

static inline uint64_t kw_net_key(const kw_net *net, int purpose, int64_t turn) {
    return kw_mix(kw_mix(kw_mix(net->options.seed) + (uint64_t)purpose) + (uint64_t)turn);
}

/* A vector with a place for each parameter, made and zeroed if it is not there yet. */
char *kw_net_vector(kw_net *net, kw_algebra *algebra, kw_buffer *vector);

/* The start of a fused job; it brings the device's ledger up to date. */
kw_mlp_batch kw_net_mlp_batch(kw_net *net, kw_algebra *algebra, int64_t rows, char *x);

/* Brings the host's ledger up to date, even after a failure. A fault in it is cleared, and becomes
 * the algebra's failure. */
void kw_net_settle(kw_net *net, kw_algebra *algebra);

/* After changing the host's ledger, which must have been settled. */
static inline void kw_net_ledger_changed(kw_net *net) {
    net->ledgers = KW_HOST_LEADS;
}

/* Runs a task that the caller keeps, and that uses the network and up to two arrays. */
kw_status kw_net_run(kw_net *net, kw_task *task, kw_task_body *body, const kw_array *x,
                     const kw_array *y, kw_error *error);

/* Checks a batch and its targets. Only a rank's part of one may be empty. */
kw_status kw_net_check_samples(const kw_net *net, const kw_array *x, const kw_array *y,
                               kw_loss_kind loss, kw_view views[2], kw_error *error);

#endif
