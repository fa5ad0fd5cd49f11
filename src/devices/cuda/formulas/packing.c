#include "devices/cuda/formulas/packing.h"

#include "devices/cuda/formulas/tiling.h"
#include "devices/cuda/hopper.h"

static void lay_out_side(kw_arena *arena, const kw_pairwise_recipe *recipe,
                         const kw_pairwise_job *job, const kw_side *side, bool on_hopper,
                         kw_packed_cells *cells) {
    const bool splits = kw_pairs_template_of(recipe) == KW_PAIRS_PRODUCTS;
    const bool centres_differ = splits && recipe->form == KW_STEP_SQDIST && job->columns.cell_batch;
    cells->batches = side->cell_batch || centres_differ ? job->batches : 1;
    cells->pitch = kw_round_up(side->count, on_hopper ? KW_TENSOR_TILE : KW_PATCH);
    const int64_t points = kw_size_product(cells->batches, cells->pitch);
    cells->panels = kw_arena_take(arena, points, job->depth * kw_type_size(recipe->step->type));
    if (!splits) return;
    cells->halves = kw_arena_take(arena, points, 2 * kw_half_chunks(job->depth) * KW_CHUNK_BYTES);
    cells->scales = kw_arena_take(arena, points, sizeof(float));
    cells->guards = kw_arena_take(arena, points, sizeof(float));
}

/* From the packing's memory, which may be NULL. */
static void lay_out(kw_gpu_packing *packing, const kw_pairwise_recipe *recipe,
                    const kw_pairwise_job *job) {
    kw_arena arena = {packing->memory, 0};
    lay_out_side(&arena, recipe, job, &job->rows, packing->takes_hopper, &packing->rows);
    lay_out_side(&arena, recipe, job, &job->columns, packing->takes_hopper, &packing->columns);
    packing->bytes = arena.bytes;
}

static kw_status pack_side(kw_gpu *gpu, const kw_pairwise_recipe *recipe,
                           const kw_pairwise_job *job, const kw_side *side,
                           const kw_packed_cells *to, kw_error *error) {
    kw_cells_arguments arguments = {.type = recipe->step->type,
                                    .cells = side->cells,
                                    .count = side->count,
                                    .depth = job->depth,
                                    .cell_batch = side->cell_batch,
                                    .centre = recipe->form == KW_STEP_SQDIST ? job->centre : NULL,
                                    .are_rows = side == &job->rows,
                                    .to = *to};
    const int64_t points = to->batches * to->pitch;
    const kw_status status =
        kw_gpu_launch(gpu, KW_KERNEL_transpose_cells,
                      kw_grid_flat(points * kw_half_chunks(job->depth)), &arguments, error);
    if (status || !to->halves) return status;
    return kw_gpu_launch(gpu, KW_KERNEL_split_cells, kw_grid_flat(points * KW_WARP), &arguments,
                         error);
}

kw_status kw_gpu_pack(kw_gpu *gpu, const kw_pairwise_recipe *recipe, const kw_pairwise_job *job,
                      kw_error *error) {
    if (*job->packing) return KW_OK;
    kw_gpu_packing *packing = kw_allocate_zeroed(gpu->device.host.memory, sizeof *packing, error);
    if (!packing) return KW_NO_MEMORY;
    packing->takes_hopper = kw_pairs_suit_boxes(gpu, recipe, job);
    lay_out(packing, recipe, job);
    kw_status status = kw_gpu_allocate(gpu, packing->bytes, &packing->memory, error);
    if (!status) {
        lay_out(packing, recipe, job);
        status = pack_side(gpu, recipe, job, &job->rows, &packing->rows, error);
    }
    if (!status) status = pack_side(gpu, recipe, job, &job->columns, &packing->columns, error);
    if (status)
        kw_gpu_unpack(&gpu->device, (kw_packing *)packing);
    else
        *job->packing = (kw_packing *)packing;
    return status;
}

/* wgmma gives a thread rows r, r + 8, r + 64 and r + 72 of a tile, and columns c, c + 1, c + 8 and
 * c + 9 of each 16. A box orders its points so that those are adjacent ones, and form a patch. */
kw_status kw_gpu_map_halves(const kw_gpu *gpu, const kw_gpu_packing *packing, int64_t depth,
                            kw_hopper_pairs_arguments *arguments, kw_error *error) {
    const kw_packed_cells *a = &packing->rows, *b = &packing->columns;
    const int64_t chunks = 2 * (int64_t)kw_half_chunks(depth), point = chunks * KW_CHUNK_BYTES;
    const kw_map_axis halves = {chunks * KW_TENSOR_CHUNK, 0, KW_HOPPER_DEPTH, 1};
    const kw_map_axis rows[] = {halves,
                                {8, 4 * point, 8, 1},
                                {2, point, 2, 1},
                                {a->batches * a->pitch / 32, 32 * point, KW_TENSOR_TILE / 32, 1},
                                {2, 2 * point, 2, 1}};
    const kw_map_axis columns[] = {
        halves,
        {2, point, 2, 1},
        {4, 4 * point, 4, 1},
        {2, 2 * point, 2, 1},
        {b->batches * b->pitch / 16, 16 * point, KW_TENSOR_TILE / 16, 1}};
    const kw_status status =
        kw_hopper_map(gpu, a->halves, KW_COUNT_OF(rows), rows, &arguments->rows, error);
    if (status) return status;
    return kw_hopper_map(gpu, b->halves, KW_COUNT_OF(columns), columns, &arguments->columns, error);
}

void kw_gpu_unpack(kw_device *device, kw_packing *kept) {
    kw_gpu_packing *packing = (kw_gpu_packing *)kept;
    device->table->release(device, packing->memory, packing->bytes);
    kw_free(packing);
}
