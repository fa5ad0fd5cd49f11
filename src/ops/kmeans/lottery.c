#include "ops/kmeans/lottery.h"

#include <math.h>

#include "runtime/pool.h"

enum { BLOCK_ROWS = 16, BLOCKS_PER_ITEM = 4096 };

kw_status kw_lottery_create(const kw_problem *problem, kw_lottery *lottery, kw_error *error) {
    *lottery = (kw_lottery){.problem = problem, .blocks = kw_ceil_div(problem->n, BLOCK_ROWS)};
    const int64_t count = lottery->blocks + (problem->peers ? problem->peers->count : 1);
    lottery->ends = kw_allocate(problem->device->host.memory, count * KW_SIZE_OF(double), error);
    return lottery->ends ? KW_OK : KW_NO_MEMORY;
}

static int64_t end_of(const kw_lottery *lottery, int64_t block) {
    return kw_min((block + 1) * BLOCK_ROWS, lottery->problem->n);
}

static void weigh_blocks(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const kw_lottery *lottery = argument;
    const int64_t last = kw_min((item + 1) * BLOCKS_PER_ITEM, lottery->blocks);
    for (int64_t block = item * BLOCKS_PER_ITEM; block < last; block++) {
        double mass = 0;
        for (int64_t row = block * BLOCK_ROWS; row < end_of(lottery, block); row++)
            mass += kw_lottery_mass(lottery, row);
        lottery->ends[block] = mass;
    }
}

kw_status kw_lottery_fill(kw_lottery *lottery, const double *costs, kw_error *error) {
    lottery->costs = costs;
    kw_pool_run(lottery->problem->device->host.pool, kw_ceil_div(lottery->blocks, BLOCKS_PER_ITEM),
                weigh_blocks, lottery);
    double total = 0;
    for (int64_t block = 0; block < lottery->blocks; block++)
        lottery->ends[block] = total += lottery->ends[block];

    kw_peers *peers = lottery->problem->peers;
    const int32_t rank = peers ? peers->rank : 0, ranks = peers ? peers->count : 1;
    double *masses = lottery->ends + lottery->blocks;
    for (int32_t i = 0; i < ranks; i++)
        masses[i] = i == rank ? total : 0;
    if (kw_peers_fold(peers, masses, ranks, sizeof *masses, kw_merge_bits, error))
        return error->status;
    lottery->start = kw_add_up(0, masses, rank);
    lottery->end = kw_add_up(0, masses, rank + 1);
    lottery->total = kw_add_up(0, masses, ranks);
    return KW_OK;
}

int64_t kw_lottery_draw(const kw_lottery *lottery, double fraction) {
    double wanted = fraction * lottery->total;
    if (wanted >= lottery->total) wanted = nextafter(lottery->total, 0);
    if (wanted < lottery->start || wanted >= lottery->end) return -1;
    const double own = lottery->ends[lottery->blocks - 1];
    if ((wanted -= lottery->start) >= own) wanted = nextafter(own, 0);
    int64_t block = 0; /* the first that ends past `wanted`, which therefore has some mass */
    for (int64_t last = lottery->blocks - 1; block < last;) {
        const int64_t middle = (block + last) / 2;
        if (lottery->ends[middle] > wanted)
            last = middle;
        else
            block = middle + 1;
    }
    wanted -= block > 0 ? lottery->ends[block - 1] : 0;
    int64_t drawn = 0;
    for (int64_t row = block * BLOCK_ROWS; row < end_of(lottery, block) && wanted >= 0; row++) {
        const double mass = kw_lottery_mass(lottery, row);
        if (mass > 0) drawn = row;
        wanted -= mass;
    }
    return drawn;
}

kw_status kw_lottery_draw_together(const kw_lottery *lottery, uint64_t *random, int64_t count,
                                   int64_t *rows, double *costs, kw_error *error) {
    const kw_problem *problem = lottery->problem;
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = kw_lottery_draw(lottery, kw_random_uniform(random));
        rows[i] = row >= 0 ? problem->shard.first + row : 0;
        if (costs) costs[i] = row >= 0 ? lottery->costs[row] : 0;
    }
    if (costs && kw_peers_fold(problem->peers, costs, count, sizeof *costs, kw_merge_bits, error))
        return error->status;
    return kw_peers_fold(problem->peers, rows, count, sizeof *rows, kw_merge_bits, error);
}
