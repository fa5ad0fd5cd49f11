#include "devices/cpu/kmeans/means.h"

#include "devices/cpu/kmeans/points.h"
#include "devices/cpu/prefetch.h"
#include "runtime/pool.h"

enum {
    LEAST_SEGMENT = 1 << 15,
    MOST_COUNTS = 1 << 20,
    VALUES_PER_ITEM = 1 << 16,
    MOST_MEMBERS = 32, /* that are added at once */
    PREFETCH_BYTES = 4096
};

static int64_t windows_of(const kw_clustering *self) {
    return kw_ceil_div(self->n, KW_MEAN_RUN);
}

void kw_means_lay_out(kw_clustering *self, kw_arena *arena) {
    const int64_t k = self->job->k;
    self->segments = kw_clamp(kw_min(self->n / LEAST_SEGMENT, MOST_COUNTS / k), 1, self->workers);
    self->members = (int32_t *)self->job->costs;
    self->starts = kw_arena_take(arena, k + 1, sizeof *self->starts);
    self->counts = kw_arena_take(arena, self->segments * k, sizeof *self->counts);
    self->run_sums = kw_arena_take(arena, (windows_of(self) - 1) * (self->d + 1), sizeof(double));
    self->stirred = kw_arena_take(arena, k, sizeof *self->stirred);
}

/* ---- A counting sort, which keeps the rows in order ---- */

static kw_range segment_of(const kw_clustering *self, int64_t segment) {
    return kw_range_piece((kw_range){0, self->n}, segment, kw_ceil_div(self->n, self->segments));
}

static void count_members(void *argument, int64_t segment, int32_t worker) {
    (void)worker;
    const kw_clustering *self = argument;
    const kw_kmeans_job *job = self->job;
    const kw_range rows = segment_of(self, segment);
    int32_t *counts = memset(self->counts + segment * job->k, 0, (size_t)job->k * sizeof *counts);
    for (int64_t row = rows.first; row < rows.first + rows.count; row++)
        counts[job->labels[row]] += kw_is_member(&job->points, job->weights, row);
}

static void list_members(void *argument, int64_t segment, int32_t worker) {
    (void)worker;
    const kw_clustering *self = argument;
    const kw_kmeans_job *job = self->job;
    const kw_range rows = segment_of(self, segment);
    int32_t *places = self->counts + segment * job->k;
    for (int64_t row = rows.first; row < rows.first + rows.count; row++)
        if (kw_is_member(&job->points, job->weights, row))
            self->members[places[job->labels[row]]++] = (int32_t)row;
}

kw_status kw_cpu_group(kw_clustering *self, int32_t *starts, kw_error *error) {
    const kw_host *host = &self->cpu->device.host;
    const int64_t k = self->job->k;
    kw_pool_run(host->pool, self->segments, count_members, self);
    int32_t place = 0;
    for (int64_t j = 0; j < k; j++) {
        starts[j] = self->starts[j] = place;
        for (int64_t segment = 0; segment < self->segments; segment++) {
            const int32_t count = self->counts[segment * k + j];
            self->counts[segment * k + j] = place;
            place += count;
        }
    }
    starts[k] = self->starts[k] = place;
    kw_pool_run(host->pool, self->segments, list_members, self);
    return kw_progress_check(host->progress, error);
}

/* ---- Means ---- */

typedef struct moving {
    const kw_clustering *self;
    double *shifts;
    int64_t item_windows, item_clusters;
} moving;

/* Window 0 starts a cluster, and so holds no further run. */
static double *sums_of(const kw_clustering *self, int64_t window) {
    return self->run_sums + (window - 1) * (self->d + 1);
}

/* Sums the run of a cluster that starts at `place`. Leaves the anchor first in `scratch`. */
static void sum_run(const kw_clustering *self, int64_t cluster, int64_t place, double *sums,
                    double *scratch) {
    const kw_isa *isa = self->cpu->isa;
    const kw_points *points = &self->job->points;
    const kw_matrix *rows = &points->rows;
    const int64_t d = self->d, first = self->members[self->starts[cluster]];
    double *anchor = scratch;
    isa->wide->widen(anchor, kw_matrix_row(rows, first), rows->type, d);
    for (int64_t c = 0; c < d && points->factors; c++)
        anchor[c] *= points->factors[first];
    memset(sums, 0, (size_t)d * sizeof *sums);

    const int64_t end = kw_min(place + KW_MEAN_RUN, self->starts[cluster + 1]);
    const int64_t row_bytes = kw_min(d * kw_type_size(rows->type), PREFETCH_BYTES);
    double weights = 0;
    const int64_t step = kw_clamp(PREFETCH_BYTES / row_bytes, 2, MOST_MEMBERS);
    for (int64_t fetched = place; place < end; place += step) {
        for (; fetched < kw_min(place + 2 * step, end); fetched++)
            kw_prefetch(kw_matrix_row(rows, self->members[fetched]), row_bytes);
        const int64_t count = kw_min(step, end - place);
        kw_member members[MOST_MEMBERS];
        for (int64_t i = 0; i < count; i++) {
            const int64_t row = self->members[place + i];
            members[i] = (kw_member){kw_matrix_row(rows, row),
                                     self->job->weights ? self->job->weights[row] : 1,
                                     kw_point_factor(points, row)};
            weights += members[i].weight;
        }
        isa->means->add[rows->type](sums, members, count, anchor, d);
    }
    sums[d] = weights;
}

static void sum_further_runs(void *argument, int64_t item, int32_t worker) {
    const moving *work = argument;
    const kw_clustering *self = work->self;
    const int64_t used = kw_ceil_div(self->starts[self->job->k], KW_MEAN_RUN);
    const kw_range windows = kw_range_piece((kw_range){0, used}, item, work->item_windows);
    if (kw_progress_cancelled(self->cpu->device.host.progress)) return;
    for (int64_t window = windows.first; window < windows.first + windows.count; window++) {
        const int64_t cluster = self->job->labels[self->members[window * KW_MEAN_RUN]];
        const int64_t place = kw_run_in_window(window, self->starts[cluster]);
        if (self->stirred[cluster] && place > self->starts[cluster] &&
            place < self->starts[cluster + 1])
            sum_run(self, cluster, place, sums_of(self, window), kw_scratch_of(self, worker));
    }
}

/* Returns the centre's shift. */
static double move_centre(const kw_clustering *self, int64_t cluster, double *scratch) {
    const kw_mean_kernels *means = self->cpu->isa->means;
    const int64_t d = self->d, first = self->starts[cluster], end = self->starts[cluster + 1];
    double *anchor = scratch, *mean = scratch + self->scratch_count / 2;
    sum_run(self, cluster, first, mean, scratch);
    for (int64_t place = first + KW_MEAN_RUN; place < end; place += KW_MEAN_RUN) {
        const double *sums = sums_of(self, place / KW_MEAN_RUN);
        for (int64_t c = 0; c <= d; c++)
            mean[c] += sums[c];
    }
    const double weights = mean[d];
    for (int64_t c = 0; c < d; c++)
        mean[c] = kw_mean_of(anchor[c], mean[c], weights);

    double factor = 1;
    if (self->job->metric == KW_COSINE) {
        const double *origin = memset(anchor, 0, (size_t)d * sizeof *anchor);
        if ((factor = kw_direction_factor(means->gap[KW_F64](mean, 1, origin, d))) == 0) return 0;
    }
    double *centre = self->job->centres + cluster * d;
    const double shift = means->gap[KW_F64](mean, factor, centre, d);
    for (int64_t c = 0; c < d; c++)
        centre[c] = mean[c] * factor;
    self->drifts[cluster] += kw_span_of_gap(&self->ruler, shift).high;
    return shift;
}

static void move_centres(void *argument, int64_t item, int32_t worker) {
    const moving *work = argument;
    const kw_clustering *self = work->self;
    const kw_range clusters =
        kw_range_piece((kw_range){0, self->job->k}, item, work->item_clusters);
    if (kw_progress_cancelled(self->cpu->device.host.progress)) return;
    for (int64_t j = clusters.first; j < clusters.first + clusters.count; j++) {
        const bool moves = self->stirred[j] && self->starts[j] < self->starts[j + 1];
        work->shifts[j] = moves ? move_centre(self, j, kw_scratch_of(self, worker)) : 0;
        atomic_store_explicit(&self->stirred[j], false, memory_order_relaxed);
    }
}

kw_status kw_cpu_move(kw_clustering *self, double *shifts, kw_error *error) {
    const kw_host *host = &self->cpu->device.host;
    const int64_t k = self->job->k, item_rows = kw_ceil_div(VALUES_PER_ITEM, self->d + 8);
    moving work = {self, shifts, kw_ceil_div(item_rows, KW_MEAN_RUN),
                   kw_ceil_div(item_rows, kw_min(KW_MEAN_RUN, self->n / k))};
    kw_pool_run_on(host->pool, self->workers, kw_ceil_div(windows_of(self), work.item_windows),
                   sum_further_runs, &work);
    kw_pool_run_on(host->pool, self->workers, kw_ceil_div(k, work.item_clusters), move_centres,
                   &work);
    return kw_progress_check(host->progress, error);
}
