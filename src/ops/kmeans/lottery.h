/* Draws points with odds in proportion to their mass: their pull, times their cost if there is one.
 * The masses of ranks lie end to end. */
#ifndef KW_OPS_KMEANS_LOTTERY_H
#define KW_OPS_KMEANS_LOTTERY_H

#include "ops/kmeans/problem.h"

#define KW_RANDOM_STEP 0x9E3779B97F4A7C15U

/* In [0, 1): a counter through a multiply-and-shift mixer. Any state will do as a seed. */
static inline double kw_random_uniform(uint64_t *state) {
    uint64_t bits = *state += KW_RANDOM_STEP;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

typedef struct kw_lottery {
    const kw_problem *problem;
    const double *costs; /* on the host, or NULL */
    int64_t blocks;
    /* The mass up to the end of each block of rows, then that of each rank. The caller frees it. */
    double *ends;
    double start, end, total; /* this rank's stretch of the mass of all */
} kw_lottery;

kw_status kw_lottery_create(const kw_problem *problem, kw_lottery *lottery, kw_error *error);

/* Adds up the masses that go with `costs`. */
kw_status kw_lottery_fill(kw_lottery *lottery, const double *costs, kw_error *error);

static inline double kw_lottery_mass(const kw_lottery *lottery, int64_t row) {
    return kw_problem_pull(lottery->problem, row) * (lottery->costs ? lottery->costs[row] : 1);
}

/* The row, of positive mass, that lies `fraction` of the way through a positive total; -1 if it is
 * another rank's. */
int64_t kw_lottery_draw(const kw_lottery *lottery, double fraction);

/* Draws for all ranks alike: rows that count through them all, and unless it is NULL their costs.
 */
kw_status kw_lottery_draw_together(const kw_lottery *lottery, uint64_t *random, int64_t count,
                                   int64_t *rows, double *costs, kw_error *error);

#endif
