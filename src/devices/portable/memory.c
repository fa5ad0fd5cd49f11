#include "devices/portable/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { OFFSET_BITS = 33 };

static const int64_t FIRST_ADDRESS = (int64_t)1 << 62;
/* Kernels count elements in 32 bits. */
static const int64_t LARGEST_ARRAY = ((int64_t)1 << 32) - 256;
static const int64_t MOST_SPARE_BYTES = 320 * KW_MIB;

void kw_buffers_init(kw_buffers *buffers) {
    *buffers = (kw_buffers){.first_free = -1};
    kw_mutex_init(&buffers->mutex);
}

static void *take_spare(kw_buffers *buffers, int32_t at) {
    const kw_allocation taken = buffers->spares[at];
    buffers->spare_bytes -= taken.bytes;
    buffers->spare_count--;
    memmove(&buffers->spares[at], &buffers->spares[at + 1],
            (size_t)(buffers->spare_count - at) * sizeof taken);
    return taken.buffer;
}

static void trim_spares(kw_buffers *buffers, kw_backend *backend, int32_t count, int64_t bytes) {
    while (buffers->spare_count > count || buffers->spare_bytes > bytes)
        backend->table->destroy(backend, take_spare(buffers, 0));
}

void kw_buffers_close(kw_buffers *buffers, kw_backend *backend) {
    trim_spares(buffers, backend, 0, 0);
    free(buffers->table);
    kw_mutex_destroy(&buffers->mutex);
}

/* Sizes that might be kept come in steps of at most an eighth, so that spares fit often. */
static int64_t size_class(int64_t bytes, int64_t largest) {
    int64_t step = 256;
    while (16 * step <= bytes && bytes <= MOST_SPARE_BYTES)
        step *= 2;
    return kw_min(kw_round_up(bytes, step), largest);
}

static kw_status find_buffer(kw_portable *self, kw_allocation *found, kw_error *error) {
    kw_buffers *buffers = &self->buffers;
    kw_backend *backend = self->backend;
    for (int32_t at = buffers->spare_count - 1; at >= 0; at--) {
        if (buffers->spares[at].bytes != found->bytes) continue;
        found->buffer = take_spare(buffers, at);
        return KW_OK;
    }
    const kw_status status = backend->table->create(backend, found->bytes, &found->buffer, error);
    if (status != KW_NO_MEMORY || buffers->spare_count == 0) return status;
    trim_spares(buffers, backend, 0, 0);
    return backend->table->create(backend, found->bytes, &found->buffer, error);
}

/* Makes sure of a free entry. */
static kw_status make_room(kw_buffers *buffers, kw_error *error) {
    if (buffers->first_free >= 0) return KW_OK;
    if (buffers->count == buffers->capacity) {
        const int64_t capacity = 2 * buffers->capacity + 64;
        kw_allocation *table = realloc(buffers->table, (size_t)capacity * sizeof *table);
        if (!table) return kw_fail(error, KW_NO_MEMORY, "out of memory for a table of buffers");
        buffers->table = table;
        buffers->capacity = capacity;
    }
    buffers->first_free = buffers->count++;
    buffers->table[buffers->first_free] = (kw_allocation){.next_free = -1};
    return KW_OK;
}

kw_status kw_portable_allocate(kw_device *device, int64_t bytes, void **data, kw_error *error) {
    kw_portable *self = kw_portable_of(device);
    kw_buffers *buffers = &self->buffers;
    const int64_t largest = kw_min(LARGEST_ARRAY, self->backend->largest_buffer / 256 * 256);
    *data = NULL;
    if (kw_memory_reserve(device->host.memory, bytes, error)) return KW_NO_MEMORY;
    kw_status status = KW_OK;
    if (bytes > largest)
        status = kw_fail(error, KW_NO_MEMORY,
                         "cannot allocate %" PRId64 " bytes: an array on %s has at most %" PRId64,
                         bytes, device->name, largest);

    kw_mutex_lock(&buffers->mutex);
    kw_allocation found = {.bytes = status ? 0 : size_class(bytes, largest)};
    if (!status) status = make_room(buffers, error);
    if (!status) status = find_buffer(self, &found, error);
    if (!status) {
        const int64_t entry = buffers->first_free;
        buffers->first_free = buffers->table[entry].next_free;
        buffers->table[entry] = found;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced */
        *data = (void *)(uintptr_t)(FIRST_ADDRESS + (entry << OFFSET_BITS));
    }
    kw_mutex_unlock(&buffers->mutex);
    if (status) kw_memory_return(device->host.memory, bytes);
    return status;
}

static uint64_t entry_of(const void *address) {
    return ((uintptr_t)address - (uint64_t)FIRST_ADDRESS) >> OFFSET_BITS;
}

void kw_portable_release(kw_device *device, void *data, int64_t bytes) {
    kw_portable *self = kw_portable_of(device);
    kw_buffers *buffers = &self->buffers;
    kw_mutex_lock(&buffers->mutex);
    const int64_t entry = (int64_t)entry_of(data);
    const kw_allocation released = buffers->table[entry];
    buffers->table[entry] = (kw_allocation){.next_free = buffers->first_free};
    buffers->first_free = entry;
    if (released.bytes > MOST_SPARE_BYTES) {
        self->backend->table->destroy(self->backend, released.buffer);
    } else {
        trim_spares(buffers, self->backend, KW_MOST_SPARES - 1, MOST_SPARE_BYTES - released.bytes);
        buffers->spares[buffers->spare_count++] = released;
        buffers->spare_bytes += released.bytes;
    }
    kw_mutex_unlock(&buffers->mutex);
    kw_memory_return(device->host.memory, bytes);
}

kw_status kw_portable_locate(kw_portable *self, const void *address, int64_t bytes, kw_spot *spot,
                             kw_error *error) {
    kw_buffers *buffers = &self->buffers;
    const uint64_t entry = entry_of(address);
    kw_mutex_lock(&buffers->mutex);
    const kw_allocation found =
        entry < (uint64_t)buffers->count ? buffers->table[entry] : (kw_allocation){0};
    kw_mutex_unlock(&buffers->mutex);
    *spot =
        (kw_spot){found.buffer, (int64_t)((uintptr_t)address & (((uint64_t)1 << OFFSET_BITS) - 1))};
    if (found.buffer && spot->offset + bytes <= found.bytes) return KW_OK;
    return kw_fail(error, KW_INVALID, "the address %#" PRIx64 " is not within an array on %s",
                   (uint64_t)(uintptr_t)address, self->device.name);
}

kw_status kw_portable_upload(kw_device *device, void *to, const void *from, int64_t bytes,
                             kw_error *error) {
    kw_portable *self = kw_portable_of(device);
    kw_spot spot;
    if (kw_portable_locate(self, to, bytes, &spot, error)) return KW_INVALID;
    return bytes > 0 ? self->backend->table->write(self->backend, spot, from, bytes, error) : KW_OK;
}

kw_status kw_portable_zero(kw_device *device, void *data, int64_t bytes, kw_error *error) {
    return kw_portable_upload(device, data, NULL, bytes, error);
}

kw_status kw_portable_download(kw_device *device, void *to, const void *from, int64_t bytes,
                               kw_error *error) {
    kw_portable *self = kw_portable_of(device);
    kw_spot spot;
    if (kw_portable_locate(self, from, bytes, &spot, error)) return KW_INVALID;
    if (bytes == 0) return KW_OK;
    self->unflushed = self->unawaited = 0;
    return self->backend->table->read(self->backend, to, spot, bytes, error);
}

kw_status kw_portable_move(kw_portable *self, void *to, const void *from, int64_t bytes,
                           kw_error *error) {
    kw_spot to_spot, from_spot;
    if (bytes == 0) return KW_OK;
    if (kw_portable_locate(self, to, bytes, &to_spot, error) ||
        kw_portable_locate(self, from, bytes, &from_spot, error))
        return KW_INVALID;
    return self->backend->table->copy(self->backend, to_spot, from_spot, bytes, error);
}

kw_status kw_portable_synchronize(kw_device *device, kw_error *error) {
    kw_portable *self = kw_portable_of(device);
    self->unflushed = self->unawaited = 0;
    return self->backend->table->wait(self->backend, error);
}

kw_status kw_portable_borrow(kw_portable *self, int64_t bytes, kw_loan *loan, kw_error *error) {
    void *data = NULL;
    bytes = kw_max(bytes, 1);
    const kw_status status = kw_portable_allocate(&self->device, bytes, &data, error);
    *loan = (kw_loan){data, bytes};
    return status;
}

void kw_portable_give_back(kw_portable *self, kw_loan *loan) {
    if (loan->data) kw_portable_release(&self->device, loan->data, loan->bytes);
    *loan = (kw_loan){0};
}

int64_t kw_portable_allowance(const kw_portable *self, int64_t wanted) {
    const kw_memory *memory = self->device.host.memory;
    return kw_clamp((memory->limit - memory->used) / 2, 0, wanted);
}
