#include "ir/doubles.h"

#include <math.h>
#include <string.h>

#include "ir/build.h"

bool ir_works_on_doubles(const ir_value *value) {
    return value->op == IR_DOUBLE || (value->op >= IR_FADD && value->op <= IR_FNARROW &&
                                      (value->bits == 64 || value->args[0]->bits == 64));
}

static double number_in(const ir_value *constant) {
    const uint32_t word = (uint32_t)constant->number;
    double wide;
    float narrow;
    memcpy(&wide, &constant->number, sizeof wide);
    memcpy(&narrow, &word, sizeof narrow);
    return constant->bits == 64 ? wide : narrow;
}

static ir_value *double_constant(ir_program *ir, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return ir_constant(ir, 64, bits);
}

static ir_value *evaluate(ir_program *ir, const ir_value *value) {
    const uint64_t integer = value->args[0]->number;
    const double x = number_in(value->args[0]), y = number_in(value->args[value->count - 1]);
    switch (value->op) {
    case IR_FADD: return double_constant(ir, x + y);
    case IR_FSUB: return double_constant(ir, x - y);
    case IR_FMUL: return double_constant(ir, x * y);
    case IR_FDIV: return double_constant(ir, x / y);
    case IR_SQRT: return double_constant(ir, sqrt(x));
    case IR_FEQ: return ir_constant(ir, 1, x == y);
    case IR_FLT: return ir_constant(ir, 1, x < y);
    case IR_FLE: return ir_constant(ir, 1, x <= y);
    case IR_S2F: return double_constant(ir, (double)(int64_t)integer);
    case IR_U2F: return double_constant(ir, (double)integer);
    case IR_F2S: return fabs(x) < 0x1p63 ? ir_constant(ir, 64, (uint64_t)(int64_t)x) : NULL;
    case IR_F2U: return x > -1 && x < 0x1p64 ? ir_constant(ir, 64, (uint64_t)x) : NULL;
    case IR_FWIDEN: return double_constant(ir, x);
    case IR_FNARROW: return ir_float(ir, (float)x);
    default: return NULL;
    }
}

/* The float that a double equals, or NULL. */
static ir_value *exact_float(ir_program *ir, const ir_value *wide) {
    if (wide->op == IR_FWIDEN) return wide->args[0];
    if (!ir_is_constant(wide)) return NULL;
    const float narrow = (float)number_in(wide);
    return narrow == number_in(wide) && fpclassify(narrow) != FP_SUBNORMAL ? ir_float(ir, narrow)
                                                                           : NULL;
}

static ir_value *in_floats(ir_program *ir, const ir_value *value) {
    ir_value *a = exact_float(ir, value->args[0]), *b = exact_float(ir, value->args[1]);
    return a && b ? ir_binary(ir, value->op, a, b) : NULL;
}

ir_value *ir_fold_doubles(ir_program *ir, const ir_value *value) {
    if (!ir_works_on_doubles(value)) return NULL;
    const ir_value *a = value->args[0];
    if (ir_is_constant(a) && ir_is_constant(value->args[value->count - 1]))
        return evaluate(ir, value);
    if (value->op >= IR_FEQ && value->op <= IR_FLE) return in_floats(ir, value);
    if (value->op != IR_FNARROW) return NULL;
    /* A double has over twice a float's digits, so rounding one such result twice does no harm. */
    return a->op >= IR_FADD && a->op <= IR_FDIV ? in_floats(ir, a) : exact_float(ir, a);
}
