/* Loads and stores of each element type. HLSL has only buffers of words, and a device without f64
 * still meets it in arrays, so those are taken apart here. All of it rounds to nearest, once. */

/* `bits` >> `shift`, for a shift of 1 to 31. */
FUNCTION uint shifted_to_nearest(uint bits, uint shift) {
    const uint kept = bits >> shift, lost = bits << (32 - shift);
    return kept + (lost > 0x80000000U - (kept & 1) ? 1U : 0U);
}

#if !HAS_F64
FUNCTION float float_of_f64(uint low, uint high) {
    const uint sign_bit = high & 0x80000000U;
    const int exponent = (int)(high >> 20 & 0x7FFU) - 896;
    /* The leading one at bit 30, and a last bit that stands for all those below it. */
    const uint digits =
        0x40000000U | (high & 0xFFFFFU) << 10 | low >> 22 | ((low & 0x3FFFFFU) != 0 ? 1U : 0U);
    uint bits = 0;
    if (exponent == 1151 && digits != 0x40000000U)
        bits = 0x7FC00000U;
    else if (exponent >= 255)
        bits = 0x7F800000U;
    else if (exponent > 0)
        bits = ((uint)(exponent - 1) << 23) + shifted_to_nearest(digits, 7);
    else if (exponent > -24)
        bits = shifted_to_nearest(digits, (uint)(8 - exponent));
    return FLOAT_OF(sign_bit | bits);
}

/* The low word, and the high. */
FUNCTION uint2 f64_of_float(float value) {
    const uint bits = WORD_OF(value), exponent = exponent_of(value);
    uint fraction = bits & 0x7FFFFFU, widened = exponent == 255 ? 2047U : exponent + 896;
    if (exponent == 0 && fraction == 0) {
        widened = 0;
    } else if (exponent == 0) {
        const uint shift = 23 - HIGHEST_BIT(fraction);
        fraction = fraction << shift & 0x7FFFFFU;
        widened = 897 - shift;
    }
    return VECTOR(uint2)(fraction << 29, (bits & 0x80000000U) | widened << 20 | fraction >> 3);
}

#define LOAD_F64(b, i) float_of_f64(b[2 * (i)], b[2 * (i) + 1])
#define STORE_F64(b, i, value)                                                                     \
    {                                                                                              \
        const uint2 halves = f64_of_float(value);                                                  \
        b[2 * (i)] = halves.x;                                                                     \
        b[2 * (i) + 1] = halves.y;                                                                 \
    }
#endif

#define LOAD_WORD(b, i) b[i]
#define STORE_WORD(b, i, value) b[i] = (value)
#define LOAD_I32(b, i) ((int)b[i])

#if OPENCL
#define AT(type, b, i) ((global type *)b + (i))
#if HAS_F64
#define LOAD_F64(b, i) (*AT(double, b, i))
#define LOAD4_F64(b, i) (*(global double4 *)AT(double, b, i))
#define STORE_F64(b, i, value) *AT(double, b, i) = (value)
#endif
#define LOAD_F32(b, i) (*AT(float, b, i))
#define LOAD4_F32(b, i) (*(global float4 *)AT(float, b, i))
#define STORE_F32(b, i, value) *AT(float, b, i) = (float)(value)
#define LOAD_F16(b, i) vload_half(i, (global half *)b)
#define LOAD4_F16(b, i) vloada_half4((i) / 4, (global half *)b)
#define STORE_F16(b, i, value) vstore_half_rte(value, i, (global half *)b)
#define LOAD_U16(b, i) (*AT(ushort, b, i))
#define STORE_U16(b, i, value) *AT(ushort, b, i) = (value)
#define LOAD_U8(b, i) (*AT(uchar, b, i))
#define LOAD4_U8(b, i) (*(global uchar4 *)AT(uchar, b, i))
#define STORE_U8(b, i, value) *AT(uchar, b, i) = (value)
#define LOAD_I8(b, i) (*AT(char, b, i))
#define LOAD4_I8(b, i) (*(global char4 *)AT(char, b, i))
#define LOAD_I64(b, i) (*AT(long, b, i))
#define COUNT_WORD(b, i, before) before = atomic_inc(b + (i))
#if REAL_BITS == 64
#define REAL4_OF convert_double4
#else
#define REAL4_OF convert_float4
#endif

#else
FUNCTION float float_of_i64(uint low, uint high) {
    const bool negative = high >= 0x80000000U;
    if (negative) {
        high = ~high + (low == 0 ? 1U : 0U);
        low = ~low + 1;
    }
    uint bits = 0;
    if (high != 0 || low != 0) {
        const uint top = high != 0 ? 32 + HIGHEST_BIT(high) : HIGHEST_BIT(low);
        const uint shift = 31 - top % 32;
        const uint digits = high != 0 ? high << shift | low >> 1 >> (31 - shift) : low << shift;
        const bool inexact = high != 0 && low << shift != 0;
        bits = ((top + 126) << 23) + shifted_to_nearest(digits | (inexact ? 1U : 0U), 8);
    }
    return FLOAT_OF(bits | (negative ? 0x80000000U : 0U));
}

/* HLSL's own f32tof16 rounds toward zero. */
FUNCTION uint f16_of_float(float value) {
    const uint size = WORD_OF(value) & 0x7FFFFFFFU, exponent = exponent_of(value);
    uint bits = 0;
    if (size > 0x7F800000U)
        bits = 0x7E00;
    else if (exponent > 112)
        bits = min(shifted_to_nearest(size - (112U << 23), 13), 0x7C00U);
    else if (exponent > 100)
        bits = shifted_to_nearest((size & 0x7FFFFFU) | 0x800000U, 126 - exponent);
    return (WORD_OF(value) >> 16 & 0x8000U) | bits;
}

/* Other threads write the rest of the word. */
#define STORE_PART(b, word, shift, ones, value)                                                    \
    {                                                                                              \
        const uint part_bits = (value) << (shift);                                                 \
        InterlockedAnd(b[word], ~(ones << (shift)));                                               \
        InterlockedOr(b[word], part_bits);                                                         \
    }

#define LOAD_F32(b, i) asfloat(b[i])
#define LOAD4_F32(b, i) asfloat(uint4(b[i], b[(i) + 1], b[(i) + 2], b[(i) + 3]))
#define STORE_F32(b, i, value) b[i] = asuint(value)
#define LOAD_U16(b, i) (b[(i) / 2] >> (i) % 2 * 16 & 0xFFFFU)
#define STORE_U16(b, i, value) STORE_PART(b, (i) / 2, (i) % 2 * 16, 0xFFFFU, value)
#define LOAD_F16(b, i) f16tof32(LOAD_U16(b, i))
#define LOAD4_F16(b, i)                                                                            \
    float4(LOAD_F16(b, i), LOAD_F16(b, (i) + 1), LOAD_F16(b, (i) + 2), LOAD_F16(b, (i) + 3))
#define STORE_F16(b, i, value) STORE_U16(b, i, f16_of_float(value))
#define LOAD_U8(b, i) (b[(i) / 4] >> (i) % 4 * 8 & 0xFFU)
#define STORE_U8(b, i, value) STORE_PART(b, (i) / 4, (i) % 4 * 8, 0xFFU, value)
#define LOAD_I8(b, i) ((int)(LOAD_U8(b, i) ^ 0x80U) - 0x80)
#define LOAD_I64(b, i) float_of_i64(b[2 * (i)], b[2 * (i) + 1])
#define COUNT_WORD(b, i, before) InterlockedAdd(b[i], 1U, before)
#define REAL4_OF
#endif
