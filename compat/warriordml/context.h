/* What a DmlHandle stands for. */
#ifndef DML_CONTEXT_H
#define DML_CONTEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "WarriorDML.h"
#include "program.h"

typedef struct dml_context {
    DmlHandle handle; /* first: see handle.h */
    kw_context *device;
    kw_kernel *kernel;
    kw_array **buffers; /* by handle; NULL where there is none */
    int capacity;
    int first_free; /* none before this is free */
    bool is_lost;
} dml_context;

/* NULL if the handle is stale, or its device is lost. */
dml_context *dml_context_of(DmlHandle ctx);

/* For the status of checked work, which only the device can fail: notes if it is lost. */
static inline bool dml_went_well(dml_context *self, kw_status status) {
    self->is_lost |= status != KW_OK;
    return status == KW_OK;
}

/* NULL if there is no such buffer. */
static inline kw_array *dml_buffer(const dml_context *self, int handle) {
    return self && handle >= 0 && handle < self->capacity ? self->buffers[handle] : NULL;
}

/* -1 if there is no such buffer. */
static inline int64_t dml_length(const dml_context *self, int handle) {
    const kw_array *array = dml_buffer(self, handle);
    return array ? kw_array_shape(array, 0) : -1;
}

#endif
