/* A result over some of the rows, on the host, that merges with those over the others: those of
 * other blocks, or of other ranks. */
#ifndef KW_OPS_PARTIAL_H
#define KW_OPS_PARTIAL_H

#include "runtime/peers.h"
#include "runtime/transfer.h"

/* Lists of these rank by value, then by index, and end in any that are missing. */
typedef struct kw_ranked {
    double value;
    int64_t index;
} kw_ranked;

/* An item is one list, with the least first. */
kw_merge kw_merge_least_first;

typedef struct kw_partial {
    kw_buffer memory;
    kw_view values, indices; /* f64, and i64 from KW_REDUCE_ARGMIN on */
    int64_t count, size;     /* of the items */
    kw_merge *merge;
} kw_partial;

/* With the shape of `like`, whose last axis is k if the reduction has one. Destroy it in any case.
 */
kw_status kw_partial_create(kw_device *device, kw_reduction reduction, const kw_view *like,
                            kw_partial *self, kw_error *error);
void kw_partial_destroy(kw_device *device, kw_partial *self);

/* Adds to its indices, which then count from `first`. */
void kw_partial_renumber(const kw_partial *self, int64_t first);

void kw_partial_merge(const kw_partial *into, const kw_partial *other);

/* Merges those of all ranks. */
kw_status kw_partial_share(const kw_partial *self, kw_peers *peers, kw_error *error);

/* Either may be NULL. */
kw_status kw_partial_deliver(kw_device *device, const kw_partial *self, const kw_view *values,
                             const kw_view *indices, kw_error *error);

#endif
