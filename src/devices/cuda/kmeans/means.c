/* Sorts the points by label, and sums the segments. */
#include "devices/cuda/kmeans/clustering.h"

enum { LEAST_SEGMENT_ROWS = 1024 };

/* The sort's passes are equally wide, and as few as can be. Returns their number. */
static int32_t plan_sort(const kw_gpu_clustering *self, kw_group_arguments *pass) {
    const kw_kmeans_job *job = self->job;
    int32_t bits = 1;
    while (job->k >> bits)
        bits++;
    const int32_t passes = (int32_t)kw_ceil_div(bits, KW_DIGIT_BITS);
    const int64_t segment_rows = kw_max(LEAST_SEGMENT_ROWS, kw_ceil_div(self->n, KW_MOST_SEGMENTS));
    *pass = (kw_group_arguments){.points = job->points,
                                 .weights = job->weights,
                                 .labels = job->labels,
                                 .k = (int32_t)job->k,
                                 .bits = (int32_t)kw_ceil_div(bits, passes),
                                 .segments = (int32_t)kw_ceil_div(self->n, segment_rows),
                                 .segment_rows = (int32_t)segment_rows,
                                 .counts = self->counts,
                                 .starts = self->starts};
    return passes;
}

static int32_t digits_of(const kw_group_arguments *pass) {
    return (int32_t)kw_min(1 << pass->bits, (int64_t)(pass->k >> pass->shift) + 1);
}

void kw_gpu_means_lay_out(kw_gpu_clustering *self, kw_arena *arena) {
    const int64_t n = self->n, k = self->job->k;
    kw_group_arguments pass;
    (void)plan_sort(self, &pass);
    self->members = (int32_t *)self->job->costs;
    self->half_sorted = self->members + n;
    self->counts = kw_arena_take(arena, (pass.segments + 1) * digits_of(&pass), sizeof(int32_t));
    self->starts = kw_arena_take(arena, k + 1, sizeof(int32_t));
    self->stirred = kw_arena_take(arena, k, 1);
    self->run_sums =
        kw_arena_take(arena, kw_ceil_div(n, KW_MEAN_RUN) * (self->d + 1), sizeof(double));
    self->shifts = kw_arena_take(arena, k, sizeof(double));
    self->totals = kw_arena_take(arena, kw_ceil_div(n, KW_TOTAL_RUN), sizeof(double));
}

static kw_status sort_by_digit(kw_gpu *gpu, kw_group_arguments *pass, kw_error *error) {
    const kw_grid count = {{pass->segments, 1}, KW_FLAT_THREADS, 0};
    const kw_grid scan = {{kw_ceil_div(pass->digits, KW_WARP), 1}, KW_SCAN_THREADS, 0};
    const kw_grid scatter = {{pass->segments, 1}, KW_WARP, 0};
    if (kw_gpu_launch(gpu, KW_KERNEL_kmeans_count, count, pass, error) ||
        kw_gpu_launch(gpu, KW_KERNEL_kmeans_scan, scan, pass, error))
        return error->status;
    return kw_gpu_launch(gpu, KW_KERNEL_kmeans_scatter, scatter, pass, error);
}

kw_status kw_gpu_group(kw_gpu_clustering *self, int32_t *starts, kw_error *error) {
    const int64_t count = self->job->k + 1;
    kw_group_arguments pass;
    for (int32_t left = plan_sort(self, &pass); left > 0; left--, pass.shift += pass.bits) {
        pass.digits = digits_of(&pass);
        pass.from = pass.to;
        pass.to = left % 2 ? self->members : self->half_sorted;
        if (sort_by_digit(self->gpu, &pass, error)) return error->status;
    }
    if (kw_gpu_launch(self->gpu, KW_KERNEL_kmeans_starts, kw_grid_flat(count * KW_WARP), &pass,
                      error))
        return error->status;
    return kw_gpu_download(self->gpu, starts, self->starts, count * KW_SIZE_OF(int32_t), error);
}

kw_status kw_gpu_move(kw_gpu_clustering *self, double *shifts, kw_error *error) {
    kw_gpu *gpu = self->gpu;
    const kw_kmeans_job *job = self->job;
    kw_move_arguments arguments = {.points = job->points,
                                   .weights = job->weights,
                                   .labels = job->labels,
                                   .members = self->members,
                                   .starts = self->starts,
                                   .k = job->k,
                                   .stirred = self->all_stirred ? NULL : self->stirred,
                                   .run_sums = self->run_sums,
                                   .centres = job->centres,
                                   .shifts = self->shifts,
                                   .by_direction = job->metric == KW_COSINE};
    const int64_t threads = kw_ceil_div(self->d, KW_MEAN_COLUMNS);
    const kw_grid runs = kw_grid_flat(kw_ceil_div(self->n, KW_MEAN_RUN) * threads);
    const kw_grid clusters = {
        {job->k, 1}, (int32_t)kw_min(kw_round_up(threads, KW_WARP), KW_FLAT_THREADS), 0};
    if (kw_gpu_launch(gpu, KW_KERNEL_kmeans_sum, runs, &arguments, error) ||
        kw_gpu_launch(gpu, KW_KERNEL_kmeans_move, clusters, &arguments, error) ||
        kw_gpu_zero(gpu, self->stirred, job->k, error) ||
        kw_gpu_download(gpu, shifts, self->shifts, job->k * KW_SIZE_OF(double), error))
        return error->status;
    self->all_stirred = false;
    self->largest_shift = 0;
    for (int64_t j = 0; j < job->k; j++)
        if (shifts[j] > self->largest_shift) self->largest_shift = shifts[j];
    return KW_OK;
}

static kw_cost_arguments costs_from(const kw_gpu_clustering *self, int64_t first) {
    const kw_kmeans_job *job = self->job;
    return (kw_cost_arguments){.points = job->points,
                               .weights = job->weights,
                               .centres = job->centres + first * self->d,
                               .labels = job->labels,
                               .only_lowers = first > 0,
                               .costs = job->costs,
                               .totals = self->totals};
}

kw_status kw_gpu_find_costs(kw_gpu_clustering *self, int64_t first, kw_error *error) {
    kw_cost_arguments arguments = costs_from(self, first);
    return kw_gpu_launch(self->gpu, KW_KERNEL_kmeans_costs, kw_grid_gaps(&arguments.points.rows),
                         &arguments, error);
}

kw_status kw_gpu_measure(kw_gpu_clustering *self, double *totals, kw_error *error) {
    const int64_t runs = kw_ceil_div(self->n, KW_TOTAL_RUN);
    kw_cost_arguments arguments = costs_from(self, 0);
    if (kw_gpu_find_costs(self, 0, error) ||
        kw_gpu_launch(self->gpu, KW_KERNEL_kmeans_totals, kw_grid_flat(runs), &arguments, error))
        return error->status;
    return kw_gpu_download(self->gpu, totals, self->totals, runs * KW_SIZE_OF(double), error);
}
