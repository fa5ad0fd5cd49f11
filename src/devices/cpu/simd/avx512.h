/* The SIMD layer on AVX-512 F, BW, DQ, VL and VNNI. See portable.h for what each operation means.
 */
#ifndef KW_DEVICES_CPU_SIMD_AVX512_H
#define KW_DEVICES_CPU_SIMD_AVX512_H

#include <immintrin.h>
#include <string.h>

#include "base/view.h"

#define FOR_ISA(name) name##_avx512

enum {
    VEC_BYTES = 64,
    TILE_VECTORS = 4, /* 24 sums of the 32 registers */
    U8_DOT_MAX = 255
};

typedef __m512i vec;

/* clang-format off */
KW_INLINE __m512d as_f64(vec a) { return _mm512_castsi512_pd(a); }
KW_INLINE __m512 as_f32(vec a) { return _mm512_castsi512_ps(a); }
KW_INLINE vec of_f64(__m512d a) { return _mm512_castpd_si512(a); }
KW_INLINE vec of_f32(__m512 a) { return _mm512_castps_si512(a); }

KW_INLINE vec vec_zero(void) { return _mm512_setzero_si512(); }
KW_INLINE vec vec_load(const void *from) { return _mm512_loadu_si512(from); }
KW_INLINE void vec_store(void *to, vec a) { _mm512_storeu_si512(to, a); }
KW_INLINE vec vec_splat64(const void *from) { int64_t a; memcpy(&a, from, 8); return _mm512_set1_epi64(a); }
KW_INLINE vec vec_splat32(const void *from) { int32_t a; memcpy(&a, from, 4); return _mm512_set1_epi32(a); }
KW_INLINE vec vec_load_part(const void *from, int64_t bytes) { return _mm512_maskz_loadu_epi8(UINT64_MAX >> (64 - bytes), from); }
KW_INLINE void vec_store_part(void *to, vec a, int64_t bytes) { _mm512_mask_storeu_epi8(to, UINT64_MAX >> (64 - bytes), a); }
KW_INLINE vec vec_and(vec a, vec b) { return _mm512_and_si512(a, b); }

KW_INLINE vec f64_add(vec a, vec b) { return of_f64(_mm512_add_pd(as_f64(a), as_f64(b))); }
KW_INLINE vec f64_sub(vec a, vec b) { return of_f64(_mm512_sub_pd(as_f64(a), as_f64(b))); }
KW_INLINE vec f64_mul(vec a, vec b) { return of_f64(_mm512_mul_pd(as_f64(a), as_f64(b))); }
KW_INLINE vec f64_fma(vec a, vec b, vec c) { return of_f64(_mm512_fmadd_pd(as_f64(a), as_f64(b), as_f64(c))); }
KW_INLINE vec f64_mul_add(vec a, vec b, vec c) { return f64_fma(a, b, c); }
KW_INLINE vec f64_larger(vec a, vec b) { return of_f64(_mm512_mask_max_pd(as_f64(a), _mm512_cmp_pd_mask(as_f64(a), as_f64(a), _CMP_ORD_Q), as_f64(a), as_f64(b))); }
KW_INLINE vec f64_div(vec a, vec b) { return of_f64(_mm512_div_pd(as_f64(a), as_f64(b))); }
KW_INLINE vec f64_sqrt(vec a) { return of_f64(_mm512_sqrt_pd(as_f64(a))); }
KW_INLINE vec f64_if_below(vec a, vec b, vec then, vec otherwise) { return _mm512_mask_blend_epi64(_mm512_cmp_pd_mask(as_f64(a), as_f64(b), _CMP_LT_OQ), otherwise, then); }
KW_INLINE uint64_t f64_not_above(vec a, vec b) { return _mm512_cmp_pd_mask(as_f64(a), as_f64(b), _CMP_NGT_UQ); }

KW_INLINE vec f32_add(vec a, vec b) { return of_f32(_mm512_add_ps(as_f32(a), as_f32(b))); }
KW_INLINE vec f32_sub(vec a, vec b) { return of_f32(_mm512_sub_ps(as_f32(a), as_f32(b))); }
KW_INLINE vec f32_mul(vec a, vec b) { return of_f32(_mm512_mul_ps(as_f32(a), as_f32(b))); }
KW_INLINE vec f32_div(vec a, vec b) { return of_f32(_mm512_div_ps(as_f32(a), as_f32(b))); }
KW_INLINE vec f32_sqrt(vec a) { return of_f32(_mm512_sqrt_ps(as_f32(a))); }
KW_INLINE vec f32_if_below(vec a, vec b, vec then, vec otherwise) { return _mm512_mask_blend_epi32(_mm512_cmp_ps_mask(as_f32(a), as_f32(b), _CMP_LT_OQ), otherwise, then); }
KW_INLINE vec f32_mul_add(vec a, vec b, vec c) { return of_f32(_mm512_fmadd_ps(as_f32(a), as_f32(b), as_f32(c))); }
KW_INLINE vec f32_clamp(vec a, vec low, vec high) { return of_f32(_mm512_min_ps(_mm512_max_ps(as_f32(a), as_f32(low)), as_f32(high))); }
KW_INLINE vec f32_larger(vec a, vec b) { return of_f32(_mm512_mask_max_ps(as_f32(a), _mm512_cmp_ps_mask(as_f32(a), as_f32(a), _CMP_ORD_Q), as_f32(a), as_f32(b))); }
KW_INLINE vec f32_load_f16(const void *from) { return of_f32(_mm512_cvtph_ps(_mm256_loadu_si256(from))); }
KW_INLINE vec f16_from_f32(vec a) { return _mm512_zextsi256_si512(_mm512_cvtps_ph(as_f32(a), _MM_FROUND_TO_NEAREST_INT)); }
KW_INLINE float f32_sum(vec a) { return _mm512_reduce_add_ps(as_f32(a)); }
KW_INLINE uint64_t f32_not_below(vec a, vec b) { return _mm512_cmp_ps_mask(as_f32(a), as_f32(b), _CMP_NLT_UQ); }
KW_INLINE vec f32_from_i32(vec a) { return of_f32(_mm512_cvtepi32_ps(a)); }
KW_INLINE vec f32_from_f64(vec low, vec high) { return of_f32(_mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(as_f64(low))), _mm512_cvtpd_ps(as_f64(high)), 1)); }

KW_INLINE vec i32_add(vec a, vec b) { return _mm512_add_epi32(a, b); }
KW_INLINE vec i32_sub(vec a, vec b) { return _mm512_sub_epi32(a, b); }
KW_INLINE vec i32_mul(vec a, vec b) { return _mm512_mullo_epi32(a, b); }
KW_INLINE vec i32_max(vec a, vec b) { return _mm512_max_epi32(a, b); }
KW_INLINE int32_t i32_sum(vec a) { return _mm512_reduce_add_epi32(a); }
KW_INLINE int32_t i32_largest(vec a) { return _mm512_reduce_max_epi32(a); }
KW_INLINE vec i32_zip_low(vec a, vec b) { return _mm512_unpacklo_epi32(a, b); }
KW_INLINE vec i32_zip_high(vec a, vec b) { return _mm512_unpackhi_epi32(a, b); }
KW_INLINE vec i32_round_f32(vec a) { return _mm512_cvtps_epi32(as_f32(a)); }
KW_INLINE vec i32_from_i64(vec low, vec high) { return _mm512_inserti32x8(_mm512_castsi256_si512(_mm512_cvtepi64_epi32(low)), _mm512_cvtepi64_epi32(high), 1); }
KW_INLINE void i32_store_low_bytes(uint8_t *to, vec a) { _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8(a)); }

KW_INLINE vec i64_max(vec a, vec b) { return _mm512_max_epi64(a, b); }

KW_INLINE vec u8_dot(vec sums, vec a, vec b) { return _mm512_dpbusd_epi32(sums, a, b); }
KW_INLINE vec u8_gap_sum(vec sums, vec a, vec b) { return _mm512_add_epi64(sums, _mm512_sad_epu8(a, b)); }
KW_INLINE vec u8_gap_max(vec most, vec a, vec b) { return _mm512_max_epu8(most, _mm512_sub_epi8(_mm512_max_epu8(a, b), _mm512_min_epu8(a, b))); }
/* clang-format on */

KW_INLINE double f64_sum(vec a) {
    const __m256d half =
        _mm256_add_pd(_mm512_castpd512_pd256(as_f64(a)), _mm512_extractf64x4_pd(as_f64(a), 1));
    const __m128d pair = _mm_add_pd(_mm256_castpd256_pd128(half), _mm256_extractf128_pd(half, 1));
    return _mm_cvtsd_f64(_mm_add_sd(pair, _mm_unpackhi_pd(pair, pair)));
}

KW_INLINE void f32_add_4_sums(float *to, const vec a[4]) {
    const vec even = f32_add(i32_zip_low(a[0], a[2]), i32_zip_high(a[0], a[2]));
    const vec odd = f32_add(i32_zip_low(a[1], a[3]), i32_zip_high(a[1], a[3]));
    const __m512 all = as_f32(f32_add(i32_zip_low(even, odd), i32_zip_high(even, odd)));
    const __m256 half = _mm256_add_ps(_mm512_castps512_ps256(all), _mm512_extractf32x8_ps(all, 1));
    const __m128 sums = _mm_add_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps(half, 1));
    _mm_storeu_ps(to, _mm_add_ps(_mm_loadu_ps(to), sums));
}

KW_INLINE vec i32_largest_byte(vec a) {
    a = _mm512_max_epu8(a, _mm512_slli_epi32(a, 16));
    return _mm512_srli_epi32(_mm512_max_epu8(a, _mm512_slli_epi32(a, 8)), 24);
}

KW_INLINE vec f64_load_as(kw_type type, const char *from) {
    const void *at = from;
    switch (type) {
    case KW_F64: return vec_load(at);
    case KW_F32: return of_f64(_mm512_cvtps_pd(_mm256_loadu_ps(at)));
    case KW_F16: return of_f64(_mm512_cvtps_pd(_mm256_cvtph_ps(_mm_loadu_si128(at))));
    case KW_U8: return of_f64(_mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(_mm_loadl_epi64(at))));
    default: return of_f64(_mm512_cvtepi32_pd(_mm256_cvtepi8_epi32(_mm_loadl_epi64(at))));
    }
}

KW_INLINE void f64_transpose(vec *rows) {
    vec pairs[8];
    vec quads[8];
    KW_UNROLL for (int i = 0; i < 4; i++) {
        pairs[i] = _mm512_unpacklo_epi64(rows[i + i], rows[i + i + 1]);
        pairs[i + 4] = _mm512_unpackhi_epi64(rows[i + i], rows[i + i + 1]);
    }
    KW_UNROLL for (int i = 0; i < 4; i++) {
        quads[i] = _mm512_shuffle_i64x2(pairs[i + i], pairs[i + i + 1], 0x88);
        quads[i + 4] = _mm512_shuffle_i64x2(pairs[i + i], pairs[i + i + 1], 0xDD);
    }
    KW_UNROLL for (int i = 0; i < 4; i++) {
        rows[i] = _mm512_shuffle_i64x2(quads[i + i], quads[i + i + 1], 0x88);
        rows[i + 4] = _mm512_shuffle_i64x2(quads[i + i], quads[i + i + 1], 0xDD);
    }
}

#endif
