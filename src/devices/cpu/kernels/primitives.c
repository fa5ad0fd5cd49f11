#include "devices/cpu/kernels/primitives.h"

#include <string.h>

#include "base/bits.h"
#include "devices/cpu/simd/simd.h"

enum { VECTOR_BYTES = VEC_BYTES < 16 ? 32 : VEC_BYTES }; /* the compiler vectorises plain C too */

/* A loop over a vector's lanes, kept whole for the vectoriser. */
#if defined(__GNUC__) && !defined(__clang__)
#define EACH_LANE _Pragma("GCC unroll 1")
#else
#define EACH_LANE
#endif

KW_INLINE float fast_exp2(float a) {
    static const float coefficients[] = KW_EXP2_COEFFICIENTS;
    a = KW_EXP2_LOWEST > a ? KW_EXP2_LOWEST : a;
    a = KW_EXP2_HIGHEST < a ? KW_EXP2_HIGHEST : a;
    const float whole = floorf(a);
    float power = coefficients[0];
    KW_UNROLL for (int i = 1; i < KW_COUNT_OF(coefficients); i++) {
        power = fmaf(power, a - whole, coefficients[i]);
    }
    float scale = whole + KW_EXP2_BIAS;
    uint32_t bits;
    memcpy(&bits, &scale, sizeof bits);
    bits <<= 23;
    memcpy(&scale, &bits, sizeof scale);
    return power * scale;
}

#define NUMBER double
#define WORD uint64_t
#define TYPED(name) name##_f64
#define MATHS(name) name
#include "devices/cpu/kernels/primitives_typed.h"

#define NUMBER float
#define WORD uint32_t
#define TYPED(name) name##_f32
#define MATHS(name) name##f
#include "devices/cpu/kernels/primitives_typed.h"

kw_typed_primitives FOR_ISA(kw_primitives) = {[KW_F64] = &table_f64, [KW_F32] = &table_f32};
