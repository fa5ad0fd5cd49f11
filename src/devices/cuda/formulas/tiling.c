#include "devices/cuda/formulas/tiling.h"

#include <math.h>

#include "devices/cuda/formulas/compiled.h"

static const int64_t WORKING_BYTES = 32 * KW_MIB;

enum { MOST_SPLITS = 32768, MOST_SPAN = 1 << 30, MOST_BLOCKS = 1 << 30 };

/* The threads of direct.cu that share a row. Stores want a warp's worth, and loads a cache line's.
 */
static int32_t count_slots(const kw_pairwise_job *job, bool stores) {
    int32_t slots = 1;
    while (slots < KW_FLAT_THREADS && slots * KW_PATCH < job->columns.count &&
           (slots < (stores ? KW_WARP : 8) ||
            KW_FLAT_THREADS * KW_PATCH / (2 * slots) >= kw_max(job->rows.count, KW_PATCH)))
        slots *= 2;
    return slots;
}

/* Returns the columns that a block takes at a time. */
static int32_t shape_block(kw_tiling *tiling, const kw_gpu *gpu, kw_pairs_template kind,
                           const kw_pairwise_job *job, bool stores) {
    if (kind == KW_PAIRS_DIRECT) {
        const int32_t slots = count_slots(job, stores);
        tiling->threads = KW_FLAT_THREADS;
        tiling->tile_rows = KW_FLAT_THREADS * KW_PATCH / slots;
        return slots * KW_PATCH;
    }
    if (kind == KW_PAIRS_STAGED) {
        tiling->threads = KW_FLAT_THREADS;
        tiling->tile_rows = KW_FLAT_THREADS * KW_PATCH;
        return KW_STAGED_COLUMNS;
    }
    if (kind == KW_PAIRS_HOPPER) {
        tiling->tile_rows = KW_HOPPER_ROWS;
        return KW_TENSOR_TILE;
    }
    tiling->threads = kind == KW_PAIRS_PRODUCTS ? KW_TENSOR_THREADS : KW_STEP_THREADS;
    tiling->shared_bytes = KW_TENSOR_STAGES(gpu->capability) * KW_TENSOR_STAGE_BYTES;
    tiling->tile_rows = KW_TENSOR_TILE;
    return KW_TENSOR_TILE;
}

/* Splits the columns until the last wave of blocks is a small part of the whole, as far as each
 * block outlasts its start and the splits' totals stay within a multiple of the points. Whatever
 * that takes, no block runs for more than about a millisecond. */
static int64_t count_splits(const kw_gpu *gpu, const kw_pairwise_job *job, int64_t groups,
                            double group_work, bool stores) {
    const double waves = 32, least_work = 0x1p19, most_work = 0x1p28;
    double splits = fmin(waves * gpu->multiprocessors / (double)groups, group_work / least_work);
    if (!stores)
        splits = fmin(splits, 16 + 16 * (double)job->columns.count / (double)job->rows.count);
    return (int64_t)fmin(ceil(fmax(splits, group_work / most_work)), MOST_SPLITS);
}

/* The largest of the fewest equal shares that are no more than `most`. */
static int64_t even_share(int64_t count, int64_t most) {
    return kw_ceil_div(count, kw_ceil_div(count, kw_max(most, 1)));
}

/* Groups for each of several launches: from half of `most` up, those whose blocks leave the least
 * of the GPU idle at the end. */
static int64_t fullest_share(const kw_gpu *gpu, int64_t most, int64_t group_blocks) {
    int64_t best = most;
    double best_use = 0;
    for (int64_t groups = most; groups > kw_max(most / 2, most - gpu->multiprocessors); groups--) {
        const int64_t blocks = groups * group_blocks;
        const double use = (double)blocks / (double)kw_round_up(blocks, gpu->multiprocessors);
        if (use > best_use) best_use = use, best = groups;
    }
    return best;
}

bool kw_has_many_pairs(const kw_pairwise_job *job) {
    enum { STAGED_ROWS = 16 * KW_FLAT_THREADS * KW_PATCH }; /* so that a last tile wastes little */
    const int64_t pairs = kw_size_product(job->rows.count, job->columns.count);
    if (job->depth > 0) return kw_size_product(pairs, job->depth) >= (int64_t)1 << 32;
    return job->rows.count >= STAGED_ROWS && job->columns.count >= 16 * KW_STAGED_COLUMNS;
}

bool kw_pairs_suit_boxes(const kw_gpu *gpu, const kw_pairwise_recipe *recipe,
                         const kw_pairwise_job *job) {
    if (!gpu->is_hopper || kw_pairs_template_of(recipe) != KW_PAIRS_PRODUCTS) return false;
    const int64_t rows = job->rows.count, columns = job->columns.count;
    const int64_t tiles = kw_size_product(job->batches * kw_ceil_div(rows, KW_HOPPER_ROWS),
                                          kw_ceil_div(columns, KW_TENSOR_TILE));
    return kw_min(rows, columns) > KW_TENSOR_TILE && tiles >= gpu->multiprocessors;
}

kw_tiling kw_tiling_of(const kw_gpu *gpu, const kw_pairwise_recipe *recipe, kw_pairs_template kind,
                       const int64_t costs[2], const kw_pairwise_job *job) {
    const bool lists = kw_keeps_lists(recipe, job);
    const bool stores = lists || recipe->collect == KW_COLLECT_EACH;
    const int64_t columns = job->columns.count;
    const int64_t bytes = kw_min(WORKING_BYTES, kw_gpu_spare_bytes(gpu) / 2);
    kw_tiling tiling = {.width = columns};
    const int32_t step = shape_block(&tiling, gpu, kind, job, stores);
    const int64_t group_rows = kw_min(tiling.tile_rows, job->rows.count);
    tiling.batch_groups = kw_ceil_div(job->rows.count, tiling.tile_rows);
    const int64_t groups = job->batches * tiling.batch_groups;
    const bool splits_cells = kind == KW_PAIRS_PRODUCTS || kind == KW_PAIRS_HOPPER;
    const double step_work = splits_cells ? 0.5 : (double)costs[0];
    tiling.pair_work = step_work * (double)job->depth + (double)costs[1];

    int64_t most_groups = groups;
    if (lists) {
        enum { USUAL_WIDTH = 8192 }; /* long enough for a list's last entry to rule most out */
        const int64_t room = bytes / kw_type_size(recipe->finish->type) / group_rows;
        most_groups = even_share(groups, room / kw_min(columns, USUAL_WIDTH));
        tiling.width = kw_min(columns, kw_max(1, room / most_groups / step) * step);
    }
    const double group_work = tiling.pair_work * tiling.tile_rows * (double)tiling.width;
    const int64_t least_splits = kw_ceil_div(tiling.width, MOST_SPAN);
    const int64_t splits =
        kw_max(count_splits(gpu, job, most_groups, group_work, stores), least_splits);
    tiling.span = (int32_t)kw_round_up(kw_ceil_div(tiling.width, splits), step);

    if (!stores && tiling.span < tiling.width)
        most_groups =
            bytes / (splits * group_rows * recipe->finish->output_count * KW_SIZE_OF(kw_total));
    const double affordable = fmin(kw_launch_work(gpu) / group_work, MOST_BLOCKS);
    most_groups = kw_max(1, kw_min(most_groups, (int64_t)affordable));
    tiling.groups = groups <= most_groups
                        ? groups
                        : fullest_share(gpu, most_groups, kw_ceil_div(tiling.width, tiling.span));
    tiling.rows = tiling.groups * group_rows;
    return tiling;
}
