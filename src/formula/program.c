#include "formula/program.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const kw_op_traits kw_ops[KW_OP_COUNT] = {
    [KW_OP_CONSTANT] = {"constant", 0, false},
    [KW_OP_SCALAR] = {"scalar", 0, false},
    [KW_OP_INPUT] = {"input", 0, false},
    [KW_OP_COLUMN] = {"column", 0, false},
    [KW_OP_FOLD] = {"fold", 0, false},
    [KW_OP_LOOKUP] = {"lookup", 1, false},
    [KW_OP_NEG] = {"neg", 1, false},
    [KW_OP_ABS] = {"abs", 1, false},
    [KW_OP_ADD] = {"add", 2, false},
    [KW_OP_SUB] = {"sub", 2, false},
    [KW_OP_MUL] = {"mul", 2, false},
    [KW_OP_DIV] = {"div", 2, false},
    [KW_OP_FMA] = {"fma", 3, false},
    [KW_OP_FNMA] = {"fnma", 3, false},
    [KW_OP_SQRT] = {"sqrt", 1, false},
    [KW_OP_ROUND] = {"round", 1, false},
    [KW_OP_FLOOR] = {"floor", 1, false},
    [KW_OP_MIN] = {"min", 2, false},
    [KW_OP_MAX] = {"max", 2, false},
    [KW_OP_FAST_EXP2] = {"fast_exp2", 1, false},
    [KW_OP_AND] = {"and", 2, false},
    [KW_OP_OR] = {"or", 2, false},
    [KW_OP_XOR] = {"xor", 2, false},
    [KW_OP_INTEGER_ADD] = {"integer_add", 2, false},
    [KW_OP_INTEGER_SUB] = {"integer_sub", 2, false},
    [KW_OP_SHIFT_LEFT] = {"shift_left", 1, false},
    [KW_OP_SHIFT_RIGHT] = {"shift_right", 1, false},
    [KW_OP_LESS] = {"less", 2, true},
    [KW_OP_LESS_EQUAL] = {"less_equal", 2, true},
    [KW_OP_EQUAL] = {"equal", 2, true},
    [KW_OP_NOT_EQUAL] = {"not_equal", 2, true},
    [KW_OP_BOTH] = {"both", 2, true},
    [KW_OP_EITHER] = {"either", 2, true},
    [KW_OP_SELECT] = {"select", 3, false},
    [KW_OP_RARE] = {"rare", 1, false},
    [KW_OP_PATCH] = {"patch", 3, false},
};

uint64_t kw_number_bits(kw_type type, double value) {
    if (type == KW_F64) {
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        return bits;
    }
    const float narrow = (float)value;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    return bits;
}

double kw_number_value(kw_type type, uint64_t bits) {
    if (type == KW_F64) {
        double value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    const uint32_t low = (uint32_t)bits;
    float value;
    memcpy(&value, &low, sizeof value);
    return value;
}

static double fused(kw_type type, double a, double b, double c) {
    return type == KW_F64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c);
}

/* An f32 sum, product, quotient or root is the f64 one, rounded again. */
uint64_t kw_op_evaluate(kw_type type, kw_op op, uint64_t immediate, const uint64_t operands[3]) {
    const uint64_t all = type == KW_F64 ? UINT64_MAX : UINT32_MAX;
    const uint64_t x = operands[0];
    const uint64_t y = operands[1];
    const double a = kw_number_value(type, x);
    const double b = kw_number_value(type, y);
    const double c = kw_number_value(type, operands[2]);
    switch (op) {
    case KW_OP_NEG: return x ^ (all - all / 2);
    case KW_OP_ABS: return x & all / 2;
    case KW_OP_ADD: return kw_number_bits(type, a + b);
    case KW_OP_SUB: return kw_number_bits(type, a - b);
    case KW_OP_MUL: return kw_number_bits(type, a * b);
    case KW_OP_DIV: return kw_number_bits(type, a / b);
    case KW_OP_FMA: return kw_number_bits(type, fused(type, a, b, c));
    case KW_OP_FNMA: return kw_number_bits(type, fused(type, -a, b, c));
    case KW_OP_SQRT: return kw_number_bits(type, sqrt(a));
    case KW_OP_ROUND: return kw_number_bits(type, nearbyint(a));
    case KW_OP_FLOOR: return kw_number_bits(type, floor(a));
    case KW_OP_MIN: return a < b ? x : y;
    case KW_OP_MAX: return a > b ? x : y;
    case KW_OP_FAST_EXP2: return kw_number_bits(type, exp2(a));
    case KW_OP_BOTH:
    case KW_OP_AND: return x & y;
    case KW_OP_EITHER:
    case KW_OP_OR: return x | y;
    case KW_OP_XOR: return x ^ y;
    case KW_OP_INTEGER_ADD: return (x + y) & all;
    case KW_OP_INTEGER_SUB: return (x - y) & all;
    case KW_OP_SHIFT_LEFT: return (x << immediate) & all;
    case KW_OP_SHIFT_RIGHT: return x >> immediate;
    case KW_OP_LESS: return a < b;
    case KW_OP_LESS_EQUAL: return a <= b;
    case KW_OP_EQUAL: return a == b;
    case KW_OP_NOT_EQUAL: return a != b;
    case KW_OP_SELECT:
    case KW_OP_PATCH: return x ? y : operands[2];
    default: return 0;
    }
}

void kw_program_print(const kw_program *program, kw_text *text) {
    for (int32_t k = 0; k < program->count; k++) {
        const kw_instruction *at = &program->code[k];
        kw_text_add(text, "    v%d = %s", k, kw_ops[at->op].name);
        for (int i = 0; i < kw_ops[at->op].operands; i++)
            kw_text_add(text, " v%d", at->operands[i]);
        if (at->op == KW_OP_CONSTANT)
            kw_text_add(text, " 0x%" PRIx64 " (%.9g)", at->immediate,
                        kw_number_value(program->type, at->immediate));
        else if (at->immediate || (at->op <= KW_OP_LOOKUP && at->op != KW_OP_FOLD))
            kw_text_add(text, " #%" PRIu64, at->immediate);
        kw_text_add(text, "\n");
    }
    kw_text_add(text, "    result");
    for (int i = 0; i < program->output_count; i++)
        kw_text_add(text, " v%d", program->outputs[i]);
    kw_text_add(text, "\n");
}
