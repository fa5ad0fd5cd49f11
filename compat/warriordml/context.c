#include "context.h"

#include <stdlib.h>
#include <string.h>

#include "handle.h"

/* Kernweld's message names the call to Windows that failed. */
static int stage_of(kw_status status, const char *message) {
    static const char *const calls[] = {
        [DML_NO_FACTORY] = "CreateDXGIFactory1", [DML_NO_ADAPTER] = "D3D12CreateDevice",
        [DML_NO_QUEUE] = "CreateCommandQueue",   [DML_NO_ALLOCATOR] = "CreateCommandAllocator",
        [DML_NO_LIST] = "CreateCommandList",     [DML_NO_FENCE] = "CreateFence",
        [DML_NO_EVENT] = "CreateEvent"};
    for (int stage = DML_NO_FACTORY; stage <= DML_NO_EVENT; stage++)
        if (strstr(message, calls[stage])) return stage;
    return status == KW_UNAVAILABLE || status == KW_INVALID ? DML_NO_ADAPTER : DML_NO_KERNELS;
}

static int open_device(dml_context *self) {
    const char *name = getenv("KERNWELD_DEVICE");
    char message[KW_MESSAGE_SIZE];
    const kw_status status = kw_context_create(name && *name ? name : "d3d12", NULL, &self->device,
                                               message, sizeof message);
    if (status) return stage_of(status, message);
    self->kernel = dml_program_build(self->device);
    return self->kernel ? DML_OK : DML_NO_KERNELS;
}

static void destroy(dml_context *self) {
    if (!self) return;
    dml_handle_revoke(&self->handle);
    for (int i = 0; i < self->capacity; i++)
        kw_array_destroy(self->buffers[i]);
    free(self->buffers);
    kw_kernel_destroy(self->kernel);
    kw_context_destroy(self->device);
    free(self);
}

DmlHandle WARRIORDML_CALL DML_Init(int *outError) {
    dml_context *self = calloc(1, sizeof *self);
    const int stage = self ? open_device(self) : DML_NO_ADAPTER;
    if (outError) *outError = stage;
    if (stage != DML_OK) {
        destroy(self);
        return 0;
    }
    (void)kw_context_wait(self->device); /* forgets the forms that the device refused */
    dml_handle_issue(&self->handle);
    return self->handle;
}

void WARRIORDML_CALL DML_Shutdown(DmlHandle ctx) {
    destroy(dml_handle_find(ctx));
}

int WARRIORDML_CALL DML_GetLastError(DmlHandle ctx) {
    dml_context *self = dml_handle_find(ctx);
    if (!self) return DML_OK;
    if (!self->is_lost) (void)dml_went_well(self, kw_context_wait(self->device));
    return self->is_lost ? DML_DEVICE_LOST : DML_OK;
}

dml_context *dml_context_of(DmlHandle ctx) {
    dml_context *self = dml_handle_find(ctx);
    return self && !self->is_lost ? self : NULL;
}
