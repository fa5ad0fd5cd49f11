#include "ops/kmeans/means.h"

#include "runtime/pool.h"

enum { VALUES_A_THREAD = 1 << 16 };

/* A NULL centre is the origin. */
static double gap(const double *x, double factor, const double *centre, int64_t columns) {
    double lanes[KW_GAP_LANES] = {0};
    for (int64_t c = 0; c < columns; c++)
        lanes[c % KW_GAP_LANES] = kw_fold_step(KW_FOLD_SQUARED_GAP, lanes[c % KW_GAP_LANES],
                                               x[c] * factor, centre ? centre[c] : 0);
    for (int half = KW_GAP_LANES / 2; half > 0; half /= 2)
        for (int lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    return lanes[0];
}

void kw_take_direction(double *point, int64_t columns) {
    const double factor = kw_direction_factor(gap(point, 1, NULL, columns));
    for (int64_t c = 0; c < columns; c++)
        point[c] *= factor;
    if (factor == 0) point[0] = 1;
}

/* ---- Sums ---- */

/* Rows of scratch share no cache line. */
static int64_t scratch_pitch(const kw_problem *problem) {
    return kw_round_up(problem->d, 16);
}

static void lay_out(kw_sums *self, kw_arena *arena) {
    const kw_problem *problem = self->problem;
    const int64_t values = kw_size_product(problem->k, problem->d + 1);
    self->sizes = kw_arena_take(arena, problem->k, sizeof *self->sizes);
    self->anchors = kw_arena_take(arena, values, sizeof(double));
    self->runs = kw_arena_take(arena, values, sizeof(double));
    self->totals = kw_arena_take(arena, values, sizeof(double));
    self->scratch = kw_arena_take(
        arena, kw_pool_size(problem->device->host.pool) * scratch_pitch(problem), sizeof(double));
}

kw_status kw_sums_create(const kw_problem *problem, kw_sums *self, kw_error *error) {
    *self = (kw_sums){.problem = problem};
    kw_arena arena = {0};
    lay_out(self, &arena);
    if (!(self->memory = kw_allocate(problem->device->host.memory, arena.bytes, error)))
        return KW_NO_MEMORY;
    lay_out(self, &(kw_arena){self->memory, 0});
    return KW_OK;
}

void kw_sums_clear(const kw_sums *self) {
    memset(self->memory, 0, (size_t)((char *)self->scratch - self->memory));
}

static void end_run(const kw_sums *self, int64_t cluster) {
    const int64_t width = self->problem->d + 1;
    for (int64_t at = cluster * width; at < (cluster + 1) * width; at++) {
        self->totals[at] += self->runs[at];
        self->runs[at] = 0;
    }
}

static void add_member(const kw_sums *self, int64_t cluster, const double *x, double factor,
                       double weight) {
    const int64_t d = self->problem->d;
    double *anchor = self->anchors + cluster * (d + 1), *run = self->runs + cluster * (d + 1);
    for (int64_t c = 0; c < d && self->sizes[cluster] == 0; c++)
        anchor[c] = x[c] * factor;
    if (weight == 1) /* the same bits, without an fma that may be a call */
        for (int64_t c = 0; c < d; c++)
            run[c] += x[c] * factor - anchor[c];
    else
        for (int64_t c = 0; c < d; c++)
            run[c] = kw_mean_step(run[c], weight, x[c] * factor, anchor[c]);
    run[d] += weight;
    if (++self->sizes[cluster] % KW_MEAN_RUN == 0) end_run(self, cluster);
}

typedef struct adding {
    const kw_sums *sums;
    const kw_points *points;
    const int64_t *labels;
    int64_t first, item_clusters;
} adding;

static void add_to_clusters(void *argument, int64_t item, int32_t worker) {
    const adding *work = argument;
    const kw_problem *problem = work->sums->problem;
    const kw_matrix *rows = &work->points->rows;
    double *x = work->sums->scratch + worker * scratch_pitch(problem);
    const int64_t least = item * work->item_clusters;
    for (int64_t row = 0; row < rows->rows; row++) {
        const int64_t cluster = work->labels[row];
        const double pull = kw_problem_pull(problem, work->first + row);
        if (cluster < least || cluster >= least + work->item_clusters || pull == 0) continue;
        kw_widen(x, kw_matrix_row(rows, row), rows->type, problem->d);
        add_member(work->sums, cluster, x, kw_point_factor(work->points, row), pull);
    }
}

void kw_sums_add(const kw_sums *self, const kw_points *points, const int64_t *labels,
                 int64_t first) {
    const kw_problem *problem = self->problem;
    kw_pool *pool = problem->device->host.pool;
    const int64_t threads =
        kw_clamp(points->rows.rows * problem->d / VALUES_A_THREAD, 1, kw_pool_size(pool));
    adding work = {self, points, labels, first, kw_ceil_div(problem->k, threads)};
    kw_pool_run(pool, kw_ceil_div(problem->k, work.item_clusters), add_to_clusters, &work);
}

double *kw_sums_close(const kw_sums *self) {
    const int64_t d = self->problem->d;
    for (int64_t cluster = 0; cluster < self->problem->k; cluster++) {
        end_run(self, cluster);
        double *mean = self->totals + cluster * (d + 1);
        for (int64_t c = 0; c < d && mean[d] > 0; c++)
            mean[c] = kw_mean_of(self->anchors[cluster * (d + 1) + c], mean[c], mean[d]);
    }
    return self->totals;
}

/* ---- Centres ---- */

/* About the heavier of the two, so that the mean of equal points is still that point. */
static void merge_means(void *into, const void *other, int64_t count, int64_t size) {
    const int64_t d = size / KW_SIZE_OF(double) - 1;
    double *ours = into;
    const double *theirs = other;
    for (int64_t i = 0; i < count; i++, ours += d + 1, theirs += d + 1) {
        const double weight = ours[d] + theirs[d];
        const double *heavy = ours[d] > theirs[d] ? ours : theirs;
        const double *light = heavy == ours ? theirs : ours;
        const double share = weight > 0 ? light[d] / weight : 0;
        for (int64_t c = 0; c < d; c++)
            ours[c] = ours[d] == theirs[d] ? (ours[c] + theirs[c]) / 2
                                           : heavy[c] + (light[c] - heavy[c]) * share;
        ours[d] = weight;
    }
}

/* Returns the centre's shift. */
static double move_centre(const kw_problem *problem, const double *mean, double *centre) {
    const int64_t d = problem->d;
    if (mean[d] == 0) return 0;
    const double factor =
        problem->options->metric == KW_COSINE ? kw_direction_factor(gap(mean, 1, NULL, d)) : 1;
    if (factor == 0) return 0;
    const double shift = gap(mean, factor, centre, d);
    for (int64_t c = 0; c < d; c++)
        centre[c] = mean[c] * factor;
    return shift;
}

kw_status kw_move_to_means(kw_problem *problem, double *means, double *shifts, kw_error *error) {
    const int64_t d = problem->d;
    kw_mirror centres = {.far = problem->centres};
    kw_status status = kw_peers_fold(problem->peers, means, problem->k,
                                     (d + 1) * KW_SIZE_OF(double), merge_means, error);
    if (!status) status = kw_mirror_fetch(problem->device, &centres, error);
    for (int64_t j = 0; j < problem->k && !status; j++)
        shifts[j] =
            move_centre(problem, means + j * (d + 1), (double *)centres.near.view.data + j * d);
    if (!status)
        status = kw_stage_deliver(problem->device, &centres.far.view, &centres.near, error);
    kw_buffer_destroy(problem->device, &centres.near);
    return status;
}
