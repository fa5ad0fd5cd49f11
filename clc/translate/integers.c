/* The integer functions, for any width. */
#include "translate/translator.h"

static ir_value *zeros_of_word(ir_program *ir, ir_value *word) {
    return ir_min(ir, ir_unary(ir, IR_LEADING_ZEROS, word), ir_word(ir, 32), false);
}

ir_value *tr_leading_zeros(ir_program *ir, ir_value *x) {
    ir_value *low = ir_with(ir, IR_ADD, zeros_of_word(ir, ir_low(ir, x)), x->bits - 32U);
    if (x->bits < 64) return low;
    ir_value *high = ir_high(ir, x);
    return ir_select(ir, ir_is_nonzero(ir, high), ir_unary(ir, IR_LEADING_ZEROS, high), low);
}

static ir_value *count_bits(ir_program *ir, ir_value *x) {
    ir_value *count = ir_unary(ir, IR_COUNT_BITS, ir_low(ir, x));
    if (x->bits == 64)
        count = ir_binary(ir, IR_ADD, count, ir_unary(ir, IR_COUNT_BITS, ir_high(ir, x)));
    return ir_resize(ir, count, x->bits, false);
}

/* All ones if `x` is negative, else 0. */
static ir_value *sign_mask(ir_program *ir, ir_value *x) {
    return ir_with(ir, IR_SAR, x, x->bits - 1U);
}

static ir_value *upper_product(ir_program *ir, ir_value *a, ir_value *b, bool is_signed) {
    ir_value *upper = ir_upper_product(ir, a, b);
    if (!is_signed) return upper;
    upper = ir_binary(ir, IR_SUB, upper, ir_binary(ir, IR_AND, sign_mask(ir, a), b));
    return ir_binary(ir, IR_SUB, upper, ir_binary(ir, IR_AND, sign_mask(ir, b), a));
}

/* The end of the signed range on the side of `x`. */
static ir_value *limit_toward(ir_program *ir, ir_value *x) {
    return ir_with(ir, IR_XOR, sign_mask(ir, x), ~ir_sign_bit(x->bits));
}

static ir_value *signed_saturated(ir_program *ir, ir_op op, ir_value *a, ir_value *b) {
    ir_value *result = ir_binary(ir, op, a, b), *differ = ir_binary(ir, IR_XOR, a, b);
    ir_value *can_overflow = op == IR_ADD ? ir_not(ir, differ) : differ;
    ir_value *overflow = ir_binary(ir, IR_AND, can_overflow, ir_binary(ir, IR_XOR, a, result));
    return ir_select(ir, ir_is_negative(ir, overflow), limit_toward(ir, a), result);
}

/* a * b + c, in two halves. */
static ir_value *saturated_product(ir_program *ir, ir_value *const x[3], bool is_signed) {
    ir_value *low = ir_binary(ir, IR_ADD, ir_binary(ir, IR_MUL, x[0], x[1]), x[2]);
    ir_value *carry = ir_resize(ir, ir_binary(ir, IR_ULT, low, x[2]), low->bits, false);
    ir_value *high = ir_binary(ir, IR_ADD, upper_product(ir, x[0], x[1], is_signed), carry);
    if (!is_signed)
        return ir_select(ir, ir_is_nonzero(ir, high), ir_constant(ir, low->bits, UINT64_MAX), low);
    high = ir_binary(ir, IR_ADD, high, sign_mask(ir, x[2]));
    return ir_select(ir, ir_binary(ir, IR_EQ, high, sign_mask(ir, low)), low,
                     limit_toward(ir, high));
}

static ir_value *mean(ir_program *ir, ir_value *a, ir_value *b, bool is_signed, bool rounds_up) {
    ir_value *half = ir_with(ir, is_signed ? IR_SAR : IR_SHR, ir_binary(ir, IR_XOR, a, b), 1);
    return ir_binary(ir, rounds_up ? IR_SUB : IR_ADD,
                     ir_binary(ir, rounds_up ? IR_OR : IR_AND, a, b), half);
}

static ir_value *rotated(ir_program *ir, ir_value *a, ir_value *by) {
    ir_value *left = ir_binary(ir, IR_SHL, a, ir_with(ir, IR_AND, by, a->bits - 1U));
    ir_value *back = ir_with(ir, IR_AND, ir_negate(ir, by), a->bits - 1U);
    return ir_binary(ir, IR_OR, left, ir_binary(ir, IR_SHR, a, back));
}

static ir_value *gap(ir_program *ir, ir_value *a, ir_value *b, ir_op less) {
    return ir_negate_if(ir, ir_binary(ir, less, a, b), ir_binary(ir, IR_SUB, a, b));
}

ir_value *tr_integer_builtin(ir_program *ir, uint32_t which, ir_value *const x[3]) {
    ir_value *a = x[0], *b = x[1], *c = x[2];
    switch (which) {
    case OpenCLstd_UAbs: return a;
    case OpenCLstd_SAbs: return ir_negate_if(ir, ir_is_negative(ir, a), a);
    case OpenCLstd_SAbs_diff: return gap(ir, a, b, IR_SLT);
    case OpenCLstd_UAbs_diff: return gap(ir, a, b, IR_ULT);
    case OpenCLstd_SAdd_sat: return signed_saturated(ir, IR_ADD, a, b);
    case OpenCLstd_SSub_sat: return signed_saturated(ir, IR_SUB, a, b);
    case OpenCLstd_UAdd_sat: return ir_binary(ir, IR_ADD, ir_min(ir, a, ir_not(ir, b), false), b);
    case OpenCLstd_USub_sat: return ir_binary(ir, IR_SUB, ir_max(ir, a, b, false), b);
    case OpenCLstd_SHadd:
    case OpenCLstd_UHadd: return mean(ir, a, b, which == OpenCLstd_SHadd, false);
    case OpenCLstd_SRhadd:
    case OpenCLstd_URhadd: return mean(ir, a, b, which == OpenCLstd_SRhadd, true);
    case OpenCLstd_SMin:
    case OpenCLstd_UMin: return ir_min(ir, a, b, which == OpenCLstd_SMin);
    case OpenCLstd_SMax:
    case OpenCLstd_UMax: return ir_max(ir, a, b, which == OpenCLstd_SMax);
    case OpenCLstd_SClamp: return ir_min(ir, ir_max(ir, a, b, true), c, true);
    case OpenCLstd_UClamp: return ir_min(ir, ir_max(ir, a, b, false), c, false);
    case OpenCLstd_Clz: return ir_resize(ir, tr_leading_zeros(ir, a), a->bits, false);
    case OpenCLstd_Ctz:
        return count_bits(ir, ir_not(ir, ir_binary(ir, IR_OR, a, ir_negate(ir, a))));
    case OpenCLstd_Popcount: return count_bits(ir, a);
    case OpenCLstd_SMul_hi:
    case OpenCLstd_UMul_hi: return upper_product(ir, a, b, which == OpenCLstd_SMul_hi);
    case OpenCLstd_SMad_hi:
    case OpenCLstd_UMad_hi:
        return ir_binary(ir, IR_ADD, upper_product(ir, a, b, which == OpenCLstd_SMad_hi), c);
    case OpenCLstd_SMad_sat:
    case OpenCLstd_UMad_sat: return saturated_product(ir, x, which == OpenCLstd_SMad_sat);
    case OpenCLstd_SMul24:
    case OpenCLstd_UMul24: return ir_binary(ir, IR_MUL, a, b);
    case OpenCLstd_SMad24:
    case OpenCLstd_UMad24: return ir_binary(ir, IR_ADD, ir_binary(ir, IR_MUL, a, b), c);
    case OpenCLstd_Rotate: return rotated(ir, a, b);
    case OpenCLstd_S_Upsample:
    case OpenCLstd_U_Upsample:
        return a->bits < 64 && a->bits > 1 ? ir_join(ir, 2 * a->bits, IR_ARGS(b, a)) : NULL;
    case OpenCLstd_Bitselect:
        return ir_binary(ir, IR_XOR, a, ir_binary(ir, IR_AND, ir_binary(ir, IR_XOR, a, b), c));
    default: return NULL;
    }
}
