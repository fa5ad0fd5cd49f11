#include "devices/cuda/search/walk.h"

#include <assert.h>
#include <math.h>
#include <stddef.h>

#include "devices/cuda/search/walk_costs.h"

enum {
    SHARED_BYTES = 64 * 1024, /* that a block may take on any GPU */
    MOST_K = 4000,            /* which fit that */
    TRIAL_QUERIES = 128,
    MOST_TURNS = 1 << 21, /* of a launch */
    MATCH_BATCH = 65536
};

static const double LAUNCH_TIME = 2e7; /* nanoseconds between looks at progress and cancelling */

static_assert(sizeof(kw_box_match) == sizeof(kw_match) &&
                  offsetof(kw_box_match, key) == offsetof(kw_match, key),
              "matches go to the sink as the GPU wrote them");

static int32_t team_size(int64_t k) {
    int32_t team = KW_LARGEST_TEAM;
    while (team > 1 && team * kw_walk_bytes(k) > SHARED_BYTES)
        team /= 2;
    return k > 0 ? team : 1; /* matches cannot be taken back, so a radius search never gives up */
}

/* ---- Walking ---- */

typedef struct walk {
    kw_gpu *gpu;
    const kw_search_job *job;
    kw_walk_arguments arguments;
    void *memory;
    /* What the trial foretells: for the job, and for each query. */
    double time, groups, matches;
} walk;

static kw_status launch(kw_gpu *gpu, kw_walk_arguments arguments, kw_walk_report *report,
                        kw_error *error) {
    static const kw_gpu_kernel KERNELS[] = {
        [KW_EUCLIDEAN] = KW_KERNEL_walk_euclidean, [KW_SQEUCLIDEAN] = KW_KERNEL_walk_euclidean,
        [KW_MANHATTAN] = KW_KERNEL_walk_manhattan, [KW_CHEBYSHEV] = KW_KERNEL_walk_chebyshev,
        [KW_COSINE] = KW_KERNEL_walk_cosine,       [KW_DOT] = KW_KERNEL_walk_dot};
    const int64_t bytes = kw_walk_bytes(arguments.k);
    int64_t teams = 1;
    arguments.turns_per_warp = 1;
    if (arguments.team == 1) { /* small blocks, and enough of them to even out their ends */
        teams = kw_clamp(8192 / bytes, 1, 4);
        arguments.turns_per_warp =
            (int32_t)kw_clamp(arguments.turns / gpu->multiprocessors / 256, 1, 16);
    }
    const kw_grid grid = {{kw_ceil_div(arguments.turns, teams * arguments.turns_per_warp), 1},
                          (int32_t)(teams * arguments.team * KW_WARP),
                          (int32_t)(teams * arguments.team * bytes)};
    if (kw_progress_check(gpu->device.host.progress, error) ||
        kw_gpu_zero(gpu, arguments.report, sizeof *report, error) ||
        kw_gpu_launch(gpu, KERNELS[arguments.metric], grid, &arguments, error))
        return error->status;
    return kw_gpu_download(gpu, report, arguments.report, sizeof *report, error);
}

/* Walks a sample of the queries, storing nothing. One gives up after `patience` nanoseconds, or
 * once it is far past what the scan costs a query, and is then taken to open every group. */
static kw_status foretell(walk *self, double patience, kw_error *error) {
    const kw_search_job *job = self->job;
    patience = fmin(patience, 4 * kw_scan_time(job) / kw_walk_waves(self->gpu, job));
    kw_walk_arguments trial = self->arguments;
    trial.is_trial = true;
    trial.turns = (int32_t)kw_min(job->queries.rows, TRIAL_QUERIES);
    trial.stride = job->queries.rows / trial.turns;
    trial.budget = (int32_t)fmin(patience / kw_group_time(job), INT32_MAX);
    kw_walk_report report = {0};
    if (launch(self->gpu, trial, &report, error)) return error->status;

    const double all = trial.tree.levels[0].groups;
    self->groups = ((double)report.opened + report.deferred * all) / trial.turns;
    const double longest = report.longest + (report.deferred > 0 ? all / team_size(job->k) : 0);
    self->time = kw_walk_time(self->gpu, job, self->groups, longest);
    self->matches = (double)report.found / trial.turns;
    return KW_OK;
}

static kw_status hand_over(const walk *self, int64_t count, kw_error *error) {
    kw_match *batch = kw_allocate(self->gpu->device.host.memory,
                                  kw_min(count, MATCH_BATCH) * KW_SIZE_OF(kw_match), error);
    kw_status status = batch ? KW_OK : KW_NO_MEMORY;
    for (int64_t first = 0; !status && first < count; first += MATCH_BATCH) {
        const int64_t size = kw_min(MATCH_BATCH, count - first);
        status = kw_gpu_download(self->gpu, batch, self->arguments.matches + first,
                                 size * KW_SIZE_OF(kw_match), error);
        if (!status) self->job->matches->add(self->job->matches, batch, size);
    }
    kw_free(batch);
    return status;
}

static bool is_join(const kw_search_job *job) {
    const kw_matrix *queries = &job->queries, *base = &job->base;
    return queries->data == base->data && queries->rows == base->rows &&
           queries->pitch == base->pitch && queries->type == base->type;
}

/* Takes `turns` queries after the first `done`. One that lasts twice the time foretold for them all
 * gives up, and a team takes it again. */
static kw_status walk_some(const walk *self, int64_t done, int64_t turns, kw_walk_report *report,
                           kw_error *error) {
    enum { LEAST_BUDGET = 256 };
    const kw_search_job *job = self->job;
    kw_walk_arguments arguments = self->arguments;
    arguments.turns = (int32_t)turns;
    /* A self-join takes its queries in the tree's order, so each finds its boxes in the cache. */
    if (is_join(job))
        arguments.order = arguments.tree.levels[0].rows + done;
    else
        arguments.first = done;
    const double time = self->time * (double)turns / (double)job->queries.rows;
    if (team_size(job->k) > 1)
        arguments.budget = (int32_t)fmin(LEAST_BUDGET + 2 * time / kw_group_time(job), INT32_MAX);
    if (launch(self->gpu, arguments, report, error)) return error->status;
    if (report->deferred == 0) return KW_OK;

    /* At worst each opens every group, and a launch then lasts ten times as long as is wanted. */
    const double worst = arguments.tree.levels[0].groups * kw_group_time(job);
    const int32_t count = report->deferred;
    const int32_t most = (int32_t)fmin(
        ceil(10 * LAUNCH_TIME / worst * KW_WARP * self->gpu->multiprocessors), MOST_TURNS);
    arguments.team = team_size(job->k);
    arguments.budget = INT32_MAX;
    for (int32_t first = 0; first < count; first += most) {
        job->tally->reranked += (int64_t)report->opened * KW_WARP;
        arguments.order = arguments.deferred + first;
        arguments.turns = (int32_t)kw_min(most, count - first);
        if (launch(self->gpu, arguments, report, error)) return error->status;
    }
    return KW_OK;
}

/* A launch whose matches overflow is redone with fewer queries. One query's always fit. */
static kw_status walk_all(walk *self, kw_error *error) {
    const kw_search_job *job = self->job;
    const int64_t m = job->queries.rows, capacity = self->arguments.capacity;
    const double most = fmin((double)m * LAUNCH_TIME / self->time, MOST_TURNS);
    for (int64_t done = 0; done < m;) {
        const double fitting = self->matches > 0 ? 0.75 * (double)capacity / self->matches : most;
        const int64_t turns = kw_clamp((int64_t)fmin(most, fitting), 1, m - done);
        kw_walk_report report = {0};
        if (walk_some(self, done, turns, &report, error)) return error->status;
        const int64_t found = (int64_t)report.found;
        self->matches = fmax((double)found / (double)turns, self->matches / 2);
        if (found > capacity) continue;
        if (found > 0 && hand_over(self, found, error)) return error->status;
        done += turns;
        job->tally->reranked += (int64_t)report.opened * KW_WARP;
        kw_progress_advance(self->gpu->device.host.progress, turns * job->base.rows);
    }
    job->tally->screen = "box";
    job->tally->components = job->base.columns;
    return KW_OK;
}

/* Carves the working memory out of `memory`, which may be NULL; returns its size. */
static int64_t lay_out(const kw_search_job *job, kw_walk_arguments *arguments, void *memory) {
    const int64_t m = job->queries.rows, n = job->base.rows;
    kw_arena arena = {memory, 0};
    arguments->report = kw_arena_take(&arena, 1, sizeof(kw_walk_report));
    if (job->matches) {
        arguments->capacity = kw_max(n, kw_min(kw_size_product(m, n), MATCH_BATCH));
        arguments->matches = kw_arena_take(&arena, arguments->capacity, sizeof(kw_box_match));
    } else if (job->distances) {
        arguments->deferred = kw_arena_take(&arena, kw_min(m, MOST_TURNS), sizeof(int32_t));
    }
    return arena.bytes;
}

static int64_t working_bytes(const kw_search_job *job) {
    return lay_out(job, &(kw_walk_arguments){0}, NULL);
}

/* Sets up a walk and makes its trial. The caller closes it, on failure too. */
static kw_status open_walk(walk *self, const kw_box_tree *tree, double patience, kw_error *error) {
    const kw_search_job *job = self->job;
    if (kw_gpu_allocate(self->gpu, working_bytes(job), &self->memory, error)) return error->status;
    self->arguments = (kw_walk_arguments){.tree = *tree,
                                          .metric = job->metric,
                                          .queries = job->queries,
                                          .base = job->base,
                                          .mask = job->mask,
                                          .first_query = job->first_query,
                                          .first_index = job->first_index,
                                          .skips_self = job->skip != KW_SKIP_NONE,
                                          .skips_lower = job->skip == KW_SKIP_SELF_AND_LOWER,
                                          .bound = job->bound,
                                          .bounds = job->bounds,
                                          .k = (int32_t)job->k,
                                          .keys = job->distances,
                                          .indices = job->indices,
                                          .stride = 1,
                                          .team = 1,
                                          .budget = INT32_MAX};
    lay_out(job, &self->arguments, self->memory);
    return foretell(self, patience, error);
}

static void close_walk(const walk *self) {
    kw_gpu_release(self->gpu, self->memory, working_bytes(self->job));
}

static bool beats_scan(const walk *self) {
    return self->time < kw_scan_time(self->job);
}

/* ---- Choosing ---- */

static bool can_build(const kw_gpu *gpu, const kw_matrix *base, kw_metric metric) {
    return base->columns <= KW_BOX_MOST_COLUMNS && base->rows > 0 &&
           base->rows <= 1 << KW_BOX_ROW_BITS &&
           kw_gpu_boxes_bytes(base, metric) + kw_gpu_order_bytes(base) <=
               kw_gpu_spare_bytes(gpu) / 2;
}

/* A fifth of the scan, but no less than the trial's launch and wait take anyway. */
static double full_patience(const kw_search_job *job) {
    return fmax(5e4, kw_scan_time(job) / 5);
}

/* How long a query of the job's trial may take, or 0 if there is to be none. */
static double patience_for(const kw_gpu *gpu, const kw_search_job *job, const kw_gpu_boxes *kept) {
    if (job->method != KW_METHOD_AUTO || job->k > MOST_K ||
        working_bytes(job) > kw_gpu_spare_bytes(gpu) / 4 ||
        !(kept || can_build(gpu, &job->base, job->metric)))
        return 0;
    const double scan = kw_scan_time(job), build = kept ? 0 : kw_boxes_time(job);
    const double groups = kw_expected_groups(job, kept ? kept->dimensions : job->base.columns);
    const double longest = fmin(3 * groups, (double)job->base.rows / KW_WARP);
    if (build + kw_expected_time(gpu, job, groups) < scan &&
        longest * kw_group_time(job) < full_patience(job))
        return full_patience(job);
    /* The points may yet lie in fewer dimensions than they have columns. */
    const double least = build + kw_expected_time(gpu, job, kw_expected_groups(job, 1));
    return !kept && least < scan / 10 ? scan / 20 : 0;
}

bool kw_gpu_may_walk(const kw_gpu *gpu, const kw_search_job *job) {
    return patience_for(gpu, job, NULL) > 0;
}

kw_status kw_gpu_try_walk(kw_gpu *gpu, const kw_search_job *job, const kw_gpu_boxes *kept,
                          bool *walked, kw_error *error) {
    *walked = false;
    const double patience = patience_for(gpu, job, kept);
    if (patience == 0) return KW_OK;

    kw_gpu_boxes own = {0};
    kw_status status = KW_OK;
    if (!kept)
        status = kw_gpu_boxes_build(gpu, &job->base, job->metric, job->mask, &own, error);
    else if (job->mask)
        status = kw_gpu_boxes_refit(gpu, &kept->tree, job->mask, &own, error);
    else
        own.tree = kept->tree;
    walk self = {.gpu = gpu, .job = job};
    if (!status) status = open_walk(&self, &own.tree, patience, error);
    *walked = !status && beats_scan(&self);
    if (*walked) status = walk_all(&self, error);
    close_walk(&self);
    kw_gpu_release(gpu, own.memory.data, own.memory.bytes);
    return status;
}

kw_status kw_gpu_try_boxes(kw_gpu *gpu, const kw_matrix *base, kw_metric metric,
                           kw_gpu_boxes *boxes, kw_error *error) {
    *boxes = (kw_gpu_boxes){.dimensions = 1};
    if (!can_build(gpu, base, metric) ||
        kw_gpu_boxes_bytes(base, metric) > base->rows * kw_sketch_allowance(base))
        return KW_OK;
    const kw_search_job join = {
        .metric = metric, .queries = *base, .base = *base, .bound = INFINITY, .k = 10};
    walk self = {.gpu = gpu, .job = &join};
    kw_status status = kw_gpu_boxes_build(gpu, base, metric, NULL, boxes, error);
    if (!status) status = open_walk(&self, &boxes->tree, full_patience(&join), error);
    close_walk(&self);
    while (boxes->dimensions < base->columns &&
           kw_expected_groups(&join, boxes->dimensions + 1) < 1.3 * self.groups)
        boxes->dimensions++;
    if (status || !beats_scan(&self)) {
        kw_gpu_release(gpu, boxes->memory.data, boxes->memory.bytes);
        *boxes = (kw_gpu_boxes){0};
    }
    return status;
}
