#include "ops/kmeans/lloyd.h"

#include "ops/kmeans/passes.h"
#include "ops/kmeans/seeds.h"

/* For the progress: greedy seeding takes as long as about this many iterations, and few problems
 * need many more than that, whatever their limit. */
enum { TYPICAL_ITERATIONS = 25 };

/* All on the host, and the same on every rank. */
typedef struct lloyd {
    kw_cost_reader reader;
    kw_problem *problem;
    int64_t *sizes; /* and then the count of ranks on which a label has changed */
    double *shifts;
    kw_heap farthest; /* with room for k */
    int64_t *losers;  /* their labels */
} lloyd;

static void lay_out(lloyd *self, kw_arena *arena) {
    const int64_t k = self->problem->k;
    self->sizes = kw_arena_take(arena, k + 1, sizeof *self->sizes);
    self->shifts = kw_arena_take(arena, k, sizeof *self->shifts);
    self->farthest.keys = kw_arena_take(arena, k, sizeof(double));
    self->farthest.indices = kw_arena_take(arena, k, sizeof(int64_t));
    self->losers = kw_arena_take(arena, k, sizeof *self->losers);
}

static kw_status measure(kw_problem *problem, double *total, kw_error *error) {
    if (problem->passes->measure(problem, NULL, total, error)) return error->status;
    return kw_peers_fold(problem->peers, total, 1, sizeof *total, kw_add_f64, error);
}

/* The cost of one cluster that holds all the points. */
static kw_status find_spread(const lloyd *self, double *spread, kw_error *error) {
    kw_problem *problem = self->problem;
    /* A centre needs somewhere to move from. */
    for (int64_t j = 0; j < problem->k; j++)
        self->losers[j] = j;
    if (kw_problem_gather(problem, self->losers, problem->k, kw_problem_centre(problem, 0),
                          error) ||
        problem->passes->group(problem, self->sizes, error) ||
        problem->passes->move(problem, self->shifts, error))
        return error->status;
    return measure(problem, spread, error);
}

/* ---- Empty clusters ---- */

static int64_t *labels_of(const kw_problem *problem) {
    return (int64_t *)problem->labels.near.view.data;
}

static void offer_farthest(kw_cost_reader *reader, int64_t first, int64_t count,
                           const double *costs) {
    const lloyd *self = (lloyd *)reader;
    const kw_problem *problem = self->problem;
    for (int64_t i = 0, row = first; i < count; i++, row++)
        if (-costs[i] < self->farthest.keys[0] && kw_problem_pull(problem, row) > 0 &&
            self->sizes[labels_of(problem)[row]] > 1)
            kw_heap_offer(self->farthest, -costs[i], problem->shard.first + row);
}

static kw_status find_farthest(lloyd *self, kw_error *error) {
    kw_problem *problem = self->problem;
    const kw_heap farthest = self->farthest;
    for (int64_t i = 0; i < farthest.size; i++) {
        farthest.keys[i] = 0;
        farthest.indices[i] = -1;
    }
    if (kw_mirror_fetch(problem->device, &problem->labels, error) ||
        problem->passes->measure(problem, &self->reader, &(double){0}, error) ||
        kw_rank_rows(problem, farthest, error))
        return error->status;
    for (int64_t i = 0; i < farthest.size; i++) {
        const int64_t row = kw_problem_own_row(problem, farthest.indices[i]);
        self->losers[i] = row >= 0 ? labels_of(problem)[row] : 0;
    }
    return kw_peers_fold(problem->peers, self->losers, farthest.size, sizeof *self->losers,
                         kw_merge_bits, error);
}

/* Gives each empty cluster one of the points that are farthest from their centres, but takes no
 * cluster's last member. */
static void hand_over_farthest(const lloyd *self) {
    const kw_heap farthest = self->farthest;
    int64_t *sizes = self->sizes;
    for (int64_t i = 0, empty = 0; i < farthest.size && farthest.indices[i] >= 0; i++) {
        if (sizes[self->losers[i]] == 1) continue;
        while (sizes[empty] > 0)
            empty++;
        sizes[self->losers[i]]--;
        sizes[empty]++;
        const int64_t row = kw_problem_own_row(self->problem, farthest.indices[i]);
        if (row >= 0) labels_of(self->problem)[row] = empty;
    }
}

/* Lists the clusters' members, after re-seeding those that have none. `changed` becomes true if
 * that moves a point, or if it is so on any rank. */
static kw_status group(lloyd *self, bool *changed, kw_error *error) {
    kw_problem *problem = self->problem;
    self->sizes[problem->k] = *changed;
    if (problem->passes->group(problem, self->sizes, error) ||
        kw_peers_fold(problem->peers, self->sizes, problem->k + 1, sizeof *self->sizes, kw_add_i64,
                      error))
        return error->status;
    *changed = self->sizes[problem->k] > 0;
    self->farthest.size = 0;
    for (int64_t j = 0; j < problem->k; j++)
        self->farthest.size += self->sizes[j] == 0;
    if (self->farthest.size == 0) return KW_OK;

    if (find_farthest(self, error)) return error->status;
    if (self->farthest.indices[0] >= 0) {
        hand_over_farthest(self);
        *changed = true;
        problem->passes->forget(problem);
        if (kw_stage_deliver(problem->device, &problem->labels.far.view, &problem->labels.near,
                             error))
            return error->status;
    }
    return problem->passes->group(problem, self->sizes, error);
}

/* ---- The iterations ---- */

/* Ends with each point labelled by its nearest centre. */
static kw_status iterate(lloyd *self, double least_shift, double progress, int64_t *iterations,
                         kw_error *error) {
    kw_problem *problem = self->problem;
    const kw_passes *passes = problem->passes;
    const int64_t most = problem->options->max_iterations;
    bool changed = false;
    *iterations = 0;
    if (passes->assign(problem, &changed, error)) return error->status;
    while (*iterations < most) {
        kw_stretch stretch = {most - *iterations, least_shift, .changed = changed,
                              .shifts = self->shifts};
        /* Clusters that were empty last time are likely to be so again. */
        if (passes->advance && changed && self->farthest.size == 0 &&
            passes->advance(problem, &stretch, error))
            return error->status;
        changed = stretch.changed;
        *iterations += stretch.taken;
        if (stretch.taken == 0) {
            if (group(self, &changed, error)) return error->status;
            if (++*iterations > 1 && !changed) return KW_OK;
            if (passes->move(problem, self->shifts, error) ||
                passes->assign(problem, &changed, error))
                return error->status;
        }
        if (!stretch.is_unsettled && kw_add_up(0, self->shifts, problem->k) <= least_shift)
            return KW_OK;

        const int64_t taken = kw_max(stretch.taken, 1);
        progress += (1 - progress) * (double)taken /
                    (double)(taken + kw_min(most - *iterations + 1, TYPICAL_ITERATIONS));
        if (kw_problem_reach(problem, progress, error)) return error->status;
    }
    return KW_OK;
}

static kw_status run(lloyd *self, double *inertia, int64_t *iterations, kw_error *error) {
    kw_problem *problem = self->problem;
    const kw_kmeans_options *options = problem->options;
    const bool is_greedy = !options->start && options->seeding == KW_SEED_PLUS_PLUS;
    const double steps = (double)kw_min(options->max_iterations, TYPICAL_ITERATIONS) + 1;
    const double seeding = is_greedy ? TYPICAL_ITERATIONS / (TYPICAL_ITERATIONS + steps) : 0;
    double pulls, spread = 0;
    if (kw_problem_weigh(problem, &pulls, error) ||
        (kw_problem_needs_variance(problem) && find_spread(self, &spread, error)) ||
        kw_seed_centres(problem, seeding, error))
        return error->status;
    problem->passes->forget(problem);
    const double variance = spread / pulls / (double)problem->d; /* the columns' mean */
    if (iterate(self, options->tolerance * variance, seeding, iterations, error) ||
        measure(problem, inertia, error))
        return error->status;
    if (options->metric == KW_COSINE) *inertia /= 2; /* |u - c|^2 = 2 (1 - cos) */

    const kw_problem_views *views = &problem->views;
    if (kw_stage_deliver(problem->device, &views->centres, &problem->centres, error) ||
        kw_stage_deliver(problem->device, &views->labels, &problem->labels.far, error))
        return error->status;
    return kw_problem_reach(problem, 1, error);
}

/* The seeding's memory is set aside meanwhile, so that the points and their bounds leave it. */
static kw_status open_resident(kw_problem *problem, kw_error *error) {
    kw_memory *memory = problem->device->host.memory;
    const int64_t seeding = kw_seeding_bytes(problem);
    problem->passes = &kw_resident_passes;
    if (kw_memory_reserve(memory, seeding, error)) return KW_NO_MEMORY;
    const kw_status status = problem->passes->open(problem, error);
    kw_memory_return(memory, seeding);
    return status;
}

static kw_status open_passes(kw_problem *problem, kw_error *error) {
    if (problem->n >= problem->k) {
        const kw_status status = open_resident(problem, error);
        if (status != KW_NO_MEMORY) return status;
        problem->passes->close(problem);
    }
    problem->passes = &kw_streamed_passes;
    return problem->passes->open(problem, error);
}

kw_status kw_lloyd(kw_problem *problem, double *inertia, int64_t *iterations, kw_error *error) {
    lloyd self = {.reader = {offer_farthest}, .problem = problem};
    kw_arena arena = {0};
    lay_out(&self, &arena);
    arena = (kw_arena){kw_allocate(problem->device->host.memory, arena.bytes, error), 0};
    if (!arena.base) return KW_NO_MEMORY;
    lay_out(&self, &arena);
    kw_status status = open_passes(problem, error);
    if (!status) status = run(&self, inertia, iterations, error);
    problem->passes->close(problem);
    kw_free(arena.base);
    return status;
}
