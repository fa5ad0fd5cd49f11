/* Arithmetic on sizes, which are int64_t throughout. */
#ifndef KW_BASE_SIZES_H
#define KW_BASE_SIZES_H

#include <stdint.h>

#include "base/compiler.h"

#define KW_MIB ((int64_t)1 << 20)
#define KW_COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define KW_SIZE_OF(type) ((int64_t)sizeof(type))

KW_SHARED int64_t kw_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

KW_SHARED int64_t kw_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

KW_SHARED int64_t kw_clamp(int64_t value, int64_t low, int64_t high) {
    return kw_max(low, kw_min(value, high));
}

KW_SHARED int64_t kw_ceil_div(int64_t size, int64_t step) {
    return size / step + (size % step != 0);
}

KW_SHARED int64_t kw_round_up(int64_t size, int64_t step) {
    return kw_ceil_div(size, step) * step;
}

/* These two take sizes >= 0 and saturate at INT64_MAX, which every allocator refuses. */
KW_SHARED int64_t kw_size_product(int64_t a, int64_t b) {
    if ((a | b) <= INT32_MAX) return a * b; /* spares the division */
    return b != 0 && a > INT64_MAX / b ? INT64_MAX : a * b;
}

KW_SHARED int64_t kw_size_sum(int64_t a, int64_t b) {
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

#endif
