/* The SIMD layer on AVX2, FMA and F16C. See portable.h for what each operation means. */
#ifndef KW_DEVICES_CPU_SIMD_AVX2_H
#define KW_DEVICES_CPU_SIMD_AVX2_H

#include <immintrin.h>
#include <string.h>

#include "base/view.h"

#define FOR_ISA(name) name##_avx2

enum {
    VEC_BYTES = 32,
    TILE_VECTORS = 2, /* 12 sums of the 16 registers */
    U8_DOT_MAX = 127  /* vpmaddubsw would saturate on more */
};

typedef __m256i vec;

/* clang-format off */
KW_INLINE __m256d as_f64(vec a) { return _mm256_castsi256_pd(a); }
KW_INLINE __m256 as_f32(vec a) { return _mm256_castsi256_ps(a); }
KW_INLINE vec of_f64(__m256d a) { return _mm256_castpd_si256(a); }
KW_INLINE vec of_f32(__m256 a) { return _mm256_castps_si256(a); }

KW_INLINE vec vec_zero(void) { return _mm256_setzero_si256(); }
KW_INLINE vec vec_load(const void *from) { return _mm256_loadu_si256(from); }
KW_INLINE void vec_store(void *to, vec a) { _mm256_storeu_si256(to, a); }
KW_INLINE vec vec_splat64(const void *from) { int64_t a; memcpy(&a, from, 8); return _mm256_set1_epi64x(a); }
KW_INLINE vec vec_splat32(const void *from) { int32_t a; memcpy(&a, from, 4); return _mm256_set1_epi32(a); }
KW_INLINE vec vec_and(vec a, vec b) { return _mm256_and_si256(a, b); }

KW_INLINE vec f64_add(vec a, vec b) { return of_f64(_mm256_add_pd(as_f64(a), as_f64(b))); }
KW_INLINE vec f64_sub(vec a, vec b) { return of_f64(_mm256_sub_pd(as_f64(a), as_f64(b))); }
KW_INLINE vec f64_mul(vec a, vec b) { return of_f64(_mm256_mul_pd(as_f64(a), as_f64(b))); }
KW_INLINE vec f64_fma(vec a, vec b, vec c) { return of_f64(_mm256_fmadd_pd(as_f64(a), as_f64(b), as_f64(c))); }
KW_INLINE vec f64_mul_add(vec a, vec b, vec c) { return f64_fma(a, b, c); }
KW_INLINE vec f64_larger(vec a, vec b) { return of_f64(_mm256_or_pd(_mm256_max_pd(as_f64(a), as_f64(b)), _mm256_cmp_pd(as_f64(a), as_f64(a), _CMP_UNORD_Q))); }
KW_INLINE vec f64_div(vec a, vec b) { return of_f64(_mm256_div_pd(as_f64(a), as_f64(b))); }
KW_INLINE vec f64_sqrt(vec a) { return of_f64(_mm256_sqrt_pd(as_f64(a))); }
KW_INLINE vec f64_if_below(vec a, vec b, vec then, vec otherwise) { return of_f64(_mm256_blendv_pd(as_f64(otherwise), as_f64(then), _mm256_cmp_pd(as_f64(a), as_f64(b), _CMP_LT_OQ))); }
KW_INLINE uint64_t f64_not_above(vec a, vec b) { return (uint64_t)_mm256_movemask_pd(_mm256_cmp_pd(as_f64(a), as_f64(b), _CMP_NGT_UQ)); }

KW_INLINE vec f32_add(vec a, vec b) { return of_f32(_mm256_add_ps(as_f32(a), as_f32(b))); }
KW_INLINE vec f32_sub(vec a, vec b) { return of_f32(_mm256_sub_ps(as_f32(a), as_f32(b))); }
KW_INLINE vec f32_mul(vec a, vec b) { return of_f32(_mm256_mul_ps(as_f32(a), as_f32(b))); }
KW_INLINE vec f32_div(vec a, vec b) { return of_f32(_mm256_div_ps(as_f32(a), as_f32(b))); }
KW_INLINE vec f32_sqrt(vec a) { return of_f32(_mm256_sqrt_ps(as_f32(a))); }
KW_INLINE vec f32_if_below(vec a, vec b, vec then, vec otherwise) { return of_f32(_mm256_blendv_ps(as_f32(otherwise), as_f32(then), _mm256_cmp_ps(as_f32(a), as_f32(b), _CMP_LT_OQ))); }
KW_INLINE vec f32_mul_add(vec a, vec b, vec c) { return of_f32(_mm256_fmadd_ps(as_f32(a), as_f32(b), as_f32(c))); }
KW_INLINE vec f32_clamp(vec a, vec low, vec high) { return of_f32(_mm256_min_ps(_mm256_max_ps(as_f32(a), as_f32(low)), as_f32(high))); }
KW_INLINE vec f32_larger(vec a, vec b) { return of_f32(_mm256_or_ps(_mm256_max_ps(as_f32(a), as_f32(b)), _mm256_cmp_ps(as_f32(a), as_f32(a), _CMP_UNORD_Q))); }
KW_INLINE vec f32_load_f16(const void *from) { return of_f32(_mm256_cvtph_ps(_mm_loadu_si128(from))); }
KW_INLINE vec f16_from_f32(vec a) { return _mm256_zextsi128_si256(_mm256_cvtps_ph(as_f32(a), _MM_FROUND_TO_NEAREST_INT)); }
KW_INLINE uint64_t f32_not_below(vec a, vec b) { return (uint64_t)_mm256_movemask_ps(_mm256_cmp_ps(as_f32(a), as_f32(b), _CMP_NLT_UQ)); }
KW_INLINE vec f32_from_i32(vec a) { return of_f32(_mm256_cvtepi32_ps(a)); }
KW_INLINE vec f32_from_f64(vec low, vec high) { return of_f32(_mm256_set_m128(_mm256_cvtpd_ps(as_f64(high)), _mm256_cvtpd_ps(as_f64(low)))); }

KW_INLINE vec i32_add(vec a, vec b) { return _mm256_add_epi32(a, b); }
KW_INLINE vec i32_sub(vec a, vec b) { return _mm256_sub_epi32(a, b); }
KW_INLINE vec i32_mul(vec a, vec b) { return _mm256_mullo_epi32(a, b); }
KW_INLINE vec i32_max(vec a, vec b) { return _mm256_max_epi32(a, b); }
KW_INLINE vec i32_zip_low(vec a, vec b) { return _mm256_unpacklo_epi32(a, b); }
KW_INLINE vec i32_zip_high(vec a, vec b) { return _mm256_unpackhi_epi32(a, b); }
KW_INLINE vec i32_round_f32(vec a) { return _mm256_cvtps_epi32(as_f32(a)); }
KW_INLINE vec i32_from_i64(vec low, vec high) { return _mm256_permute4x64_epi64(of_f32(_mm256_shuffle_ps(as_f32(low), as_f32(high), 0x88)), 0xD8); }

KW_INLINE vec i64_max(vec a, vec b) { return of_f64(_mm256_blendv_pd(as_f64(b), as_f64(a), as_f64(_mm256_cmpgt_epi64(a, b)))); }

KW_INLINE vec u8_dot(vec sums, vec a, vec b) { return i32_add(sums, _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1))); }
KW_INLINE vec u8_gap_sum(vec sums, vec a, vec b) { return _mm256_add_epi64(sums, _mm256_sad_epu8(a, b)); }
KW_INLINE vec u8_gap_max(vec most, vec a, vec b) { return _mm256_max_epu8(most, _mm256_sub_epi8(_mm256_max_epu8(a, b), _mm256_min_epu8(a, b))); }
/* clang-format on */

KW_INLINE vec lanes32_within(int64_t bytes) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)bytes),
                              _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
}

KW_NOINLINE vec load_bytes(const void *from, int64_t bytes) {
    char padded[VEC_BYTES] = {0};
    memcpy(padded, from, (size_t)bytes);
    return vec_load(padded);
}

KW_INLINE vec vec_load_part(const void *from, int64_t bytes) {
    return bytes % 4 ? load_bytes(from, bytes) : _mm256_maskload_epi32(from, lanes32_within(bytes));
}

/* In pieces, since AMD's cores take some forty steps over a masked store. */
KW_INLINE void vec_store_part(void *to, vec a, int64_t bytes) {
    char *at = to;
    __m128i rest = _mm256_castsi256_si128(a);
    if (bytes & 32) vec_store(at, a);
    if (bytes & 16) {
        _mm_storeu_si128(to, rest);
        rest = _mm256_extracti128_si256(a, 1);
    }
    int64_t last = _mm_cvtsi128_si64(rest);
    if (bytes & 8) {
        memcpy(at + (bytes & 16), &last, 8);
        last = _mm_extract_epi64(rest, 1);
    }
    if (bytes & 4) {
        memcpy(at + (bytes & 24), &last, 4);
        last >>= 32;
    }
    if (bytes & 2) memcpy(at + (bytes & 28), &last, 2);
}

KW_INLINE vec fold_lanes32(vec a, vec (*combine)(vec, vec)) {
    a = combine(a, _mm256_permute2x128_si256(a, a, 1));
    a = combine(a, _mm256_shuffle_epi32(a, 0x4E));
    return combine(a, _mm256_shuffle_epi32(a, 0xB1));
}

KW_INLINE float f32_sum(vec a) {
    return _mm256_cvtss_f32(as_f32(fold_lanes32(a, f32_add)));
}

KW_INLINE void f32_add_4_sums(float *to, const vec a[4]) {
    const vec even = f32_add(i32_zip_low(a[0], a[2]), i32_zip_high(a[0], a[2]));
    const vec odd = f32_add(i32_zip_low(a[1], a[3]), i32_zip_high(a[1], a[3]));
    const __m256 all = as_f32(f32_add(i32_zip_low(even, odd), i32_zip_high(even, odd)));
    const __m128 sums = _mm_add_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps(all, 1));
    _mm_storeu_ps(to, _mm_add_ps(_mm_loadu_ps(to), sums));
}

KW_INLINE int32_t i32_sum(vec a) {
    return _mm256_cvtsi256_si32(fold_lanes32(a, i32_add));
}

KW_INLINE int32_t i32_largest(vec a) {
    return _mm256_cvtsi256_si32(fold_lanes32(a, i32_max));
}

KW_INLINE double f64_sum(vec a) {
    a = f64_add(a, _mm256_permute2x128_si256(a, a, 1));
    return _mm256_cvtsd_f64(as_f64(f64_add(a, _mm256_shuffle_epi32(a, 0x4E))));
}

KW_INLINE void i32_store_low_bytes(uint8_t *to, vec a) {
    a = _mm256_shuffle_epi8(a, _mm256_set1_epi32(0x0C080400));
    a = _mm256_permutevar8x32_epi32(a, _mm256_set1_epi64x((int64_t)4 << 32));
    _mm_storel_epi64((void *)to, _mm256_castsi256_si128(a));
}

KW_INLINE vec i32_largest_byte(vec a) {
    a = _mm256_max_epu8(a, _mm256_slli_epi32(a, 16));
    return _mm256_srli_epi32(_mm256_max_epu8(a, _mm256_slli_epi32(a, 8)), 24);
}

KW_INLINE __m128i load_4_bytes(const char *from) {
    int32_t bytes;
    memcpy(&bytes, from, 4);
    return _mm_cvtsi32_si128(bytes);
}

KW_INLINE vec f64_load_as(kw_type type, const char *from) {
    switch (type) {
    case KW_F64: return vec_load(from);
    case KW_F32: return of_f64(_mm256_cvtps_pd(_mm_loadu_ps((const void *)from)));
    case KW_F16: return of_f64(_mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadl_epi64((const void *)from))));
    case KW_U8: return of_f64(_mm256_cvtepi32_pd(_mm_cvtepu8_epi32(load_4_bytes(from))));
    default: return of_f64(_mm256_cvtepi32_pd(_mm_cvtepi8_epi32(load_4_bytes(from))));
    }
}

KW_INLINE void f64_transpose(vec *rows) {
    const vec even01 = _mm256_unpacklo_epi64(rows[0], rows[1]);
    const vec odd01 = _mm256_unpackhi_epi64(rows[0], rows[1]);
    const vec even23 = _mm256_unpacklo_epi64(rows[2], rows[3]);
    const vec odd23 = _mm256_unpackhi_epi64(rows[2], rows[3]);
    rows[0] = _mm256_permute2x128_si256(even01, even23, 0x20);
    rows[1] = _mm256_permute2x128_si256(odd01, odd23, 0x20);
    rows[2] = _mm256_permute2x128_si256(even01, even23, 0x31);
    rows[3] = _mm256_permute2x128_si256(odd01, odd23, 0x31);
}

#endif
