#include "ops/kmeans/lloyd.h"

#include "devices/common/heap.h"
#include "devices/common/means.h"
#include "ops/kmeans/seeds.h"

/* For the progress: greedy seeding takes as long as about this many iterations, and few problems
 * need many more than that, whatever their limit. */
enum { TYPICAL_ITERATIONS = 25 };

/* All on the host. */
typedef struct lloyd {
    kw_problem *problem;
    int32_t *starts;
    double *shifts, *totals;
    int64_t total_count;
    kw_heap farthest; /* with room for k */
} lloyd;

static void lay_out(lloyd *self, kw_arena *arena) {
    const int64_t k = self->problem->k;
    self->total_count = kw_ceil_div(self->problem->n, KW_TOTAL_RUN);
    self->starts = kw_arena_take(arena, k + 1, sizeof *self->starts);
    self->shifts = kw_arena_take(arena, k, sizeof *self->shifts);
    self->totals = kw_arena_take(arena, self->total_count, sizeof *self->totals);
    self->farthest.keys = kw_arena_take(arena, k, sizeof(double));
    self->farthest.indices = kw_arena_take(arena, k, sizeof(int64_t));
}

static double sum_of(const double *values, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

static kw_status measure(const lloyd *self, double *total, kw_error *error) {
    const kw_problem *problem = self->problem;
    const kw_status status = problem->table->measure(problem->clustering, self->totals, error);
    *total = status ? 0 : sum_of(self->totals, self->total_count);
    return status;
}

/* The mean over the columns of the points' variance: the cost of one cluster that holds them all.
 */
static kw_status find_variance(const lloyd *self, double *variance, kw_error *error) {
    const kw_problem *problem = self->problem;
    const kw_kmeans_table *table = problem->table;
    /* A centre needs somewhere to move from. */
    if (table->gather(problem->device, &problem->job.points, NULL, problem->k, problem->job.centres,
                      error) ||
        table->group(problem->clustering, self->starts, error) ||
        table->move(problem->clustering, self->shifts, error) || measure(self, variance, error))
        return error->status;
    const double pulls = problem->pulls ? sum_of(problem->pulls, problem->n) : (double)problem->n;
    *variance = *variance / pulls / (double)problem->d;
    return KW_OK;
}

/* Gives each empty cluster one of the points that are farthest from their centres, but takes no
 * cluster's last member. `sizes` follows that. Returns whether any point moved. */
static bool hand_over_farthest(const kw_problem *problem, int32_t *sizes, kw_heap farthest) {
    const double *costs = (const double *)problem->costs.near.view.data;
    int64_t *labels = (int64_t *)problem->labels.near.view.data;
    for (int64_t i = 0; i < farthest.size; i++) {
        farthest.keys[i] = 0;
        farthest.indices[i] = -1;
    }
    for (int64_t row = 0; row < problem->n; row++)
        if (-costs[row] < farthest.keys[0] && kw_problem_pull(problem, row) > 0 &&
            sizes[labels[row]] > 1)
            kw_heap_offer(farthest, -costs[row], row);
    kw_heap_close(farthest, KW_SQEUCLIDEAN);

    for (int64_t i = 0, empty = 0; i < farthest.size && farthest.indices[i] >= 0; i++) {
        int64_t *label = &labels[farthest.indices[i]];
        if (sizes[*label] == 1) continue;
        while (sizes[empty] > 0)
            empty++;
        sizes[*label]--;
        sizes[ *label = empty]++;
    }
    return farthest.indices[0] >= 0;
}

/* Lists the clusters' members, after re-seeding those that have none. That sets `changed`. */
static kw_status group(lloyd *self, bool *changed, kw_error *error) {
    kw_problem *problem = self->problem;
    kw_device *device = problem->device;
    if (problem->table->group(problem->clustering, self->starts, error)) return error->status;
    int32_t *sizes = self->starts;
    self->farthest.size = 0;
    for (int64_t j = 0; j < problem->k; j++) {
        sizes[j] = self->starts[j + 1] - self->starts[j];
        self->farthest.size += sizes[j] == 0;
    }
    if (self->farthest.size == 0) return KW_OK;

    kw_mirror *labels = &problem->labels;
    if (problem->table->measure(problem->clustering, self->totals, error) ||
        kw_mirror_fetch(device, &problem->costs, error) || kw_mirror_fetch(device, labels, error))
        return error->status;
    if (hand_over_farthest(problem, sizes, self->farthest)) {
        *changed = true;
        kw_problem_forget(problem);
        if (kw_stage_deliver(device, &labels->far.view, &labels->near, error)) return error->status;
    }
    return problem->table->group(problem->clustering, self->starts, error);
}

/* Ends with each point labelled by its nearest centre. */
static kw_status iterate(lloyd *self, double least_shift, double progress, int64_t *iterations,
                         kw_error *error) {
    kw_problem *problem = self->problem;
    const kw_kmeans_table *table = problem->table;
    const int64_t most = problem->options->max_iterations;
    bool settled = false;
    for (*iterations = 0;;) {
        bool changed = false;
        if (table->assign(problem->clustering, &changed, error)) return error->status;
        if (settled || *iterations == most) return KW_OK;
        if (group(self, &changed, error)) return error->status;
        if (++*iterations > 1 && !changed) return KW_OK;
        if (table->move(problem->clustering, self->shifts, error)) return error->status;
        settled = sum_of(self->shifts, problem->k) <= least_shift;

        progress +=
            (1 - progress) / (double)(1 + kw_min(most - *iterations + 1, TYPICAL_ITERATIONS));
        if (kw_problem_reach(problem, progress, error)) return error->status;
    }
}

static kw_status run(lloyd *self, double *inertia, int64_t *iterations, kw_error *error) {
    kw_problem *problem = self->problem;
    const kw_kmeans_options *options = problem->options;
    const bool is_greedy = !options->start && options->seeding == KW_SEED_PLUS_PLUS;
    const double steps = (double)kw_min(options->max_iterations, TYPICAL_ITERATIONS) + 1;
    const double seeding = is_greedy ? TYPICAL_ITERATIONS / (TYPICAL_ITERATIONS + steps) : 0;
    double variance = 0;
    if (options->tolerance > 0 && options->max_iterations > 1 &&
        find_variance(self, &variance, error))
        return error->status;
    if (kw_seed_centres(problem, seeding, error)) return error->status;
    kw_problem_forget(problem);
    if (iterate(self, options->tolerance * variance, seeding, iterations, error) ||
        measure(self, inertia, error))
        return error->status;
    if (options->metric == KW_COSINE) *inertia /= 2; /* |u - c|^2 = 2 (1 - cos) */

    const kw_problem_views *views = &problem->views;
    if (kw_stage_deliver(problem->device, &views->centres, &problem->centres, error) ||
        kw_stage_deliver(problem->device, &views->labels, &problem->labels.far, error))
        return error->status;
    return kw_problem_reach(problem, 1, error);
}

kw_status kw_lloyd(kw_problem *problem, double *inertia, int64_t *iterations, kw_error *error) {
    lloyd self = {.problem = problem};
    kw_arena arena = {0};
    lay_out(&self, &arena);
    arena = (kw_arena){kw_allocate(problem->device->host.memory, arena.bytes, error), 0};
    if (!arena.base) return KW_NO_MEMORY;
    lay_out(&self, &arena);
    const kw_status status = run(&self, inertia, iterations, error);
    kw_free(arena.base);
    return status;
}
