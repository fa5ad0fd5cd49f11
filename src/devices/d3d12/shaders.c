#include "devices/d3d12/shaders.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "devices/d3d12/clc/kernel.h"
#include "devices/d3d12/dxbc.h"

enum { IEEE_STRICTNESS = 1 << 13 }; /* a flag of D3DCompile */

typedef struct shader {
    kw_held *pipeline;
    kw_dxbc_needs needs;
    kw_clc_kernel *opencl_c; /* in place of both */
} shader;

kw_status kw_root_make(kw_d3d12 *self, int32_t constants, int32_t buffers,
                       ID3D12RootSignature **root, kw_error *error) {
    D3D12_ROOT_PARAMETER parameters[32];
    for (int32_t i = 0; i < constants + buffers; i++)
        parameters[i] = (D3D12_ROOT_PARAMETER){
            .ParameterType =
                i < constants ? D3D12_ROOT_PARAMETER_TYPE_CBV : D3D12_ROOT_PARAMETER_TYPE_UAV,
            .Descriptor.ShaderRegister = (UINT)(i < constants ? i : i - constants)};
    const D3D12_ROOT_SIGNATURE_DESC description = {.NumParameters = (UINT)(constants + buffers),
                                                   .pParameters = parameters};
    ID3DBlob *blob = NULL;
    HRESULT result =
        self->api.serialize_root(&description, D3D_ROOT_SIGNATURE_VERSION_1_0, &blob, NULL);
    if (SUCCEEDED(result))
        result = ID3D12Device_CreateRootSignature(
            self->device, 0, ID3D10Blob_GetBufferPointer(blob), ID3D10Blob_GetBufferSize(blob),
            &kw_iid_root_signature, (void **)root);
    kw_com_release(blob);
    return kw_d3d12_check(self, "CreateRootSignature", result, error);
}

static kw_status compile(const kw_direct3d *api, const char *device, const kw_kernel_code *code,
                         ID3DBlob **compiled, kw_error *error) {
    ID3DBlob *log = NULL;
    kw_status status = KW_OK;
    if (FAILED(api->compile(code->bytes, (SIZE_T)code->size, "kernel", NULL, NULL, code->entry,
                            "cs_5_0", IEEE_STRICTNESS, 0, compiled, &log))) {
        kw_text text = {0};
        if (log)
            kw_text_add(&text, "%.*s", (int)ID3D10Blob_GetBufferSize(log),
                        (const char *)ID3D10Blob_GetBufferPointer(log));
        status = kw_refuse_code(device, text.data, error);
        kw_text_free(&text);
    }
    kw_com_release(log);
    return status;
}

bool kw_d3d12_compiles(const kw_direct3d *api) {
    static const char trial[] =
        "RWStructuredBuffer<uint> b; groupshared uint s;"
        "[numthreads(1, 1, 1)] void run() { s = b[1]; InterlockedAdd(b[0], s); }";
    const kw_kernel_code code = {KW_HLSL, trial, sizeof trial - 1, "run", ""};
    ID3DBlob *compiled = NULL;
    kw_error ignored;
    const bool works = api->compile && !compile(api, "", &code, &compiled, &ignored);
    kw_com_release(compiled);
    return works;
}

kw_status kw_pipeline_create(kw_d3d12 *self, ID3D12RootSignature *root, const void *code,
                             int64_t size, kw_held **pipeline, kw_error *error) {
    const D3D12_COMPUTE_PIPELINE_STATE_DESC description = {.pRootSignature = root,
                                                           .CS = {code, (SIZE_T)size}};
    void *made = NULL;
    const HRESULT result = ID3D12Device_CreateComputePipelineState(self->device, &description,
                                                                   &kw_iid_pipeline, &made);
    if (kw_d3d12_check(self, "CreateComputePipelineState", result, error))
        return error->status = result == E_OUTOFMEMORY || self->loss ? error->status : KW_INVALID;
    return kw_held_create(made, pipeline, error);
}

static void release(const shader *built) {
    if (built->pipeline) kw_held_release(built->pipeline);
    if (built->opencl_c) kw_clc_discard(built->opencl_c);
}

/* Takes `built` over, even if it fails. */
static kw_status keep(shader built, kw_shader **made, kw_error *error) {
    if (!(*made = malloc(sizeof built))) {
        release(&built);
        return kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel");
    }
    *(shader *)*made = built;
    return KW_OK;
}

static kw_status make_pipeline(kw_d3d12 *self, const void *bytes, int64_t size, kw_shader **made,
                               kw_error *error) {
    shader built = {0};
    if (kw_dxbc_read(bytes, size, &built.needs, error)) return KW_INVALID;
    if (kw_pipeline_create(self, self->root, bytes, size, &built.pipeline, error))
        return error->status;
    return keep(built, made, error);
}

kw_status kw_d3d12_build(kw_backend *backend, const kw_kernel_code *code, kw_shader **made,
                         kw_error *error) {
    kw_d3d12 *self = kw_d3d12_of(backend);
    if (kw_d3d12_alive(self, error)) return KW_DEVICE_FAILED;
    if (code->language == KW_DXBC) return make_pipeline(self, code->bytes, code->size, made, error);
    if (code->language == KW_OPENCL_C) {
        shader built = {0};
        const kw_status status = kw_clc_build(self, code, &built.opencl_c, error);
        return status ? status : keep(built, made, error);
    }
    if (code->language != KW_HLSL)
        return kw_refuse_language(backend->name, "HLSL, DXBC or OpenCL C", error);
    if (!backend->compiles)
        return kw_fail(error, KW_UNSUPPORTED,
                       "%s has no HLSL compiler that knows buffers: it needs Microsoft's "
                       "d3dcompiler_47.dll, or vkd3d 2.0 or later",
                       backend->name);
    ID3DBlob *compiled = NULL;
    kw_status status = compile(&self->api, backend->name, code, &compiled, error);
    if (!status)
        status = make_pipeline(self, ID3D10Blob_GetBufferPointer(compiled),
                               (int64_t)ID3D10Blob_GetBufferSize(compiled), made, error);
    kw_com_release(compiled);
    return status;
}

void kw_d3d12_discard(kw_backend *backend, kw_shader *built) {
    (void)backend;
    release(built);
    free(built);
}

const kw_signature *kw_d3d12_signature(const kw_shader *built) {
    const kw_clc_kernel *kernel = ((const shader *)built)->opencl_c;
    return kernel ? &kernel->signature : NULL;
}

/* A GPU checks none of this: it would hang, or compute something else. */
static kw_status check_shape(const kw_dxbc_needs *needs, const kw_launch *launch, kw_error *error) {
    for (int axis = 0; axis < 3; axis++) {
        if (launch->group[axis] != needs->group[axis] || launch->offset[axis] != 0)
            return kw_fail(error, KW_INVALID,
                           "the shader runs in groups of %" PRId64 " x %" PRId64 " x %" PRId64
                           ", which the launch must repeat, with no offset",
                           needs->group[0], needs->group[1], needs->group[2]);
        const int64_t groups = launch->threads[axis] / launch->group[axis];
        if (groups > KW_MOST_GROUPS_ON_AXIS)
            return kw_fail(error, KW_LIMIT,
                           "axis %d has %" PRId64 " groups, and Direct3D takes 65535", axis,
                           groups);
    }
    return KW_OK;
}

/* Gives the size of the constants. */
static kw_status check_arguments(const kw_dxbc_needs *needs, const kw_launch *launch,
                                 int64_t *bytes, kw_error *error) {
    int32_t arrays = 0;
    *bytes = 0;
    for (int32_t i = 0; i < launch->argument_count; i++) {
        const kw_argument *argument = &launch->arguments[i];
        if (argument->kind == KW_ARGUMENT_LOCAL)
            return kw_fail(error, KW_INVALID, "argument %d is local memory, which HLSL lacks", i);
        if (argument->kind == KW_ARGUMENT_ARRAY)
            arrays++;
        else
            *bytes += kw_round_up(argument->bytes, 4);
    }
    if (arrays > KW_D3D12_SLOTS || *bytes > KW_CONSTANT_BYTES)
        return kw_fail(error, KW_LIMIT,
                       "the launch has %d arrays and %" PRId64
                       " bytes of values, and a shader takes %d and %d",
                       arrays, *bytes, KW_D3D12_SLOTS, KW_CONSTANT_BYTES);
    if (arrays < needs->buffers)
        return kw_fail(error, KW_INVALID, "the shader uses %d arrays, but %d are bound",
                       needs->buffers, arrays);
    *bytes = kw_max(*bytes, kw_max(needs->constant_bytes, 16));
    return KW_OK;
}

kw_status kw_d3d12_dispatch(kw_backend *backend, kw_shader *built, const kw_launch *launch,
                            kw_error *error) {
    kw_d3d12 *self = kw_d3d12_of(backend);
    const shader *code = built;
    if (code->opencl_c) return kw_clc_dispatch(self, code->opencl_c, launch, error);
    int64_t bytes = 0, offset = 0;
    if (check_shape(&code->needs, launch, error) ||
        check_arguments(&code->needs, launch, &bytes, error) ||
        kw_batch_reserve(self, bytes, &offset, error))
        return error->status;

    ID3D12GraphicsCommandList *list = self->list;
    kw_batch_hold(self, code->pipeline);
    ID3D12GraphicsCommandList_SetComputeRootSignature(list, self->root);
    ID3D12GraphicsCommandList_SetPipelineState(list, code->pipeline->object);
    ID3D12GraphicsCommandList_SetComputeRootConstantBufferView(
        list, 0, ID3D12Resource_GetGPUVirtualAddress(self->upload.resource) + (UINT64)offset);
    char *value = memset(self->upload.bytes + offset, 0, (size_t)bytes);
    UINT parameter = 1;
    for (int32_t i = 0; i < launch->argument_count; i++) {
        const kw_argument *argument = &launch->arguments[i];
        if (argument->kind == KW_ARGUMENT_VALUE) {
            memcpy(value, argument->data, (size_t)argument->bytes);
            value += kw_round_up(argument->bytes, 4);
            continue;
        }
        ID3D12Resource *buffer =
            kw_batch_use(self, argument->data, D3D12_RESOURCE_STATE_UNORDERED_ACCESS);
        ID3D12GraphicsCommandList_SetComputeRootUnorderedAccessView(
            list, parameter++, ID3D12Resource_GetGPUVirtualAddress(buffer));
    }
    ID3D12GraphicsCommandList_Dispatch(list, (UINT)(launch->threads[0] / launch->group[0]),
                                       (UINT)(launch->threads[1] / launch->group[1]),
                                       (UINT)(launch->threads[2] / launch->group[2]));
    return KW_OK;
}
