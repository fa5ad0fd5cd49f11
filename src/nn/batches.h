/* Brings the caller's samples to a network's layers, and its results back. */
#ifndef KW_NN_BATCHES_H
#define KW_NN_BATCHES_H

#include "nn/net.h"

/* The batch as the layers want it: itself, or a copy in the dock. `scaling` may be NULL. */
char *kw_batch_load(kw_algebra *algebra, kw_dock *dock, const kw_scaling *scaling,
                    const kw_view *batch);

/* The same for a network's inputs, and for its targets. */
char *kw_net_load_inputs(kw_net *net, kw_algebra *algebra, const kw_view *x);
char *kw_net_load_targets(kw_net *net, kw_algebra *algebra, const kw_view *y, kw_loss_kind loss);

/* Where results for `out` should be written, and then their way there. */
char *kw_net_place_outputs(kw_net *net, kw_algebra *algebra, const kw_view *out);
void kw_net_deliver(kw_net *net, kw_algebra *algebra, const kw_view *out, char *results);

/* All the samples or targets of a fit, kept wherever their batches are best picked. */
typedef struct kw_feed {
    kw_buffer all;
    kw_buffer picked; /* unused if the order is kept */
    bool shuffles;
} kw_feed;

kw_feed kw_feed_open(kw_algebra *algebra, const kw_view *all, bool shuffles);
void kw_feed_close(kw_feed *feed, kw_device *device);

/* Some rows of the order that `key` picks. The view lasts until the next call. */
kw_view kw_feed_take(kw_algebra *algebra, kw_feed *feed, uint64_t key, int64_t first, int64_t rows);

/* Fills `to` with the rows that `list` names, or if that is NULL, with those of the job. */
void kw_gather_on_host(const kw_view *to, const kw_view *all, const kw_gather_job *job,
                       const int64_t *list);

/* Progress in `count` equal parts. They are so long that what the operations within one add to the
 * progress does not show. Returns the length of a part. */
int64_t kw_progress_in_parts(kw_progress *progress, int64_t count);

#endif
