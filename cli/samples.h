/* Seeded points for the self-test, each kind hard in its own way. */
#ifndef KW_CLI_SAMPLES_H
#define KW_CLI_SAMPLES_H

#include <stdint.h>

typedef enum {
    SAMPLE_CLOUD,     /* bell-shaped, with a variance of 1 */
    SAMPLE_CLUSTERS,  /* tight and far apart */
    SAMPLE_OUTLIERS,  /* a cloud, with huge, zero and NaN rows */
    SAMPLE_GRID,      /* -1, 0 and 1: ties and duplicates */
    SAMPLE_SAME_SIGN, /* long sums of products of one sign, and near-ties */
    SAMPLE_LOPSIDED,  /* the same, after a few huge products: the rest are all truncated one way */
} sample_kind;

uint64_t random_bits(uint64_t seed, int64_t row, int64_t column);

/* Element (row, column) of an endless matrix. */
double sample_value(sample_kind kind, uint64_t seed, int64_t row, int64_t column);

#endif
