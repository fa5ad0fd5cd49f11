/* Integers of 8 and 16 bits live in 32, with zeros above them. */
#include "passes/passes.h"

static bool is_small(uint32_t bits) {
    return bits == 8 || bits == 16;
}

static ir_value *trimmed(ir_program *ir, ir_value *word, uint32_t bits) {
    return is_small(bits) ? ir_with(ir, IR_AND, word, ir_ones(bits)) : word;
}

static ir_value *with_sign(ir_program *ir, ir_value *word, uint32_t bits) {
    if (!is_small(bits)) return word;
    return ir_with(ir, IR_SAR, ir_with(ir, IR_SHL, word, 32 - bits), 32 - bits);
}

static void widen_constants(ir_program *ir, ir_value *value) {
    for (uint32_t i = 0; i < value->count; i++)
        if (ir_is_constant(value->args[i]) && is_small(value->args[i]->bits))
            value->args[i] = ir_word(ir, (uint32_t)value->args[i]->number);
}

/* `mark` holds the width that the first argument had. */
static ir_value *widen(ir_program *ir, ir_value *value, void *state) {
    (void)state;
    const uint32_t from = value->mark, bits = value->bits, wide = is_small(bits) ? 32 : bits;
    if (!is_small(from) && !is_small(bits)) return value;
    widen_constants(ir, value);
    ir_value *a = value->args[0], *b = value->args[value->count - 1];
    switch (value->op) {
    case IR_ZEXT: return ir_resize(ir, a, wide, false);
    case IR_SEXT: return trimmed(ir, ir_resize(ir, with_sign(ir, a, from), wide, true), bits);
    case IR_TRUNC: return trimmed(ir, ir_low(ir, a), bits);
    case IR_SELECT: return ir_select(ir, a, value->args[1], b);
    case IR_SLT:
    case IR_SDIV:
    case IR_SREM: b = with_sign(ir, b, from); /* fall through */
    case IR_SAR: a = with_sign(ir, a, from);  /* fall through */
    case IR_ADD:
    case IR_SUB:
    case IR_MUL:
    case IR_SHL:
    case IR_UDIV:
    case IR_UREM: return trimmed(ir, ir_binary(ir, value->op, a, b), bits);
    default: return ir_binary(ir, value->op, a, b);
    }
}

void ir_widen_small(ir_program *ir) {
    IR_EACH_BLOCK (block, ir)
        IR_EACH (value, block->first)
            value->mark = value->count ? value->args[0]->bits : 0;
    IR_EACH_BLOCK (block, ir)
        IR_EACH (phi, block->phis)
            if (is_small(phi->bits)) {
                phi->bits = 32;
                widen_constants(ir, phi);
            }
    ir_rewrite(ir, widen, NULL);
}
