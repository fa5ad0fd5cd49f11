#include "devices/cpu/kmeans/kmeans.h"

#include "base/thread.h"
#include "devices/cpu/kmeans/assign.h"
#include "devices/cpu/kmeans/means.h"
#include "devices/cpu/kmeans/points.h"
#include "devices/cpu/search/exact.h"
#include "devices/cpu/search/walk.h"
#include "runtime/pool.h"

enum {
    /* Below this, a plain tile is done with a point before byte codes have started on it. */
    FEWEST_COLUMNS = 5,
    MOST_SCORED = 1024,       /* centres: among more, byte codes always gain more than they waste */
    SKETCH_VISITS = 4,        /* the least that a point costs in the screen, in bare visits */
    NARROW_SKETCH_VISITS = 5, /* the same, where scores have few columns to save */
    /* For the cost of projecting a point: it meets each centre about this often. */
    TYPICAL_PASSES = 8
};

/* What a tree of the centres would take, or 0 if it would not pay. */
static int64_t tree_bytes(const kw_clustering *self) {
    const kw_kmeans_job *job = self->job;
    const kw_matrix centres = {.rows = job->k, .columns = self->d, .type = KW_F64};
    const bool pays =
        job->method == KW_METHOD_AUTO && kw_tree_pays(&centres, job->metric, self->n, 1);
    return pays && kw_tree_bytes(&centres) <= job->budget ? kw_tree_bytes(&centres) : 0;
}

static kw_status reserve_sketch(kw_clustering *self, kw_error *error) {
    const kw_kmeans_job *job = self->job;
    self->plants_trees = tree_bytes(self) > 0;
    if (self->plants_trees) {
        job->tally->screen = "box";
        job->tally->components = self->d;
        return KW_OK;
    }
    if (job->method != KW_METHOD_AUTO) return KW_OK;
    const bool is_narrow = self->d < FEWEST_COLUMNS;
    const bool has_few_centres =
        kw_climb_in_visits(self) < (is_narrow ? NARROW_SKETCH_VISITS : SKETCH_VISITS);
    self->climbs = job->k <= KW_BLOCK_ROWS && (is_narrow || has_few_centres);
    if (self->climbs && has_few_centres) return KW_OK; /* ladders alone beat any screen */
    if (is_narrow && !self->climbs) return KW_OK;      /* too many centres for ladders or scores */
    const kw_status status =
        kw_sketch_reserve(self->cpu, &job->points.rows, job->metric, TYPICAL_PASSES * job->k,
                          job->k, job->budget, &self->sketch, error);
    if (!kw_holds_contests(self)) return status;
    job->tally->screen = "8-bit";
    job->tally->components = kw_code_columns(&self->sketch->book, self->sketch->form);
    return KW_OK;
}

static void take_codes(kw_clustering *self, kw_arena *arena) {
    for (kw_code_form form = 0; form <= self->sketch->form; form++)
        self->codes[form] = kw_codes_take(arena, &self->sketch->book, form, self->n);
    const int64_t blocks = kw_ceil_div(self->n, self->block_points);
    self->encoded = kw_arena_take(arena, blocks, sizeof *self->encoded);
    if (self->encoded) memset(self->encoded, 0, (size_t)blocks * sizeof *self->encoded);
}

/* The budget goes to the centres' sketch or tree, then to the points' bounds, to scorers, and to
 * the points' codes. */
static void lay_out(kw_clustering *self, kw_arena *arena) {
    const kw_kmeans_job *job = self->job;
    self->scratch_count = 2 * kw_round_up(self->d + 1, 16);
    self->scratch = kw_arena_take(arena, self->workers * self->scratch_count, sizeof(double));
    self->drifts = kw_arena_take(arena, job->k, sizeof *self->drifts);
    kw_means_lay_out(self, arena);
    kw_assigners_lay_out(self, arena);

    int64_t spare = job->budget - arena->bytes - self->n * KW_SIZE_OF(kw_bounds) -
                    (self->sketch ? job->k * (2 * self->d + 96) : tree_bytes(self));
    if (job->method != KW_METHOD_AUTO || spare < 0) return;
    self->bounds = kw_arena_take(arena, self->n, sizeof *self->bounds);
    if (!self->sketch) return;
    kw_arena trial = {0};
    kw_scorers_lay_out(self, &trial);
    if (job->k <= MOST_SCORED && trial.bytes <= spare / 2) {
        kw_scorers_lay_out(self, arena);
        spare -= trial.bytes;
    }
    if (!kw_holds_contests(self)) return;
    trial = (kw_arena){0};
    take_codes(self, &trial);
    if (trial.bytes <= spare) take_codes(self, arena);
}

/* Takes as many workers as the limit has room for, and returns the bytes that it all needs. */
static int64_t fit_workers(kw_clustering *self) {
    const int64_t room = kw_memory_spare(self->cpu->device.host.memory) / 4 * 3;
    for (;; self->workers /= 2) {
        kw_arena arena = {0};
        lay_out(self, &arena);
        if (arena.bytes <= room || self->workers == 1) return arena.bytes;
    }
}

static void forget(kw_clustering *self) {
    self->remembers = false;
    self->changes = self->n;
    for (int64_t j = 0; j < self->job->k; j++) {
        self->drifts[j] = 0;
        atomic_init(&self->stirred[j], true);
    }
}

static void drift(kw_clustering *self, const double *shifts) {
    for (int64_t j = 0; j < self->job->k; j++)
        self->drifts[j] += kw_span_of_gap(&self->ruler, shifts[j]).high;
}

static kw_status open_clustering(kw_device *device, const kw_kmeans_job *job,
                                 kw_clustering **clustering, kw_error *error) {
    kw_clustering *self = *clustering = kw_allocate(device->host.memory, sizeof *self, error);
    if (!self) return KW_NO_MEMORY;
    const kw_matrix *points = &job->points.rows;
    *self =
        (kw_clustering){.cpu = (kw_cpu *)device,
                        .job = job,
                        .n = points->rows,
                        .d = points->columns,
                        .workers = (int32_t)kw_min(kw_pool_size(device->host.pool), points->rows)};
    const kw_status status = reserve_sketch(self, error);
    if (status) return status;
    self->ruler = kw_ruler_of(job->metric, self->d, self->sketch ? self->sketch->book.scale : 1);
    if (!(self->memory = kw_allocate(device->host.memory, fit_workers(self), error)))
        return KW_NO_MEMORY;
    lay_out(self, &(kw_arena){self->memory, 0});
    forget(self);
    return KW_OK;
}

static void close_clustering(kw_clustering *self) {
    kw_sketch_destroy(self->sketch);
    kw_free(self->memory);
    kw_free(self);
}

/* ---- Batches ---- */

typedef struct sharing {
    kw_cpu alone; /* the device, without its threads */
    kw_solver *solve;
    void *batch;
    kw_mutex mutex;
    _Atomic int64_t first_failed;
    kw_error *error;
} sharing;

static void solve_alone(void *argument, int64_t problem, int32_t worker) {
    (void)worker;
    sharing *work = argument;
    kw_error error;
    if (problem > work->first_failed ||
        !work->solve(work->batch, problem, &work->alone.device, &error))
        return;
    kw_mutex_lock(&work->mutex);
    if (problem < work->first_failed) {
        work->first_failed = problem;
        *work->error = error;
    }
    kw_mutex_unlock(&work->mutex);
}

static kw_status solve_together(kw_device *device, int64_t problems, kw_solver *solve, void *batch,
                                kw_error *error) {
    sharing work = {*(kw_cpu *)device, solve, batch, .first_failed = INT64_MAX, .error = error};
    if (!(work.alone.device.host.pool = kw_pool_create(device->host.memory, 1, error)))
        return KW_NO_MEMORY;
    kw_mutex_init(&work.mutex);
    kw_pool_run(device->host.pool, problems, solve_alone, &work);
    kw_mutex_destroy(&work.mutex);
    kw_pool_destroy(work.alone.device.host.pool);
    return work.first_failed < INT64_MAX ? error->status : KW_OK;
}

const kw_kmeans_table kw_cpu_kmeans = {.survey = kw_cpu_survey,
                                       .gather = kw_cpu_gather,
                                       .open = open_clustering,
                                       .close = close_clustering,
                                       .approach = kw_cpu_approach,
                                       .assign = kw_cpu_assign,
                                       .group = kw_cpu_group,
                                       .move = kw_cpu_move,
                                       .measure = kw_cpu_measure,
                                       .forget = forget,
                                       .solve_together = solve_together,
                                       .drift = drift};
