#include "devices/portable/smallest.h"

#include "devices/common/heap.h"
#include "devices/portable/memory.h"
#include "runtime/pool.h"
#include "runtime/transfer.h"

enum { ROWS_PER_ITEM = 256 };

typedef struct merger {
    const kw_smallest_work *work;
    char *keys;
    uint32_t *places;
    double *values;
    int64_t *indices;
} merger;

static void merge_row(const merger *self, int64_t row) {
    const kw_smallest_work *work = self->work;
    const kw_heap best = {self->values + row * work->k, self->indices + row * work->k, work->k};
    for (int64_t i = 0; i < best.size; i++) {
        best.keys[i] = INFINITY;
        best.indices[i] = -1;
    }
    for (int64_t part = 0; part < work->parts; part++) {
        const int64_t first = (part * work->rows + row) * work->size;
        for (int64_t at = first; at < first + work->size; at++) {
            if (self->places[at] == 0) continue;
            const double key =
                work->type == KW_F64 ? ((double *)self->keys)[at] : ((float *)self->keys)[at];
            kw_heap_offer(best, key, self->places[at] - 1);
        }
    }
    kw_heap_close(best, KW_SQEUCLIDEAN);
}

static void merge_rows(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const merger *self = argument;
    const int64_t end = kw_min((item + 1) * ROWS_PER_ITEM, self->work->rows);
    for (int64_t row = item * ROWS_PER_ITEM; row < end; row++)
        merge_row(self, row);
}

static void lay_out(merger *self, kw_arena *arena) {
    const kw_smallest_work *work = self->work;
    const int64_t entries = work->parts * work->rows * work->size;
    self->keys = kw_arena_take(arena, entries, kw_type_size(work->type));
    self->places = kw_arena_take(arena, entries, sizeof *self->places);
    self->values = kw_arena_take(arena, work->rows * work->k, sizeof *self->values);
    self->indices = kw_arena_take(arena, work->rows * work->k, sizeof *self->indices);
}

static kw_status merge(kw_device *device, merger *self, kw_error *error) {
    const kw_smallest_work *work = self->work;
    const int64_t entries = work->parts * work->rows * work->size, results = work->rows * work->k;
    if (kw_portable_download(device, self->keys, work->keys, entries * kw_type_size(work->type),
                             error) ||
        kw_portable_download(device, self->places, work->places, entries * KW_SIZE_OF(uint32_t),
                             error))
        return error->status;
    kw_pool_run(device->host.pool, kw_ceil_div(work->rows, ROWS_PER_ITEM), merge_rows, self);
    const kw_view values = kw_view_dense(self->values, KW_F64, 1, &results);
    kw_view to = kw_view_dense(work->values, work->type, 1, &results);
    to.on_device = true;
    if (kw_transfer(device, &to, &values, error)) return error->status;
    return kw_portable_upload(device, work->indices, self->indices, results * KW_SIZE_OF(int64_t),
                              error);
}

kw_status kw_portable_smallest(kw_portable *portable, const kw_smallest_work *work,
                               kw_error *error) {
    merger self = {.work = work};
    kw_arena arena = {0};
    lay_out(&self, &arena);
    char *memory = kw_allocate(portable->device.host.memory, arena.bytes, error);
    if (!memory) return KW_NO_MEMORY;
    lay_out(&self, &(kw_arena){memory, 0});
    const kw_status status = merge(&portable->device, &self, error);
    kw_free(memory);
    return status;
}
