/* The SIMD layer on 64-bit Arm's NEON, with its dot product. See portable.h for what each operation
 * means. */
#ifndef KW_DEVICES_CPU_SIMD_NEON_H
#define KW_DEVICES_CPU_SIMD_NEON_H

#include <arm_neon.h>
#include <string.h>

#include "base/view.h"

#define FOR_ISA(name) name##_neon

enum {
    VEC_BYTES = 16,
    TILE_VECTORS = 4, /* 24 sums of the 32 registers */
    U8_DOT_MAX = 127  /* sdot reads both sides as signed */
};

typedef uint8x16_t vec;

/* clang-format off */
KW_INLINE float64x2_t as_f64(vec a) { return vreinterpretq_f64_u8(a); }
KW_INLINE float32x4_t as_f32(vec a) { return vreinterpretq_f32_u8(a); }
KW_INLINE int64x2_t as_i64(vec a) { return vreinterpretq_s64_u8(a); }
KW_INLINE int32x4_t as_i32(vec a) { return vreinterpretq_s32_u8(a); }
KW_INLINE vec of_f64(float64x2_t a) { return vreinterpretq_u8_f64(a); }
KW_INLINE vec of_f32(float32x4_t a) { return vreinterpretq_u8_f32(a); }
KW_INLINE vec of_i64(int64x2_t a) { return vreinterpretq_u8_s64(a); }
KW_INLINE vec of_i32(int32x4_t a) { return vreinterpretq_u8_s32(a); }
KW_INLINE vec of_u64(uint64x2_t a) { return vreinterpretq_u8_u64(a); }
KW_INLINE vec of_u32(uint32x4_t a) { return vreinterpretq_u8_u32(a); }

KW_INLINE vec vec_zero(void) { return vdupq_n_u8(0); }
KW_INLINE vec vec_load(const void *from) { vec a; memcpy(&a, from, VEC_BYTES); return a; }
KW_INLINE void vec_store(void *to, vec a) { memcpy(to, &a, VEC_BYTES); }
KW_INLINE vec vec_splat64(const void *from) { int64_t a; memcpy(&a, from, 8); return of_i64(vdupq_n_s64(a)); }
KW_INLINE vec vec_splat32(const void *from) { int32_t a; memcpy(&a, from, 4); return of_i32(vdupq_n_s32(a)); }
KW_NOINLINE vec vec_load_part(const void *from, int64_t bytes) { vec a = vec_zero(); memcpy(&a, from, (size_t)bytes); return a; }
KW_NOINLINE void vec_store_part(void *to, vec a, int64_t bytes) { memcpy(to, &a, (size_t)bytes); }
KW_INLINE vec vec_and(vec a, vec b) { return vandq_u8(a, b); }

KW_INLINE vec f64_add(vec a, vec b) { return of_f64(vaddq_f64(as_f64(a), as_f64(b))); }
KW_INLINE vec f64_sub(vec a, vec b) { return of_f64(vsubq_f64(as_f64(a), as_f64(b))); }
KW_INLINE vec f64_mul(vec a, vec b) { return of_f64(vmulq_f64(as_f64(a), as_f64(b))); }
KW_INLINE vec f64_fma(vec a, vec b, vec c) { return of_f64(vfmaq_f64(as_f64(c), as_f64(a), as_f64(b))); }
KW_INLINE vec f64_mul_add(vec a, vec b, vec c) { return f64_fma(a, b, c); }
KW_INLINE vec f64_larger(vec a, vec b) { return vbslq_u8(of_u64(vornq_u64(vcgtq_f64(as_f64(a), as_f64(b)), vceqq_f64(as_f64(a), as_f64(a)))), a, b); }
KW_INLINE vec f64_div(vec a, vec b) { return of_f64(vdivq_f64(as_f64(a), as_f64(b))); }
KW_INLINE vec f64_sqrt(vec a) { return of_f64(vsqrtq_f64(as_f64(a))); }
KW_INLINE vec f64_if_below(vec a, vec b, vec then, vec otherwise) { return vbslq_u8(of_u64(vcltq_f64(as_f64(a), as_f64(b))), then, otherwise); }
KW_INLINE double f64_sum(vec a) { return vaddvq_f64(as_f64(a)); }
KW_INLINE uint64_t f64_not_above(vec a, vec b) { return vaddvq_u64(vbicq_u64((uint64x2_t){1, 2}, vcgtq_f64(as_f64(a), as_f64(b)))); }

KW_INLINE vec f32_add(vec a, vec b) { return of_f32(vaddq_f32(as_f32(a), as_f32(b))); }
KW_INLINE vec f32_sub(vec a, vec b) { return of_f32(vsubq_f32(as_f32(a), as_f32(b))); }
KW_INLINE vec f32_mul(vec a, vec b) { return of_f32(vmulq_f32(as_f32(a), as_f32(b))); }
KW_INLINE vec f32_div(vec a, vec b) { return of_f32(vdivq_f32(as_f32(a), as_f32(b))); }
KW_INLINE vec f32_sqrt(vec a) { return of_f32(vsqrtq_f32(as_f32(a))); }
KW_INLINE vec f32_if_below(vec a, vec b, vec then, vec otherwise) { return vbslq_u8(of_u32(vcltq_f32(as_f32(a), as_f32(b))), then, otherwise); }
KW_INLINE vec f32_mul_add(vec a, vec b, vec c) { return of_f32(vfmaq_f32(as_f32(c), as_f32(a), as_f32(b))); }
KW_INLINE vec f32_clamp(vec a, vec low, vec high) { return of_f32(vminq_f32(as_f32(f32_if_below(low, a, a, low)), as_f32(high))); }
KW_INLINE vec f32_larger(vec a, vec b) { return vbslq_u8(of_u32(vornq_u32(vcgtq_f32(as_f32(a), as_f32(b)), vceqq_f32(as_f32(a), as_f32(a)))), a, b); }
KW_INLINE vec f32_load_f16(const void *from) { return of_f32(vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from)))); }
KW_INLINE vec f16_from_f32(vec a) { return vcombine_u8(vreinterpret_u8_f16(vcvt_f16_f32(as_f32(a))), vdup_n_u8(0)); }
KW_INLINE float f32_sum(vec a) { return vaddvq_f32(as_f32(a)); }
KW_INLINE uint64_t f32_not_below(vec a, vec b) { return vaddvq_u32(vbicq_u32((uint32x4_t){1, 2, 4, 8}, vcltq_f32(as_f32(a), as_f32(b)))); }
KW_INLINE vec f32_from_i32(vec a) { return of_f32(vcvtq_f32_s32(as_i32(a))); }
KW_INLINE vec f32_from_f64(vec low, vec high) { return of_f32(vcvt_high_f32_f64(vcvt_f32_f64(as_f64(low)), as_f64(high))); }

KW_INLINE vec i32_add(vec a, vec b) { return of_i32(vaddq_s32(as_i32(a), as_i32(b))); }
KW_INLINE vec i32_sub(vec a, vec b) { return of_i32(vsubq_s32(as_i32(a), as_i32(b))); }
KW_INLINE vec i32_mul(vec a, vec b) { return of_i32(vmulq_s32(as_i32(a), as_i32(b))); }
KW_INLINE vec i32_max(vec a, vec b) { return of_i32(vmaxq_s32(as_i32(a), as_i32(b))); }
KW_INLINE int32_t i32_sum(vec a) { return vaddvq_s32(as_i32(a)); }
KW_INLINE int32_t i32_largest(vec a) { return vmaxvq_s32(as_i32(a)); }
KW_INLINE vec i32_zip_low(vec a, vec b) { return of_i32(vzip1q_s32(as_i32(a), as_i32(b))); }
KW_INLINE vec i32_zip_high(vec a, vec b) { return of_i32(vzip2q_s32(as_i32(a), as_i32(b))); }
KW_INLINE vec i32_round_f32(vec a) { return of_i32(vcvtnq_s32_f32(as_f32(a))); }
KW_INLINE vec i32_from_i64(vec low, vec high) { return of_i32(vuzp1q_s32(as_i32(low), as_i32(high))); }

KW_INLINE vec i64_max(vec a, vec b) { return vbslq_u8(of_u64(vcgtq_s64(as_i64(a), as_i64(b))), a, b); }

KW_INLINE vec u8_dot(vec sums, vec a, vec b) { return of_i32(vdotq_s32(as_i32(sums), vreinterpretq_s8_u8(a), vreinterpretq_s8_u8(b))); }
KW_INLINE vec u8_gap_sum(vec sums, vec a, vec b) { return of_u64(vpadalq_u32(vreinterpretq_u64_u8(sums), vpaddlq_u16(vpaddlq_u8(vabdq_u8(a, b))))); }
KW_INLINE vec u8_gap_max(vec most, vec a, vec b) { return vmaxq_u8(most, vabdq_u8(a, b)); }
/* clang-format on */

KW_INLINE void f32_add_4_sums(float *to, const vec a[4]) {
    const float32x4_t sums =
        vpaddq_f32(vpaddq_f32(as_f32(a[0]), as_f32(a[1])), vpaddq_f32(as_f32(a[2]), as_f32(a[3])));
    vec_store(to, f32_add(vec_load(to), of_f32(sums)));
}

KW_INLINE void i32_store_low_bytes(uint8_t *to, vec a) {
    a = vuzp1q_u8(a, a);
    const int32_t bytes = vgetq_lane_s32(as_i32(vuzp1q_u8(a, a)), 0);
    memcpy(to, &bytes, sizeof bytes);
}

KW_INLINE vec i32_largest_byte(vec a) {
    a = vmaxq_u8(a, of_i32(vshlq_n_s32(as_i32(a), 16)));
    a = vmaxq_u8(a, of_i32(vshlq_n_s32(as_i32(a), 8)));
    return of_u32(vshrq_n_u32(vreinterpretq_u32_u8(a), 24));
}

KW_INLINE vec f64_load_as(kw_type type, const char *from) {
    switch (type) {
    case KW_F64: return vec_load(from);
    case KW_F32: return of_f64(vcvt_f64_f32(vget_low_f32(as_f32(vec_splat64(from)))));
    case KW_F16: {
        const float16x4_t halves = vreinterpret_f16_u8(vget_low_u8(vec_splat32(from)));
        return of_f64(vcvt_f64_f32(vget_low_f32(vcvt_f32_f16(halves))));
    }
    case KW_U8: return of_f64((float64x2_t){(uint8_t)from[0], (uint8_t)from[1]});
    default: return of_f64((float64x2_t){(int8_t)from[0], (int8_t)from[1]});
    }
}

KW_INLINE void f64_transpose(vec *rows) {
    const vec first = of_i64(vzip1q_s64(as_i64(rows[0]), as_i64(rows[1])));
    rows[1] = of_i64(vzip2q_s64(as_i64(rows[0]), as_i64(rows[1])));
    rows[0] = first;
}

#endif
