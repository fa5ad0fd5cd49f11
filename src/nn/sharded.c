#include "nn/sharded.h"

#include <string.h>

#include "base/hash.h"
#include "nn/batches.h"
#include "nn/step.h"

/* What follows the gradient in a step's exchange. */
enum { LOSS, BAD_GRADIENTS, NOTES };

static uint64_t digest_of(const kw_net *net, const kw_train_options *options) {
    const kw_descent descent = kw_descent_of(options);
    const double reals[] = {descent.learning_rate, descent.momentum, descent.beta2, descent.epsilon,
                            descent.weight_decay};
    const int64_t words[] = {(int64_t)net->options.seed,
                             net->options.precision,
                             net->optimizer,
                             net->row,
                             options->loss,
                             options->optimizer,
                             options->shuffle != 0,
                             net->mlp && net->mlp_shape.half};
    uint64_t digest = kw_hash_text(0, net->description);
    for (int i = 0; i < KW_COUNT_OF(reals); i++)
        digest = kw_hash_real(digest, reals[i]);
    for (int i = 0; i < KW_COUNT_OF(words); i++)
        digest = kw_hash(digest, (uint64_t)words[i]);
    return digest;
}

kw_shard kw_net_meet(kw_net *net, kw_algebra *algebra, const char *call,
                     const kw_train_options *options, int64_t rows) {
    kw_shard shard = {0, rows};
    kw_peers *peers = kw_context_peers(net->context);
    if (peers) kw_net_settle(net, algebra);
    if (!peers || algebra->status) return shard;
    const kw_agenda agenda = {call,
                              {{"a sample's size", kw_sample_count(&net->chain.in)},
                               {"the count of parameters", net->chain.parameter_count},
                               {"the count of steps taken", net->ledger.steps},
                               {"the count of epochs done", net->epoch},
                               {"epochs", options->epochs},
                               {"batch_size", options->batch_size}},
                              "the layers, the seed or the options",
                              digest_of(net, options)};
    algebra->status = kw_peers_meet(peers, &agenda, rows, &shard, algebra->error);
    if (!algebra->status && shard.total == 0)
        algebra->status = kw_fail(algebra->error, KW_INVALID, "no rank has any samples");
    return shard;
}

static void broadcast(kw_algebra *algebra, void *data, int64_t bytes) {
    if (!algebra->status)
        algebra->status =
            kw_peers_broadcast(kw_context_peers(algebra->context), data, bytes, 0, algebra->error);
}

static void follow(kw_algebra *algebra, const kw_buffer *vector, kw_buffer *room) {
    kw_view near = vector->view;
    near.on_device = false;
    near.data = kw_reserve(algebra, KW_ON_HOST, room, kw_view_bytes(&near));
    kw_move(algebra, &near, &vector->view);
    broadcast(algebra, near.data, kw_view_bytes(&near));
    kw_move(algebra, &vector->view, &near);
}

void kw_net_follow_first_rank(kw_net *net, kw_algebra *algebra) {
    kw_buffer room = {0};
    follow(algebra, &net->parameters, &room);
    net->repack = true;
    for (int i = 0; i < 2; i++) {
        kw_scaling *scaling = &net->scaling[i];
        follow(algebra, &net->moments[i], &room);
        follow(algebra, &scaling->offset, &room);
        follow(algebra, &scaling->scale, &room);
        broadcast(algebra, &scaling->has_offset, sizeof scaling->has_offset);
        broadcast(algebra, &scaling->has_scale, sizeof scaling->has_scale);
    }
    kw_buffer_destroy(algebra->device, &room);
}

kw_share kw_share_open(kw_algebra *algebra, const kw_view samples[2], kw_shard shard,
                       bool shuffles) {
    kw_share share = {shard, .shuffles = shuffles};
    for (int end = KW_INPUTS; end <= KW_OUTPUTS; end++) {
        share.all[end].view = samples[end];
        if (algebra->status || !shuffles || !samples[end].on_device) continue;
        algebra->status = kw_buffer_create(algebra->device, KW_ON_HOST, &samples[end],
                                           &share.all[end], algebra->error);
        kw_move(algebra, &share.all[end].view, &samples[end]);
    }
    return share;
}

void kw_share_close(kw_share *share, kw_device *device) {
    kw_buffer *buffers[] = {&share->all[0],    &share->all[1], &share->picked[0],
                            &share->picked[1], &share->places, &share->sums};
    for (int i = 0; i < KW_COUNT_OF(buffers); i++)
        kw_buffer_destroy(device, buffers[i]);
}

static kw_view pick(kw_share *share, kw_algebra *algebra, kw_end end, const int64_t *rows,
                    int64_t count) {
    const kw_view *all = &share->all[end].view;
    const kw_view slice = kw_view_slice(all, share->shuffles ? 0 : rows[0], count);
    if (!share->shuffles) return slice;
    kw_view batch = kw_view_dense(NULL, all->type, all->rank, slice.shape);
    batch.data = kw_reserve(algebra, KW_ON_HOST, &share->picked[end], kw_view_bytes(&batch));
    if (!algebra->status)
        kw_gather_on_host(
            &batch, all,
            &(kw_gather_job){.rows = count, .row_bytes = kw_view_bytes(&batch) / count}, rows);
    return batch;
}

static kw_findings find_own_gradients(kw_share *share, kw_net *net, kw_algebra *algebra,
                                      const kw_train_options *options, uint64_t key, int64_t first,
                                      int64_t rows) {
    int64_t *places =
        (int64_t *)kw_reserve(algebra, KW_ON_HOST, &share->places, 2 * rows * KW_SIZE_OF(int64_t));
    if (algebra->status) return (kw_findings){0};
    int64_t *own = places + rows, count = 0;
    for (int64_t i = 0; i < rows; i++) {
        places[count] = i;
        own[count] =
            (share->shuffles ? kw_permuted(key, share->shard.total, first + i) : first + i) -
            share->shard.first;
        count += own[count] >= 0 && own[count] < share->all->view.shape[0];
    }
    if (count == 0) return (kw_findings){0};
    const kw_view batch[] = {pick(share, algebra, KW_INPUTS, own, count),
                             pick(share, algebra, KW_OUTPUTS, own, count)};
    return kw_find_gradients(net, algebra, options, batch, places);
}

static void scale(const kw_view *vector, double factor) {
    for (int64_t i = 0; vector->type == KW_F32 && i < vector->shape[0]; i++)
        ((float *)vector->data)[i] *= (float)factor;
    for (int64_t i = 0; vector->type == KW_F64 && i < vector->shape[0]; i++)
        ((double *)vector->data)[i] *= factor;
}

void kw_share_step(kw_share *share, kw_net *net, kw_algebra *algebra,
                   const kw_train_options *options, uint64_t key, int64_t first, int64_t rows) {
    const int64_t count = net->chain.parameter_count, size = kw_type_size(algebra->type);
    const kw_view gradients =
        kw_vector_at(algebra, kw_net_vector(net, algebra, &net->gradients), count);
    const kw_findings own = find_own_gradients(share, net, algebra, options, key, first, rows);
    char *room = kw_reserve(algebra, KW_ON_HOST, &share->sums, (count + NOTES) * size);
    if (algebra->status) return;
    const kw_view sums = kw_view_dense(room, algebra->type, 1, &count);
    const kw_view sent = kw_view_dense(room + count * size, algebra->type, 1, (int64_t[]){NOTES});

    const double part = (double)own.rows / (double)rows;
    double notes[NOTES] = {own.loss * part, own.bad_gradient};
    const kw_view kept = kw_view_dense(notes, KW_F64, 1, sent.shape);
    kw_view_copy(&sent, &kept);
    if (own.rows > 0 && !own.bad_gradient) {
        kw_move(algebra, &sums, &gradients);
        scale(&sums, part);
    } else {
        memset(room, 0, (size_t)(count * size));
    }
    if (!algebra->status)
        algebra->status =
            kw_peers_fold(kw_context_peers(net->context), room, count + NOTES, size,
                          algebra->type == KW_F64 ? kw_add_f64 : kw_add_f32, algebra->error);
    kw_view_copy(&kept, &sent);
    kw_move(algebra, &gradients, &sums);
    kw_follow_gradients(
        net, algebra, options,
        &(kw_findings){rows, notes[LOSS], .bad_gradient = notes[BAD_GRADIENTS] > 0});
    kw_net_settle(net, algebra);
}
