#include "ops/kmeans/seeds.h"

#include "ops/kmeans/greedy.h"
#include "ops/partial.h"

kw_status kw_rank_rows(const kw_problem *problem, kw_heap heap, kw_error *error) {
    kw_heap_close(heap, KW_SQEUCLIDEAN);
    if (!problem->peers) return KW_OK;
    const int64_t bytes = heap.size * KW_SIZE_OF(kw_ranked);
    kw_ranked *list = kw_allocate(problem->device->host.memory, bytes, error);
    if (!list) return KW_NO_MEMORY;
    for (int64_t i = 0; i < heap.size; i++)
        list[i] = (kw_ranked){heap.keys[i], heap.indices[i]};
    const kw_status status =
        kw_peers_fold(problem->peers, list, 1, bytes, kw_merge_least_first, error);
    for (int64_t i = 0; i < heap.size; i++) {
        heap.keys[i] = list[i].value;
        heap.indices[i] = list[i].index;
    }
    kw_free(list);
    return status;
}

/* Each point waits a random time, at a rate of its pull, and the first k to arrive are taken. That
 * is drawing by weight without replacement. */
static kw_status seed_randomly(kw_problem *problem, int64_t *rows, kw_error *error) {
    const kw_heap first = {
        kw_allocate(problem->device->host.memory, problem->k * KW_SIZE_OF(double), error), rows,
        problem->k};
    if (!first.keys) return KW_NO_MEMORY;
    for (int64_t j = 0; j < first.size; j++) {
        first.keys[j] = INFINITY;
        first.indices[j] = -1;
    }
    uint64_t random = problem->options->seed + (uint64_t)problem->shard.first * KW_RANDOM_STEP;
    for (int64_t row = 0; row < problem->n; row++) {
        const double uniform = kw_random_uniform(&random), pull = kw_problem_pull(problem, row);
        if (uniform > pull * first.keys[0]) continue; /* spares most of the logarithms */
        kw_heap_offer(first, pull > 0 ? -log1p(-uniform) / pull : INFINITY,
                      problem->shard.first + row);
    }
    const kw_status status = kw_rank_rows(problem, first, error);
    kw_free(first.keys);
    if (status) return status;
    return kw_problem_gather(problem, rows, problem->k, kw_problem_centre(problem, 0), error);
}

/* Draws by pull alone: for the first centre, and for the rest once every point lies on one. */
static kw_status draw_plainly(kw_lottery *lottery, uint64_t *random, int64_t *rows, int64_t count,
                              kw_error *error) {
    if (kw_lottery_fill(lottery, NULL, error)) return error->status;
    return kw_lottery_draw_together(lottery, random, count, rows, NULL, error);
}

static kw_status seed_greedily(kw_problem *problem, kw_lottery *lottery, int64_t *rows,
                               double fraction, kw_error *error) {
    uint64_t random = problem->options->seed;
    kw_greedy greedy = {.problem = problem, .lottery = lottery, .random = &random};
    int64_t count = 1;
    if (draw_plainly(lottery, &random, rows, count, error)) return error->status;
    for (;;) {
        const int64_t first = greedy.chosen;
        greedy.chosen += count;
        if (kw_problem_gather(problem, rows, count, kw_problem_centre(problem, first), error))
            return error->status;
        if (greedy.chosen == problem->k) return KW_OK;
        const double *costs;
        if (problem->passes->approach(problem, first, count, &costs, error) ||
            kw_lottery_fill(lottery, costs, error) ||
            kw_problem_reach(problem, fraction * (double)greedy.chosen / (double)problem->k, error))
            return error->status;

        if (lottery->total == 0) {
            count = problem->k - greedy.chosen;
            if (draw_plainly(lottery, &random, rows, count, error)) return error->status;
        } else if (kw_greedy_round(&greedy, rows, &count, error)) {
            return error->status;
        }
    }
}

int64_t kw_seeding_bytes(kw_problem *problem) {
    const bool is_greedy = problem->views.start.rank == 0 &&
                           problem->options->seeding != KW_SEED_RANDOM && problem->k > 1;
    return is_greedy ? kw_greedy_bytes(problem) : 0;
}

kw_status kw_seed_centres(kw_problem *problem, double fraction, kw_error *error) {
    if (problem->views.start.rank > 0) return kw_problem_load_start(problem, error);
    int64_t *rows =
        kw_allocate(problem->device->host.memory, problem->k * KW_SIZE_OF(int64_t), error);
    if (!rows) return KW_NO_MEMORY;
    kw_lottery lottery = {0};
    kw_status status;
    if (problem->options->seeding == KW_SEED_RANDOM)
        status = seed_randomly(problem, rows, error);
    else if (!(status = kw_lottery_create(problem, &lottery, error)))
        status = seed_greedily(problem, &lottery, rows, fraction, error);
    kw_free(lottery.ends);
    kw_free(rows);
    return status;
}
