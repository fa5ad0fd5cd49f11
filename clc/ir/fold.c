/* Identities of integers. They are what later passes rely on, and no more: a driver optimises. */
#include "ir/build.h"
#include "ir/doubles.h"

static int64_t signed_value(const ir_value *constant) {
    const uint64_t sign = ir_sign_bit(constant->bits);
    return (int64_t)((constant->number ^ sign) - sign);
}

/* The divisor is not 0. */
static uint64_t evaluate(ir_op op, const ir_value *a, const ir_value *b) {
    const uint64_t x = a->number, y = b->number, shift = y & (a->bits - 1U);
    const int64_t sx = signed_value(a), sy = signed_value(b);
    switch (op) {
    case IR_ADD: return x + y;
    case IR_MUL: return x * y;
    case IR_AND: return x & y;
    case IR_OR: return x | y;
    case IR_XOR: return x ^ y;
    case IR_EQ: return x == y;
    case IR_ULT: return x < y;
    case IR_SLT: return sx < sy;
    case IR_SUB: return x - y;
    case IR_UDIV: return y ? x / y : 0;
    case IR_UREM: return y ? x % y : 0;
    case IR_SDIV: return sy == -1 || !sy ? 0 - x : (uint64_t)(sx / sy);
    case IR_SREM: return sy == -1 || !sy ? 0 : (uint64_t)(sx % sy);
    case IR_SHL: return x << shift;
    case IR_SHR: return x >> shift;
    default: return sx < 0 ? ~(~(uint64_t)sx >> shift) : x >> shift;
    }
}

static ir_value *fold_equality(ir_program *ir, ir_value *a, uint64_t c) {
    if (a->bits == 1) return c ? a : ir_not(ir, a);
    if (a->op != IR_ZEXT) return NULL;
    if (c > ir_ones(a->args[0]->bits)) return ir_constant(ir, 1, 0);
    return ir_with(ir, IR_EQ, a->args[0], c);
}

static ir_value *fold_with_constant(ir_program *ir, ir_op op, ir_value *a, ir_value *b) {
    const uint64_t c = b->number;
    const bool is_power = c && !(c & (c - 1)), is_full = c == ir_ones(b->bits);
    if (op <= IR_XOR && a->op == op && ir_is_constant(a->args[1]))
        return ir_with(ir, op, a->args[0], evaluate(op, a->args[1], b));
    switch (op) {
    case IR_ADD:
        if (a->op != IR_ADDRESS) return c ? NULL : a;
        return ir_leaf(ir, IR_ADDRESS, (a->number >> 32 << 32) | (uint32_t)(a->number + c));
    case IR_SUB: return ir_with(ir, IR_ADD, a, 0 - c);
    case IR_MUL: return is_power ? ir_with(ir, IR_SHL, a, __builtin_ctzll(c)) : c ? NULL : b;
    case IR_AND: return is_full ? a : c ? NULL : b;
    case IR_OR: return is_full ? b : c ? NULL : a;
    case IR_XOR: return c ? NULL : a;
    case IR_EQ: return fold_equality(ir, a, c);
    /* Dividing by 0 gives any value, but DXIL forbids writing it. */
    case IR_UDIV: return is_power ? ir_with(ir, IR_SHR, a, __builtin_ctzll(c)) : c ? NULL : b;
    case IR_UREM: return is_power ? ir_with(ir, IR_AND, a, c - 1) : c ? NULL : b;
    case IR_SDIV:
    case IR_SREM: return c ? NULL : b;
    case IR_SHL:
    case IR_SHR:
    case IR_SAR: return c >= b->bits ? ir_with(ir, op, a, c & (b->bits - 1U)) : c ? NULL : a;
    default: return NULL;
    }
}

static bool fits_word(const ir_value *a) {
    return a->op == IR_ZEXT || (ir_is_constant(a) && a->number <= UINT32_MAX);
}

static ir_value *fold_binary(ir_program *ir, ir_value *value) {
    ir_value *a = value->args[0], *b = value->args[1];
    if (ir_is_constant(a) && ir_is_constant(b))
        return ir_constant(ir, value->bits, evaluate(value->op, a, b));
    if (ir_is_constant(a) && value->op <= IR_EQ) return ir_binary(ir, value->op, b, a);
    if (value->op == IR_ULT && a->bits == 64 && fits_word(a) && fits_word(b))
        return ir_binary(ir, IR_ULT, ir_low(ir, a), ir_low(ir, b));
    if (ir_is_constant(b)) return fold_with_constant(ir, value->op, a, b);
    if (value->op != IR_EQ) return NULL;
    if (a == b) return ir_constant(ir, 1, 1);
    return a->bits == 1 ? ir_not(ir, ir_binary(ir, IR_XOR, a, b)) : NULL;
}

/* Whether the lower half of `a` can be had without 64-bit work, in a few steps. Most sums of size_t
 * are such, and then a kernel runs on devices without 64-bit integers. */
static bool is_narrow(const ir_value *a, int depth) {
    switch (a->op) {
    case IR_CONSTANT:
    case IR_ZEXT:
    case IR_SEXT:
    case IR_PACK: return true;
    case IR_SHL:
        if (!ir_is_constant(a->args[1]) || a->args[1]->number >= 32) return false;
        /* fall through */
    case IR_ADD:
    case IR_SUB:
    case IR_MUL:
    case IR_AND:
    case IR_OR:
    case IR_XOR:
        return depth > 0 && is_narrow(a->args[0], depth - 1) && is_narrow(a->args[1], depth - 1);
    default: return false;
    }
}

static ir_value *fold_resize(ir_program *ir, const ir_value *value) {
    ir_value *a = value->args[0];
    if (ir_is_constant(a))
        return ir_constant(ir, value->bits,
                           value->op == IR_SEXT ? (uint64_t)signed_value(a) : a->number);
    if (a->op == value->op || a->op == IR_ZEXT || (a->op == IR_SEXT && value->op == IR_TRUNC))
        return ir_resize(ir, a->args[0], value->bits, a->op == IR_SEXT);
    if (value->op != IR_TRUNC || a->bits != 64) return NULL;
    if (a->op == IR_PACK) return ir_resize(ir, a->args[0], value->bits, false);
    if (value->bits != 32 || !is_narrow(a, 4)) return NULL;
    ir_value *first = ir_low(ir, a->args[0]);
    return ir_binary(ir, a->op, first, ir_low(ir, a->args[1]));
}

static ir_value *fold_pack(ir_program *ir, ir_value *low, ir_value *high) {
    if (ir_is_constant(low) && ir_is_constant(high))
        return ir_constant(ir, 64, high->number << 32 | low->number);
    const bool is_whole =
        low->op == IR_TRUNC && high->op == IR_HIGH && low->args[0] == high->args[0];
    return is_whole ? low->args[0] : NULL;
}

static ir_value *fold_high(ir_program *ir, ir_value *a) {
    if (ir_is_constant(a)) return ir_word(ir, (uint32_t)(a->number >> 32));
    return a->op == IR_PACK ? a->args[1] : a->op == IR_ZEXT ? ir_word(ir, 0) : NULL;
}

static ir_value *fold_select(ir_program *ir, ir_value *condition, ir_value *yes, ir_value *no) {
    if (ir_is_constant(condition)) return condition->number ? yes : no;
    if (yes == no) return yes;
    if (condition->op == IR_XOR && ir_is_constant(condition->args[1]))
        return ir_select(ir, condition->args[0], no, yes);
    const bool is_flag =
        ir_is_constant(yes) && ir_is_constant(no) && yes->number == 1 && !no->number;
    return is_flag ? ir_resize(ir, condition, yes->bits, false) : NULL;
}

ir_value *ir_fold(ir_program *ir, ir_value *value) {
    ir_value **args = value->args;
    if (value->op >= IR_ADD && value->op <= IR_SAR) return fold_binary(ir, value);
    if (value->op >= IR_FADD && value->op <= IR_FNARROW) return ir_fold_doubles(ir, value);
    switch (value->op) {
    case IR_ZEXT:
    case IR_SEXT:
    case IR_TRUNC: return fold_resize(ir, value);
    case IR_PACK: return fold_pack(ir, args[0], args[1]);
    case IR_HIGH: return fold_high(ir, args[0]);
    case IR_SELECT: return fold_select(ir, args[0], args[1], args[2]);
    case IR_PART: return args[0]->op == IR_TUPLE ? args[0]->args[value->number] : NULL;
    default: return NULL;
    }
}
