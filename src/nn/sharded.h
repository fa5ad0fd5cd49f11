/* Training on samples that are divided among ranks. The batches are those of one process with all
 * the samples: each rank takes its own members of a batch, and the ranks add their gradients. */
#ifndef KW_NN_SHARDED_H
#define KW_NN_SHARDED_H

#include "nn/net.h"

/* kw_peers_meet for a call on the network with `rows` samples here, and at least one in all. */
kw_shard kw_net_meet(kw_net *net, kw_algebra *algebra, const char *call,
                     const kw_train_options *options, int64_t rows);

/* Gives every rank the parameters, moments and scalings of rank 0. */
void kw_net_follow_first_rank(kw_net *net, kw_algebra *algebra);

/* This rank's samples and targets, and room for a step. All is on the host. */
typedef struct kw_share {
    kw_shard shard;
    bool shuffles;
    kw_buffer all[2], picked[2];
    kw_buffer places; /* in the batch, and then among this rank's rows */
    kw_buffer sums;
} kw_share;

kw_share kw_share_open(kw_algebra *algebra, const kw_view samples[2], kw_shard shard,
                       bool shuffles);

/* Accepts a zeroed one. */
void kw_share_close(kw_share *share, kw_device *device);

/* Steps on some rows, counted through all ranks, of the order that `key` picks. It waits. */
void kw_share_step(kw_share *share, kw_net *net, kw_algebra *algebra,
                   const kw_train_options *options, uint64_t key, int64_t first, int64_t rows);

#endif
