/* OpenCL C through libkernweld_clc, which is loaded for the first kernel that needs it. */
#ifndef KW_DEVICES_D3D12_CLC_PROGRAM_H
#define KW_DEVICES_D3D12_CLC_PROGRAM_H

#include "base/library.h"
#include "clc_compiler.h"
#include "devices/kernel.h"

/* Zero it first, and close it in any case. */
typedef struct kw_clc_program {
    kw_library *library;
    struct clc_context *context;
    struct clc_object *object;
    const struct clc_kernel_info *kernel;
} kw_clc_program;

kw_status kw_clc_open(kw_clc_program *program, const char *device, const kw_kernel_code *code,
                      kw_error *error);
void kw_clc_close(kw_clc_program *program);

/* `conf` may be NULL. */
kw_status kw_clc_to_dxil(const kw_clc_program *program, const struct clc_runtime_kernel_conf *conf,
                         struct clc_dxil_object **dxil, kw_error *error);

/* Accepts NULL. */
void kw_clc_free_dxil(const kw_clc_program *program, struct clc_dxil_object *dxil);

#endif
