#include "devices/cuda/search/walk_costs.h"

#include <math.h>

#include "devices/cuda/kernels/boxes.h"

double kw_scan_time(const kw_search_job *job) {
    const double m = (double)job->queries.rows, n = (double)job->base.rows, k = (double)job->k;
    const bool is_plain = job->metric == KW_MANHATTAN || job->metric == KW_CHEBYSHEV;
    const double pair = is_plain ? 1.3e-4 * (double)(job->base.columns + 8) : 3e-4;
    const double query = n * pair + fmin(0.007 * n, 25) + 0.5 * k;
    return fmin(3e4 + 100 * n, 1.2e5) + 100 * k + 0.08 * n + m * query;
}

double kw_boxes_time(const kw_search_job *job) {
    return 8e4 + 0.35 * (double)job->base.rows;
}

double kw_group_time(const kw_search_job *job) {
    return 500 + 80 * (double)job->base.columns;
}

/* The second term keeps its k best. */
static double query_time(const kw_search_job *job, double groups) {
    const double k = (double)job->k;
    return groups * kw_group_time(job) + k * (200 + 0.06 * k);
}

/* Registers allow a multiprocessor 32 warps, and its shared memory may allow fewer. */
double kw_walk_waves(const kw_gpu *gpu, const kw_search_job *job) {
    const double warps = fmin(32, floor(2.2e5 / (double)kw_walk_bytes(job->k)));
    return (double)job->queries.rows / (warps * gpu->multiprocessors);
}

double kw_walk_time(const kw_gpu *gpu, const kw_search_job *job, double mean, double longest) {
    return kw_walk_waves(gpu, job) * query_time(job, mean) + query_time(job, longest);
}

/* Those that touch a ball of k points, and a few boxes over them. */
double kw_expected_groups(const kw_search_job *job, int64_t dimensions) {
    const double d = (double)dimensions;
    const double points = pow(1.25 * pow((double)job->k, 1 / d) + pow(KW_WARP, 1 / d), d);
    return 3 + fmin(points, (double)job->base.rows) / KW_WARP;
}

double kw_expected_time(const kw_gpu *gpu, const kw_search_job *job, double groups) {
    const double launches = 5e4, trial = query_time(job, 2 * groups);
    return launches + trial + kw_walk_time(gpu, job, groups, 2 * groups);
}
