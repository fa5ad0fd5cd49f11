/* Sorts the points by label, and sums the segments. */
#include "devices/cuda/kmeans/clustering.h"

/* The sort's passes are equally wide, and as few as can be. Returns their number. */
static int32_t plan_sort(const kw_gpu_clustering *self, kw_group_arguments *pass) {
    const kw_kmeans_job *job = self->job;
    int32_t bits = 1;
    while (job->k >> bits)
        bits++;
    const int32_t passes =
        job->k < KW_MOST_DIGITS ? 1 : (int32_t)kw_ceil_div(bits, KW_DIGIT_BITS - 1);
    const int64_t segment_rows = kw_round_up(kw_ceil_div(self->n, KW_MOST_SEGMENTS), KW_SORT_ROWS);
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
    self->stirred = kw_arena_take(arena, KW_STIRRED_WORDS, sizeof *self->stirred);
    const int64_t windows = kw_ceil_div(n, KW_MEAN_RUN), width = self->d + 1;
    self->run_sums = kw_arena_take(arena, windows * width, sizeof(double));
    self->lead_sums = kw_arena_take(arena, kw_min(k, windows) * width, sizeof(double));
    self->shifts = kw_arena_take(arena, k, sizeof(double));
    self->largest_shift = kw_arena_take(arena, 1, sizeof(double));
    self->totals = kw_arena_take(arena, kw_ceil_div(n, KW_TOTAL_RUN), sizeof(double));
}

static kw_status sort_by_digit(kw_gpu *gpu, kw_group_arguments *pass, kw_error *error) {
    const kw_grid segments = {{pass->segments, 1}, KW_SORT_THREADS, 0};
    const kw_grid scan = {{kw_ceil_div(pass->digits, KW_WARP), 1}, KW_SCAN_THREADS, 0};
    if (kw_gpu_launch(gpu, KW_KERNEL_kmeans_count, segments, pass, error) ||
        kw_gpu_launch(gpu, KW_KERNEL_kmeans_scan, scan, pass, error))
        return error->status;
    return kw_gpu_launch(gpu, KW_KERNEL_kmeans_scatter, segments, pass, error);
}

static kw_status launch_sort(const kw_gpu_clustering *self, kw_error *error) {
    kw_group_arguments pass;
    const int32_t passes = plan_sort(self, &pass);
    for (int32_t left = passes; left > 0; left--, pass.shift += pass.bits) {
        pass.digits = digits_of(&pass);
        pass.from = pass.to;
        pass.to = left % 2 ? self->members : self->half_sorted;
        if (sort_by_digit(self->gpu, &pass, error)) return error->status;
    }
    if (passes == 1) return KW_OK;
    return kw_gpu_launch(self->gpu, KW_KERNEL_kmeans_starts,
                         kw_grid_flat((self->job->k + 1) * KW_WARP), &pass, error);
}

kw_status kw_gpu_group(kw_gpu_clustering *self, int32_t *starts, kw_error *error) {
    kw_gpu_ledger_lapse(self);
    if (launch_sort(self, error)) return error->status;
    return kw_gpu_download(self->gpu, starts, self->starts,
                           (self->job->k + 1) * KW_SIZE_OF(int32_t), error);
}

/* Leaves the sums that the move needs. */
static kw_status launch_sums(const kw_gpu_clustering *self, kw_move_arguments *move,
                             kw_error *error) {
    enum { MANY_RUNS = 48, MOST_ADDERS = 1 << 16 };
    kw_gpu *gpu = self->gpu;
    const int64_t k = move->k, windows = kw_ceil_div(self->n, KW_MEAN_RUN);
    if (move->ledger.sums)
        return kw_gpu_launch(gpu, KW_KERNEL_kmeans_audit, (kw_grid){{k, 1}, KW_FLAT_THREADS, 0},
                             move, error);

    const bool in_quads = kw_lies_in_quads(&move->points.rows);
    kw_grid runs = kw_grid_flat((k + windows) * (in_quads ? self->d / KW_QUAD : self->d));
    runs.blocks[0] *= runs.threads / KW_SUM_THREADS;
    runs.threads = KW_SUM_THREADS;
    if (kw_gpu_launch(gpu, in_quads ? KW_KERNEL_kmeans_sum_quads : KW_KERNEL_kmeans_sum, runs, move,
                      error))
        return error->status;

    /* A first move outside a course may have all points in one cluster, to find their variance. */
    move->are_added = windows / (move->course || move->stirred ? k : 1) > MANY_RUNS;
    if (!move->are_added) return KW_OK;
    const kw_grid adders = kw_grid_flat(kw_min(k * (self->d + 1), MOST_ADDERS) * KW_WARP);
    return kw_gpu_launch(gpu, KW_KERNEL_kmeans_add, adders, move, error);
}

/* `course` may be NULL. */
static kw_status launch_means(kw_gpu_clustering *self, kw_course *course, double least_total,
                              kw_error *error) {
    const kw_kmeans_job *job = self->job;
    kw_move_arguments arguments = {.points = job->points,
                                   .weights = job->weights,
                                   .labels = job->labels,
                                   .members = self->members,
                                   .starts = self->starts,
                                   .k = job->k,
                                   .stirred = self->all_stirred ? NULL : self->stirred,
                                   .run_sums = self->run_sums,
                                   .lead_sums = self->lead_sums,
                                   .centres = job->centres,
                                   .shifts = self->shifts,
                                   .largest_shift = self->largest_shift,
                                   .by_direction = job->metric == KW_COSINE,
                                   .course = course,
                                   .least_total = least_total,
                                   .most_plain = self->plain_rows};
    self->all_stirred = false;
    if (self->ledger.use == KW_LEDGER_CURRENT) arguments.ledger = self->ledger.books;
    if (launch_sums(self, &arguments, error)) return error->status;
    const kw_grid clusters = {
        {job->k, 1}, (int32_t)kw_min(kw_round_up(self->d, KW_WARP), KW_FLAT_THREADS), 0};
    return kw_gpu_launch(self->gpu, KW_KERNEL_kmeans_move, clusters, &arguments, error);
}

kw_status kw_gpu_launch_move(kw_gpu_clustering *self, double least_total, bool may_open_ledger,
                             kw_error *error) {
    if (kw_gpu_book_losses(self, error) || launch_sort(self, error) ||
        kw_gpu_book_gains(self, may_open_ledger, error))
        return error->status;
    return launch_means(self, self->course, least_total, error);
}

kw_status kw_gpu_read_shifts(const kw_gpu_clustering *self, double *shifts, kw_error *error) {
    return kw_gpu_download(self->gpu, shifts, self->shifts, self->job->k * KW_SIZE_OF(double),
                           error);
}

kw_status kw_gpu_move(kw_gpu_clustering *self, double *shifts, kw_error *error) {
    if (launch_means(self, NULL, 0, error)) return error->status;
    return kw_gpu_read_shifts(self, shifts, error);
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
    kw_gpu_ledger_lapse(self); /* the costs take the members' place */
    kw_cost_arguments arguments = costs_from(self, first);
    return kw_gpu_launch(self->gpu, KW_KERNEL_kmeans_costs, kw_grid_gaps(&arguments.points.rows),
                         &arguments, error);
}

kw_status kw_gpu_measure(kw_gpu_clustering *self, double *totals, kw_error *error) {
    const int64_t runs = kw_ceil_div(self->n, KW_TOTAL_RUN);
    kw_cost_arguments arguments = costs_from(self, 0);
    if (kw_gpu_find_costs(self, 0, error) ||
        kw_gpu_launch(self->gpu, KW_KERNEL_kmeans_totals, kw_grid_flat(runs * KW_WARP), &arguments,
                      error))
        return error->status;
    return kw_gpu_download(self->gpu, totals, self->totals, runs * KW_SIZE_OF(double), error);
}
