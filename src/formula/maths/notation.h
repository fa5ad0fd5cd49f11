/* Short names for primitives, so that an expansion reads as its mathematics. */
#ifndef KW_FORMULA_MATHS_NOTATION_H
#define KW_FORMULA_MATHS_NOTATION_H

#include <math.h>

#include "formula/code.h"
#include "formula/constants.h"

#define KW_NOTATION_1(name, op)                                                                    \
    static inline kw_id name(kw_code *c, kw_id x) {                                                \
        return kw_code_make(c, KW_OP_##op, x, 0, 0, 0);                                            \
    }
#define KW_NOTATION_2(name, op)                                                                    \
    static inline kw_id name(kw_code *c, kw_id x, kw_id y) {                                       \
        return kw_code_make(c, KW_OP_##op, x, y, 0, 0);                                            \
    }
#define KW_NOTATION_3(name, op)                                                                    \
    static inline kw_id name(kw_code *c, kw_id x, kw_id y, kw_id z) {                              \
        return kw_code_make(c, KW_OP_##op, x, y, z, 0);                                            \
    }

KW_NOTATION_1(neg, NEG)
KW_NOTATION_1(magnitude, ABS)
KW_NOTATION_1(root, SQRT)
KW_NOTATION_1(nearest, ROUND)
KW_NOTATION_1(rounded_down, FLOOR)
KW_NOTATION_2(add, ADD)
KW_NOTATION_2(sub, SUB)
KW_NOTATION_2(mul, MUL)
KW_NOTATION_2(divide, DIV)
KW_NOTATION_2(bit_and, AND)
KW_NOTATION_2(bit_xor, XOR)
KW_NOTATION_2(bit_add, INTEGER_ADD)
KW_NOTATION_2(bit_sub, INTEGER_SUB)
KW_NOTATION_2(less, LESS)
KW_NOTATION_2(less_equal, LESS_EQUAL)
KW_NOTATION_2(equal, EQUAL)
KW_NOTATION_2(unequal, NOT_EQUAL)
KW_NOTATION_2(both, BOTH)
KW_NOTATION_2(either, EITHER)
KW_NOTATION_3(mul_add, FMA)
KW_NOTATION_3(neg_mul_add, FNMA)
KW_NOTATION_3(choose, SELECT)

static inline kw_id num(kw_code *c, double value) {
    return kw_code_number(c, value);
}

static inline kw_id raw(kw_code *c, uint64_t bits) {
    return kw_code_leaf(c, KW_OP_CONSTANT, bits);
}

/* Whichever belongs to the program's type. */
static inline double pick(const kw_code *c, double for_f32, double for_f64) {
    return c->type == KW_F64 ? for_f64 : for_f32;
}

static inline int fraction_bits(const kw_code *c) {
    return c->type == KW_F64 ? 52 : 23;
}

static inline kw_id shift_left(kw_code *c, kw_id x, int bits) {
    return kw_code_make(c, KW_OP_SHIFT_LEFT, x, 0, 0, (uint64_t)bits);
}

/* Adding this rounds a small number to a whole one, which the sum's low bits hold, plus `extra`. */
static inline kw_id rounder(kw_code *c, double extra) {
    return num(c, ldexp(1.5, fraction_bits(c)) + extra);
}

static inline double exponent_bias(const kw_code *c) {
    return pick(c, 127, 1023);
}

/* Both keep a NaN. */
static inline kw_id at_most(kw_code *c, kw_id x, double limit) {
    return kw_code_make(c, KW_OP_MIN, num(c, limit), x, 0, 0);
}

static inline kw_id at_least(kw_code *c, kw_id x, double limit) {
    return kw_code_make(c, KW_OP_MAX, num(c, limit), x, 0, 0);
}

/* x, negated if the sign bit of `by` is set. */
static inline kw_id flip_sign(kw_code *c, kw_id x, kw_id by) {
    return bit_xor(c, x, bit_and(c, by, num(c, -0.0)));
}

/* True of -0 too. */
static inline kw_id has_sign(kw_code *c, kw_id x) {
    return less(c, flip_sign(c, num(c, 1), x), num(c, 0));
}

/* An unevaluated sum, with twice the precision. */
typedef struct twofold {
    kw_id high, low;
} twofold;

static inline twofold twofold_constant(kw_code *c, double value, double rest) {
    const double high = pick(c, (float)value, value);
    return (twofold){num(c, high), num(c, (value - high) + rest)};
}

/* Coefficients from the constant term up: a list for f32, then one for f64. */
typedef const struct coefficients {
    int count;
    double of[20];
} fit[2];

/* Times 2^exponent. */
static inline kw_id scaled_polynomial(kw_code *c, const fit fitted, kw_id x, int exponent) {
    const struct coefficients *list = &fitted[c->type == KW_F64];
    kw_id sum = num(c, ldexp(list->of[list->count - 1], exponent));
    for (int k = list->count - 2; k >= 0; k--)
        sum = mul_add(c, sum, x, num(c, ldexp(list->of[k], exponent)));
    return sum;
}

static inline kw_id polynomial(kw_code *c, const fit fitted, kw_id x) {
    return scaled_polynomial(c, fitted, x, 0);
}

#endif
