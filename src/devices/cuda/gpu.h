/* An open GPU, as the operations' host code sees it. Everything here goes on its one stream, and
 * must be called between kw_gpu_enter and kw_gpu_leave. */
#ifndef KW_DEVICES_CUDA_GPU_H
#define KW_DEVICES_CUDA_GPU_H

#include "devices/cuda/driver.h"
#include "devices/cuda/kernels.h"
#include "runtime/device.h"

typedef struct kw_scratch {
    void *data;
    int64_t bytes;
} kw_scratch;

typedef struct kw_gpu {
    kw_device device;
    kw_driver driver;
    int handle;
    int capability; /* major * 10 + minor */
    bool is_hopper; /* and the kernels and the driver know it: hopper.h may be used */
    int multiprocessors;
    int shared_bytes; /* the most that a block may ask for */
    int64_t total_bytes;
    void *context;
    void *stream; /* replay.h may hold launches back from it: use it only through the calls below */
    bool owns_stream;
    void *side_stream;         /* for kw_gpu_upload_aside */
    void *pool;                /* NULL where the driver has none */
    _Atomic int64_t allocated; /* bytes */
    kw_scratch kept[4];        /* the first `lent` of these are in use */
    int32_t lent;
    void *letterbox; /* host memory that kernels can write, for short downloads; or NULL */
    void *modules[KW_KERNEL_COUNT];        /* owned: each under the kernel that it was loaded for */
    void *shared_modules[KW_KERNEL_COUNT]; /* in the order of kw_cuda_built.images */
    void *functions[KW_KERNEL_COUNT];
    _Atomic int64_t unloads;  /* of formulas' modules, whose functions' addresses may then return */
    struct kw_replay *replay; /* see replay.h */
    _Atomic uint64_t replaying_thread; /* that has it open, or 0 */
} kw_gpu;

extern const kw_device_table kw_gpu_table;

static inline kw_gpu *kw_gpu_of(kw_device *device) {
    return (kw_gpu *)device;
}

/* Makes the GPU's primary context current on this thread. */
kw_status kw_gpu_enter(kw_gpu *gpu, kw_error *error);

/* Restores the caller's context, and returns `status`. */
kw_status kw_gpu_leave(kw_gpu *gpu, kw_status status);

/* Evaluates `work`, a status, between the two. */
#define KW_ON_GPU(gpu, error, work)                                                                \
    (kw_gpu_enter(gpu, error) ? (error)->status : kw_gpu_leave(gpu, work))

/* These do as kw_device_table says. `release` accepts NULL. */
kw_status kw_gpu_allocate(kw_gpu *gpu, int64_t bytes, void **data, kw_error *error);
void kw_gpu_release(kw_gpu *gpu, void *data, int64_t bytes);
kw_status kw_gpu_zero(kw_gpu *gpu, void *data, int64_t bytes, kw_error *error);
kw_status kw_gpu_upload(kw_gpu *gpu, void *to, const void *from, int64_t bytes, kw_error *error);
kw_status kw_gpu_download(kw_gpu *gpu, void *to, const void *from, int64_t bytes, kw_error *error);
kw_status kw_gpu_upload_aside(kw_gpu *gpu, void *to, const void *from, int64_t bytes,
                              kw_error *error);
kw_status kw_gpu_synchronize(kw_gpu *gpu, kw_error *error);

/* Within the device. */
kw_status kw_gpu_copy(kw_gpu *gpu, void *to, const void *from, int64_t bytes, kw_error *error);

/* Memory for one operation, which gives it back in the opposite order. Small blocks are kept, so
 * that a repeated step allocates nothing. `give_back` accepts a zeroed or a refused block. */
kw_status kw_gpu_borrow(kw_gpu *gpu, int64_t bytes, kw_scratch *block, kw_error *error);
void kw_gpu_give_back(kw_gpu *gpu, kw_scratch block);

/* What the context's memory limit still allows. */
static inline int64_t kw_gpu_spare_bytes(const kw_gpu *gpu) {
    return kw_memory_spare(gpu->device.host.memory);
}

typedef struct kw_grid {
    int64_t blocks[2];
    int32_t threads, shared_bytes;
} kw_grid;

/* A thread for each of `count` > 0 items, up to 2^30: beyond that, kernels stride by the grid. */
kw_grid kw_grid_flat(int64_t count);

/* The column tiles that each block should take in a row, so that the last wave of `at_once` blocks
 * ends soonest. */
int64_t kw_tiles_per_block(int64_t at_once, int64_t row_tiles, int64_t column_tiles);

/* Grids for the two nests: a block for each tile of `rows` and each `*span` of `columns`. */
kw_grid kw_grid_tensor(const kw_gpu *gpu, int64_t rows, int64_t columns, int32_t *span);
kw_grid kw_grid_scalar(const kw_gpu *gpu, int64_t rows, int64_t columns, int32_t *span);

/* `arguments` is the kernel's struct, which is copied at once. */
kw_status kw_gpu_launch(kw_gpu *gpu, kw_gpu_kernel kernel, kw_grid grid, void *arguments,
                        kw_error *error);

/* The same for a function of the driver's, with the address of each of its one or two parameters,
 * and then NULL. */
kw_status kw_gpu_launch_function(kw_gpu *gpu, void *function, kw_grid grid, void **parameters,
                                 kw_error *error);

#endif
