/* Buffers on the GPU, and the two through which bytes come and go. */
#ifndef KW_DEVICES_D3D12_BUFFERS_H
#define KW_DEVICES_D3D12_BUFFERS_H

#include "devices/d3d12/batch.h"

kw_status kw_staging_open(kw_d3d12 *self, kw_error *error);

/* These do as kw_backend_table says. A buffer is a kw_held. */
kw_status kw_d3d12_create(kw_backend *backend, int64_t bytes, void **buffer, kw_error *error);
kw_status kw_d3d12_write(kw_backend *backend, kw_spot to, const void *from, int64_t bytes,
                         kw_error *error);
kw_status kw_d3d12_read(kw_backend *backend, void *to, kw_spot from, int64_t bytes,
                        kw_error *error);
kw_status kw_d3d12_copy(kw_backend *backend, kw_spot to, kw_spot from, int64_t bytes,
                        kw_error *error);

#endif
