/* Binds a launch as the compiler's metadata says. */
#include <stdio.h>
#include <stdlib.h>

#include "devices/d3d12/buffers.h"
#include "devices/d3d12/clc/kernel.h"
#include "devices/d3d12/clc/print.h"
#include "devices/d3d12/shaders.h"

enum { FIRST_UAV = 2, PROPERTY_BYTES = D3D12_CONSTANT_BUFFER_DATA_PLACEMENT_ALIGNMENT };

static void fill_inputs(const struct clc_dxil_metadata *metadata, const kw_launch *launch,
                        char *inputs) {
    for (int32_t i = 0; i < launch->argument_count; i++) {
        const kw_argument *argument = &launch->arguments[i];
        const uint64_t pointer = argument->kind == KW_ARGUMENT_LOCAL
                                     ? metadata->args[i].localptr.sharedmem_offset
                                     : (uint64_t)metadata->args[i].globconstptr.buf_id << 32;
        memcpy(inputs + metadata->args[i].offset,
               argument->kind == KW_ARGUMENT_VALUE ? argument->data : &pointer,
               metadata->args[i].size);
    }
}

static void bind_buffer(kw_d3d12 *device, unsigned id, kw_held *buffer) {
    ID3D12Resource *resource = kw_batch_use(device, buffer, D3D12_RESOURCE_STATE_UNORDERED_ACCESS);
    ID3D12GraphicsCommandList_SetComputeRootUnorderedAccessView(
        device->list, FIRST_UAV + id, ID3D12Resource_GetGPUVirtualAddress(resource));
}

/* One dispatch: the groups from `first` on, as many as Direct3D takes. */
static kw_status dispatch_part(kw_d3d12 *device, const kw_clc_kernel *kernel,
                               const kw_clc_variant *variant, const kw_launch *launch,
                               const int64_t total[3], const int64_t first[3], kw_error *error) {
    const struct clc_dxil_metadata *metadata = &variant->dxil->metadata;
    int64_t offset = 0;
    if (kw_batch_reserve(device, PROPERTY_BYTES + metadata->kernel_inputs_buf_size, &offset, error))
        return error->status;
    const struct clc_work_properties_data properties = {
        (unsigned)launch->offset[0], (unsigned)launch->offset[1],
        (unsigned)launch->offset[2], (unsigned)launch->rank,
        (unsigned)total[0],          (unsigned)total[1],
        (unsigned)total[2],          0,
        (unsigned)first[0],          (unsigned)first[1],
        (unsigned)first[2]};
    memcpy(device->upload.bytes + offset, &properties, sizeof properties);
    fill_inputs(metadata, launch, device->upload.bytes + offset + PROPERTY_BYTES);

    ID3D12GraphicsCommandList *list = device->list;
    const UINT64 address =
        ID3D12Resource_GetGPUVirtualAddress(device->upload.resource) + (UINT64)offset;
    kw_batch_hold(device, kernel->root);
    kw_batch_hold(device, variant->pipeline);
    ID3D12GraphicsCommandList_SetComputeRootSignature(list, kernel->root->object);
    ID3D12GraphicsCommandList_SetPipelineState(list, variant->pipeline->object);
    for (unsigned id = 0; id < FIRST_UAV; id++) {
        const bool is_inputs = launch->argument_count > 0 && id == metadata->kernel_inputs_cbv_id;
        ID3D12GraphicsCommandList_SetComputeRootConstantBufferView(
            list, id, address + (is_inputs ? PROPERTY_BYTES : 0));
    }
    for (int32_t i = 0; i < launch->argument_count; i++)
        if (launch->arguments[i].kind == KW_ARGUMENT_ARRAY)
            bind_buffer(device, metadata->args[i].globconstptr.buf_id, launch->arguments[i].data);
    for (unsigned id = 0; id < metadata->num_uavs; id++)
        if (kernel->buffers[id]) bind_buffer(device, id, kernel->buffers[id]);
    UINT counts[3];
    for (int axis = 0; axis < 3; axis++)
        counts[axis] = (UINT)kw_min(total[axis] - first[axis], KW_MOST_GROUPS_ON_AXIS);
    ID3D12GraphicsCommandList_Dispatch(list, counts[0], counts[1], counts[2]);
    return KW_OK;
}

/* Leaves the buffer zeroed again. */
static kw_status print(kw_backend *backend, const struct clc_dxil_metadata *metadata,
                       kw_spot buffer, kw_error *error) {
    uint32_t end = 0;
    if (kw_d3d12_read(backend, &end, buffer, sizeof end, error)) return error->status;
    const int64_t bytes = kw_min(kw_max(end, KW_FIRST_RECORD), KW_PRINT_BYTES);
    char *records = malloc((size_t)bytes);
    kw_text text = {.failed = !records};
    kw_status status = records ? kw_d3d12_read(backend, records, buffer, bytes, error) : KW_OK;
    if (!status) status = kw_d3d12_write(backend, buffer, NULL, bytes, error);
    if (!status && records) kw_clc_decode_prints(metadata, records, bytes, &text);
    if (!status && text.failed)
        status = kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel's printing");
    if (!status && text.data) {
        (void)fwrite(text.data, 1, (size_t)text.length, stdout);
        (void)fflush(stdout);
    }
    kw_text_free(&text);
    free(records);
    return status;
}

kw_status kw_clc_dispatch(kw_d3d12 *device, kw_clc_kernel *kernel, const kw_launch *launch,
                          kw_error *error) {
    if (launch->argument_count != kernel->signature.count)
        return kw_fail(error, KW_INVALID, "the kernel takes %d arguments, but %d are set",
                       kernel->signature.count, launch->argument_count);
    const kw_clc_variant *variant = NULL;
    if (kw_clc_variant_for(device, kernel, launch, &variant, error)) return error->status;
    const struct clc_dxil_metadata *metadata = &variant->dxil->metadata;
    const kw_spot prints = {
        metadata->printf.uav_id < 0 ? NULL : kernel->buffers[metadata->printf.uav_id], 0};
    if (prints.buffer &&
        kw_d3d12_write(&device->backend, prints, &(uint32_t){KW_FIRST_RECORD}, 4, error))
        return error->status;

    int64_t total[3], first[3];
    for (int axis = 0; axis < 3; axis++)
        total[axis] = launch->threads[axis] / variant->group[axis];
    for (first[2] = 0; first[2] < total[2]; first[2] += KW_MOST_GROUPS_ON_AXIS)
        for (first[1] = 0; first[1] < total[1]; first[1] += KW_MOST_GROUPS_ON_AXIS)
            for (first[0] = 0; first[0] < total[0]; first[0] += KW_MOST_GROUPS_ON_AXIS)
                if (dispatch_part(device, kernel, variant, launch, total, first, error))
                    return error->status;
    return prints.buffer ? print(&device->backend, metadata, prints, error) : KW_OK;
}
