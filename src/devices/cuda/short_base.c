#include "devices/cuda/short_base.h"

#include "devices/cuda/rounds.h"

enum { MOST_K = KW_WARP };

/* What a query costs, in steps of a fold. Choosing among a tile's pairs is as much as 24 columns.
 */
static int64_t steps_of(const kw_search_job *job) {
    return kw_size_product(kw_round_up(job->base.rows, KW_SCALAR_COLUMNS), job->base.columns + 24);
}

/* No block splits the base, so the queries must fill the GPU, or one block be quicker than a round.
 */
bool kw_gpu_base_is_short(const kw_gpu *gpu, const kw_search_job *job) {
    const bool fills = job->queries.rows >= (int64_t)gpu->multiprocessors * KW_SCALAR_ROWS;
    return job->opens && job->closes && job->k > 0 && job->k <= MOST_K && job->base.rows > 0 &&
           steps_of(job) <= (fills ? 1 << 17 : 1 << 16);
}

kw_status kw_gpu_search_short(kw_gpu *gpu, const kw_search_job *job, kw_error *error) {
    static const kw_gpu_kernel KERNELS[KW_FOLD_COUNT] = {
        [KW_FOLD_PRODUCT] = KW_KERNEL_short_product,
        [KW_FOLD_SQUARED_GAP] = KW_KERNEL_short_squared_gap,
        [KW_FOLD_GAP] = KW_KERNEL_short_gap,
        [KW_FOLD_MAX_GAP] = KW_KERNEL_short_max_gap,
    };
    const int64_t block = KW_PLAIN_WORK / steps_of(job);
    kw_round_arguments round = kw_rounds_arguments(job);
    for (int64_t first = 0; first < job->queries.rows; first += block) {
        kw_rounds_take(&round, job, first, block);
        const kw_grid grid = {{kw_ceil_div(round.queries.rows, KW_SCALAR_ROWS), 1},
                              KW_SCALAR_THREADS,
                              KW_SCALAR_ROWS * (int32_t)job->k * KW_KEYED_BYTES};
        if ((first > 0 && kw_gpu_synchronize(gpu, error)) ||
            kw_progress_check(gpu->device.host.progress, error) ||
            kw_gpu_launch(gpu, KERNELS[kw_metric_fold(job->metric)], grid, &round, error))
            return error->status;
        job->tally->plain += round.queries.rows * job->base.rows;
        kw_progress_advance(gpu->device.host.progress, round.queries.rows * job->base.rows);
    }
    return KW_OK;
}
