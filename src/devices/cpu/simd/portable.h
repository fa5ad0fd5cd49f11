/* The SIMD layer in plain C: the fallback, and the definition of each operation. */
#ifndef KW_DEVICES_CPU_SIMD_PORTABLE_H
#define KW_DEVICES_CPU_SIMD_PORTABLE_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/half.h"
#include "base/view.h"

#define FOR_ISA(name) name##_portable

enum {
    VEC_BYTES = 8,
    TILE_VECTORS = 4, /* a tile's width */
    U8_DOT_MAX = 255  /* the largest unsigned byte that u8_dot takes */
};

typedef union vec {
    double f64;
    int64_t i64;
    float f32[2];
    int32_t i32[2];
    uint8_t u8[8];
    int8_t i8[8];
} vec;

/* clang-format off */
KW_INLINE vec vec_zero(void) { return (vec){.i64 = 0}; }
KW_INLINE vec vec_load(const void *from) { vec a; memcpy(&a, from, 8); return a; }
KW_INLINE void vec_store(void *to, vec a) { memcpy(to, &a, 8); }
KW_INLINE vec vec_splat64(const void *from) { return vec_load(from); }
KW_INLINE vec vec_splat32(const void *from) { int32_t a; memcpy(&a, from, 4); return (vec){.i32 = {a, a}}; }
/* The first 2, 4, ... or VEC_BYTES bytes, touching no others. The rest of a load is zero. */
KW_INLINE vec vec_load_part(const void *from, int64_t bytes) { vec a = vec_zero(); memcpy(&a, from, (size_t)kw_min(bytes, 8)); return a; }
KW_INLINE void vec_store_part(void *to, vec a, int64_t bytes) { memcpy(to, &a, (size_t)kw_min(bytes, 8)); }
KW_INLINE vec vec_and(vec a, vec b) { return (vec){.i64 = a.i64 & b.i64}; }

KW_INLINE vec f64_add(vec a, vec b) { return (vec){.f64 = a.f64 + b.f64}; }
KW_INLINE vec f64_sub(vec a, vec b) { return (vec){.f64 = a.f64 - b.f64}; }
KW_INLINE vec f64_mul(vec a, vec b) { return (vec){.f64 = a.f64 * b.f64}; }
KW_INLINE vec f64_fma(vec a, vec b, vec c) { return (vec){.f64 = fma(a.f64, b.f64, c.f64)}; }
/* Fused only where that is quick. */
KW_INLINE vec f64_mul_add(vec a, vec b, vec c) { return f64_add(f64_mul(a, b), c); }
/* NaN if either is. */
KW_INLINE vec f64_larger(vec a, vec b) { return a.f64 > b.f64 || isnan(a.f64) ? a : b; }
KW_INLINE vec f64_div(vec a, vec b) { return (vec){.f64 = a.f64 / b.f64}; }
KW_INLINE vec f64_sqrt(vec a) { return (vec){.f64 = sqrt(a.f64)}; }
KW_INLINE vec f64_if_below(vec a, vec b, vec then, vec otherwise) { return a.f64 < b.f64 ? then : otherwise; }
/* Adds the upper half of the lanes to the lower, until one is left. */
KW_INLINE double f64_sum(vec a) { return a.f64; }
KW_INLINE uint64_t f64_not_above(vec a, vec b) { return !(a.f64 > b.f64); }

KW_INLINE vec f32_add(vec a, vec b) { return (vec){.f32 = {a.f32[0] + b.f32[0], a.f32[1] + b.f32[1]}}; }
KW_INLINE vec f32_sub(vec a, vec b) { return (vec){.f32 = {a.f32[0] - b.f32[0], a.f32[1] - b.f32[1]}}; }
KW_INLINE vec f32_mul(vec a, vec b) { return (vec){.f32 = {a.f32[0] * b.f32[0], a.f32[1] * b.f32[1]}}; }
KW_INLINE vec f32_div(vec a, vec b) { return (vec){.f32 = {a.f32[0] / b.f32[0], a.f32[1] / b.f32[1]}}; }
KW_INLINE vec f32_sqrt(vec a) { return (vec){.f32 = {sqrtf(a.f32[0]), sqrtf(a.f32[1])}}; }
KW_INLINE vec f32_if_below(vec a, vec b, vec then, vec otherwise) { return (vec){.i32 = {(a.f32[0] < b.f32[0] ? then : otherwise).i32[0], (a.f32[1] < b.f32[1] ? then : otherwise).i32[1]}}; }
/* Fused only where that is quick, so bounds allow for both roundings. */
KW_INLINE vec f32_mul_add(vec a, vec b, vec c) { return f32_add(f32_mul(a, b), c); }
KW_INLINE float f32_sum(vec a) { return a.f32[0] + a.f32[1]; }
KW_INLINE uint64_t f32_not_below(vec a, vec b) { return !(a.f32[0] < b.f32[0]) + 2 * !(a.f32[1] < b.f32[1]); }
KW_INLINE vec f32_from_i32(vec a) { return (vec){.f32 = {(float)a.i32[0], (float)a.i32[1]}}; }
KW_INLINE vec f32_from_f64(vec low, vec high) { return (vec){.f32 = {(float)low.f64, (float)high.f64}}; }

KW_INLINE vec i32_add(vec a, vec b) { return (vec){.i32 = {a.i32[0] + b.i32[0], a.i32[1] + b.i32[1]}}; }
KW_INLINE vec i32_sub(vec a, vec b) { return (vec){.i32 = {a.i32[0] - b.i32[0], a.i32[1] - b.i32[1]}}; }
KW_INLINE vec i32_mul(vec a, vec b) { return (vec){.i32 = {a.i32[0] * b.i32[0], a.i32[1] * b.i32[1]}}; }
KW_INLINE vec i32_max(vec a, vec b) { return (vec){.i32 = {(int32_t)kw_max(a.i32[0], b.i32[0]), (int32_t)kw_max(a.i32[1], b.i32[1])}}; }
KW_INLINE int32_t i32_sum(vec a) { return a.i32[0] + a.i32[1]; }
KW_INLINE int32_t i32_largest(vec a) { return (int32_t)kw_max(a.i32[0], a.i32[1]); }
/* Within each 16 bytes, or a whole vector if it is shorter: a0 b0 a1 b1 of the low or high half. */
KW_INLINE vec i32_zip_low(vec a, vec b) { return (vec){.i32 = {a.i32[0], b.i32[0]}}; }
KW_INLINE vec i32_zip_high(vec a, vec b) { return (vec){.i32 = {a.i32[1], b.i32[1]}}; }
KW_INLINE vec i32_round_f32(vec a) { return (vec){.i32 = {(int32_t)lrintf(a.f32[0]), (int32_t)lrintf(a.f32[1])}}; }
KW_INLINE vec i32_from_i64(vec low, vec high) { return (vec){.i32 = {(int32_t)low.i64, (int32_t)high.i64}}; }
KW_INLINE void i32_store_low_bytes(uint8_t *to, vec a) { to[0] = (uint8_t)a.i32[0]; to[1] = (uint8_t)a.i32[1]; }

KW_INLINE vec i64_max(vec a, vec b) { return a.i64 > b.i64 ? a : b; }
/* clang-format on */

/* Adds the sum of each vector's lanes to one of four numbers. */
KW_INLINE void f32_add_4_sums(float *to, const vec a[4]) {
    for (int i = 0; i < 4; i++)
        to[i] += f32_sum(a[i]);
}

/* NaN becomes `low`. */
KW_INLINE vec f32_clamp(vec a, vec low, vec high) {
    for (int i = 0; i < 2; i++)
        a.f32[i] = fminf(a.f32[i] > low.f32[i] ? a.f32[i] : low.f32[i], high.f32[i]);
    return a;
}

KW_INLINE vec f32_larger(vec a, vec b) {
    for (int i = 0; i < 2; i++)
        b.f32[i] = a.f32[i] > b.f32[i] || isnan(a.f32[i]) ? a.f32[i] : b.f32[i];
    return b;
}

KW_INLINE vec f32_load_f16(const void *from) {
    const uint16_t *halves = from;
    return (vec){.f32 = {kw_half_to_float(halves[0]), kw_half_to_float(halves[1])}};
}

/* Into the low half. */
KW_INLINE vec f16_from_f32(vec a) {
    const uint16_t halves[4] = {kw_half_from_double(a.f32[0]), kw_half_from_double(a.f32[1])};
    return vec_load(halves);
}

/* One vector's worth of f64, f32, f16, u8 or i8 elements. */
KW_INLINE vec f64_load_as(kw_type type, const char *from) {
    vec a;
    kw_widen(&a.f64, from, type, 1);
    return a;
}

/* Transposes a square: as many vectors as each has f64 lanes. */
KW_INLINE void f64_transpose(vec *rows) {
    (void)rows;
}

/* Adds to each i32 the four products of its unsigned bytes in `a` and signed bytes in `b`. */
KW_INLINE vec u8_dot(vec sums, vec a, vec b) {
    for (int i = 0; i < 8; i++)
        sums.i32[i / 4] += a.u8[i] * b.i8[i];
    return sums;
}

/* Adds to each i64 the eight absolute differences of its bytes. */
KW_INLINE vec u8_gap_sum(vec sums, vec a, vec b) {
    for (int i = 0; i < 8; i++)
        sums.i64 += abs(a.u8[i] - b.u8[i]);
    return sums;
}

/* Raises each byte to the absolute difference of its counterparts. */
KW_INLINE vec u8_gap_max(vec most, vec a, vec b) {
    for (int i = 0; i < 8; i++)
        most.u8[i] = (uint8_t)kw_max(most.u8[i], abs(a.u8[i] - b.u8[i]));
    return most;
}

/* Each i32 becomes the largest of its bytes. */
KW_INLINE vec i32_largest_byte(vec a) {
    vec most = vec_zero();
    for (int i = 0; i < 8; i++)
        most.i32[i / 4] = (int32_t)kw_max(most.i32[i / 4], a.u8[i]);
    return most;
}

#endif
