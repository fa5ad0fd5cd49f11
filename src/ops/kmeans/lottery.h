/* Draws points with odds in proportion to their mass: their pull, times their cost if there is one.
 */
#ifndef KW_OPS_KMEANS_LOTTERY_H
#define KW_OPS_KMEANS_LOTTERY_H

#include "ops/kmeans/problem.h"

/* In [0, 1): a counter through a multiply-and-shift mixer. Any state will do as a seed. */
static inline double kw_random_uniform(uint64_t *state) {
    uint64_t bits = *state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

typedef struct kw_lottery {
    const kw_problem *problem;
    const double *costs; /* on the host, or NULL */
    int64_t blocks;
    double *ends; /* the mass up to the end of each block of rows; the caller frees it */
    double total;
} kw_lottery;

kw_status kw_lottery_create(const kw_problem *problem, kw_lottery *lottery, kw_error *error);

/* Adds up the masses that go with `costs`. */
void kw_lottery_fill(kw_lottery *lottery, const double *costs);

static inline double kw_lottery_mass(const kw_lottery *lottery, int64_t row) {
    return kw_problem_pull(lottery->problem, row) * (lottery->costs ? lottery->costs[row] : 1);
}

/* The row, of positive mass, that lies `fraction` of the way through a positive total. */
int64_t kw_lottery_draw(const kw_lottery *lottery, double fraction);

#endif
