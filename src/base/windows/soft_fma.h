/* A fused multiply-add in integers, for processors without one. It rounds to nearest, and needs GCC
 * or clang. */
#ifndef KW_BASE_WINDOWS_SOFT_FMA_H
#define KW_BASE_WINDOWS_SOFT_FMA_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

__extension__ typedef unsigned __int128 kw_uint128;

/* digits * 2^twos, with a sign. */
typedef struct kw_unpacked {
    kw_uint128 digits;
    int twos;
    bool negative;
} kw_unpacked;

static inline kw_unpacked kw_unpack(double finite) {
    uint64_t bits;
    memcpy(&bits, &finite, sizeof bits);
    const int field = (int)(bits >> 52 & 0x7FF);
    const uint64_t digits = (bits << 12 >> 12) | (uint64_t)(field > 0) << 52;
    return (kw_unpacked){digits, (field > 0 ? field : 1) - 1075, bits >> 63};
}

/* Moves the highest bit of digits that are not 0, and not already higher, up to bit `top`. */
static inline kw_unpacked kw_align(kw_unpacked a, int top) {
    const uint64_t high = (uint64_t)(a.digits >> 64);
    const int now = high ? 127 - __builtin_clzll(high) : 63 - __builtin_clzll((uint64_t)a.digits);
    return (kw_unpacked){a.digits << (top - now), a.twos - (top - now), a.negative};
}

/* The lowest bit of the result also says whether any bit was lost. */
static inline kw_uint128 kw_sticky_shift(kw_uint128 digits, int places) {
    if (places > 127) return digits != 0;
    return digits >> places | (digits >> places << places != digits);
}

/* Rounds to `precision` bits, of which the lowest is worth at least 2^least. */
static inline double kw_pack(kw_unpacked a, int precision, int least) {
    a = kw_align(a, 127);
    const int normal = a.twos + 128 - precision;
    const int twos = normal > least ? normal : least;
    const uint64_t guarded = (uint64_t)kw_sticky_shift(a.digits, twos - a.twos - 2);
    const uint64_t rounded = (guarded + 1 + (guarded >> 2 & 1)) >> 2;
    const double magnitude = ldexp((double)(int64_t)rounded, twos);
    return a.negative ? -magnitude : magnitude;
}

/* a * b + c, rounded once as by kw_pack. */
static inline double kw_soft_fused(double a, double b, double c, int precision, int least) {
    if (a == 0 || b == 0 || !isfinite(a) || !isfinite(b)) return a * b + c; /* a * b is exact */
    if (!isfinite(c)) return c;
    const kw_unpacked x = kw_unpack(a), y = kw_unpack(b);
    kw_unpacked large = {x.digits * y.digits, x.twos + y.twos, x.negative != y.negative};
    if (c == 0) return kw_pack(large, precision, least);

    large = kw_align(large, 126);
    kw_unpacked small = kw_align(kw_unpack(c), 126);
    if (small.twos > large.twos || (small.twos == large.twos && small.digits > large.digits)) {
        const kw_unpacked other = large;
        large = small;
        small = other;
    }
    const kw_uint128 shifted = kw_sticky_shift(small.digits, large.twos - small.twos);
    large.digits += large.negative == small.negative ? shifted : -shifted;
    return large.digits ? kw_pack(large, precision, least) : 0;
}

static inline double kw_soft_fma(double a, double b, double c) {
    return kw_soft_fused(a, b, c, 53, -1074);
}

static inline float kw_soft_fmaf(float a, float b, float c) {
    return (float)kw_soft_fused(a, b, c, 24, -149);
}

#endif
