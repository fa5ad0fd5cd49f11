#include "devices/cuda/replay.h"

#include <assert.h>
#include <string.h>

#include "base/thread.h"

enum {
    MOST_NODES = 1024,   /* later launches go plainly */
    MOST_PARAMETERS = 2, /* of a kernel of ours */
    RUN_NODES = 8,       /* the GPU starts on one run while the host plans the next */
    /* A sequence is recorded after so many misses. Each recording doubles that, so that sequences
     * which never settle cost little. */
    FIRST_PATIENCE = 2,
    MOST_PATIENCE = 256
};

/* The driver keeps a node's kernel, grid and arguments. A run of nodes is one graph. */
typedef struct node {
    void *handle;
    void *graph;                     /* only in the first node of a run */
    void *instance;                  /* only in the last */
    uint16_t bytes[MOST_PARAMETERS]; /* 0 past the last parameter */
} node;

struct kw_replay {
    int64_t unloads; /* the GPU's count, when the recording began */
    int32_t misses, patience;

    enum { PLAIN, RECORDING, REPLAYING } mode;
    int32_t first, next; /* the nodes so far of the open run: held back, if replaying */
    bool spoilt;         /* the nodes are not to be used again */
    kw_error failure;

    int32_t count;
    node nodes[MOST_NODES];
};

static kw_status launch_plainly(kw_gpu *gpu, const CUDA_KERNEL_NODE_PARAMS *launch,
                                kw_error *error) {
    return KW_DRIVER_CALL(&gpu->driver, error, cuLaunchKernel, launch->function, launch->grid[0],
                          launch->grid[1], launch->grid[2], launch->block[0], launch->block[1],
                          launch->block[2], launch->shared_bytes, gpu->stream, launch->parameters,
                          NULL);
}

/* The driver frees a graph that is in flight once it ends. */
static void forget(const kw_driver *driver, kw_replay *self) {
    for (const node *at = self->nodes; at < self->nodes + self->count; at++) {
        if (at->instance) (void)driver->cuGraphExecDestroy(at->instance);
        if (at->graph) (void)driver->cuGraphDestroy(at->graph);
    }
    self->count = 0;
    self->spoilt = false;
}

/* ---- Recording, beside the plain launches ---------------------------------------------------- */

static void close_run(const kw_driver *driver, kw_replay *self) {
    if (self->spoilt || self->first == self->count) return;
    void *instance = NULL;
    self->spoilt =
        driver->cuGraphInstantiate(&instance, self->nodes[self->first].graph, NULL, NULL, 0);
    if (!self->spoilt) self->nodes[self->count - 1].instance = instance;
    self->first = self->count;
}

static bool add_node(const kw_driver *driver, kw_replay *self,
                     const CUDA_KERNEL_NODE_PARAMS *launch) {
    const bool follows = self->count > self->first;
    void *graph = NULL;
    if (!follows && driver->cuGraphCreate(&graph, 0)) return false;
    node *own = &self->nodes[self->count++];
    *own = (node){.graph = graph};
    for (size_t i = 0, offset = 0, bytes = 0; launch->parameters[i]; i++) {
        assert(i < MOST_PARAMETERS);
        if (driver->cuFuncGetParamInfo(launch->function, i, &offset, &bytes)) return false;
        own->bytes[i] = (uint16_t)bytes;
    }
    return !driver->cuGraphAddKernelNode(&own->handle, self->nodes[self->first].graph,
                                         follows ? &own[-1].handle : NULL, follows, launch);
}

static void record(const kw_driver *driver, kw_replay *self,
                   const CUDA_KERNEL_NODE_PARAMS *launch) {
    if (self->spoilt || self->count == MOST_NODES) return;
    self->spoilt = !add_node(driver, self, launch);
    if (self->count - self->first == RUN_NODES) close_run(driver, self);
}

/* ---- Replaying ------------------------------------------------------------------------------- */

static bool is_same(const node *own, const CUDA_KERNEL_NODE_PARAMS *a,
                    const CUDA_KERNEL_NODE_PARAMS *b) {
    bool same = a->shared_bytes == b->shared_bytes &&
                memcmp(a->grid, b->grid, sizeof a->grid) == 0 &&
                memcmp(a->block, b->block, sizeof a->block) == 0;
    for (int i = 0; same && i < MOST_PARAMETERS && own->bytes[i]; i++)
        same = memcmp(a->parameters[i], b->parameters[i], own->bytes[i]) == 0;
    return same;
}

/* Makes the next node stand for this launch, if it can. Graphs in flight keep their old arguments.
 */
static bool match(kw_gpu *gpu, kw_replay *self, const CUDA_KERNEL_NODE_PARAMS *launch) {
    const kw_driver *driver = &gpu->driver;
    const node *own = &self->nodes[self->next];
    CUDA_KERNEL_NODE_PARAMS recorded;
    if (self->next == self->count || self->unloads != gpu->unloads ||
        driver->cuGraphKernelNodeGetParams(own->handle, &recorded) ||
        recorded.function != launch->function)
        return false;
    if (is_same(own, &recorded, launch)) return true;
    const node *last = own;
    while (!last->instance)
        last++;
    self->spoilt = driver->cuGraphExecKernelNodeSetParams(last->instance, own->handle, launch) ||
                   driver->cuGraphKernelNodeSetParams(own->handle, launch);
    return !self->spoilt;
}

/* Launches the nodes that were held back one by one, as their run will not be completed. */
static kw_status fall_back(kw_gpu *gpu, kw_replay *self, kw_error *error) {
    kw_status status = KW_OK;
    self->mode = PLAIN;
    for (; self->first < self->next && !status; self->first++) {
        CUDA_KERNEL_NODE_PARAMS held;
        status = KW_DRIVER_CALL(&gpu->driver, error, cuGraphKernelNodeGetParams,
                                self->nodes[self->first].handle, &held);
        if (!status) status = launch_plainly(gpu, &held, error);
    }
    if (status) self->failure = *error;
    return status;
}

/* ---- The calls ------------------------------------------------------------------------------- */

/* Other threads use the stream only to free memory that the sequence does not use. */
static kw_replay *open_on_this_thread(const kw_gpu *gpu) {
    return gpu->replaying_thread == kw_thread_id() ? gpu->replay : NULL;
}

kw_status kw_replay_launch(kw_gpu *gpu, const CUDA_KERNEL_NODE_PARAMS *launch, kw_error *error) {
    kw_replay *self = open_on_this_thread(gpu);
    if (self && self->mode == REPLAYING && self->next < MOST_NODES) {
        if (match(gpu, self, launch)) {
            void *instance = self->nodes[self->next++].instance;
            if (!instance) return KW_OK;
            self->first = self->next;
            return KW_DRIVER_CALL(&gpu->driver, error, cuGraphLaunch, instance, gpu->stream);
        }
        if (fall_back(gpu, self, error)) return error->status;
    }
    if (self && self->mode == RECORDING) record(&gpu->driver, self, launch);
    return launch_plainly(gpu, launch, error);
}

kw_status kw_replay_flush(kw_gpu *gpu, kw_error *error) {
    kw_replay *self = open_on_this_thread(gpu);
    if (!self) return KW_OK;
    if (self->mode == RECORDING) close_run(&gpu->driver, self);
    return self->mode == REPLAYING && self->first < self->next ? fall_back(gpu, self, error)
                                                               : KW_OK;
}

/* NULL without memory to spare, or if the driver is older than 12.4 and cannot describe kernels. */
static kw_replay *create(const kw_gpu *gpu) {
    kw_memory *memory = gpu->device.host.memory;
    if (!gpu->driver.cuFuncGetParamInfo || KW_SIZE_OF(kw_replay) > memory->limit / 64) return NULL;
    kw_error refusal;
    kw_replay *self = kw_allocate_zeroed(memory, sizeof *self, &refusal);
    if (!self) return NULL;
    self->patience = FIRST_PATIENCE;
    return self;
}

/* Whether the owner of an adopted stream may be making a graph of their own from it. */
static bool is_captured(kw_gpu *gpu) {
    kw_error ignored;
    int state = 0;
    return !gpu->owns_stream &&
           (KW_ON_GPU(
                gpu, &ignored,
                KW_DRIVER_CALL(&gpu->driver, &ignored, cuStreamIsCapturing, gpu->stream, &state)) ||
            state);
}

void kw_replay_begin(kw_device *device, kw_replay **replay) {
    kw_gpu *gpu = kw_gpu_of(device);
    kw_replay *self = *replay = *replay ? *replay : create(gpu);
    if (!self || is_captured(gpu)) return;
    self->first = self->next = 0;
    self->failure.status = KW_OK;
    self->mode = self->spoilt ? PLAIN : self->misses >= self->patience ? RECORDING : REPLAYING;
    if (self->mode == RECORDING) {
        self->unloads = gpu->unloads;
        self->misses = 0;
        self->patience = (int32_t)kw_min(2 * self->patience, MOST_PATIENCE);
    }
    gpu->replay = self;
    gpu->replaying_thread = kw_thread_id();
}

static kw_status end(kw_gpu *gpu, kw_replay *self, kw_error *error) {
    (void)kw_replay_flush(gpu, &self->failure);
    if (self->mode == PLAIN)
        self->misses++;
    else if (self->misses > 0)
        self->misses--;
    if (self->spoilt || self->misses >= self->patience) forget(&gpu->driver, self);
    if (self->failure.status) *error = self->failure;
    return self->failure.status;
}

kw_status kw_replay_end(kw_device *device, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    kw_replay *self = open_on_this_thread(gpu);
    if (!self) return KW_OK;
    const kw_status status = KW_ON_GPU(gpu, error, end(gpu, self, error));
    if (status) self->spoilt = true;
    gpu->replaying_thread = 0;
    return status;
}

void kw_replay_destroy(kw_device *device, kw_replay *replay) {
    kw_gpu *gpu = kw_gpu_of(device);
    kw_error ignored;
    if (!kw_gpu_enter(gpu, &ignored)) {
        forget(&gpu->driver, replay);
        (void)kw_gpu_leave(gpu, KW_OK);
    }
    kw_free(replay);
}
