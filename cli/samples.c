#include "samples.h"

#include <math.h>

enum { CLUSTERS = 12, SAME_SIGN_GROUPS = 64 };

/* SplitMix64's finaliser. */
static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

uint64_t random_bits(uint64_t seed, int64_t row, int64_t column) {
    return mix(mix(seed * 0x9E3779B97F4A7C15 + (uint64_t)row) + (uint64_t)column);
}

/* The sum of three uniform numbers; the division fills the significand. */
static double bell(uint64_t bits) {
    const uint64_t most = (1 << 21) - 1;
    return 2 * (double)((bits & most) + (bits >> 21 & most) + (bits >> 42 & most)) / (double)most -
           3;
}

/* A test of the screens' bound on accumulation error, (d + 4) * 2^-23 * |a||b|, which no vendor
 * promises for a tensor core. Values are exact in f16, so that rounding them adds no slack to the
 * bound. Rows come in opposite pairs, so that centring changes nothing. A group's members have the
 * same signs, so that errors pile up in their products; they lie far closer together than the
 * bound, so that any excess drops a true neighbour; and they are few, so that the screen keeps its
 * work rather than hand it to the plain path. */
static double same_sign(uint64_t seed, int64_t row, int64_t column) {
    const uint64_t group = random_bits(~seed, row / 2 % SAME_SIGN_GROUPS, column);
    const uint64_t steps = (group >> 1) % 1020 + random_bits(seed, row / 2, column) % 4;
    const double magnitude = 1 + (double)steps * 0x1p-10;
    return (group ^ (uint64_t)row) & 1 ? -magnitude : magnitude;
}

double sample_value(sample_kind kind, uint64_t seed, int64_t row, int64_t column) {
    if (kind == SAMPLE_SAME_SIGN) return same_sign(seed, row, column);
    if (kind == SAMPLE_LOPSIDED) return same_sign(seed, row, column) * (column < 8 ? 2048 : 1);
    const uint64_t bits = random_bits(seed, row, column);
    if (kind == SAMPLE_GRID) return (double)(bits % 3) - 1;
    if (kind == SAMPLE_CLUSTERS)
        return 1000 * bell(random_bits(~seed, row % CLUSTERS, column)) + bell(bits) / 100;
    if (kind == SAMPLE_OUTLIERS && row % 61 == 7) {
        const double factors[] = {1e12, 0, NAN};
        return factors[row / 61 % 3] * bell(bits);
    }
    return bell(bits);
}
