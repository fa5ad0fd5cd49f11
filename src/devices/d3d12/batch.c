#include "devices/d3d12/batch.h"

#include <stdlib.h>

/* Windows resets a GPU that takes two seconds over one batch. The portable kernels flush by their
 * work; this bounds the rest. */
enum { MOST_COMMANDS = 256 };

kw_status kw_d3d12_alive(const kw_d3d12 *self, kw_error *error) {
    const HRESULT loss = self->loss;
    if (!loss) return KW_OK;
    return kw_fail(error, KW_DEVICE_FAILED,
                   "%s is lost (0x%08X): it was removed, reset or hung, and needs a new context",
                   self->backend.name, (unsigned)loss);
}

kw_status kw_d3d12_check(kw_d3d12 *self, const char *function, HRESULT result, kw_error *error) {
    if (SUCCEEDED(result)) return KW_OK;
    const HRESULT reason = ID3D12Device_GetDeviceRemovedReason(self->device);
    if (FAILED(reason)) self->loss = reason;
    const kw_status status = result == E_OUTOFMEMORY ? KW_NO_MEMORY : KW_DEVICE_FAILED;
    return kw_fail(error, status, "%s failed with 0x%08X%s", function, (unsigned)result,
                   FAILED(reason)           ? ": the device is lost"
                   : status == KW_NO_MEMORY ? ": out of memory"
                                            : "");
}

kw_status kw_held_create(void *object, kw_held **held, kw_error *error) {
    if (!(*held = calloc(1, sizeof **held))) {
        kw_com_release(object);
        return kw_fail(error, KW_NO_MEMORY, "out of memory for a handle");
    }
    atomic_init(&(*held)->references, 1);
    (*held)->object = object;
    return KW_OK;
}

void kw_held_release(kw_held *held) {
    if (--held->references > 0) return;
    kw_com_release(held->object);
    free(held);
}

kw_status kw_batch_open(kw_d3d12 *self, kw_error *error) {
    const D3D12_COMMAND_LIST_TYPE type = D3D12_COMMAND_LIST_TYPE_COMPUTE;
    ID3D12Device *device = self->device;
    self->batch = 1;
    if (kw_d3d12_check(self, "CreateCommandQueue",
                       ID3D12Device_CreateCommandQueue(device,
                                                       &(D3D12_COMMAND_QUEUE_DESC){.Type = type},
                                                       &kw_iid_queue, (void **)&self->queue),
                       error) ||
        kw_d3d12_check(self, "CreateCommandAllocator",
                       ID3D12Device_CreateCommandAllocator(device, type, &kw_iid_allocator,
                                                           (void **)&self->allocator),
                       error) ||
        kw_d3d12_check(self, "CreateCommandList",
                       ID3D12Device_CreateCommandList(device, 0, type, self->allocator, NULL,
                                                      &kw_iid_list, (void **)&self->list),
                       error) ||
        kw_d3d12_check(self, "CreateFence",
                       ID3D12Device_CreateFence(device, 0, D3D12_FENCE_FLAG_NONE, &kw_iid_fence,
                                                (void **)&self->fence),
                       error))
        return error->status;
    self->event = kw_event_create(&self->api);
    return self->event ? KW_OK : kw_fail(error, KW_DEVICE_FAILED, "CreateEvent failed");
}

static void release_held(kw_d3d12 *self) {
    while (self->held) {
        kw_held *held = self->held;
        self->held = held->next;
        kw_held_release(held);
    }
}

void kw_batch_close(kw_d3d12 *self) {
    if (self->list && !self->loss) (void)ID3D12GraphicsCommandList_Close(self->list);
    kw_com_release(self->list);
    kw_com_release(self->allocator);
    release_held(self);
    kw_com_release(self->fence);
    kw_com_release(self->queue);
    if (self->event) kw_event_destroy(&self->api, self->event);
}

/* A lost device sets every fence, so the wait ends then too. */
static HRESULT execute(kw_d3d12 *self) {
    HRESULT result = ID3D12GraphicsCommandList_Close(self->list);
    if (FAILED(result)) return result;
    ID3D12CommandQueue_ExecuteCommandLists(self->queue, 1, (ID3D12CommandList **)&self->list);
    if (FAILED(result = ID3D12CommandQueue_Signal(self->queue, self->fence, self->batch)) ||
        FAILED(result = ID3D12Fence_SetEventOnCompletion(self->fence, self->batch, self->event)))
        return result;
    if (!kw_event_wait(&self->api, self->event)) return E_FAIL;
    if (FAILED(result = ID3D12Device_GetDeviceRemovedReason(self->device)) ||
        FAILED(result = ID3D12CommandAllocator_Reset(self->allocator)))
        return result;
    return ID3D12GraphicsCommandList_Reset(self->list, self->allocator, NULL);
}

kw_status kw_batch_run(kw_backend *backend, kw_error *error) {
    kw_d3d12 *self = kw_d3d12_of(backend);
    if (self->loss || self->commands == 0) return kw_d3d12_alive(self, error);
    /* Any failure here drops work that earlier calls have accepted, so it counts as a loss. */
    const HRESULT result = execute(self);
    if (FAILED(result)) {
        self->loss = result;
        return kw_d3d12_alive(self, error);
    }
    release_held(self);
    self->batch++;
    self->commands = self->uploaded = 0;
    return KW_OK;
}

kw_status kw_batch_reserve(kw_d3d12 *self, int64_t bytes, int64_t *offset, kw_error *error) {
    const bool full = self->commands == MOST_COMMANDS || self->uploaded + bytes > KW_STAGING_BYTES;
    if (full ? kw_batch_run(&self->backend, error) : kw_d3d12_alive(self, error))
        return KW_DEVICE_FAILED;
    *offset = self->uploaded;
    self->uploaded += kw_round_up(bytes, D3D12_CONSTANT_BUFFER_DATA_PLACEMENT_ALIGNMENT);
    self->commands++;
    return KW_OK;
}

void kw_batch_hold(kw_d3d12 *self, kw_held *held) {
    if (held->batch == self->batch) return;
    held->references++;
    held->batch = self->batch;
    held->state = D3D12_RESOURCE_STATE_COMMON;
    held->next = self->held;
    self->held = held;
}

ID3D12Resource *kw_batch_use(kw_d3d12 *self, kw_held *buffer, D3D12_RESOURCE_STATES state) {
    kw_batch_hold(self, buffer);
    /* Only a change of state orders two copies to one buffer. */
    if (state == buffer->state && state == D3D12_RESOURCE_STATE_COPY_DEST)
        (void)kw_batch_use(self, buffer, D3D12_RESOURCE_STATE_COPY_SOURCE);
    D3D12_RESOURCE_BARRIER barrier = {.Type = D3D12_RESOURCE_BARRIER_TYPE_TRANSITION};
    if (state != buffer->state) {
        barrier.Transition = (D3D12_RESOURCE_TRANSITION_BARRIER){
            buffer->object, D3D12_RESOURCE_BARRIER_ALL_SUBRESOURCES, buffer->state, state};
    } else if (state == D3D12_RESOURCE_STATE_UNORDERED_ACCESS) {
        barrier.Type = D3D12_RESOURCE_BARRIER_TYPE_UAV;
        barrier.UAV.pResource = buffer->object;
    } else {
        return buffer->object;
    }
    ID3D12GraphicsCommandList_ResourceBarrier(self->list, 1, &barrier);
    buffer->state = state;
    return buffer->object;
}
