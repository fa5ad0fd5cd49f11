/* A kernel in OpenCL C. DXIL fixes the group's size and the local memory, so each choice of those
 * is a variant, compiled at its first launch. */
#ifndef KW_DEVICES_D3D12_CLC_KERNEL_H
#define KW_DEVICES_D3D12_CLC_KERNEL_H

#include "devices/d3d12/batch.h"
#include "devices/d3d12/clc/program.h"

enum { KW_CLC_VARIANTS = 8, KW_CLC_BUFFERS = 30 /* what a root signature holds beside two CBVs */ };

typedef struct kw_clc_variant {
    uint16_t group[3];
    struct clc_runtime_arg_info arguments[KW_MAX_KERNEL_ARGUMENTS];
    struct clc_dxil_object *dxil;
    kw_held *pipeline;
} kw_clc_variant;

typedef struct kw_clc_kernel {
    kw_clc_program program;
    struct clc_dxil_object *plain; /* unconfigured: its bindings are those of every variant */
    kw_signature signature;
    kw_held *root;
    kw_held *buffers[KW_CLC_BUFFERS]; /* by UAV: the constants and the printf buffer */
    kw_clc_variant variants[KW_CLC_VARIANTS];
    uint32_t variants_made; /* the oldest makes way */
} kw_clc_kernel;

kw_status kw_clc_build(kw_d3d12 *device, const kw_kernel_code *code, kw_clc_kernel **made,
                       kw_error *error);
void kw_clc_discard(kw_clc_kernel *kernel);

/* For a launch's group, or one that suits its threads, and its local memory. */
kw_status kw_clc_variant_for(kw_d3d12 *device, kw_clc_kernel *kernel, const kw_launch *launch,
                             const kw_clc_variant **variant, kw_error *error);

/* A kernel that prints is waited for, and its text goes to standard output. */
kw_status kw_clc_dispatch(kw_d3d12 *device, kw_clc_kernel *kernel, const kw_launch *launch,
                          kw_error *error);

#endif
