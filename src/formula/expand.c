#include "formula/expand.h"

#include "formula/maths/maths.h"
#include "formula/maths/notation.h"

static kw_id (*const functions[KW_TERM_COUNT])(kw_code *, kw_id) = {
    [KW_TERM_NEG] = neg,
    [KW_TERM_ABS] = magnitude,
    [KW_TERM_FLOOR] = rounded_down,
    [KW_TERM_ROUND] = nearest,
    [KW_TERM_SQRT] = root,
    [KW_TERM_EXP] = kw_expand_exp,
    [KW_TERM_EXP2] = kw_expand_exp2,
    [KW_TERM_EXPM1] = kw_expand_expm1,
    [KW_TERM_LOG] = kw_expand_log,
    [KW_TERM_LOG2] = kw_expand_log2,
    [KW_TERM_LOG10] = kw_expand_log10,
    [KW_TERM_LOG1P] = kw_expand_log1p,
    [KW_TERM_SIN] = kw_expand_sin,
    [KW_TERM_COS] = kw_expand_cos,
    [KW_TERM_TAN] = kw_expand_tan,
    [KW_TERM_ASIN] = kw_expand_asin,
    [KW_TERM_ACOS] = kw_expand_acos,
    [KW_TERM_ATAN] = kw_expand_atan,
    [KW_TERM_SINH] = kw_expand_sinh,
    [KW_TERM_COSH] = kw_expand_cosh,
    [KW_TERM_TANH] = kw_expand_tanh,
    [KW_TERM_ERF] = kw_expand_erf,
    [KW_TERM_SIGMOID] = kw_expand_sigmoid,
};

static kw_id one_if(kw_code *c, kw_id mask) {
    return choose(c, mask, num(c, 1), num(c, 0));
}

/* A number that was made from a mask gives that mask back. */
static kw_id is_true(kw_code *c, kw_id x) {
    const kw_node node = c->graph.nodes[x];
    if (node.op == KW_OP_SELECT && one_if(c, node.operands[0]) == x) return node.operands[0];
    return unequal(c, x, num(c, 0));
}

/* A choice between the two sides of its own `<` is one primitive. */
static kw_id where(kw_code *c, kw_id mask, kw_id a, kw_id b) {
    const kw_node test = c->graph.nodes[mask];
    if (test.op == KW_OP_LESS && test.operands[0] == a && test.operands[1] == b)
        return kw_code_make(c, KW_OP_MIN, a, b, 0, 0);
    if (test.op == KW_OP_LESS && test.operands[0] == b && test.operands[1] == a)
        return kw_code_make(c, KW_OP_MAX, a, b, 0, 0);
    return choose(c, mask, a, b);
}

static bool is_never_nan(const kw_code *c, kw_id x) {
    double value;
    return kw_code_is_number(c, x, &value) && !isnan(value);
}

/* As fmin and fmax, it passes over a NaN. */
static kw_id extreme(kw_code *c, kw_op op, kw_id a, kw_id b) {
    if (is_never_nan(c, b)) return kw_code_make(c, op, a, b, 0, 1);
    if (is_never_nan(c, a)) return kw_code_make(c, op, b, a, 0, 1);
    return choose(c, equal(c, b, b), kw_code_make(c, op, a, b, 0, 0), a);
}

/* Python's a // b. The quotient may have been rounded up to a whole number, which leaves a
 * remainder of the wrong sign. */
static kw_id floor_quotient(kw_code *c, kw_id a, kw_id b) {
    const kw_id guess = rounded_down(c, divide(c, a, b));
    const kw_id left = flip_sign(c, neg_mul_add(c, guess, b, a), b);
    return choose(c, less(c, left, num(c, 0)), sub(c, guess, num(c, 1)), guess);
}

static kw_id sign(kw_code *c, kw_id x) {
    const kw_id zero = num(c, 0);
    return choose(c, less(c, zero, x), num(c, 1), choose(c, less(c, x, zero), num(c, -1), x));
}

kw_id kw_expand(kw_code *c, kw_term_op op, const kw_id operands[3]) {
    const kw_id a = operands[0];
    const kw_id b = operands[1];
    switch (op) {
    case KW_TERM_ADD: return add(c, a, b);
    case KW_TERM_SUB: return sub(c, a, b);
    case KW_TERM_MUL: return mul(c, a, b);
    case KW_TERM_DIV: return divide(c, a, b);
    case KW_TERM_FLOOR_DIV: return floor_quotient(c, a, b);
    case KW_TERM_MOD: return neg_mul_add(c, floor_quotient(c, a, b), b, a);
    case KW_TERM_LESS: return one_if(c, less(c, a, b));
    case KW_TERM_LESS_EQUAL: return one_if(c, less_equal(c, a, b));
    case KW_TERM_EQUAL: return one_if(c, equal(c, a, b));
    case KW_TERM_NOT_EQUAL: return one_if(c, unequal(c, a, b));
    case KW_TERM_AND: return one_if(c, both(c, is_true(c, a), is_true(c, b)));
    case KW_TERM_OR: return one_if(c, either(c, is_true(c, a), is_true(c, b)));
    case KW_TERM_WHERE: return where(c, is_true(c, a), b, operands[2]);
    case KW_TERM_MIN: return extreme(c, KW_OP_MIN, a, b);
    case KW_TERM_MAX: return extreme(c, KW_OP_MAX, a, b);
    case KW_TERM_FMA: return mul_add(c, a, b, operands[2]);
    case KW_TERM_POW: return kw_expand_pow(c, a, b);
    case KW_TERM_ATAN2: return kw_expand_atan2(c, a, b);
    case KW_TERM_SIGN: return sign(c, a);
    case KW_TERM_CEIL: return neg(c, rounded_down(c, neg(c, a)));
    case KW_TERM_RSQRT: return divide(c, num(c, 1), root(c, a));
    case KW_TERM_FROZEN:
    case KW_TERM_STORED: return a;
    default: return functions[op](c, a);
    }
}
