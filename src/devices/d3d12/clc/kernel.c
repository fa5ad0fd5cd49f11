#include "devices/d3d12/clc/kernel.h"

#include <inttypes.h>
#include <stdlib.h>

#include "devices/d3d12/buffers.h"
#include "devices/d3d12/clc/print.h"
#include "devices/d3d12/shaders.h"

enum { USUAL_GROUP = 64 };

static void release(kw_held *held) {
    if (held) kw_held_release(held);
}

static void clear_variant(const kw_clc_kernel *kernel, kw_clc_variant *variant) {
    release(variant->pipeline);
    kw_clc_free_dxil(&kernel->program, variant->dxil);
    variant->pipeline = NULL;
    variant->dxil = NULL;
}

void kw_clc_discard(kw_clc_kernel *kernel) {
    for (int i = 0; i < KW_CLC_VARIANTS; i++)
        clear_variant(kernel, &kernel->variants[i]);
    for (int i = 0; i < KW_CLC_BUFFERS; i++)
        release(kernel->buffers[i]);
    release(kernel->root);
    kw_clc_free_dxil(&kernel->program, kernel->plain);
    kw_clc_close(&kernel->program);
    free(kernel->signature.parameters);
    free(kernel);
}

static bool has_longs(const kw_d3d12 *device) {
    D3D12_FEATURE_DATA_D3D12_OPTIONS1 options = {0};
    return SUCCEEDED(ID3D12Device_CheckFeatureSupport(device->device, D3D12_FEATURE_D3D12_OPTIONS1,
                                                      &options, sizeof options)) &&
           options.Int64ShaderOps;
}

static kw_status compile_variant(kw_d3d12 *device, const kw_clc_kernel *kernel,
                                 kw_clc_variant *variant, kw_error *error) {
    const uint16_t *group = variant->group;
    const struct clc_runtime_kernel_conf conf = {{group[0], group[1], group[2]},
                                                 variant->arguments,
                                                 has_longs(device) ? 16 : 16 | 64,
                                                 true,
                                                 true};
    if (kw_clc_to_dxil(&kernel->program, &conf, &variant->dxil, error)) return KW_INVALID;
    const kw_status status =
        kw_pipeline_create(device, kernel->root->object, variant->dxil->binary.data,
                           (int64_t)variant->dxil->binary.size, &variant->pipeline, error);
    if (status != KW_INVALID) return status;
    return kw_fail(error, KW_UNSUPPORTED,
                   "%s refuses the kernel's DXIL: it needs shader model 6.1, or vkd3d 2.0 or later",
                   device->backend.name);
}

/* Without one given or required, the largest that divides the threads, the first axis first. */
static kw_status choose_group(const kw_clc_kernel *kernel, const kw_launch *launch,
                              uint16_t group[3], kw_error *error) {
    const uint16_t *required = kernel->plain->metadata.local_size;
    int64_t room = USUAL_GROUP;
    for (int axis = 0; axis < 3; axis++) {
        int64_t side = launch->group[axis] ? launch->group[axis] : required[axis];
        if (side == 0)
            for (side = room; launch->threads[axis] % side != 0;)
                side--;
        if (side > UINT16_MAX || launch->threads[axis] % side != 0)
            return kw_fail(error, KW_INVALID,
                           "axis %d cannot run its %" PRId64 " threads in groups of %" PRId64, axis,
                           launch->threads[axis], side);
        group[axis] = (uint16_t)side;
        room /= side;
    }
    return KW_OK;
}

kw_status kw_clc_variant_for(kw_d3d12 *device, kw_clc_kernel *kernel, const kw_launch *launch,
                             const kw_clc_variant **variant, kw_error *error) {
    kw_clc_variant wanted = {0};
    if (choose_group(kernel, launch, wanted.group, error)) return KW_INVALID;
    for (int32_t i = 0; i < kernel->signature.count; i++)
        if (kernel->signature.parameters[i].kind == KW_ARGUMENT_LOCAL)
            wanted.arguments[i].localptr.size =
                launch->arguments ? (unsigned)launch->arguments[i].bytes : 4;
    for (*variant = kernel->variants; *variant < kernel->variants + KW_CLC_VARIANTS; ++*variant) {
        bool is_same = (*variant)->pipeline &&
                       memcmp((*variant)->group, wanted.group, sizeof wanted.group) == 0;
        for (int32_t i = 0; is_same && i < kernel->signature.count; i++)
            is_same = (*variant)->arguments[i].localptr.size == wanted.arguments[i].localptr.size;
        if (is_same) return KW_OK;
    }
    kw_clc_variant *oldest = &kernel->variants[kernel->variants_made++ % KW_CLC_VARIANTS];
    clear_variant(kernel, oldest);
    *oldest = wanted;
    *variant = oldest;
    return compile_variant(device, kernel, oldest, error);
}

static kw_status describe(kw_clc_kernel *kernel, kw_error *error) {
    const struct clc_kernel_info *info = kernel->program.kernel;
    const struct clc_dxil_metadata *metadata = &kernel->plain->metadata;
    if (info->num_args > KW_MAX_KERNEL_ARGUMENTS || metadata->num_uavs > KW_CLC_BUFFERS)
        return kw_fail(
            error, KW_LIMIT,
            "the kernel has %d arguments and needs %d buffers, but the limits are %d and %d",
            (int)info->num_args, (int)metadata->num_uavs, KW_MAX_KERNEL_ARGUMENTS, KW_CLC_BUFFERS);
    if (kw_signature_create(&kernel->signature, (int32_t)info->num_args, error))
        return KW_NO_MEMORY;
    for (size_t i = 0; i < info->num_args; i++) {
        const struct clc_kernel_arg *arg = &info->args[i];
        kw_parameter *parameter = &kernel->signature.parameters[i];
        if (arg->access_qualifier || metadata->num_samplers)
            return kw_fail(error, KW_UNSUPPORTED,
                           "the kernel takes an image or a sampler, which no array is");
        parameter->kind =
            arg->address_qualifier == CLC_KERNEL_ARG_ADDRESS_PRIVATE ? KW_ARGUMENT_VALUE
            : arg->address_qualifier == CLC_KERNEL_ARG_ADDRESS_LOCAL ? KW_ARGUMENT_LOCAL
                                                                     : KW_ARGUMENT_ARRAY;
        parameter->bytes = metadata->args[i].size;
        kw_text_copy(parameter->name, sizeof parameter->name, arg->name);
        kw_text_copy(parameter->type, sizeof parameter->type, arg->type_name);
    }
    return KW_OK;
}

static kw_status create_buffer(kw_d3d12 *device, const void *data, int64_t bytes, kw_held **buffer,
                               kw_error *error) {
    void *made = NULL;
    if (kw_d3d12_create(&device->backend, bytes, &made, error)) return error->status;
    *buffer = made;
    return kw_d3d12_write(&device->backend, (kw_spot){made, 0}, data, bytes, error);
}

static kw_status create_bindings(kw_d3d12 *device, kw_clc_kernel *kernel, kw_error *error) {
    const struct clc_dxil_metadata *metadata = &kernel->plain->metadata;
    ID3D12RootSignature *root = NULL;
    if (kw_root_make(device, 2, (int32_t)metadata->num_uavs, &root, error) ||
        kw_held_create(root, &kernel->root, error))
        return error->status;
    for (size_t i = 0; i < metadata->num_consts; i++)
        if (create_buffer(device, metadata->consts[i].data, (int64_t)metadata->consts[i].size,
                          &kernel->buffers[metadata->consts[i].uav_id], error))
            return error->status;
    if (metadata->printf.uav_id < 0) return KW_OK;
    return create_buffer(device, NULL, KW_PRINT_BYTES, &kernel->buffers[metadata->printf.uav_id],
                         error);
}

/* The likeliest variant is made now, which also shows whether the device takes DXIL. */
static kw_status prepare(kw_d3d12 *device, kw_clc_kernel *kernel, kw_error *error) {
    const uint16_t *required = kernel->plain->metadata.local_size;
    kw_launch usual = {.threads = {USUAL_GROUP, 1, 1}};
    for (int axis = 0; required[0] && axis < 3; axis++)
        usual.threads[axis] = kw_max(required[axis], 1);
    const kw_clc_variant *variant;
    return kw_clc_variant_for(device, kernel, &usual, &variant, error);
}

kw_status kw_clc_build(kw_d3d12 *device, const kw_kernel_code *code, kw_clc_kernel **made,
                       kw_error *error) {
    kw_clc_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel");
    kw_status status = kw_clc_open(&kernel->program, device->backend.name, code, error);
    if (!status) status = kw_clc_to_dxil(&kernel->program, NULL, &kernel->plain, error);
    if (!status) status = describe(kernel, error);
    if (!status) status = create_bindings(device, kernel, error);
    if (!status) status = prepare(device, kernel, error);
    if (status)
        kw_clc_discard(kernel);
    else
        *made = kernel;
    return status;
}
