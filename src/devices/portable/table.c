#include <stdlib.h>
#include <string.h>

#include "devices/cpu/cpu.h"
#include "devices/portable/call.h"
#include "devices/portable/copy.h"
#include "devices/portable/families.h"

static void close_device(kw_device *device) {
    kw_portable *self = kw_portable_of(device);
    kw_variants_discard(self, self->variants);
    kw_call_destroy(self->call);
    kw_buffers_close(&self->buffers, self->backend);
    self->backend->table->close(self->backend);
    if (self->cpu) self->cpu->table->close(self->cpu);
    free(self);
}

static const kw_device_table table = {.close = close_device,
                                      .allocate = kw_portable_allocate,
                                      .release = kw_portable_release,
                                      .zero = kw_portable_zero,
                                      .upload = kw_portable_upload,
                                      .download = kw_portable_download,
                                      .copy = kw_portable_copy,
                                      .synchronize = kw_portable_synchronize,
                                      .search = &kw_portable_search,
                                      .kmeans = &kw_portable_kmeans,
                                      .map = &kw_portable_map,
                                      .pairwise = &kw_portable_pairwise,
                                      .gemm = &kw_portable_gemm,
                                      .conv = &kw_portable_conv,
                                      .kernel = &kw_portable_kernel};

kw_status kw_portable_open(kw_backend *backend, const kw_context_options *options,
                           const kw_host *host, kw_device **device, kw_error *error) {
    kw_portable *self = calloc(1, sizeof *self);
    if (!self) {
        backend->table->close(backend);
        return kw_fail(error, KW_NO_MEMORY, "out of memory for a device");
    }
    self->table = table;
    if (backend->is_nvidia) self->table.pairwise = &kw_portable_fast_pairwise;
    self->device = (kw_device){.table = &self->table,
                               .host = *host,
                               .lacks_f64 = !backend->has_f64,
                               .lacks_compiler = !backend->compiles};
    memcpy(self->device.name, backend->name, sizeof backend->name);
    memcpy(self->device.description, backend->description, sizeof backend->description);
    self->backend = backend;
    kw_buffers_init(&self->buffers);

    kw_status status = KW_OK;
    if (options->adopt_stream)
        status = kw_fail(error, KW_UNSUPPORTED, "adopt_stream is set, but %s has no streams",
                         backend->name);
    if (!status) status = kw_cpu_kind.open(NULL, options, host, &self->cpu, error);
    if (!status && !(self->call = kw_call_create(self, error))) status = KW_NO_MEMORY;
    if (status)
        close_device(&self->device);
    else
        *device = &self->device;
    return status;
}
