#include <stdlib.h>

#include "context.h"

enum { FIRST_CAPACITY = 64, MOST_BUFFERS = 1 << 30 };

/* The lowest, or -1 if memory runs out. */
static int free_handle(dml_context *self) {
    while (self->first_free < self->capacity && self->buffers[self->first_free])
        self->first_free++;
    if (self->first_free < self->capacity) return self->first_free;
    if (self->capacity == MOST_BUFFERS) return -1;
    const int capacity = self->capacity ? 2 * self->capacity : FIRST_CAPACITY;
    kw_array **buffers = realloc(self->buffers, (size_t)capacity * sizeof(kw_array *));
    if (!buffers) return -1;
    self->buffers = buffers;
    while (self->capacity < capacity)
        buffers[self->capacity++] = NULL;
    return self->first_free;
}

int WARRIORDML_CALL DML_BufferCreate(DmlHandle ctx, int elementCount) {
    dml_context *self = dml_context_of(ctx);
    const int handle = self && elementCount > 0 ? free_handle(self) : -1;
    if (handle < 0) return -1;
    const kw_status status =
        kw_array_create(self->device, KW_F32, 1, &(int64_t){elementCount}, &self->buffers[handle]);
    self->is_lost = status == KW_DEVICE_FAILED;
    return status ? -1 : handle;
}

void WARRIORDML_CALL DML_BufferFree(DmlHandle ctx, int handle) {
    dml_context *self = dml_context_of(ctx);
    if (!dml_buffer(self, handle)) return;
    for (int slot = 0; slot < DML_SLOTS; slot++) /* the last launch's bindings would hold it */
        (void)kw_kernel_bind(self->kernel, slot, NULL, KW_KERNEL_READS);
    kw_array_destroy(self->buffers[handle]);
    self->buffers[handle] = NULL;
    if (handle < self->first_free) self->first_free = handle;
}

/* Writes the first `count` elements, or if `from` is NULL reads them. */
static int transfer(DmlHandle ctx, int handle, const double *from, double *to, int count) {
    dml_context *self = dml_context_of(ctx);
    const int64_t length = dml_length(self, handle);
    if (count < 0 || count > length || (count > 0 && !from && !to)) return 0;
    if (count == 0) return 1;

    kw_array *array = dml_buffer(self, handle), *part = NULL;
    if (count < length) { /* a part knows nothing of the whole's failures, so those come first */
        if (!dml_went_well(self, kw_context_wait(self->device)) ||
            kw_array_wrap(self->device, KW_F32, 1, &(int64_t){count}, NULL, kw_array_data(array),
                          KW_WRAP_DEVICE, &part))
            return 0;
        array = part;
    }
    const kw_status status =
        from ? kw_array_write(array, KW_F64, from, count) : kw_array_read(array, KW_F64, to, count);
    kw_array_destroy(part);
    return dml_went_well(self, status);
}

int WARRIORDML_CALL DML_BufferWrite(DmlHandle ctx, int handle, const double *data, int count) {
    return transfer(ctx, handle, data, NULL, count);
}

int WARRIORDML_CALL DML_BufferRead(DmlHandle ctx, int handle, double *data, int count) {
    return transfer(ctx, handle, NULL, data, count);
}
