/* The float functions that libclc leaves to the device. */
#include "translate/translator.h"

static ir_value *with_sign_of(ir_program *ir, ir_value *x, ir_value *sign) {
    return ir_binary(ir, IR_OR, tr_magnitude(ir, x),
                     ir_with(ir, IR_AND, sign, ir_sign_bit(sign->bits)));
}

/* Halves go away from 0. Adding a half first would round 0.49999997 up. */
static ir_value *round_away(ir_program *ir, ir_value *x) {
    ir_value *size = tr_magnitude(ir, x), *whole = ir_unary(ir, IR_FLOOR, size);
    ir_value *is_up =
        ir_binary(ir, IR_FLE, ir_float(ir, 0.5F), ir_binary(ir, IR_FSUB, size, whole));
    ir_value *next = ir_binary(ir, IR_FADD, whole, ir_float(ir, 1));
    return with_sign_of(ir, ir_select(ir, is_up, next, whole), x);
}

/* Floats in order, as signed integers; both zeros are 0. */
static ir_value *rank_of(ir_program *ir, ir_value *x) {
    return ir_negate_if(ir, ir_is_negative(ir, x), tr_magnitude(ir, x));
}

static ir_value *next_after(ir_program *ir, ir_value *x, ir_value *toward) {
    ir_value *from = rank_of(ir, x), *to = rank_of(ir, toward);
    ir_value *is_inward =
        ir_binary(ir, IR_EQ, ir_binary(ir, IR_SLT, from, to), ir_is_negative(ir, x));
    ir_value *next =
        ir_binary(ir, IR_ADD, x, ir_negate_if(ir, is_inward, ir_constant(ir, x->bits, 1)));
    next = ir_select(ir, ir_is_nonzero(ir, from), next,
                     with_sign_of(ir, ir_constant(ir, x->bits, 1), toward));
    next = ir_select(ir, ir_binary(ir, IR_EQ, from, to), toward, next);
    next = ir_select(ir, tr_is_nan(ir, toward), toward, next);
    return ir_select(ir, tr_is_nan(ir, x), x, next);
}

static ir_value *by_magnitude(ir_program *ir, ir_op op, ir_value *a, ir_value *b) {
    ir_value *size_a = tr_magnitude(ir, a), *size_b = tr_magnitude(ir, b);
    ir_value *result = ir_binary(ir, op, a, b);
    result = ir_select(ir, ir_binary(ir, IR_FLT, size_a, size_b), op == IR_FMAX ? b : a, result);
    return ir_select(ir, ir_binary(ir, IR_FLT, size_b, size_a), op == IR_FMAX ? a : b, result);
}

static ir_value *scaled(ir_program *ir, ir_value *x, float factor) {
    return ir_binary(ir, IR_FMUL, x, ir_float(ir, factor));
}

/* libclc's is exp(lgamma(x)), which is out by hundreds of units in the last place. Here x is
 * brought to within 1/2 of 1 by exact steps, whose product is taken in a loop. */
static ir_value *gamma_of(ir_program *ir, ir_value *x) {
    /* Of 1 / gamma(1 + z), from its Taylor series (Abramowitz and Stegun, 6.1.34). */
    static const float TERMS[] = {-2.01348548e-5F, 1.28050282e-4F, -2.15241674e-4F,
                                  -1.16516759e-3F, 7.21894325e-3F, -9.62197153e-3F,
                                  -4.21977346e-2F, 1.66538611e-1F, -4.20026350e-2F,
                                  -6.55878072e-1F, 5.77215665e-1F, 1};
    ir_value *one = ir_float(ir, 1), *whole = ir_unary(ir, IR_RINT, x);
    ir_value *z = ir_binary(ir, IR_FSUB, x, whole), *series = ir_word(ir, 0);
    for (uint32_t i = 0; i < CLC_COUNT(TERMS); i++)
        series = ir_binary(ir, IR_FADD, ir_binary(ir, IR_FMUL, series, z), ir_float(ir, TERMS[i]));

    /* Above 1 the factors are z + 1 to x - 1, and below they are x to z. Past 44 of them the result
     * has left a float's range, and the product starts small so that it does not leave it sooner.
     */
    ir_value *is_below = ir_binary(ir, IR_FLT, whole, one);
    ir_value *count = ir_binary(ir, IR_FMIN, tr_magnitude(ir, ir_binary(ir, IR_FSUB, whole, one)),
                                ir_float(ir, 44));
    ir_value *step = ir_select(ir, is_below, ir_float(ir, -1), one);
    ir_value *scale =
        ir_select(ir, ir_binary(ir, IR_FLT, count, ir_float(ir, 20)), one, ir_float(ir, 0x1p-64F));
    const uint32_t product = ir_new_slot(ir, 32), factor = ir_new_slot(ir, 32),
                   left = ir_new_slot(ir, 32);
    ir_block *loop = ir_new_block(ir), *done = ir_new_block(ir);
    ir_set(ir, product, scale);
    ir_set(ir, factor, ir_select(ir, is_below, z, ir_binary(ir, IR_FADD, z, one)));
    ir_set(ir, left, ir_unary(ir, IR_F2U, count));
    ir_enter(ir, loop);
    ir_leave_if(ir, ir_with(ir, IR_EQ, ir_get(ir, left), 0), done);
    ir_set(ir, product, ir_binary(ir, IR_FMUL, ir_get(ir, product), ir_get(ir, factor)));
    ir_set(ir, factor, ir_binary(ir, IR_FADD, ir_get(ir, factor), step));
    ir_set(ir, left, ir_with(ir, IR_SUB, ir_get(ir, left), 1));
    ir_jump(ir, loop);
    ir->block = done;

    ir_value *all = ir_get(ir, product);
    ir_value *above = ir_binary(ir, IR_FDIV, ir_binary(ir, IR_FDIV, all, series), scale);
    ir_value *below = ir_binary(ir, IR_FDIV, scale, ir_binary(ir, IR_FMUL, all, series));
    ir_value *is_pole = ir_binary(ir, IR_AND, ir_binary(ir, IR_FEQ, x, whole), is_below);
    below = ir_select(ir, is_pole, ir_word(ir, 0x7FC00000), below);
    below = ir_select(ir, ir_with(ir, IR_FEQ, x, 0), ir_with(ir, IR_OR, x, 0x7F800000), below);
    return ir_select(ir, ir_with(ir, IR_EQ, x, 0x7F800000), x,
                     ir_select(ir, is_below, below, above));
}

/* Their accuracy is the device's own affair. */
static ir_value *native(ir_program *ir, uint32_t which, ir_value *a, ir_value *b) {
    switch (which) {
    case OpenCLstd_Native_sin: return ir_unary(ir, IR_SIN, a);
    case OpenCLstd_Native_cos: return ir_unary(ir, IR_COS, a);
    case OpenCLstd_Native_tan:
        return ir_binary(ir, IR_FDIV, ir_unary(ir, IR_SIN, a), ir_unary(ir, IR_COS, a));
    case OpenCLstd_Native_exp2: return ir_unary(ir, IR_EXP2, a);
    case OpenCLstd_Native_exp: return ir_unary(ir, IR_EXP2, scaled(ir, a, 1.44269504F));
    case OpenCLstd_Native_exp10: return ir_unary(ir, IR_EXP2, scaled(ir, a, 3.32192809F));
    case OpenCLstd_Native_log2: return ir_unary(ir, IR_LOG2, a);
    case OpenCLstd_Native_log: return scaled(ir, ir_unary(ir, IR_LOG2, a), 0.693147181F);
    case OpenCLstd_Native_log10: return scaled(ir, ir_unary(ir, IR_LOG2, a), 0.301029996F);
    case OpenCLstd_Native_powr:
        return ir_unary(ir, IR_EXP2, ir_binary(ir, IR_FMUL, ir_unary(ir, IR_LOG2, a), b));
    default: return NULL;
    }
}

/* Of floats or doubles. */
static ir_value *computed(ir_program *ir, uint32_t which, ir_value *a, ir_value *b, ir_value *c) {
    switch (which) {
    case OpenCLstd_Ceil: return ir_unary(ir, IR_CEIL, a);
    case OpenCLstd_Floor: return ir_unary(ir, IR_FLOOR, a);
    case OpenCLstd_Trunc: return ir_unary(ir, IR_CHOP, a);
    case OpenCLstd_Rint: return ir_unary(ir, IR_RINT, a);
    case OpenCLstd_Round: return a->bits == 32 ? round_away(ir, a) : NULL;
    case OpenCLstd_Tgamma: return a->bits == 32 ? gamma_of(ir, a) : NULL;
    case OpenCLstd_Fmax:
    case OpenCLstd_FMax_common: return ir_binary(ir, IR_FMAX, a, b);
    case OpenCLstd_Fmin:
    case OpenCLstd_FMin_common: return ir_binary(ir, IR_FMIN, a, b);
    case OpenCLstd_FClamp: return ir_binary(ir, IR_FMIN, ir_binary(ir, IR_FMAX, a, b), c);
    case OpenCLstd_Maxmag: return by_magnitude(ir, IR_FMAX, a, b);
    case OpenCLstd_Minmag: return by_magnitude(ir, IR_FMIN, a, b);
    case OpenCLstd_Fdim:
        return ir_select(ir, ir_binary(ir, IR_FLE, a, b), ir_constant(ir, a->bits, 0),
                         ir_binary(ir, IR_FSUB, a, b));
    case OpenCLstd_Mad: return ir_binary(ir, IR_FADD, ir_binary(ir, IR_FMUL, a, b), c);
    case OpenCLstd_Sqrt:
    case OpenCLstd_Half_sqrt:
    case OpenCLstd_Native_sqrt: return ir_unary(ir, IR_SQRT, a);
    case OpenCLstd_Rsqrt:
    case OpenCLstd_Half_rsqrt:
    case OpenCLstd_Native_rsqrt: return ir_unary(ir, IR_RSQRT, a);
    case OpenCLstd_Half_divide:
    case OpenCLstd_Native_divide: return ir_binary(ir, IR_FDIV, a, b);
    case OpenCLstd_Half_recip:
    case OpenCLstd_Native_recip: return ir_binary(ir, IR_FDIV, ir_float(ir, 1), a);
    default: return native(ir, which, a, b);
    }
}

ir_value *tr_float_builtin(ir_program *ir, uint32_t which, ir_value *const x[3]) {
    switch (which) {
    case OpenCLstd_Fabs: return tr_magnitude(ir, x[0]);
    case OpenCLstd_Copysign: return with_sign_of(ir, x[0], x[1]);
    case OpenCLstd_Nextafter: return next_after(ir, x[0], x[1]);
    case OpenCLstd_Nan: return ir_constant(ir, x[0]->bits, ~ir_sign_bit(x[0]->bits));
    default: break;
    }
    ir_value *wide[3];
    for (int i = 0; i < 3; i++)
        wide[i] = tr_widen_half(ir, x[i]);
    ir_value *result = computed(ir, which, wide[0], wide[1], wide[2]);
    return result ? tr_resize_float(ir, result, x[0]->bits, SpvFPRoundingModeRTE) : NULL;
}
