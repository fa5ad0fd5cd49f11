/* Shaders of model 5.0. All share one root signature: the values at b0, and buffers from u0. */
#ifndef KW_DEVICES_D3D12_SHADERS_H
#define KW_DEVICES_D3D12_SHADERS_H

#include "devices/d3d12/batch.h"

enum { KW_CONSTANT_BYTES = 65536, KW_MOST_GROUPS_ON_AXIS = 65535 };

kw_status kw_root_create(kw_d3d12 *self, kw_error *error);

/* Whether there is a compiler that knows buffers: older vkd3d and Wine have one that does not. */
bool kw_d3d12_compiles(const kw_direct3d *api);

/* These do as kw_backend_table says. */
kw_status kw_d3d12_build(kw_backend *backend, const kw_kernel_code *code, kw_shader **shader,
                         kw_error *error);
void kw_d3d12_discard(kw_backend *backend, kw_shader *shader);
kw_status kw_d3d12_dispatch(kw_backend *backend, kw_shader *shader, const kw_launch *launch,
                            kw_error *error);

#endif
