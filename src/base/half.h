/* IEEE binary16 in software. */
#ifndef KW_BASE_HALF_H
#define KW_BASE_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline float kw_half_to_float(uint16_t half) {
    uint32_t bits = (uint32_t)(half & 0x7FFF) << 13;
    if (bits >= 0x7C00U << 13) bits |= 0x7F800000; /* infinity or NaN */
    float value;
    memcpy(&value, &bits, sizeof value);
    value *= 0x1p112F; /* moves the exponent's bias from 15 to 127, subnormals included */
    return half & 0x8000 ? -value : value;
}

/* Rounds once, to nearest with ties to even. */
static inline uint16_t kw_half_from_double(double value) {
    const int sign = signbit(value) ? 0x8000 : 0;
    const double magnitude = fabs(value);
    if (isnan(value)) return (uint16_t)(sign | 0x7E00);
    if (magnitude >= 65520) return (uint16_t)(sign | 0x7C00);
    const int exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
    /* The significand's leading one, and any carry out of it, add into the exponent field. */
    const int significand = (int)nearbyint(ldexp(magnitude, 10 - exponent));
    return (uint16_t)(sign | (((exponent + 14) << 10) + significand));
}

#endif
