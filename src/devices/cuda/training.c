#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/shapes.h"
#include "devices/cuda/networks.h"
#include "devices/cuda/replay.h"

static kw_status update(kw_device *device, const kw_update_job *job, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    const kw_grid grid = kw_grid_flat(job->count);
    return KW_ON_GPU(gpu, error, kw_gpu_launch(gpu, KW_KERNEL_update, grid, (void *)job, error));
}

static kw_status gather(kw_device *device, const kw_gather_job *job, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    const kw_grid grid = kw_grid_flat(job->rows * KW_WARP);
    return KW_ON_GPU(gpu, error,
                     kw_gpu_launch(gpu, KW_KERNEL_gather_samples, grid, (void *)job, error));
}

const kw_training_table kw_cuda_training = {.update = update,
                                            .gather = gather,
                                            .begin_replay = kw_replay_begin,
                                            .end_replay = kw_replay_end,
                                            .destroy_replay = kw_replay_destroy};
