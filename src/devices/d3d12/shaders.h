/* Shaders of model 5.0. All share one root signature: the values at b0, and buffers from u0.
 * OpenCL C is handed to clc/. */
#ifndef KW_DEVICES_D3D12_SHADERS_H
#define KW_DEVICES_D3D12_SHADERS_H

#include "devices/d3d12/batch.h"

enum { KW_CONSTANT_BYTES = 65536, KW_MOST_GROUPS_ON_AXIS = 65535 };

/* A signature of root descriptors, up to 32: constant buffers from b0, then buffers from u0. */
kw_status kw_root_make(kw_d3d12 *self, int32_t constants, int32_t buffers,
                       ID3D12RootSignature **root, kw_error *error);

/* Code that the driver refuses is KW_INVALID. */
kw_status kw_pipeline_create(kw_d3d12 *self, ID3D12RootSignature *root, const void *code,
                             int64_t size, kw_held **pipeline, kw_error *error);

/* Whether there is a compiler that knows buffers: older vkd3d and Wine have one that does not. */
bool kw_d3d12_compiles(const kw_direct3d *api);

/* These do as kw_backend_table says. */
kw_status kw_d3d12_build(kw_backend *backend, const kw_kernel_code *code, kw_shader **made,
                         kw_error *error);
void kw_d3d12_discard(kw_backend *backend, kw_shader *built);
const kw_signature *kw_d3d12_signature(const kw_shader *built);
kw_status kw_d3d12_dispatch(kw_backend *backend, kw_shader *built, const kw_launch *launch,
                            kw_error *error);

#endif
