#include "devices/d3d12/buffers.h"

#include <string.h>

static kw_status create_resource(kw_d3d12 *self, D3D12_HEAP_TYPE heap, int64_t bytes,
                                 ID3D12Resource **resource, kw_error *error) {
    const bool on_gpu = heap == D3D12_HEAP_TYPE_DEFAULT;
    const D3D12_RESOURCE_DESC description = {
        .Dimension = D3D12_RESOURCE_DIMENSION_BUFFER,
        .Width = (UINT64)bytes,
        .Height = 1,
        .DepthOrArraySize = 1,
        .MipLevels = 1,
        .SampleDesc.Count = 1,
        .Layout = D3D12_TEXTURE_LAYOUT_ROW_MAJOR,
        .Flags = on_gpu ? D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS : D3D12_RESOURCE_FLAG_NONE};
    const D3D12_RESOURCE_STATES state = on_gpu ? D3D12_RESOURCE_STATE_COMMON
                                        : heap == D3D12_HEAP_TYPE_UPLOAD
                                            ? D3D12_RESOURCE_STATE_GENERIC_READ
                                            : D3D12_RESOURCE_STATE_COPY_DEST;
    const HRESULT result = ID3D12Device_CreateCommittedResource(
        self->device, &(D3D12_HEAP_PROPERTIES){.Type = heap}, D3D12_HEAP_FLAG_NONE, &description,
        state, NULL, &kw_iid_resource, (void **)resource);
    return kw_d3d12_check(self, "CreateCommittedResource", result, error);
}

/* It stays mapped for life, which Direct3D 12 allows. */
static kw_status open_staging(kw_d3d12 *self, D3D12_HEAP_TYPE heap, kw_staging *staging,
                              kw_error *error) {
    if (create_resource(self, heap, KW_STAGING_BYTES, &staging->resource, error))
        return error->status;
    return kw_d3d12_check(self, "Map",
                          ID3D12Resource_Map(staging->resource, 0, NULL, (void **)&staging->bytes),
                          error);
}

kw_status kw_staging_open(kw_d3d12 *self, kw_error *error) {
    if (open_staging(self, D3D12_HEAP_TYPE_UPLOAD, &self->upload, error)) return error->status;
    return open_staging(self, D3D12_HEAP_TYPE_READBACK, &self->readback, error);
}

kw_status kw_d3d12_create(kw_backend *backend, int64_t bytes, void **buffer, kw_error *error) {
    kw_d3d12 *self = kw_d3d12_of(backend);
    ID3D12Resource *resource = NULL;
    kw_held *held = NULL;
    if (kw_d3d12_alive(self, error) ||
        create_resource(self, D3D12_HEAP_TYPE_DEFAULT, bytes, &resource, error) ||
        kw_held_create(resource, &held, error))
        return error->status;
    *buffer = held;
    return KW_OK;
}

static void record_copy(kw_d3d12 *self, ID3D12Resource *to, int64_t to_offset, ID3D12Resource *from,
                        int64_t from_offset, int64_t bytes) {
    ID3D12GraphicsCommandList_CopyBufferRegion(self->list, to, (UINT64)to_offset, from,
                                               (UINT64)from_offset, (UINT64)bytes);
}

kw_status kw_d3d12_write(kw_backend *backend, kw_spot to, const void *from, int64_t bytes,
                         kw_error *error) {
    kw_d3d12 *self = kw_d3d12_of(backend);
    for (int64_t done = 0; done < bytes; done += KW_STAGING_BYTES) {
        const int64_t piece = kw_min(bytes - done, KW_STAGING_BYTES);
        int64_t offset = 0;
        if (kw_batch_reserve(self, piece, &offset, error)) return error->status;
        if (from)
            memcpy(self->upload.bytes + offset, (const char *)from + done, (size_t)piece);
        else
            memset(self->upload.bytes + offset, 0, (size_t)piece);
        record_copy(self, kw_batch_use(self, to.buffer, D3D12_RESOURCE_STATE_COPY_DEST),
                    to.offset + done, self->upload.resource, offset, piece);
    }
    return KW_OK;
}

kw_status kw_d3d12_read(kw_backend *backend, void *to, kw_spot from, int64_t bytes,
                        kw_error *error) {
    kw_d3d12 *self = kw_d3d12_of(backend);
    for (int64_t done = 0; done < bytes; done += KW_STAGING_BYTES) {
        const int64_t piece = kw_min(bytes - done, KW_STAGING_BYTES);
        if (kw_batch_reserve(self, 0, &(int64_t){0}, error)) return error->status;
        record_copy(self, self->readback.resource, 0,
                    kw_batch_use(self, from.buffer, D3D12_RESOURCE_STATE_COPY_SOURCE),
                    from.offset + done, piece);
        if (kw_batch_run(backend, error)) return error->status;
        memcpy((char *)to + done, self->readback.bytes, (size_t)piece);
    }
    return KW_OK;
}

kw_status kw_d3d12_copy(kw_backend *backend, kw_spot to, kw_spot from, int64_t bytes,
                        kw_error *error) {
    kw_d3d12 *self = kw_d3d12_of(backend);
    if (kw_batch_reserve(self, 0, &(int64_t){0}, error)) return error->status;
    ID3D12Resource *source = kw_batch_use(self, from.buffer, D3D12_RESOURCE_STATE_COPY_SOURCE);
    record_copy(self, kw_batch_use(self, to.buffer, D3D12_RESOURCE_STATE_COPY_DEST), to.offset,
                source, from.offset, bytes);
    return KW_OK;
}
