/* Takes arrays through a device a block at a time. While a task works on one block, a thread lets
 * go of the last one's pages, reads the next one's, and uploads it if the device allows. For tasks
 * only. */
#ifndef KW_RUNTIME_STREAMER_H
#define KW_RUNTIME_STREAMER_H

#include "base/thread.h"
#include "runtime/transfer.h"

/* One array. Fill in the first two, and zero the rest. */
typedef struct kw_lane {
    kw_view whole;
    kw_layout layout;

    bool changes; /* with the next block */

    /* What kw_streamer_take leaves: whether the block differs from the one before, the block in the
     * caller's memory, and the same where kernels can read it. */
    bool fresh;
    kw_view block, ready;

    kw_view spent, coming; /* for the thread */
    kw_buffer rooms[2];    /* the second only if the thread uploads */
} kw_lane;

/* A lane's part in a block. No block is larger than block 0. */
typedef kw_view kw_cutter(const void *cuts, int32_t lane, int64_t block);

/* Fill in the first group, and zero the rest. */
typedef struct kw_streamer {
    kw_device *device;
    kw_lane *lanes;
    int32_t lane_count;
    int64_t blocks;
    int64_t rows;   /* of the leading axis in a block... */
    kw_cutter *cut; /* ...unless this is not NULL */
    const void *cuts;

    int64_t reserved; /* for mapped pages */
    kw_thread thread;
    bool has_thread;
    kw_error error; /* the thread's */
} kw_streamer;

/* Cuts all lanes by their leading axis, into at least one block of up to `rows`. */
kw_streamer kw_streamer_by_rows(kw_device *device, kw_lane *lanes, int32_t count, int64_t rows);

/* Blocks are taken in order, from 0, and each lasts until the next is. */
kw_status kw_streamer_take(kw_streamer *self, int64_t block, kw_error *error);

/* In any case. */
void kw_streamer_close(kw_streamer *self);

/* The most memory that a lane takes for blocks like this one. */
int64_t kw_stream_weight(const kw_device *device, const kw_view *block, kw_layout layout);

/* The memory that an operation should size its blocks for. */
int64_t kw_stream_room(const kw_device *device);

/* Whether the limit and the machine allow so much more at once. */
bool kw_stream_fits(const kw_device *device, int64_t bytes);

/* Whether a view's pages count against a limit while they are used, and are dropped after. */
static inline bool kw_stream_is_paged(const kw_device *device, const kw_view *view) {
    return view->mapped && device->host.memory->limit < INT64_MAX;
}

/* Drops them, if so. */
void kw_stream_let_go(const kw_device *device, const kw_view *view);

#endif
