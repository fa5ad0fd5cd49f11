/* exp and its kin. None has a slow path, as underflow is common in kernel sums. */
#include "formula/maths/maths.h"
#include "formula/maths/notation.h"

/* (e^r - 1 - r) / r^2, for |r| <= ln(2) / 2. */
static fit exp_tail = {
    {5, {0.49999997, 0.166665435, 0.0416671969, 0.0083665261, 0.00138827669}},
    {10,
     {0.5000000000000006, 0.1666666666666659, 0.04166666666657689, 0.008333333333388588,
      0.001388888893155349, 0.0001984126972116331, 2.4801505264426786e-05, 2.755740556222668e-06,
      2.7626047985672936e-07, 2.50544196900109e-08}}};

/* x = n ln(2) + r, where the low bits of `biased` hold n + `bias`. */
typedef struct reduced {
    kw_id biased, n, r;
} reduced;

static reduced reduce(kw_code *c, kw_id x, double bias) {
    const twofold ln_2 = twofold_constant(c, KW_LN_2, KW_LN_2_REST);
    const kw_id biased = mul_add(c, x, num(c, KW_LOG2_E), rounder(c, bias));
    const kw_id n = sub(c, biased, rounder(c, bias));
    return (reduced){biased, n, neg_mul_add(c, n, ln_2.low, neg_mul_add(c, n, ln_2.high, x))};
}

/* The power of two whose exponent field is in the low bits. */
static kw_id power_of_two(kw_code *c, kw_id biased) {
    return shift_left(c, biased, fraction_bits(c));
}

/* 2^n e^r, for a bias of twice the exponent's. 2^n comes in two factors, so that the product
 * overflows and becomes subnormal as it should. */
static kw_id rebuild(kw_code *c, reduced x) {
    const kw_id one = num(c, 1);
    const kw_id small = mul_add(c, mul_add(c, polynomial(c, exp_tail, x.r), x.r, one), x.r, one);
    const kw_id half = mul_add(c, x.n, num(c, 0.5), rounder(c, exponent_bias(c)));
    const kw_id halfway = mul(c, small, power_of_two(c, half));
    return mul(c, halfway, power_of_two(c, bit_sub(c, x.biased, half)));
}

/* Past these, e^x and e^x / 2 are 0 or infinite. */
static kw_id clamp(kw_code *c, kw_id x) {
    return at_most(c, at_least(c, x, pick(c, -105, -746)), pick(c, 89.5, 710.6));
}

kw_id kw_expand_exp_of_sum(kw_code *c, kw_id x, kw_id rest) {
    const kw_id clamped = clamp(c, x);
    reduced parts = reduce(c, clamped, 2 * exponent_bias(c));
    if (rest) parts.r = add(c, parts.r, choose(c, equal(c, clamped, x), rest, num(c, 0)));
    return rebuild(c, parts);
}

/* The same bits in five steps fewer, for x <= 0. e^r is worked out `lift` binades down, which is
 * exact, so that 2^(n + lift) is normal and one factor is enough. */
static kw_id falling_exp(kw_code *c, kw_id x) {
    const int lift = (int)pick(c, 33, 65);
    const reduced parts = reduce(c, at_least(c, x, pick(c, -105, -746)), exponent_bias(c) + lift);
    const kw_id one = num(c, ldexp(1, -lift));
    const kw_id tail = scaled_polynomial(c, exp_tail, parts.r, -lift);
    const kw_id small = mul_add(c, mul_add(c, tail, parts.r, one), parts.r, one);
    return mul(c, small, power_of_two(c, parts.biased));
}

static bool is_never_positive(const kw_code *c, kw_id x) {
    const kw_node node = c->graph.nodes[x];
    if (node.op == KW_OP_NEG) return c->graph.nodes[node.operands[0]].op == KW_OP_ABS;
    double limit;
    for (int i = 0; i < 2 && node.op == KW_OP_MIN; i++)
        if (kw_code_is_number(c, node.operands[i], &limit) && limit <= 0) return true;
    return false;
}

kw_id kw_expand_exp(kw_code *c, kw_id x) {
    return is_never_positive(c, x) ? falling_exp(c, x) : kw_expand_exp_of_sum(c, x, 0);
}

kw_id kw_expand_exp2(kw_code *c, kw_id x) {
    const kw_id clamped = at_most(c, at_least(c, x, pick(c, -152, -1077)), pick(c, 129, 1025));
    const kw_id biased = add(c, clamped, rounder(c, 2 * exponent_bias(c)));
    const kw_id n = sub(c, biased, rounder(c, 2 * exponent_bias(c)));
    return rebuild(c, (reduced){biased, n, mul(c, sub(c, clamped, n), num(c, KW_LN_2))});
}

kw_id kw_expand_fast_exp2(kw_code *c, kw_id x) {
    /* (2^f - 1) / f, for 0 <= f < 1, in f32 only. */
    static fit rise = {{5, {0.693151295, 0.240164652, 0.0557993725, 0.00901763048, 0.00186690141}}};
    /* At these limits the power of two has the bits of 0 and of infinity. */
    const kw_id clamped = at_most(c, at_least(c, x, -127), 128);
    const kw_id n = rounded_down(c, clamped);
    const kw_id f = sub(c, clamped, n);
    const kw_id small = mul_add(c, polynomial(c, rise, f), f, num(c, 1));
    return mul(c, small, power_of_two(c, add(c, n, rounder(c, exponent_bias(c)))));
}

/* (e^x - 1) / 4, which stays finite. x is at least -40, and clamped above. */
static kw_id quarter_expm1(kw_code *c, kw_id x) {
    const reduced parts = reduce(c, x, exponent_bias(c) - 2);
    const kw_id r = parts.r;
    const kw_id small = mul_add(c, mul(c, r, r), polynomial(c, exp_tail, r), r);
    const kw_id scale = power_of_two(c, parts.biased);
    return mul_add(c, scale, small, sub(c, scale, num(c, 0.25)));
}

/* For a function that starts as x: keeps subnormals and the sign of zero. */
static kw_id unless_tiny(kw_code *c, kw_id x, kw_id result) {
    return choose(c, less(c, magnitude(c, x), num(c, 0x1p-60)), x, result);
}

kw_id kw_expand_expm1(kw_code *c, kw_id x) {
    const kw_id quarter = quarter_expm1(c, at_most(c, at_least(c, x, -40), pick(c, 89, 710)));
    return unless_tiny(c, x, mul(c, quarter, num(c, 4)));
}

/* With E = e^|x| - 1, it is (E + E / (E + 1)) / 2. */
kw_id kw_expand_sinh(kw_code *c, kw_id x) {
    const kw_id quarter = quarter_expm1(c, at_most(c, magnitude(c, x), pick(c, 89.5, 710.6)));
    const kw_id ratio = divide(c, quarter, add(c, quarter, num(c, 0.25)));
    const kw_id size = mul_add(c, quarter, num(c, 2), mul(c, ratio, num(c, 0.5)));
    return unless_tiny(c, x, flip_sign(c, size, x));
}

kw_id kw_expand_cosh(kw_code *c, kw_id x) {
    const kw_id half = rebuild(c, reduce(c, clamp(c, magnitude(c, x)), 2 * exponent_bias(c) - 1));
    return add(c, half, divide(c, num(c, 0.25), half));
}

/* With E = e^-2|x| - 1, it is -E / (E + 2). */
kw_id kw_expand_tanh(kw_code *c, kw_id x) {
    const kw_id quarter = quarter_expm1(c, at_least(c, mul(c, magnitude(c, x), num(c, -2)), -40));
    const kw_id size = divide(c, quarter, sub(c, num(c, -0.5), quarter));
    return unless_tiny(c, x, flip_sign(c, size, x));
}

kw_id kw_expand_sigmoid(kw_code *c, kw_id x) {
    const kw_id e = falling_exp(c, neg(c, magnitude(c, x)));
    return divide(c, choose(c, less(c, x, num(c, 0)), e, num(c, 1)), add(c, e, num(c, 1)));
}

kw_id kw_expand_erf(kw_code *c, kw_id x) {
    /* erf(x) / x - 1 in x^2, for |x| <= 1. */
    static fit near = {{7,
                        {0.128379166, -0.37612626, 0.112835854, -0.0268538129, 0.00518832821,
                         -0.00080101972, 7.85387383e-05}},
                       {12,
                        {0.12837916709551256, -0.3761263890318352, 0.11283791670944185,
                         -0.02686617064311142, 0.005223977606118022, -0.0008548325929292109,
                         0.00012055293576239168, -1.4924712289657493e-05, 1.6447131423707295e-06,
                         -1.6206312662491353e-07, 1.3710975782687348e-08, -7.779460062813116e-10}}};
    /* ln(1 - erf(1 + u)), until erf rounds to 1. */
    static fit far = {{7,
                       {-1.84960556, -2.6389668, -0.84311831, -0.041500669, 0.00989085156,
                        -0.00182613009, 0.00018556483}},
                      {18,
                       {-1.8496055099332482, -2.6389675142347757, -0.8431072563594122,
                        -0.04156109802508628, 0.01003382517916751, -0.001977901216013392,
                        0.00023731643538357276, 2.629632591880595e-05, -2.7198972236075257e-05,
                        9.671378661431511e-06, -2.131943900200278e-06, 2.0481660300445255e-07,
                        5.800826796675722e-08, -3.338969709797867e-08, 8.518287407195707e-09,
                        -1.3190070406162018e-09, 1.1931493120643216e-10, -4.864471082270773e-12}}};
    const kw_id one = num(c, 1);
    const kw_id size = magnitude(c, x);
    const kw_id inside = mul_add(c, x, polynomial(c, near, mul(c, x, x)), x);
    const kw_id u = at_most(c, sub(c, size, one), pick(c, 2.95, 4.95));
    const kw_id tail = rebuild(c, reduce(c, polynomial(c, far, u), 2 * exponent_bias(c)));
    return choose(c, less(c, size, one), inside, flip_sign(c, sub(c, one, tail), x));
}
