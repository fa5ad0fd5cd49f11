#include "devices/d3d12/d3d12.h"

#include <stdio.h>
#include <stdlib.h>

#include "devices/d3d12/buffers.h"
#include "devices/d3d12/shaders.h"
#include "devices/portable/portable.h"

static void close_backend(kw_backend *backend) {
    kw_d3d12 *self = kw_d3d12_of(backend);
    kw_batch_close(self);
    kw_com_release(self->upload.resource);
    kw_com_release(self->readback.resource);
    kw_com_release(self->root);
    kw_com_release(self->device);
    kw_direct3d_close(&self->api);
    free(self);
}

static void destroy_buffer(kw_backend *backend, void *buffer) {
    (void)backend;
    kw_held_release(buffer);
}

static const kw_backend_table table = {.close = close_backend,
                                       .create = kw_d3d12_create,
                                       .destroy = destroy_buffer,
                                       .write = kw_d3d12_write,
                                       .read = kw_d3d12_read,
                                       .copy = kw_d3d12_copy,
                                       .build = kw_d3d12_build,
                                       .discard = kw_d3d12_discard,
                                       .signature = kw_d3d12_signature,
                                       .dispatch = kw_d3d12_dispatch,
                                       .flush = kw_batch_run,
                                       .wait = kw_batch_run};

static const kw_backend traits = {
    .table = &table,
    .name = "d3d12",
    .language = KW_HLSL,
    .flags = "",
    .units = 8, /* Direct3D does not say, so work is cut to suit a small GPU */
    .slots = KW_D3D12_SLOTS,
    .longest_value = KW_CONSTANT_BYTES,
    .largest_buffer = (int64_t)1 << 31,
    .most_groups = KW_MOST_GROUPS_ON_AXIS,
    /* lavapipe silently ends a thread's loops there, and Wine shows it as hardware */
    .most_laps = 65535};

/* `*made` is NULL, or to be closed even if this fails. */
static kw_status probe(int32_t ordinal, kw_d3d12 **made, kw_error *error) {
    kw_d3d12 *self = *made = calloc(1, sizeof *self);
    if (!self) return kw_fail(error, KW_NO_MEMORY, "out of memory for a device");
    kw_backend *backend = &self->backend;
    kw_adapter adapter = {0};
    *backend = traits;
    const kw_status status = kw_direct3d_open(&self->api, ordinal, &adapter, error);
    if (status) return status;
    self->device = adapter.device;
    backend->is_gpu = adapter.is_hardware;
    backend->compiles = kw_d3d12_compiles(&self->api);
    (void)snprintf(backend->name, sizeof backend->name, "d3d12:%d", ordinal);
    (void)snprintf(backend->description, sizeof backend->description, "%.100s, no f64%s",
                   adapter.model, backend->compiles ? "" : ", no HLSL compiler");
    return KW_OK;
}

static kw_status describe(int32_t ordinal, char name[KW_DEVICE_NAME_SIZE],
                          char description[KW_DEVICE_DESCRIPTION_SIZE], kw_error *error) {
    kw_d3d12 *self = NULL;
    kw_status status = probe(ordinal, &self, error);
    if (!self) return status;
    kw_text_copy(name, KW_DEVICE_NAME_SIZE, self->backend.name);
    kw_text_copy(description, KW_DEVICE_DESCRIPTION_SIZE, self->backend.description);
    if (!status && !self->backend.compiles)
        status = kw_fail(error, KW_UNAVAILABLE, "%s: it runs only compiled kernels", description);
    close_backend(&self->backend);
    return status;
}

static kw_status open_device(const char *variant, const kw_context_options *options,
                             const kw_host *host, kw_device **device, kw_error *error) {
    int32_t ordinal = 0;
    if (kw_device_ordinal("d3d12", variant, &ordinal, error)) return KW_INVALID;
    kw_d3d12 *self = NULL;
    if (!probe(ordinal, &self, error) && !kw_batch_open(self, error) &&
        !kw_root_make(self, 1, KW_D3D12_SLOTS, &self->root, error) && !kw_staging_open(self, error))
        return kw_portable_open(&self->backend, options, host, device, error);
    if (self) close_backend(&self->backend);
    return error->status = KW_UNAVAILABLE;
}

const kw_device_kind kw_d3d12_kind = {"d3d12", describe, open_device};
