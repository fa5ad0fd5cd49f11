/* The thin layer that kernels are written over. The build compiles each file of kernels/ once for
 * each instruction set; FOR_ISA gives their tables names of their own.
 *
 * A `vec` is VEC_BYTES of raw bits; an operation's prefix says how it reads them. portable.h gives
 * the meaning of each. Loads and stores need no alignment, and a mask has lane 0 in bit 0. */
#ifndef KW_DEVICES_CPU_SIMD_SIMD_H
#define KW_DEVICES_CPU_SIMD_SIMD_H

#if defined(KW_ISA_AVX512)
#include "devices/cpu/simd/avx512.h"
#elif defined(KW_ISA_AVX2)
#include "devices/cpu/simd/avx2.h"
#elif defined(KW_ISA_NEON)
#include "devices/cpu/simd/neon.h"
#else
#include "devices/cpu/simd/portable.h"
#endif

enum {
    LANES64 = VEC_BYTES / 8,
    LANES32 = VEC_BYTES / 4,
    TILE_BYTES = TILE_VECTORS * VEC_BYTES /* one row of a tile, or one step of a panel */
};

/* For a sum carried round a loop. Without it, GCC carries one copy for each type that the bits are
 * read as, and spills. */
KW_INLINE vec vec_pin(vec a) {
#if defined(__GNUC__) && !defined(__clang__) && (defined(KW_ISA_AVX512) || defined(KW_ISA_AVX2))
    __asm__("" : "+v"(a));
#endif
    return a;
}

/* Follows the last use of a factor. Without it, GCC puts the new sum in the factor's register, and
 * then copies it back. */
KW_INLINE void vec_keep(vec a) {
#if defined(__GNUC__) && !defined(__clang__) && (defined(KW_ISA_AVX512) || defined(KW_ISA_AVX2))
    __asm__("" : : "v"(a));
#endif
    (void)a;
}

KW_INLINE vec f64_set(double value) {
    return vec_splat64(&value);
}

KW_INLINE vec f32_set(float value) {
    return vec_splat32(&value);
}

KW_INLINE vec i32_set(int32_t value) {
    return vec_splat32(&value);
}

KW_INLINE vec f64_abs(vec a) {
    return vec_and(a, vec_splat64(&(int64_t){INT64_MAX}));
}

/* Transposes a square of LANES32 vectors, as two squares of pairs. */
KW_INLINE void f32_transpose(vec *rows) {
    vec low[LANES64];
    vec high[LANES64];
    KW_UNROLL for (int i = 0; i < LANES64; i++) {
        low[i] = i32_zip_low(rows[i + i], rows[i + i + 1]);
        high[i] = i32_zip_high(rows[i + i], rows[i + i + 1]);
    }
    f64_transpose(low);
    f64_transpose(high);
    KW_UNROLL for (int i = 0; i < LANES64; i++) {
        const int column = i / 2 * 4 + i % 2;
        rows[column] = low[i];
        rows[column + (LANES64 > 1 ? 2 : 1)] = high[i];
    }
}

KW_INLINE vec f32_abs(vec a) {
    return vec_and(a, i32_set(INT32_MAX));
}

#endif
