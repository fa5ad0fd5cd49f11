#include "ops/kmeans/lottery.h"

#include <math.h>

#include "runtime/pool.h"

enum { BLOCK_ROWS = 16, BLOCKS_PER_ITEM = 4096 };

kw_status kw_lottery_create(const kw_problem *problem, kw_lottery *lottery, kw_error *error) {
    *lottery = (kw_lottery){.problem = problem, .blocks = kw_ceil_div(problem->n, BLOCK_ROWS)};
    lottery->ends =
        kw_allocate(problem->device->host.memory, lottery->blocks * KW_SIZE_OF(double), error);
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

void kw_lottery_fill(kw_lottery *lottery, const double *costs) {
    lottery->costs = costs;
    kw_pool_run(lottery->problem->device->host.pool, kw_ceil_div(lottery->blocks, BLOCKS_PER_ITEM),
                weigh_blocks, lottery);
    double total = 0;
    for (int64_t block = 0; block < lottery->blocks; block++)
        lottery->ends[block] = total += lottery->ends[block];
    lottery->total = total;
}

int64_t kw_lottery_draw(const kw_lottery *lottery, double fraction) {
    double wanted = fraction * lottery->total;
    if (wanted >= lottery->total) wanted = nextafter(lottery->total, 0);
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
