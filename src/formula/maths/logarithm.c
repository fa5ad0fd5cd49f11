/* Logarithms and powers. With x = 2^k (1 + f) and s = f / (2 + f),
 *
 *     ln(x) = k ln(2) + 2s + s^3 (2/3 + s^2 tail(s^2)) */
#include "formula/maths/maths.h"
#include "formula/maths/notation.h"

/* For 1 + f between the roots of 1/2 and 2. It is closer than log needs, for pow. */
static fit tail = {
    {3, {0.400001526, 0.285470337, 0.234211102}},
    {7,
     {0.4000000000000229, 0.28571428570082563, 0.22222222523096977, 0.18181784078249358,
      0.1538677111294245, 0.13256486558931235, 0.1319949143691518}}};

typedef struct split {
    kw_id k, f;
} split;

/* Of a positive normal number. */
static split split_normal(kw_code *c, kw_id x) {
    const int bits = fraction_bits(c);
    const kw_id lowest = num(c, sqrt(0.5));
    const kw_id moved = bit_add(c, x, bit_sub(c, num(c, 1), lowest));
    const kw_id field = kw_code_make(c, KW_OP_SHIFT_RIGHT, moved, 0, 0, (uint64_t)bits);
    const kw_id m = bit_add(c, bit_and(c, moved, raw(c, ((uint64_t)1 << bits) - 1)), lowest);
    return (split){sub(c, bit_add(c, field, rounder(c, 0)), rounder(c, exponent_bias(c))),
                   sub(c, m, num(c, 1))};
}

static double least_normal(const kw_code *c) {
    return pick(c, 0x1p-126, 0x1p-1022);
}

static split split_positive(kw_code *c, kw_id x) {
    const kw_id is_small = less(c, x, num(c, least_normal(c)));
    const split parts = split_normal(c, choose(c, is_small, mul(c, x, num(c, 0x1p60)), x));
    return (split){choose(c, is_small, sub(c, parts.k, num(c, 60)), parts.k), parts.f};
}

/* `usual` if x is positive and finite, and else what every logarithm of x is. */
static kw_id unless_special(kw_code *c, kw_id x, kw_id usual) {
    const kw_id zero = num(c, 0);
    const kw_id low = choose(c, equal(c, x, zero), num(c, -INFINITY), num(c, NAN));
    const kw_id high = choose(c, less(c, x, num(c, INFINITY)), usual, x);
    return choose(c, less(c, zero, x), high, low);
}

typedef enum { BASE_E, BASE_2, BASE_10 } base;

/* ln(1 + f) comes as f less a correction, since 2s = f - sf. */
static kw_id log_of_split(kw_code *c, split x, base which) {
    const kw_id s = divide(c, x.f, add(c, x.f, num(c, 2)));
    const kw_id z = mul(c, s, s);
    const kw_id series = mul_add(c, z, polynomial(c, tail, z), num(c, 2.0 / 3));
    const kw_id ln = neg_mul_add(c, s, neg_mul_add(c, z, series, x.f), x.f);
    if (which == BASE_2) return mul_add(c, ln, num(c, KW_LOG2_E), x.k);
    if (which == BASE_E) {
        const twofold step = twofold_constant(c, KW_LN_2, KW_LN_2_REST);
        return mul_add(c, x.k, step.high, mul_add(c, x.k, step.low, ln));
    }
    const twofold step = twofold_constant(c, KW_LOG10_2, KW_LOG10_2_REST);
    return mul_add(c, x.k, step.high, mul_add(c, ln, num(c, KW_LOG10_E), mul(c, x.k, step.low)));
}

static kw_id logarithm(kw_code *c, kw_id x, base which) {
    const kw_id usual = log_of_split(c, split_normal(c, x), which);
    const double most = pick(c, 0x1.fffffep127, 0x1.fffffffffffffp1023);
    const kw_id is_rare = unequal(c, x, at_most(c, at_least(c, x, least_normal(c)), most));
    kw_code_open_rare(c, is_rare);
    const kw_id rare = unless_special(c, x, log_of_split(c, split_positive(c, x), which));
    return kw_code_close_rare(c, is_rare, rare, usual);
}

kw_id kw_expand_log(kw_code *c, kw_id x) {
    return logarithm(c, x, BASE_E);
}

kw_id kw_expand_log2(kw_code *c, kw_id x) {
    return logarithm(c, x, BASE_2);
}

kw_id kw_expand_log10(kw_code *c, kw_id x) {
    return logarithm(c, x, BASE_10);
}

/* What u = 1 + x lost in rounding comes back through the slope. */
kw_id kw_expand_log1p(kw_code *c, kw_id x) {
    const kw_id one = num(c, 1);
    const kw_id u = add(c, x, one);
    const kw_id ln = log_of_split(c, split_normal(c, u), BASE_E);
    const kw_id corrected = add(c, ln, divide(c, sub(c, x, sub(c, u, one)), u));
    return choose(c, equal(c, u, one), x, unless_special(c, u, corrected));
}

/* ---- Powers ---- */

static twofold twofold_product(kw_code *c, twofold a, twofold b) {
    const kw_id high = mul(c, a.high, b.high);
    const kw_id lost = mul_add(c, a.high, b.high, neg(c, high));
    return (twofold){high, mul_add(c, a.high, b.low, mul_add(c, a.low, b.high, lost))};
}

/* a is 0, or the larger. */
static twofold twofold_sum(kw_code *c, twofold a, twofold b) {
    const kw_id high = add(c, a.high, b.high);
    const kw_id lost = add(c, sub(c, a.high, high), b.high);
    return (twofold){high, add(c, lost, add(c, a.low, b.low))};
}

/* About ten bits more than the type has, which is what the exponential can magnify. */
static twofold precise_log(kw_code *c, split x) {
    const kw_id two = num(c, 2);
    const kw_id divisor = add(c, x.f, two);
    const kw_id divisor_low = sub(c, x.f, sub(c, divisor, two));
    const kw_id inverse = divide(c, num(c, 1), divisor);
    const kw_id quotient = mul(c, x.f, inverse);
    const kw_id left =
        neg_mul_add(c, quotient, divisor_low, neg_mul_add(c, quotient, divisor, x.f));
    const twofold s = {quotient, mul(c, left, inverse)};

    const twofold z = twofold_product(c, s, s);
    const twofold two_thirds = twofold_constant(c, 2.0 / 3, 0x1p-53 / 3);
    const kw_id rest = polynomial(c, tail, z.high);
    const kw_id series = mul_add(c, z.high, rest, two_thirds.high);
    const kw_id lost = mul_add(c, z.high, rest, sub(c, two_thirds.high, series));
    const twofold cubic =
        twofold_product(c, twofold_product(c, z, s),
                        (twofold){series, mul_add(c, z.low, rest, add(c, lost, two_thirds.low))});

    const twofold linear = {add(c, s.high, s.high), add(c, s.low, s.low)};
    const twofold whole =
        twofold_product(c, (twofold){x.k, num(c, 0)}, twofold_constant(c, KW_LN_2, KW_LN_2_REST));
    return twofold_sum(c, whole, twofold_sum(c, linear, cubic));
}

kw_id kw_expand_pow(kw_code *c, kw_id x, kw_id y) {
    const kw_id zero = num(c, 0);
    const kw_id one = num(c, 1);
    const kw_id size = magnitude(c, x);
    twofold ln = precise_log(c, split_positive(c, size));
    ln.high = unless_special(c, size, ln.high);
    const twofold exponent = twofold_product(c, ln, (twofold){y, zero});
    kw_id power = kw_expand_exp_of_sum(c, exponent.high, exponent.low);
    power = choose(c, either(c, equal(c, size, one), equal(c, y, zero)), one, power);

    const kw_id half = mul(c, y, num(c, 0.5));
    const kw_id is_odd = both(c, equal(c, nearest(c, y), y), unequal(c, nearest(c, half), half));
    const kw_id is_complex = both(c, unequal(c, nearest(c, y), y),
                                  both(c, less(c, x, zero), less(c, num(c, -INFINITY), x)));
    return choose(c, is_complex, num(c, NAN), choose(c, is_odd, flip_sign(c, power, x), power));
}
