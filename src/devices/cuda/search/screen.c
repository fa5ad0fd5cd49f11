#include "devices/cuda/search/screen.h"

#include "devices/cuda/hopper.h"

typedef struct {
    kw_gpu_kernel raw, thin, tensor, hopper;
} finish;

/* Sets the span, of up to `most_tiles`, for a nest whose tiles have `rows` and whose
 * multiprocessors each hold `blocks`. Returns a block for each item. */
static kw_grid share_out(const kw_gpu *gpu, kw_round_arguments *round, int64_t rows, int64_t blocks,
                         int64_t most_tiles) {
    const int64_t down = kw_ceil_div(round->chosen_count, rows);
    const int64_t tiles = kw_ceil_div(round->end - round->first, KW_TENSOR_TILE);
    const int64_t each =
        kw_min(most_tiles, kw_tiles_per_block(gpu->multiprocessors * blocks, down, tiles));
    round->span = (int32_t)each * KW_TENSOR_TILE;
    return (kw_grid){{down, kw_ceil_div(tiles, each)}, 0, 0};
}

static kw_status score_on_hopper(kw_gpu *gpu, kw_gpu_kernel kernel, const kw_round_arguments *round,
                                 int64_t most_tiles, kw_error *error) {
    kw_hopper_round job = {.round = *round};
    const kw_grid items = share_out(gpu, &job.round, KW_HOPPER_ROWS, 1, most_tiles);
    const int64_t chunks = kw_code_chunks(round->base.columns);
    if (kw_hopper_map_rows(gpu, round->query_codes, round->chosen_count, chunks, KW_HOPPER_ROWS,
                           &job.query_codes, error) ||
        kw_hopper_map_rows(gpu, round->base_codes, round->end, chunks, KW_TENSOR_TILE,
                           &job.base_codes, error))
        return error->status;
    return kw_gpu_launch(gpu, kernel, kw_grid_hopper(gpu, items.blocks[0] * items.blocks[1]), &job,
                         error);
}

static kw_status score(kw_gpu *gpu, finish kernels, kw_round_arguments *round, int64_t most_tiles,
                       kw_error *error) {
    if (!round->base_codes) {
        kw_grid grid = share_out(gpu, round, KW_RAW_ROWS, KW_RAW_BLOCKS, most_tiles);
        grid.threads = KW_THIN_THREADS;
        return kw_gpu_launch(gpu, kernels.raw, grid, round, error);
    }
    if (round->chosen_count <= KW_THIN_ROWS) {
        kw_grid grid = share_out(gpu, round, KW_THIN_ROWS, KW_THIN_BLOCKS, most_tiles);
        grid.threads = KW_THIN_THREADS;
        return kw_gpu_launch(gpu, kernels.thin, grid, round, error);
    }
    if (gpu->is_hopper) return score_on_hopper(gpu, kernels.hopper, round, most_tiles, error);
    kw_grid grid = share_out(gpu, round, KW_TENSOR_TILE, KW_NEST_BLOCKS, most_tiles);
    grid.threads = KW_TENSOR_THREADS;
    grid.shared_bytes = KW_TENSOR_STAGES(gpu->capability) * KW_TENSOR_STAGE_BYTES;
    return kw_gpu_launch(gpu, kernels.tensor, grid, round, error);
}

kw_status kw_gpu_scout(kw_gpu *gpu, const kw_round_arguments *round, int32_t positions,
                       kw_error *error) {
    const finish scout = {KW_KERNEL_scout_raw, KW_KERNEL_scout_thin, KW_KERNEL_scout_tensor,
                          KW_KERNEL_scout_hopper};
    kw_round_arguments sample = *round;
    sample.order = kw_shuffle_of(round->base.rows);
    sample.first = 0;
    sample.end = positions;
    /* A span fills only as many slots as a tile has groups. */
    return score(gpu, scout, &sample, positions / KW_SCOUT_GROUP / round->slot_count, error);
}

kw_status kw_gpu_screen(kw_gpu *gpu, kw_round_arguments *round, kw_error *error) {
    const finish screen = {KW_KERNEL_screen_raw, KW_KERNEL_screen_thin, KW_KERNEL_screen_tensor,
                           KW_KERNEL_screen_hopper};
    const int32_t threads = (int32_t)kw_clamp(round->slot_count / 4, KW_WARP, KW_FLAT_THREADS);
    if (kw_gpu_launch(gpu, KW_KERNEL_aim, (kw_grid){{round->chosen_count, 1}, threads, 0}, round,
                      error))
        return error->status;
    return score(gpu, screen, round, INT32_MAX, error);
}
