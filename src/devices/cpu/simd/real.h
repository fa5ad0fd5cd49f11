/* Vectors of f64 or of f32, for kernels that are written once for both. `real` names which, and is
 * a constant wherever these are inlined. */
#ifndef KW_DEVICES_CPU_SIMD_REAL_H
#define KW_DEVICES_CPU_SIMD_REAL_H

#include "base/half.h"
#include "devices/cpu/simd/simd.h"

/* clang-format off */
KW_INLINE int64_t real_bytes(kw_type real) { return real == KW_F64 ? 8 : 4; }
KW_INLINE int64_t real_lanes(kw_type real) { return real == KW_F64 ? LANES64 : LANES32; }
KW_INLINE vec real_set(kw_type real, double value) { return real == KW_F64 ? f64_set(value) : f32_set((float)value); }
KW_INLINE vec real_splat(kw_type real, const void *from) { return real == KW_F64 ? vec_splat64(from) : vec_splat32(from); }
KW_INLINE vec real_add(kw_type real, vec a, vec b) { return real == KW_F64 ? f64_add(a, b) : f32_add(a, b); }
KW_INLINE vec real_sub(kw_type real, vec a, vec b) { return real == KW_F64 ? f64_sub(a, b) : f32_sub(a, b); }
KW_INLINE vec real_mul(kw_type real, vec a, vec b) { return real == KW_F64 ? f64_mul(a, b) : f32_mul(a, b); }
KW_INLINE vec real_mul_add(kw_type real, vec a, vec b, vec c) { return real == KW_F64 ? f64_mul_add(a, b, c) : f32_mul_add(a, b, c); }
KW_INLINE vec real_larger(kw_type real, vec a, vec b) { return real == KW_F64 ? f64_larger(a, b) : f32_larger(a, b); }
/* clang-format on */

KW_INLINE void real_transpose(kw_type real, vec *rows) {
    if (real == KW_F64)
        f64_transpose(rows);
    else
        f32_transpose(rows);
}

/* Adds the sum of a's lanes to one number. */
KW_INLINE void real_add_lanes(kw_type real, char *to, vec a) {
    if (real == KW_F64)
        *(double *)to += f64_sum(a);
    else
        *(float *)to += f32_sum(a);
}

/* A vector's worth of adjacent elements of `type`, which is no wider. */
KW_INLINE vec real_widen(kw_type real, kw_type type, const char *from) {
    if (type == real) return vec_load(from);
    if (real == KW_F32) return f32_load_f16(from);
    return type == KW_F32 ? f64_load_as(KW_F32, from) : f64_load_as(KW_F16, from);
}

/* The first `count` lanes, at least 1, from adjacent elements. The others are zero. */
KW_INLINE vec real_load(kw_type real, kw_type type, const char *from, int64_t count) {
    if (count >= real_lanes(real)) return real_widen(real, type, from);
    const vec part = vec_load_part(from, count * kw_type_size(type));
    if (type == real) return part;
    _Alignas(VEC_BYTES) char padded[VEC_BYTES];
    vec_store(padded, part);
    return real_widen(real, type, padded);
}

/* The lanes, each rounded once to `type`, in the vector's first bytes. */
KW_INLINE vec real_narrow(kw_type real, kw_type type, vec a) {
    if (type == real) return a;
    if (real == KW_F32) return f16_from_f32(a);
    if (type == KW_F32) return f32_from_f64(a, a);
    double lanes[LANES64];
    uint16_t halves[VEC_BYTES / 2] = {0};
    vec_store(lanes, a);
    for (int i = 0; i < LANES64; i++)
        halves[i] = kw_half_from_double(lanes[i]);
    return vec_load(halves);
}

KW_INLINE void real_store(kw_type real, kw_type type, char *to, vec a, int64_t count) {
    if (type == real && count >= real_lanes(real))
        vec_store(to, a);
    else
        vec_store_part(to, real_narrow(real, type, a),
                       kw_min(count, real_lanes(real)) * kw_type_size(type));
}

static inline void move_element(char *to, const char *from, kw_type type) {
    if (type == KW_F64)
        memcpy(to, from, 8);
    else if (type == KW_F32)
        memcpy(to, from, 4);
    else
        memcpy(to, from, 2);
}

KW_NOINLINE vec gather_slowly(kw_type real, kw_type type, const char *from, int64_t stride,
                              int64_t count) {
    const bool narrows = real == KW_F32 && type == KW_F64;
    if (stride == 1 && !narrows) return real_load(real, type, from, count);
    const int64_t size = kw_type_size(type);
    _Alignas(VEC_BYTES) char adjacent[LANES32 * 8] = {0};
    for (int64_t i = 0; i < kw_min(count, real_lanes(real)); i++)
        move_element(adjacent + i * size, from + i * stride * size, type);
    return narrows ? f32_from_f64(vec_load(adjacent), vec_load(adjacent + VEC_BYTES))
                   : real_widen(real, type, adjacent);
}

KW_NOINLINE void scatter_slowly(kw_type real, kw_type type, char *to, int64_t stride, vec a,
                                int64_t count) {
    if (stride == 1) {
        real_store(real, type, to, a, count);
        return;
    }
    const int64_t size = kw_type_size(type);
    char adjacent[LANES32 * 8];
    vec_store(adjacent, real_narrow(real, type, a));
    for (int64_t i = 0; i < kw_min(count, real_lanes(real)); i++)
        move_element(to + i * stride * size, adjacent + i * size, type);
}

/* real_load and real_store, for elements `stride` apart; those gathered may be wider. Only their
 * quick cases are inlined. */
KW_INLINE vec real_gather(kw_type real, kw_type type, const char *from, int64_t stride,
                          int64_t count) {
    if (type == real && stride == 1) return real_load(real, real, from, count);
    if (type == real && stride == 0) return real_splat(real, from);
    return gather_slowly(real, type, from, stride, count);
}

KW_INLINE void real_scatter(kw_type real, kw_type type, char *to, int64_t stride, vec a,
                            int64_t count) {
    if (type == real && stride == 1)
        real_store(real, real, to, a, count);
    else
        scatter_slowly(real, type, to, stride, a, count);
}

#endif
