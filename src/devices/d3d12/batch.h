/* Commands gather in one list, which runs when it is full, flushed or waited for. */
#ifndef KW_DEVICES_D3D12_BATCH_H
#define KW_DEVICES_D3D12_BATCH_H

#include "base/thread.h"
#include "devices/d3d12/system.h"
#include "devices/portable/backend.h"

enum { KW_STAGING_BYTES = 8 << 20, KW_D3D12_SLOTS = 8 };

/* A buffer or a pipeline. The batch holds a reference to each that it uses. */
typedef struct kw_held {
    _Atomic int64_t references;
    void *object;
    uint64_t batch; /* the last that used it */
    struct kw_held *next;
    D3D12_RESOURCE_STATES state; /* of a buffer, in that batch; between batches it decays */
} kw_held;

/* A buffer that the host has mapped. */
typedef struct kw_staging {
    ID3D12Resource *resource;
    char *bytes;
} kw_staging;

typedef struct kw_d3d12 {
    kw_backend backend;
    kw_direct3d api;
    ID3D12Device *device;
    ID3D12CommandQueue *queue;
    ID3D12CommandAllocator *allocator;
    ID3D12GraphicsCommandList *list;
    ID3D12Fence *fence;
    HANDLE event;
    ID3D12RootSignature *root;

    kw_staging upload, readback;
    uint64_t batch; /* counts from 1 */
    int64_t commands, uploaded;
    kw_held *held;
    _Atomic HRESULT loss; /* why the device was lost; 0 while it works */
} kw_d3d12;

static inline kw_d3d12 *kw_d3d12_of(kw_backend *backend) {
    return (kw_d3d12 *)backend;
}

/* Turns the result of `function` into a status, and notes if the device is lost. A message starts
 * with the function's name. */
kw_status kw_d3d12_check(kw_d3d12 *self, const char *function, HRESULT result, kw_error *error);

/* Fails from the moment that the device is lost. */
kw_status kw_d3d12_alive(const kw_d3d12 *self, kw_error *error);

/* Takes `object` over, even if it fails. */
kw_status kw_held_create(void *object, kw_held **held, kw_error *error);
void kw_held_release(kw_held *held);

/* Makes the queue, the list and the fence. Close it even if this fails. */
kw_status kw_batch_open(kw_d3d12 *self, kw_error *error);
void kw_batch_close(kw_d3d12 *self);

/* Comes first for each command: finds it room, and `bytes` of the upload buffer from `*offset`. */
kw_status kw_batch_reserve(kw_d3d12 *self, int64_t bytes, int64_t *offset, kw_error *error);

/* Keeps an object alive until the batch has run... */
void kw_batch_hold(kw_d3d12 *self, kw_held *held);

/* ...and brings a buffer to a state, after all that earlier commands do to it. */
ID3D12Resource *kw_batch_use(kw_d3d12 *self, kw_held *buffer, D3D12_RESOURCE_STATES state);

/* Runs the batch and waits for it. */
kw_status kw_batch_run(kw_backend *backend, kw_error *error);

#endif
