/* Reads from a compiled shader of model 5.0 what a launch must give it. */
#ifndef KW_DEVICES_D3D12_DXBC_H
#define KW_DEVICES_D3D12_DXBC_H

#include "base/error.h"

typedef struct kw_dxbc_needs {
    int64_t group[3];
    int32_t buffers; /* its last is u(buffers - 1) */
    int64_t constant_bytes;
} kw_dxbc_needs;

/* Any bytes will do: those that are no such shader are KW_INVALID. */
kw_status kw_dxbc_read(const void *bytes, int64_t size, kw_dxbc_needs *needs, kw_error *error);

#endif
