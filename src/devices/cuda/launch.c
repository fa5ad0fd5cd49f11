/* Shapes grids, and loads and launches kernels. */
#include <assert.h>
#include <string.h>

#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/shapes.h"
#include "devices/cuda/replay.h"

static const struct {
    const char *module, *function;
} KERNELS[] = {
#define X(module, kernel) {#module, "kw_" #kernel},
    KW_CUDA_KERNELS(X)
#undef X
};

kw_grid kw_grid_flat(int64_t count) {
    const int64_t blocks = kw_ceil_div(kw_min(count, (int64_t)1 << 30), KW_FLAT_THREADS);
    return (kw_grid){{blocks, 1}, KW_FLAT_THREADS, 0};
}

/* Starting a block costs about as much as a tile. */
int64_t kw_tiles_per_block(int64_t at_once, int64_t row_tiles, int64_t column_tiles) {
    enum { MAX_WAVES = 12 };
    int64_t best = column_tiles, least_time = INT64_MAX;
    for (int64_t waves = 1; waves <= MAX_WAVES; waves++) {
        const int64_t tiles = kw_ceil_div(column_tiles, kw_max(1, waves * at_once / row_tiles));
        const int64_t blocks = row_tiles * kw_ceil_div(column_tiles, tiles);
        const int64_t time = kw_ceil_div(blocks, at_once) * (tiles + 1);
        if (time < least_time) {
            least_time = time;
            best = tiles;
        }
    }
    return best;
}

/* Row tiles run along the first axis, so that neighbouring blocks share their columns in L2. */
static kw_grid nest_grid(const kw_gpu *gpu, int64_t row_tiles, int64_t columns, int64_t tile,
                         int32_t *span) {
    const int64_t at_once = (int64_t)gpu->multiprocessors * KW_NEST_BLOCKS;
    *span = (int32_t)(kw_tiles_per_block(at_once, row_tiles, kw_ceil_div(columns, tile)) * tile);
    return (kw_grid){{row_tiles, kw_ceil_div(columns, *span)}, 0, 0};
}

kw_grid kw_grid_tensor(const kw_gpu *gpu, int64_t rows, int64_t columns, int32_t *span) {
    kw_grid grid = nest_grid(gpu, kw_ceil_div(rows, KW_TENSOR_TILE), columns, KW_TENSOR_TILE, span);
    grid.threads = KW_TENSOR_THREADS;
    grid.shared_bytes = KW_TENSOR_STAGES(gpu->capability) * KW_TENSOR_STAGE_BYTES;
    return grid;
}

kw_grid kw_grid_scalar(const kw_gpu *gpu, int64_t rows, int64_t columns, int32_t *span) {
    kw_grid grid =
        nest_grid(gpu, kw_ceil_div(rows, KW_SCALAR_ROWS), columns, KW_SCALAR_COLUMNS, span);
    grid.threads = KW_SCALAR_THREADS;
    return grid;
}

/* A module that once had no memory for a function goes on failing, so the next try loads it anew.
 */
static kw_status load(kw_gpu *gpu, kw_gpu_kernel kernel, kw_error *error) {
    const kw_cuda_image *images = kw_cuda_built.images;
    int image = 0;
    while (strcmp(images[image].module, KERNELS[kernel].module) != 0)
        image++;
    assert(image < KW_COUNT_OF(gpu->modules));

    const kw_driver *driver = &gpu->driver;
    void *module = gpu->shared_modules[image], *function = NULL;
    const bool is_new = !module;
    if (is_new && KW_DRIVER_CALL(driver, error, cuModuleLoadData, &module, images[image].fatbin))
        return error->status;
    const kw_status status = KW_DRIVER_CALL(driver, error, cuModuleGetFunction, &function, module,
                                            KERNELS[kernel].function);
    gpu->shared_modules[image] = status ? NULL : module;
    if (status && is_new) (void)driver->cuModuleUnload(module);
    if (status) return status;
    if (is_new) gpu->modules[kernel] = module;
    gpu->functions[kernel] = function;
    return KW_OK;
}

/* A kernel's allowance only grows, since a launch that is held back may need the earlier one. */
static kw_status allow_shared(kw_gpu *gpu, void *function, int bytes, kw_error *error) {
    /* It may take 48 KiB without asking, and its static arrays count toward that. */
    enum { UNASKED = 16 * 1024, ALLOWANCE = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES };
    if (bytes <= UNASKED) return KW_OK;
    int allowed = 0;
    const kw_status status =
        KW_DRIVER_CALL(&gpu->driver, error, cuFuncGetAttribute, &allowed, ALLOWANCE, function);
    if (status || bytes <= allowed) return status;
    return KW_DRIVER_CALL(&gpu->driver, error, cuFuncSetAttribute, function, ALLOWANCE, bytes);
}

kw_status kw_gpu_launch_function(kw_gpu *gpu, void *function, kw_grid grid, void **parameters,
                                 kw_error *error) {
    const CUDA_KERNEL_NODE_PARAMS launch = {function,
                                            {(unsigned)grid.blocks[0], (unsigned)grid.blocks[1], 1},
                                            {(unsigned)grid.threads, 1, 1},
                                            (unsigned)grid.shared_bytes,
                                            .parameters = parameters};
    const kw_status status = allow_shared(gpu, function, grid.shared_bytes, error);
    return status ? status : kw_replay_launch(gpu, &launch, error);
}

kw_status kw_gpu_launch(kw_gpu *gpu, kw_gpu_kernel kernel, kw_grid grid, void *arguments,
                        kw_error *error) {
    const kw_status status = gpu->functions[kernel] ? KW_OK : load(gpu, kernel, error);
    if (status) return status;
    return kw_gpu_launch_function(gpu, gpu->functions[kernel], grid, (void *[]){arguments, NULL},
                                  error);
}
