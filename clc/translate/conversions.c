/* Conversions, with their rounding and saturation. DXIL has only those between floats and 32-bit
 * integers, in one rounding each; the others are done on the bits. */
#include "translate/translator.h"

/* Rounds a magnitude whose lost bits are at the top of `rest`. */
static ir_value *rounded(ir_program *ir, ir_value *kept, ir_value *rest, ir_value *is_negative,
                         SpvFPRoundingMode mode) {
    if (mode == SpvFPRoundingModeRTZ) return kept;
    ir_value *up;
    if (mode == SpvFPRoundingModeRTE) {
        ir_value *weight = ir_binary(ir, IR_OR, rest, ir_with(ir, IR_AND, kept, 1));
        up = ir_binary(ir, IR_ULT, ir_word(ir, 0x80000000), weight);
    } else {
        ir_value *outward = mode == SpvFPRoundingModeRTN ? is_negative : ir_not(ir, is_negative);
        up = ir_binary(ir, IR_AND, outward, ir_is_nonzero(ir, rest));
    }
    return ir_binary(ir, IR_ADD, kept, ir_resize(ir, up, 32, false));
}

ir_value *tr_widen_half(ir_program *ir, ir_value *x) {
    if (x->bits != 16) return x;
    ir_value *word = ir_low(ir, x), *magnitude = ir_with(ir, IR_AND, word, 0x7FFF);
    ir_value *bias = ir_select(ir, ir_with(ir, IR_ULT, magnitude, 0x7C00), ir_word(ir, 112 << 23),
                               ir_word(ir, 224 << 23));
    ir_value *large = ir_binary(ir, IR_ADD, ir_with(ir, IR_SHL, magnitude, 13), bias);
    ir_value *small =
        ir_binary(ir, IR_FMUL, ir_unary(ir, IR_U2F, magnitude), ir_float(ir, 0x1p-24F));
    ir_value *sign = ir_with(ir, IR_SHL, ir_with(ir, IR_AND, word, 0x8000), 16);
    return ir_binary(ir, IR_OR, sign,
                     ir_select(ir, ir_with(ir, IR_ULT, magnitude, 0x400), small, large));
}

static ir_value *to_half(ir_program *ir, ir_value *x, SpvFPRoundingMode mode) {
    ir_value *magnitude = tr_magnitude(ir, x), *exponent = ir_with(ir, IR_SHR, magnitude, 23);
    /* Below 2^-14 the leading bit is written out, and more bits are lost. */
    ir_value *is_small = ir_with(ir, IR_ULT, exponent, 113);
    ir_value *lead = ir_with(ir, IR_SHL, ir_resize(ir, ir_is_nonzero(ir, exponent), 32, false), 23);
    ir_value *digits =
        ir_select(ir, is_small, ir_binary(ir, IR_OR, ir_with(ir, IR_AND, x, 0x7FFFFF), lead),
                  ir_with(ir, IR_SUB, magnitude, 112 << 23));
    ir_value *lost =
        ir_min(ir, ir_binary(ir, IR_SUB, ir_word(ir, 126), exponent), ir_word(ir, 31), false);
    lost = ir_select(ir, is_small, lost, ir_word(ir, 13));
    /* What is too large rounds as a value just under 65536 does. */
    digits = ir_min(ir, digits, ir_word(ir, (0x7C00 << 13) - 1), false);
    ir_value *rest = ir_binary(ir, IR_SHL, digits, ir_binary(ir, IR_SUB, ir_word(ir, 32), lost));
    ir_value *finite =
        rounded(ir, ir_binary(ir, IR_SHR, digits, lost), rest, ir_is_negative(ir, x), mode);
    ir_value *special = ir_select(ir, tr_is_nan(ir, x), ir_word(ir, 0x7E00), ir_word(ir, 0x7C00));
    ir_value *result = ir_select(ir, ir_with(ir, IR_EQ, exponent, 255), special, finite);
    ir_value *sign = ir_with(ir, IR_AND, ir_with(ir, IR_SHR, x, 16), 0x8000);
    return ir_resize(ir, ir_binary(ir, IR_OR, result, sign), 16, false);
}

static ir_value *needs_doubles(ir_program *ir, uint32_t bits) {
    return ir_make(ir, IR_DOUBLE, bits, 0, 0, NULL);
}

ir_value *tr_resize_float(ir_program *ir, ir_value *x, uint32_t bits, SpvFPRoundingMode mode) {
    if (x->bits == bits) return x;
    x = tr_widen_half(ir, x);
    if (x->bits < 32 || bits < 16) spv_damaged(ir->job, "a float was expected");
    if (x->bits == 64)
        return bits == 32 && mode == SpvFPRoundingModeRTE
                   ? ir_make(ir, IR_FNARROW, 32, 0, IR_ARGS(x))
                   : needs_doubles(ir, bits);
    return bits == 64   ? ir_make(ir, IR_FWIDEN, 64, 0, IR_ARGS(x))
           : bits == 16 ? to_half(ir, x, mode)
                        : x;
}

static ir_value *to_float_by_bits(ir_program *ir, ir_value *x, bool is_signed,
                                  SpvFPRoundingMode mode) {
    ir_value *is_negative = is_signed ? ir_is_negative(ir, x) : ir_constant(ir, 1, 0);
    ir_value *magnitude = ir_negate_if(ir, is_negative, x);
    ir_value *zeros = tr_leading_zeros(ir, magnitude);
    ir_value *top = ir_binary(ir, IR_SHL, magnitude, ir_resize(ir, zeros, x->bits, false));
    if (x->bits == 64) {
        ir_value *sticky = ir_resize(ir, ir_is_nonzero(ir, ir_low(ir, top)), 32, false);
        top = ir_binary(ir, IR_OR, ir_high(ir, top), sticky);
    }
    /* The leading bit adds 1 to the exponent. */
    ir_value *exponent = ir_binary(ir, IR_SUB, ir_word(ir, 125 + x->bits), zeros);
    ir_value *kept =
        ir_binary(ir, IR_ADD, ir_with(ir, IR_SHL, exponent, 23), ir_with(ir, IR_SHR, top, 8));
    kept = rounded(ir, kept, ir_with(ir, IR_SHL, top, 24), is_negative, mode);
    ir_value *sign = ir_with(ir, IR_SHL, ir_resize(ir, is_negative, 32, false), 31);
    return ir_select(ir, ir_is_nonzero(ir, x), ir_binary(ir, IR_OR, kept, sign), ir_word(ir, 0));
}

static ir_value *to_float(ir_program *ir, ir_value *x, bool is_signed, uint32_t bits,
                          SpvFPRoundingMode mode) {
    const ir_op op = is_signed ? IR_S2F : IR_U2F;
    const bool is_plain = mode == SpvFPRoundingModeRTE || x->bits < 32;
    if (bits == 64)
        return is_plain ? ir_unary(ir, op, ir_resize(ir, x, 64, is_signed)) : needs_doubles(ir, 64);
    x = ir_resize(ir, x, x->bits < 32 ? 32 : x->bits, is_signed);
    x = is_plain && x->bits == 32 ? ir_unary(ir, op, x) : to_float_by_bits(ir, x, is_signed, mode);
    return tr_resize_float(ir, x, bits, mode);
}

/* Each half has at most a float's 24 bits, so every step is exact. */
static ir_value *to_long(ir_program *ir, ir_value *x) {
    ir_value *magnitude = tr_magnitude(ir, x);
    ir_value *high =
        ir_unary(ir, IR_CHOP, ir_binary(ir, IR_FMUL, magnitude, ir_float(ir, 0x1p-32F)));
    ir_value *low =
        ir_binary(ir, IR_FSUB, magnitude, ir_binary(ir, IR_FMUL, high, ir_float(ir, 0x1p32F)));
    return ir_negate_if(ir, ir_is_negative(ir, x),
                        ir_pack(ir, ir_unary(ir, IR_F2U, low), ir_unary(ir, IR_F2U, high)));
}

static ir_value *to_integer(ir_program *ir, ir_value *x, bool is_signed, uint32_t bits,
                            SpvFPRoundingMode mode, bool saturates) {
    const ir_op op = is_signed ? IR_F2S : IR_F2U;
    x = tr_widen_half(ir, x);
    if (mode != SpvFPRoundingModeRTZ)
        x = ir_unary(ir,
                     mode == SpvFPRoundingModeRTE   ? IR_RINT
                     : mode == SpvFPRoundingModeRTP ? IR_CEIL
                                                    : IR_FLOOR,
                     x);
    if (x->bits == 64 && saturates) return needs_doubles(ir, bits);
    ir_value *result = x->bits == 32 && bits == 64 ? to_long(ir, x) : ir_unary(ir, op, x);
    result = ir_resize(ir, result, bits, false);
    if (!saturates) return result;
    const uint32_t limit = (127 + bits - is_signed) << 23; /* the first power of two too large */
    const uint64_t least = is_signed ? ir_sign_bit(bits) : 0;
    ir_value *is_high = ir_binary(ir, IR_FLE, ir_word(ir, limit), x);
    ir_value *is_low = ir_with(ir, IR_FLE, x, is_signed ? limit | 0x80000000 : 0);
    result = ir_select(ir, is_high, ir_constant(ir, bits, ~least), result);
    result = ir_select(ir, is_low, ir_constant(ir, bits, least), result);
    return ir_select(ir, tr_is_nan(ir, x), ir_constant(ir, bits, 0), result);
}

static ir_value *saturated(ir_program *ir, ir_value *x, bool from_signed, uint32_t bits,
                           bool to_signed) {
    const uint64_t most = ir_ones(bits - to_signed);
    if (from_signed && (!to_signed || bits < x->bits))
        x = ir_max(ir, x, ir_constant(ir, x->bits, to_signed ? ~most : 0), true);
    if (most < ir_ones(x->bits - from_signed))
        x = ir_min(ir, x, ir_constant(ir, x->bits, most), from_signed);
    return ir_resize(ir, x, bits, from_signed);
}

static ir_value *converted(ir_program *ir, SpvOp code, const spv_id *about, ir_value *x,
                           uint32_t bits) {
    const bool saturates = about->flags & SPV_SATURATED, is_rounded = about->flags & SPV_ROUNDED;
    const SpvFPRoundingMode mode = is_rounded ? about->rounding : SpvFPRoundingModeRTE;
    switch (code) {
    case SpvOpConvertFToU:
    case SpvOpConvertFToS:
        return to_integer(ir, x, code == SpvOpConvertFToS, bits,
                          is_rounded ? mode : SpvFPRoundingModeRTZ, saturates);
    case SpvOpConvertSToF:
    case SpvOpConvertUToF: return to_float(ir, x, code == SpvOpConvertSToF, bits, mode);
    case SpvOpFConvert: return tr_resize_float(ir, x, bits, mode);
    case SpvOpSatConvertSToU: return saturated(ir, x, true, bits, false);
    case SpvOpSatConvertUToS: return saturated(ir, x, false, bits, true);
    default: {
        const bool is_signed = code == SpvOpSConvert;
        return saturates ? saturated(ir, x, is_signed, bits, is_signed)
                         : ir_resize(ir, x, bits, is_signed);
    }
    }
}

lanes tr_conversion(translator *t, const spv_op *op) {
    const lanes from = tr_operand(t, op, 0), result = tr_new_lanes(t, from.count);
    const uint32_t bits = tr_result_type(t, op)->bits;
    if (bits < 8) spv_damaged(t->job, "a conversion does not give a number");
    for (uint32_t i = 0; i < from.count; i++)
        result.at[i] = converted(t->ir, op->code, tr_about(t, op->result), from.at[i], bits);
    return result;
}
