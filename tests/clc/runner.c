/* Runs DXIL on vkd3d, for the Python tests. It knows nothing of the compiler.
 *
 * It reads jobs from standard input until that ends: a `job`, its DXIL, then each `binding` with
 * its data. It answers each with the pipeline's HRESULT and, if that is 0, the data of each UAV. */
#define COBJMACROS
#define INITGUID
#define WIDL_C_INLINE_WRAPPERS
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vkd3d_windows.h>

#include <vkd3d_d3d12.h>

/* From vkd3d_utils.h, which would need Vulkan's headers. */
HANDLE vkd3d_create_event(void);
unsigned vkd3d_wait_event(HANDLE event, unsigned milliseconds);

enum { MOST_BINDINGS = 96, OWN_MEMORY = MOST_BINDINGS };
enum {
    SHAPE_1D = 1,
    SHAPE_2D,
    SHAPE_3D = 4,
    SHAPE_1D_ARRAY = 6,
    SHAPE_2D_ARRAY,
    TEXEL_BUFFER = 10,
    RAW_BUFFER
};

typedef struct job {
    uint32_t code_size, binding_count, groups[3];
} job;

/* A sampler has its D3D12_FILTER in `shape`, and its address mode in `format`. */
typedef struct binding {
    uint32_t range_type, id, shape, format, size[3], bytes;
    uint32_t owner; /* the earlier binding whose memory it views, or OWN_MEMORY */
} binding;

typedef struct slot {
    binding about;
    uint32_t layers, rows, row_bytes;
    ID3D12Resource *memory, *upload, *download;
    D3D12_PLACED_SUBRESOURCE_FOOTPRINT layer; /* the first, as it lies in those two buffers */
    uint64_t layer_bytes;
} slot;

typedef struct gpu {
    ID3D12Device *device;
    ID3D12CommandQueue *queue;
    ID3D12CommandAllocator *allocator;
    ID3D12GraphicsCommandList *list;
    ID3D12DescriptorHeap *heaps[2]; /* of views, and of samplers */
    ID3D12Fence *fence;
    HANDLE event;
    uint64_t ticks;
} gpu;

#define MUST(call) require((call) == S_OK, #call)

static void require(bool holds, const char *what) {
    if (holds) return;
    (void)fprintf(stderr, "runner: %s failed\n", what);
    exit(1);
}

static void receive(void *data, size_t size) {
    require(fread(data, 1, size, stdin) == size, "reading");
}

static void open_gpu(gpu *self) {
    MUST(
        D3D12CreateDevice(NULL, D3D_FEATURE_LEVEL_11_0, &IID_ID3D12Device, (void **)&self->device));
    ID3D12Device *device = self->device;
    MUST(ID3D12Device_CreateCommandQueue(device, &(D3D12_COMMAND_QUEUE_DESC){0},
                                         &IID_ID3D12CommandQueue, (void **)&self->queue));
    MUST(ID3D12Device_CreateCommandAllocator(device, 0, &IID_ID3D12CommandAllocator,
                                             (void **)&self->allocator));
    MUST(ID3D12Device_CreateCommandList(device, 0, 0, self->allocator, NULL,
                                        &IID_ID3D12GraphicsCommandList, (void **)&self->list));
    MUST(ID3D12Device_CreateFence(device, 0, 0, &IID_ID3D12Fence, (void **)&self->fence));
    for (int i = 0; i < 2; i++) {
        const D3D12_DESCRIPTOR_HEAP_DESC heap = {i, MOST_BINDINGS,
                                                 D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE, 0};
        MUST(ID3D12Device_CreateDescriptorHeap(device, &heap, &IID_ID3D12DescriptorHeap,
                                               (void **)&self->heaps[i]));
    }
    self->event = vkd3d_create_event();
}

static void finish(gpu *self) {
    MUST(ID3D12GraphicsCommandList_Close(self->list));
    ID3D12CommandQueue_ExecuteCommandLists(self->queue, 1, (ID3D12CommandList **)&self->list);
    MUST(ID3D12CommandQueue_Signal(self->queue, self->fence, ++self->ticks));
    MUST(ID3D12Fence_SetEventOnCompletion(self->fence, self->ticks, self->event));
    vkd3d_wait_event(self->event, ~0U);
    MUST(ID3D12CommandAllocator_Reset(self->allocator));
    MUST(ID3D12GraphicsCommandList_Reset(self->list, self->allocator, NULL));
}

static bool is_texture(const binding *about) {
    return about->shape < TEXEL_BUFFER;
}

static bool is_sampler(const binding *about) {
    return about->range_type == D3D12_DESCRIPTOR_RANGE_TYPE_SAMPLER;
}

static bool is_uav(const binding *about) {
    return about->range_type == D3D12_DESCRIPTOR_RANGE_TYPE_UAV;
}

static D3D12_RESOURCE_DESC buffer_of(uint64_t bytes) {
    return (D3D12_RESOURCE_DESC){D3D12_RESOURCE_DIMENSION_BUFFER,
                                 .Width = (bytes + 255) / 256 * 256,
                                 .Height = 1,
                                 .DepthOrArraySize = 1,
                                 .MipLevels = 1,
                                 .SampleDesc = {1, 0},
                                 .Layout = D3D12_TEXTURE_LAYOUT_ROW_MAJOR};
}

static ID3D12Resource *create(gpu *self, D3D12_HEAP_TYPE heap, D3D12_RESOURCE_DESC about) {
    ID3D12Resource *resource;
    MUST(ID3D12Device_CreateCommittedResource(
        self->device, &(D3D12_HEAP_PROPERTIES){.Type = heap}, 0, &about,
        heap == D3D12_HEAP_TYPE_UPLOAD ? D3D12_RESOURCE_STATE_GENERIC_READ
                                       : D3D12_RESOURCE_STATE_COPY_DEST,
        NULL, &IID_ID3D12Resource, (void **)&resource));
    return resource;
}

static void allocate(gpu *self, slot *it) {
    const binding *about = &it->about;
    D3D12_RESOURCE_DESC memory = buffer_of(about->bytes);
    it->layers = it->rows = 1;
    it->layer_bytes = it->row_bytes = about->bytes;
    if (is_texture(about)) {
        const bool is_flat = about->shape == SHAPE_1D || about->shape == SHAPE_1D_ARRAY;
        memory = (D3D12_RESOURCE_DESC){about->shape == SHAPE_3D ? D3D12_RESOURCE_DIMENSION_TEXTURE3D
                                       : is_flat                ? D3D12_RESOURCE_DIMENSION_TEXTURE1D
                                                 : D3D12_RESOURCE_DIMENSION_TEXTURE2D,
                                       .Width = about->size[0],
                                       .Height = about->size[1],
                                       .DepthOrArraySize = about->size[2],
                                       .MipLevels = 1,
                                       .Format = about->format,
                                       .SampleDesc = {1, 0}};
        ID3D12Device_GetCopyableFootprints(self->device, &memory, 0, 1, 0, &it->layer, NULL, NULL,
                                           NULL);
        it->layers = about->shape == SHAPE_3D ? 1 : about->size[2];
        it->rows = about->size[1] * about->size[2] / it->layers;
        it->row_bytes = about->bytes / it->layers / it->rows;
        it->layer_bytes = ((uint64_t)it->rows * it->layer.Footprint.RowPitch + 511) / 512 * 512;
    }
    if (is_uav(about)) memory.Flags = D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS;
    it->memory = create(self, D3D12_HEAP_TYPE_DEFAULT, memory);
    it->upload = create(self, D3D12_HEAP_TYPE_UPLOAD, buffer_of(it->layers * it->layer_bytes));
    it->download = create(self, D3D12_HEAP_TYPE_READBACK, buffer_of(it->layers * it->layer_bytes));
}

/* Between the standard streams and a staging buffer. */
static void stream(const slot *it, bool is_in) {
    ID3D12Resource *staging = is_in ? it->upload : it->download;
    char *data;
    MUST(ID3D12Resource_Map(staging, 0, NULL, (void **)&data));
    for (uint32_t i = 0; i < it->layers * it->rows; i++) {
        char *row = data + i / it->rows * it->layer_bytes +
                    (size_t)(i % it->rows) * it->layer.Footprint.RowPitch;
        if (is_in)
            receive(row, it->row_bytes);
        else
            require(fwrite(row, 1, it->row_bytes, stdout) == it->row_bytes, "writing");
    }
    ID3D12Resource_Unmap(staging, 0, NULL);
}

static void copy(gpu *self, const slot *it, bool is_in) {
    if (!is_texture(&it->about)) {
        ID3D12GraphicsCommandList_CopyResource(self->list, is_in ? it->memory : it->download,
                                               is_in ? it->upload : it->memory);
        return;
    }
    for (uint32_t layer = 0; layer < it->layers; layer++) {
        D3D12_TEXTURE_COPY_LOCATION sides[2] = {
            {it->memory, D3D12_TEXTURE_COPY_TYPE_SUBRESOURCE_INDEX, .SubresourceIndex = layer},
            {is_in ? it->upload : it->download, D3D12_TEXTURE_COPY_TYPE_PLACED_FOOTPRINT,
             .PlacedFootprint = it->layer}};
        sides[1].PlacedFootprint.Offset = layer * it->layer_bytes;
        ID3D12GraphicsCommandList_CopyTextureRegion(self->list, &sides[!is_in], 0, 0, 0,
                                                    &sides[is_in], NULL);
    }
}

static void move_to(gpu *self, const slot *it, D3D12_RESOURCE_STATES from,
                    D3D12_RESOURCE_STATES to) {
    const D3D12_RESOURCE_BARRIER barrier = {
        .Transition = {it->memory, D3D12_RESOURCE_BARRIER_ALL_SUBRESOURCES, from, to}};
    ID3D12GraphicsCommandList_ResourceBarrier(self->list, 1, &barrier);
}

static void write_descriptor(gpu *self, const binding *about, ID3D12Resource *memory,
                             uint32_t index) {
    ID3D12Device *device = self->device;
    D3D12_CPU_DESCRIPTOR_HANDLE place =
        ID3D12DescriptorHeap_GetCPUDescriptorHandleForHeapStart(self->heaps[is_sampler(about)]);
    place.ptr +=
        (size_t)index * ID3D12Device_GetDescriptorHandleIncrementSize(device, is_sampler(about));
    const bool is_raw = about->shape == RAW_BUFFER;
    const D3D12_UNORDERED_ACCESS_VIEW_DESC writable = {
        about->format, D3D12_UAV_DIMENSION_BUFFER,
        .Buffer = {.NumElements = about->size[0], .Flags = is_raw ? D3D12_BUFFER_UAV_FLAG_RAW : 0}};
    const D3D12_SHADER_RESOURCE_VIEW_DESC readable = {about->format, D3D12_SRV_DIMENSION_BUFFER,
                                                      D3D12_DEFAULT_SHADER_4_COMPONENT_MAPPING,
                                                      .Buffer = {.NumElements = about->size[0]}};
    const D3D12_SAMPLER_DESC sampler = {about->shape, about->format, about->format, about->format,
                                        .MaxAnisotropy = 1};
    if (is_sampler(about))
        ID3D12Device_CreateSampler(device, &sampler, place);
    else if (is_uav(about))
        ID3D12Device_CreateUnorderedAccessView(device, memory, NULL,
                                               is_texture(about) ? NULL : &writable, place);
    else if (about->range_type == D3D12_DESCRIPTOR_RANGE_TYPE_SRV)
        ID3D12Device_CreateShaderResourceView(device, memory, is_texture(about) ? NULL : &readable,
                                              place);
    else
        ID3D12Device_CreateConstantBufferView(
            device,
            &(D3D12_CONSTANT_BUFFER_VIEW_DESC){ID3D12Resource_GetGPUVirtualAddress(memory),
                                               (UINT)buffer_of(about->bytes).Width},
            place);
}

static void receive_binding(gpu *self, slot *slots, uint32_t index) {
    slot *it = &slots[index];
    receive(&it->about, sizeof it->about);
    if (it->about.owner == OWN_MEMORY && !is_sampler(&it->about)) {
        allocate(self, it);
        stream(it, true);
        copy(self, it, true);
        move_to(self, it, D3D12_RESOURCE_STATE_COPY_DEST,
                is_uav(&it->about) ? D3D12_RESOURCE_STATE_UNORDERED_ACCESS
                : it->about.range_type == D3D12_DESCRIPTOR_RANGE_TYPE_SRV
                    ? D3D12_RESOURCE_STATE_NON_PIXEL_SHADER_RESOURCE
                    : D3D12_RESOURCE_STATE_VERTEX_AND_CONSTANT_BUFFER);
    }
    write_descriptor(self, &it->about,
                     it->about.owner < index ? slots[it->about.owner].memory : it->memory, index);
}

/* A table for each heap that is used. Binding i is descriptor i of its heap. */
static ID3D12RootSignature *make_signature(gpu *self, const slot *slots, uint32_t count,
                                           uint32_t *tables) {
    D3D12_DESCRIPTOR_RANGE ranges[2][MOST_BINDINGS];
    D3D12_ROOT_PARAMETER roots[2] = {{.DescriptorTable = {0, ranges[0]}},
                                     {.DescriptorTable = {0, ranges[1]}}};
    for (uint32_t i = 0; i < count; i++) {
        const binding *about = &slots[i].about;
        ranges[is_sampler(about)][roots[is_sampler(about)].DescriptorTable.NumDescriptorRanges++] =
            (D3D12_DESCRIPTOR_RANGE){about->range_type, 1, about->id, 0, i};
    }
    *tables = 1 + (roots[1].DescriptorTable.NumDescriptorRanges > 0);
    ID3DBlob *blob;
    ID3D12RootSignature *signature;
    MUST(D3D12SerializeRootSignature(&(D3D12_ROOT_SIGNATURE_DESC){*tables, .pParameters = roots},
                                     D3D_ROOT_SIGNATURE_VERSION_1, &blob, NULL));
    MUST(ID3D12Device_CreateRootSignature(self->device, 0, ID3D10Blob_GetBufferPointer(blob),
                                          ID3D10Blob_GetBufferSize(blob), &IID_ID3D12RootSignature,
                                          (void **)&signature));
    ID3D10Blob_Release(blob);
    return signature;
}

static HRESULT dispatch(gpu *self, const job *work, const void *code, const slot *slots) {
    uint32_t tables;
    ID3D12PipelineState *pipeline = NULL;
    ID3D12RootSignature *signature = make_signature(self, slots, work->binding_count, &tables);
    const D3D12_COMPUTE_PIPELINE_STATE_DESC about = {signature, .CS = {code, work->code_size}};
    const HRESULT result = ID3D12Device_CreateComputePipelineState(
        self->device, &about, &IID_ID3D12PipelineState, (void **)&pipeline);
    if (result == S_OK) {
        ID3D12GraphicsCommandList_SetDescriptorHeaps(self->list, 2, self->heaps);
        ID3D12GraphicsCommandList_SetComputeRootSignature(self->list, signature);
        ID3D12GraphicsCommandList_SetPipelineState(self->list, pipeline);
        for (uint32_t i = 0; i < tables; i++)
            ID3D12GraphicsCommandList_SetComputeRootDescriptorTable(
                self->list, i,
                ID3D12DescriptorHeap_GetGPUDescriptorHandleForHeapStart(self->heaps[i]));
        ID3D12GraphicsCommandList_Dispatch(self->list, work->groups[0], work->groups[1],
                                           work->groups[2]);
    }
    for (const slot *it = slots; it < slots + work->binding_count; it++)
        if (it->memory && is_uav(&it->about)) {
            move_to(self, it, D3D12_RESOURCE_STATE_UNORDERED_ACCESS,
                    D3D12_RESOURCE_STATE_COPY_SOURCE);
            copy(self, it, false);
        }
    finish(self);
    if (pipeline) ID3D12PipelineState_Release(pipeline);
    ID3D12RootSignature_Release(signature);
    return result;
}

static void serve(gpu *self, const job *work) {
    slot slots[MOST_BINDINGS] = {0};
    void *code = malloc(work->code_size);
    require(code && work->binding_count <= MOST_BINDINGS, "making room");
    receive(code, work->code_size);
    for (uint32_t i = 0; i < work->binding_count; i++)
        receive_binding(self, slots, i);
    const HRESULT result = dispatch(self, work, code, slots);
    require(fwrite(&result, sizeof result, 1, stdout) == 1, "writing");
    for (const slot *it = slots; it < slots + work->binding_count; it++) {
        if (!it->memory) continue;
        if (result == S_OK && is_uav(&it->about)) stream(it, false);
        ID3D12Resource_Release(it->memory);
        ID3D12Resource_Release(it->upload);
        ID3D12Resource_Release(it->download);
    }
    require(fflush(stdout) == 0, "writing");
    free(code);
}

int main(void) {
    gpu self = {0};
    open_gpu(&self);
    for (job work; fread(&work, sizeof work, 1, stdin) == 1;)
        serve(&self, &work);
    return 0;
}
