/* Instructions that work lane by lane. Halves are worked on as floats, and rounded back. */
#include "translate/translator.h"

enum { SWAPPED = 1, NEGATED = 2 };

static const struct {
    SpvOp code;
    ir_op op;
    int form;
} BINARY[] = {
    {SpvOpIAdd, IR_ADD, 0},
    {SpvOpISub, IR_SUB, 0},
    {SpvOpIMul, IR_MUL, 0},
    {SpvOpUDiv, IR_UDIV, 0},
    {SpvOpSDiv, IR_SDIV, 0},
    {SpvOpUMod, IR_UREM, 0},
    {SpvOpSRem, IR_SREM, 0},
    {SpvOpShiftLeftLogical, IR_SHL, 0},
    {SpvOpShiftRightLogical, IR_SHR, 0},
    {SpvOpShiftRightArithmetic, IR_SAR, 0},
    {SpvOpBitwiseAnd, IR_AND, 0},
    {SpvOpBitwiseOr, IR_OR, 0},
    {SpvOpBitwiseXor, IR_XOR, 0},
    {SpvOpLogicalAnd, IR_AND, 0},
    {SpvOpLogicalOr, IR_OR, 0},
    {SpvOpLogicalNotEqual, IR_XOR, 0},
    {SpvOpLogicalEqual, IR_XOR, NEGATED},
    {SpvOpIEqual, IR_EQ, 0},
    {SpvOpINotEqual, IR_EQ, NEGATED},
    {SpvOpULessThan, IR_ULT, 0},
    {SpvOpUGreaterThan, IR_ULT, SWAPPED},
    {SpvOpUGreaterThanEqual, IR_ULT, NEGATED},
    {SpvOpULessThanEqual, IR_ULT, SWAPPED | NEGATED},
    {SpvOpSLessThan, IR_SLT, 0},
    {SpvOpSGreaterThan, IR_SLT, SWAPPED},
    {SpvOpSGreaterThanEqual, IR_SLT, NEGATED},
    {SpvOpSLessThanEqual, IR_SLT, SWAPPED | NEGATED},
    {SpvOpFAdd, IR_FADD, 0},
    {SpvOpFSub, IR_FSUB, 0},
    {SpvOpFMul, IR_FMUL, 0},
    {SpvOpVectorTimesScalar, IR_FMUL, 0},
    {SpvOpFDiv, IR_FDIV, 0},
    {SpvOpFOrdEqual, IR_FEQ, 0},
    {SpvOpFUnordNotEqual, IR_FEQ, NEGATED},
    {SpvOpFOrdLessThan, IR_FLT, 0},
    {SpvOpFOrdGreaterThan, IR_FLT, SWAPPED},
    {SpvOpFUnordGreaterThanEqual, IR_FLT, NEGATED},
    {SpvOpFUnordLessThanEqual, IR_FLT, SWAPPED | NEGATED},
    {SpvOpFOrdLessThanEqual, IR_FLE, 0},
    {SpvOpFOrdGreaterThanEqual, IR_FLE, SWAPPED},
    {SpvOpFUnordGreaterThan, IR_FLE, NEGATED},
    {SpvOpFUnordLessThan, IR_FLE, SWAPPED | NEGATED},
};

ir_value *tr_magnitude(ir_program *ir, ir_value *x) {
    return ir_with(ir, IR_AND, x, ~ir_sign_bit(x->bits));
}

static uint64_t least_normal(const ir_value *x) {
    return (uint64_t)1 << (x->bits == 16 ? 10 : x->bits == 32 ? 23 : 52);
}

static uint64_t infinity(const ir_value *x) {
    return ir_sign_bit(x->bits) - least_normal(x);
}

/* By the bits, which no driver can optimise away. */
ir_value *tr_is_nan(ir_program *ir, ir_value *x) {
    return ir_not(ir, ir_with(ir, IR_ULT, tr_magnitude(ir, x), infinity(x) + 1));
}

static ir_value *apply(ir_program *ir, ir_op op, ir_value *a, ir_value *b) {
    if (op >= IR_SHL && op <= IR_SAR) b = ir_resize(ir, b, a->bits, false);
    if (op < IR_FADD) return ir_binary(ir, op, a, b);
    ir_value *wide = tr_widen_half(ir, a);
    wide = ir_binary(ir, op, wide, tr_widen_half(ir, b));
    return wide->bits == 1 ? wide : tr_resize_float(ir, wide, a->bits, SpvFPRoundingModeRTE);
}

static ir_value *modulo(ir_program *ir, ir_value *a, ir_value *b) {
    ir_value *rest = ir_binary(ir, IR_SREM, a, b);
    ir_value *differ = ir_is_negative(ir, ir_binary(ir, IR_XOR, rest, b));
    ir_value *wraps = ir_binary(ir, IR_AND, differ, ir_is_nonzero(ir, rest));
    return ir_select(ir, wraps, ir_binary(ir, IR_ADD, rest, b), rest);
}

static ir_value *is_normal(ir_program *ir, ir_value *x) {
    ir_value *above = ir_with(ir, IR_SUB, tr_magnitude(ir, x), least_normal(x));
    return ir_with(ir, IR_ULT, above, infinity(x) - least_normal(x));
}

static ir_value *lane_of(ir_program *ir, SpvOp code, ir_value *a, ir_value *b) {
    for (uint32_t i = 0; i < CLC_COUNT(BINARY); i++) {
        if (BINARY[i].code != code) continue;
        const bool swaps = BINARY[i].form & SWAPPED;
        ir_value *result = apply(ir, BINARY[i].op, swaps ? b : a, swaps ? a : b);
        return BINARY[i].form & NEGATED ? ir_not(ir, result) : result;
    }
    switch (code) {
    case SpvOpNot:
    case SpvOpLogicalNot: return ir_not(ir, a);
    case SpvOpSNegate: return ir_negate(ir, a);
    case SpvOpFNegate: return ir_with(ir, IR_XOR, a, ir_sign_bit(a->bits));
    case SpvOpSMod: return modulo(ir, a, b);
    case SpvOpBitCount: return tr_integer_builtin(ir, OpenCLstd_Popcount, (ir_value *[]){a, a, a});
    case SpvOpSignBitSet: return ir_is_negative(ir, a);
    case SpvOpIsNan: return tr_is_nan(ir, a);
    case SpvOpIsInf: return ir_with(ir, IR_EQ, tr_magnitude(ir, a), infinity(a));
    case SpvOpIsFinite: return ir_with(ir, IR_ULT, tr_magnitude(ir, a), infinity(a));
    case SpvOpIsNormal: return is_normal(ir, a);
    case SpvOpUnordered: return ir_binary(ir, IR_OR, tr_is_nan(ir, a), tr_is_nan(ir, b));
    case SpvOpOrdered: return ir_not(ir, lane_of(ir, SpvOpUnordered, a, b));
    case SpvOpLessOrGreater:
    case SpvOpFOrdNotEqual:
        return ir_binary(ir, IR_OR, apply(ir, IR_FLT, a, b), apply(ir, IR_FLT, b, a));
    case SpvOpFUnordEqual: return ir_not(ir, lane_of(ir, SpvOpFOrdNotEqual, a, b));
    default: return NULL;
    }
}

lanes tr_arithmetic(translator *t, const spv_op *op) {
    const char *what = "the SPIR-V instruction with opcode %d";
    if (!op->type || op->code < SpvOpSNegate || op->code > SpvOpBitCount)
        tr_refuse(t, clc_format(t->job, what, op->code));
    const lanes a = tr_operand(t, op, 0), b = tr_operand(t, op, op->count > 1);
    const lanes result = tr_new_lanes(t, a.count);
    for (uint32_t i = 0; i < a.count; i++)
        if (!(result.at[i] = lane_of(t->ir, op->code, a.at[i], tr_lane(t, b, b.count > 1 ? i : 0))))
            tr_refuse(t, clc_format(t->job, what, op->code));
    return result;
}

lanes tr_dot(translator *t, const spv_op *op) {
    const lanes a = tr_operand(t, op, 0), b = tr_operand(t, op, 1);
    ir_value *sum = apply(t->ir, IR_FMUL, tr_lane(t, a, 0), tr_lane(t, b, 0));
    for (uint32_t i = 1; i < a.count; i++)
        sum = apply(t->ir, IR_FADD, sum, apply(t->ir, IR_FMUL, a.at[i], tr_lane(t, b, i)));
    return tr_scalar(t, sum);
}

lanes tr_any_or_all(translator *t, const spv_op *op) {
    const lanes flags = tr_operand(t, op, 0);
    ir_value *result = tr_lane(t, flags, 0);
    for (uint32_t i = 1; i < flags.count; i++)
        result = ir_binary(t->ir, op->code == SpvOpAny ? IR_OR : IR_AND, result, flags.at[i]);
    return tr_scalar(t, result);
}
