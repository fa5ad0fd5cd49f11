#include "devices/cuda/search/short_base.h"

#include <assert.h>

#include "devices/cuda/search/rounds.h"

/* Each pair is ranked against these, and about k / sampled of them then against each other. */
static int32_t sampled_of(const kw_search_job *job) {
    const double points = (double)job->base.rows, k = (double)job->k;
    const double best = cbrt(2 * points * k * k);
    return best < 2 * k ? 0 : (int32_t)fmin(best, points);
}

/* What a query costs a multiprocessor, in the cycles of an H100: folds, and then ranks. */
static double cycles_of(const kw_search_job *job) {
    const double points = (double)job->base.rows, sampled = sampled_of(job);
    const double kept = sampled > 0 ? points * (double)job->k / sampled : points;
    return points * ((double)job->base.columns / 5 + 6) + (points * sampled + kept * kept) / 12;
}

bool kw_gpu_base_is_short(const kw_gpu *gpu, const kw_search_job *job) {
    if (!job->opens || !job->closes || job->k == 0 || job->k > KW_SHORT_POINTS * job->base.rows ||
        job->base.rows > KW_SHORT_POINTS)
        return false;
    const double waits = 8e4, settling = 2500 + 30 * (double)job->k; /* of rounds */
    const double queries = (double)kw_ceil_div(job->queries.rows, gpu->multiprocessors);
    return queries * (cycles_of(job) - settling) <= waits;
}

kw_status kw_gpu_search_short(kw_gpu *gpu, const kw_search_job *job, kw_error *error) {
    const int64_t points = job->base.rows;
    assert(points > 0);
    const int64_t each = kw_max(1, KW_FLAT_THREADS / points);
    const int64_t threads = kw_min(kw_round_up(each * points, KW_WARP), KW_SHORT_THREADS);
    const int64_t block = kw_max(1, KW_PLAIN_WORK / points / (job->base.columns + points + 64));
    kw_short_arguments arguments = {kw_rounds_arguments(job), (int32_t)each, sampled_of(job)};
    kw_round_arguments *round = &arguments.round;
    for (int64_t first = 0; first < job->queries.rows; first += block) {
        kw_rounds_take(round, job, first, block);
        const kw_grid grid = {{kw_ceil_div(round->queries.rows, each), 1}, (int32_t)threads, 0};
        if ((first > 0 && kw_gpu_synchronize(gpu, error)) ||
            kw_progress_check(gpu->device.host.progress, error) ||
            kw_gpu_launch(gpu, KW_KERNEL_search_short, grid, &arguments, error))
            return error->status;
        job->tally->plain += round->queries.rows * points;
        kw_progress_advance(gpu->device.host.progress, round->queries.rows * points);
    }
    return KW_OK;
}
