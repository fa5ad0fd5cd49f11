/* The processes, or ranks, that share a context's work. libkernweld_mpi brings the transport.
 *
 * Every exchange starts with a vote on whether all is well. A rank that fails, wherever it is, just
 * unwinds and casts its failure in one vote. The others hear of it at their next exchange, which
 * then fails as any step might. So no rank is left waiting, and operations need no error paths of
 * their own. */
#ifndef KW_RUNTIME_PEERS_H
#define KW_RUNTIME_PEERS_H

#include <stdbool.h>

#include "base/memory.h"

/* Merges `count` items of `size` bytes into as many. Which of the two is which must not matter. */
typedef void kw_merge(void *into, const void *other, int64_t count, int64_t size);

/* For items of any length. The first suits what one rank fills in, and the others leave zeroed. */
kw_merge kw_merge_bits, kw_add_i64, kw_add_f64, kw_add_f32;

typedef struct kw_peers kw_peers;

struct kw_peers {
    int32_t rank, count;
    kw_memory *memory;
    /* Both are in place, on the host, and leave every rank the same. */
    kw_status (*fold)(kw_peers *self, void *items, int64_t count, int64_t size, kw_merge *merge,
                      kw_error *error);
    kw_status (*broadcast)(kw_peers *self, void *data, int64_t bytes, int32_t from,
                           kw_error *error);
    void (*close)(kw_peers *self);
    kw_error verdict; /* the failure that a vote in this call has made known to all */
};

/* The exchanges. NULL stands for a lone process, for which they do nothing. */

kw_status kw_peers_fold(kw_peers *peers, void *items, int64_t count, int64_t size, kw_merge *merge,
                        kw_error *error);
kw_status kw_peers_broadcast(kw_peers *peers, void *data, int64_t bytes, int32_t from,
                             kw_error *error);

/* Leaves in `*least` the least of all ranks'. */
kw_status kw_peers_least(kw_peers *peers, int64_t *least, kw_error *error);

enum { KW_MOST_FACTS = 6 };

/* What all ranks must have alike, before they exchange anything whose size depends on it. */
typedef struct kw_agenda {
    const char *call;
    struct {
        const char *name;
        int64_t value;
    } facts[KW_MOST_FACTS]; /* up to the first without a name */
    const char *rest;       /* such as "the options"... */
    uint64_t digest;        /* ...and their hash */
} kw_agenda;

/* A rank's rows among those of all ranks. */
typedef struct kw_shard {
    int64_t first, total;
} kw_shard;

/* The first exchange of every call. */
kw_status kw_peers_meet(kw_peers *peers, const kw_agenda *agenda, int64_t rows, kw_shard *shard,
                        kw_error *error);

/* Ends a call that came to `status` here, and returns what it came to on all ranks. */
kw_status kw_peers_conclude(kw_peers *peers, kw_status status, kw_error *error);

/* The same outside any call: it fails the others' calls until they have all come here too. */
kw_status kw_peers_await(kw_peers *peers, kw_status status, kw_error *error);

#endif
