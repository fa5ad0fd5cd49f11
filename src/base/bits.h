#ifndef KW_BASE_BITS_H
#define KW_BASE_BITS_H

#include <stdint.h>

#if defined(_MSC_VER)
#include <intrin.h>
#endif

/* Clears the lowest set bit of a nonzero mask, and returns its position. */
static inline int kw_pop_bit(uint64_t *mask) {
#if defined(_MSC_VER)
    unsigned long bit;
    _BitScanForward64(&bit, *mask);
#else
    const int bit = __builtin_ctzll(*mask);
#endif
    *mask &= *mask - 1;
    return (int)bit;
}

static inline int kw_count_bits(uint64_t mask) {
#if defined(__POPCNT__) || defined(__aarch64__)
    return __builtin_popcountll(mask);
#else
    mask -= mask >> 1 & 0x5555555555555555;
    mask = (mask & 0x3333333333333333) + (mask >> 2 & 0x3333333333333333);
    return (int)(((mask + (mask >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56);
#endif
}

/* The low `count` bits, for a count of 1 to 64. */
static inline uint64_t kw_low_bits(int64_t count) {
    return UINT64_MAX >> (64 - count);
}

#endif
