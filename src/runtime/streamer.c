#include "runtime/streamer.h"

#include "base/pages.h"

enum { PAGE_BYTES = 4096 };

/* Larger blocks gain nothing, and nearly every device has this much. */
static const int64_t MOST_ROOM = 1024 * KW_MIB;

/* A fault brings in its neighbours too, up to this far. */
static const int64_t FAULT_REACH = 2 * KW_MIB;

int64_t kw_stream_weight(const kw_device *device, const kw_view *block, kw_layout layout) {
    const int64_t copies = block->mapped + kw_needs_staging(device, block, layout);
    return kw_size_product(2 * copies, kw_view_bytes(block));
}

int64_t kw_stream_room(const kw_device *device) {
    return kw_min(kw_memory_spare(device->host.memory), MOST_ROOM);
}

bool kw_stream_fits(const kw_device *device, int64_t bytes) {
    return bytes <= kw_memory_spare(device->host.memory) &&
           (bytes <= MOST_ROOM / 4 || bytes <= kw_physical_memory() / 2);
}

void kw_stream_let_go(const kw_device *device, const kw_view *view) {
    if (!kw_stream_is_paged(device, view)) return;
    const kw_reach reach = kw_view_reach(view);
    kw_pages_drop(reach.first, reach.bytes);
}

kw_streamer kw_streamer_by_rows(kw_device *device, kw_lane *lanes, int32_t count, int64_t rows) {
    return (kw_streamer){device, lanes, count, kw_max(1, kw_ceil_div(lanes->whole.shape[0], rows)),
                         .rows = rows};
}

static kw_view cut(const kw_streamer *self, int32_t lane, int64_t block) {
    if (self->cut) return self->cut(self->cuts, lane, block);
    const kw_view *whole = &self->lanes[lane].whole;
    const int64_t first = block * self->rows;
    return kw_view_slice(whole, first, kw_min(self->rows, whole->shape[0] - first));
}

/* A dense view, shaped as `like`, of the start of a room. */
static kw_view within(const kw_buffer *room, const kw_view *like) {
    kw_view view = kw_view_dense(room->view.data, like->type, like->rank, like->shape);
    view.on_device = room->view.on_device;
    return view;
}

/* ---- The thread ---- */

static bool goes_up_ahead(const kw_lane *lane) {
    return lane->changes && lane->rooms[1].owned && kw_view_is_dense(&lane->coming);
}

static void drop_spent(const kw_device *device, const kw_lane *lane) {
    if (!lane->spent.data || !kw_stream_is_paged(device, &lane->spent)) return;
    const kw_reach spent = kw_view_reach(&lane->spent);
    const int64_t lead = kw_min(FAULT_REACH, spent.first - kw_view_reach(&lane->whole).first);
    kw_pages_drop(spent.first - lead, spent.bytes + lead);
}

/* A block that is scattered over its pages is left to fault them in as it is used. */
static void read_pages(const kw_view *block) {
    const kw_reach reach = kw_view_reach(block);
    if (!block->mapped || reach.bytes / 2 > kw_view_bytes(block)) return;
    kw_pages_expect(reach.first, reach.bytes);
    for (int64_t at = 0; at < reach.bytes; at += PAGE_BYTES)
        (void)((const volatile char *)reach.first)[at];
}

static void work_ahead(void *argument) {
    kw_streamer *self = argument;
    kw_device *device = self->device;
    for (const kw_lane *lane = self->lanes; lane < self->lanes + self->lane_count; lane++) {
        drop_spent(device, lane);
        if (!lane->changes || self->error.status) continue;
        read_pages(&lane->coming);
        if (goes_up_ahead(lane))
            self->error.status =
                device->table->upload_aside(device, lane->rooms[1].view.data, lane->coming.data,
                                            kw_view_bytes(&lane->coming), &self->error);
    }
}

static void join(kw_streamer *self) {
    if (self->has_thread) kw_thread_join(&self->thread);
    self->has_thread = false;
}

/* ---- The task ---- */

static kw_status open_lane(kw_streamer *self, kw_lane *lane, kw_error *error) {
    kw_device *device = self->device;
    const int64_t bytes = kw_view_bytes(&lane->block);
    const bool is_cut = bytes < kw_view_bytes(&lane->whole);
    if (kw_stream_is_paged(device, &lane->block)) {
        const int64_t pages = kw_size_product(bytes, 1 + is_cut);
        if (kw_memory_reserve(device->host.memory, pages, error)) return KW_NO_MEMORY;
        self->reserved += pages;
    }
    if (!kw_needs_staging(device, &lane->block, lane->layout)) return KW_OK;
    const bool uploads_aside = is_cut && device->table->upload_aside && !lane->block.on_device &&
                               kw_view_is_dense(&lane->block);
    kw_status status = KW_OK;
    for (int i = 0; i <= uploads_aside && !status; i++)
        status = kw_buffer_create(device, KW_ON_DEVICE, &lane->block, &lane->rooms[i], error);
    return status;
}

static kw_status bring_in(kw_streamer *self, int32_t number, int64_t block, kw_error *error) {
    kw_lane *lane = &self->lanes[number];
    lane->fresh = block == 0 || lane->changes;
    lane->spent = lane->changes ? lane->block : (kw_view){0};
    if (!lane->fresh) return KW_OK;
    lane->ready = lane->block = cut(self, number, block);
    if (block == 0 && open_lane(self, lane, error)) return error->status;
    if (!lane->rooms[0].owned) return KW_OK;

    const bool is_uploaded = goes_up_ahead(lane);
    if (is_uploaded) {
        const kw_buffer filled = lane->rooms[1];
        lane->rooms[1] = lane->rooms[0];
        lane->rooms[0] = filled;
    }
    lane->ready = within(&lane->rooms[0], &lane->block);
    return is_uploaded ? KW_OK : kw_transfer(self->device, &lane->ready, &lane->block, error);
}

kw_status kw_streamer_take(kw_streamer *self, int64_t block, kw_error *error) {
    kw_device *device = self->device;
    join(self);
    if (self->error.status) return (*error = self->error).status;
    if (kw_progress_check(device->host.progress, error)) return error->status;
    bool pages = false, uploads = false;
    for (int32_t i = 0; i < self->lane_count; i++) {
        if (bring_in(self, i, block, error)) return error->status;
        kw_lane *lane = &self->lanes[i];
        lane->coming = block + 1 < self->blocks ? cut(self, i, block + 1) : lane->block;
        lane->changes = lane->coming.data != lane->block.data ||
                        !kw_views_are_alike(&lane->coming, &lane->block);
        pages |= lane->block.mapped && (lane->changes || lane->spent.data);
        uploads |= goes_up_ahead(lane);
    }
    /* Work in flight may still read the rooms that the thread is to fill. */
    if (uploads && device->table->synchronize(device, error)) return error->status;
    if ((pages || uploads) &&
        !(self->has_thread = kw_thread_start(&self->thread, work_ahead, self)))
        work_ahead(self);
    return KW_OK;
}

void kw_streamer_close(kw_streamer *self) {
    join(self);
    for (kw_lane *lane = self->lanes; lane < self->lanes + self->lane_count; lane++) {
        kw_stream_let_go(self->device, &lane->whole);
        for (int i = 0; i < KW_COUNT_OF(lane->rooms); i++)
            kw_buffer_destroy(self->device, &lane->rooms[i]);
        lane->changes = false;
    }
    kw_memory_return(self->device->host.memory, self->reserved);
    self->reserved = 0;
}
