/* Integers of 64 bits as pairs. Each becomes an IR_PACK, which its users take apart again. */
#include "passes/passes.h"

typedef struct pair {
    ir_value *low, *high;
} pair;

static pair halves(ir_program *ir, ir_value *value) {
    ir_value *low = ir_low(ir, value);
    return (pair){low, ir_high(ir, value)};
}

static pair each(ir_program *ir, ir_op op, pair a, pair b) {
    ir_value *low = ir_binary(ir, op, a.low, b.low);
    return (pair){low, ir_binary(ir, op, a.high, b.high)};
}

static pair choice(ir_program *ir, ir_value *condition, pair yes, pair no) {
    ir_value *low = ir_select(ir, condition, yes.low, no.low);
    return (pair){low, ir_select(ir, condition, yes.high, no.high)};
}

static pair sum(ir_program *ir, ir_op op, pair a, pair b) {
    const pair result = each(ir, op, a, b);
    ir_value *carry = op == IR_ADD ? ir_binary(ir, IR_ULT, result.low, a.low)
                                   : ir_binary(ir, IR_ULT, a.low, b.low);
    return (pair){result.low, ir_binary(ir, op, result.high, ir_low(ir, carry))};
}

static pair negated_if(ir_program *ir, ir_value *condition, pair a) {
    return choice(ir, condition, sum(ir, IR_SUB, (pair){ir_word(ir, 0), ir_word(ir, 0)}, a), a);
}

static pair product(ir_program *ir, pair a, pair b) {
    const pair cross = each(ir, IR_MUL, a, (pair){b.high, b.low});
    ir_value *high = ir_binary(ir, IR_ADD, cross.low, cross.high);
    high = ir_binary(ir, IR_ADD, high, ir_upper_product(ir, a.low, b.low));
    return (pair){ir_binary(ir, IR_MUL, a.low, b.low), high};
}

static ir_value *is_less(ir_program *ir, ir_op op, pair a, pair b) {
    ir_value *by_low = ir_binary(ir, IR_ULT, a.low, b.low),
             *by_high = ir_binary(ir, op, a.high, b.high);
    return ir_binary(ir, IR_OR, by_high,
                     ir_binary(ir, IR_AND, by_low, ir_binary(ir, IR_EQ, a.high, b.high)));
}

static pair shifted(ir_program *ir, ir_op op, pair a, ir_value *count) {
    const bool is_left = op == IR_SHL;
    const ir_op forth = is_left ? IR_SHL : IR_SHR, back = is_left ? IR_SHR : IR_SHL;
    ir_value *giver = is_left ? a.low : a.high, *taker = is_left ? a.high : a.low;
    ir_value *by = ir_with(ir, IR_AND, count, 31);
    /* In two steps, as a shift by 32 is none. */
    ir_value *given = ir_binary(ir, back, ir_with(ir, back, giver, 1), ir_with(ir, IR_XOR, by, 31));
    ir_value *moved = ir_binary(ir, op, giver, by);
    const pair near = {moved, ir_binary(ir, IR_OR, ir_binary(ir, forth, taker, by), given)};
    const pair far = {op == IR_SAR ? ir_with(ir, IR_SAR, giver, 31) : ir_word(ir, 0), moved};
    const pair result = choice(ir, ir_is_nonzero(ir, ir_with(ir, IR_AND, count, 32)), far, near);
    return is_left ? result : (pair){result.high, result.low};
}

/* A pair of slots is known by its first. */
static uint32_t new_slots(ir_program *ir) {
    const uint32_t first = ir_new_slot(ir, 32);
    ir_new_slot(ir, 32);
    return first;
}

static void set_pair(ir_program *ir, uint32_t slots, pair value) {
    ir_set(ir, slots, value.low);
    ir_set(ir, slots + 1, value.high);
}

static pair get_pair(ir_program *ir, uint32_t slots) {
    ir_value *low = ir_get(ir, slots);
    return (pair){low, ir_get(ir, slots + 1)};
}

/* A bit at a time: the dividend leaves by the top of a pair as the quotient enters from below. */
static pair unsigned_division(ir_program *ir, pair a, pair b, bool wants_rest) {
    const uint32_t digits = new_slots(ir), rest = new_slots(ir), left = ir_new_slot(ir, 32);
    ir_block *loop = ir_new_block(ir), *done = ir_new_block(ir);
    ir_value *zero = ir_word(ir, 0), *one = ir_word(ir, 1);
    ir_value *divisor = ir_max(ir, b.low, one, false);
    set_pair(ir, digits, (pair){ir_binary(ir, IR_UDIV, a.low, divisor), zero});
    set_pair(ir, rest, (pair){ir_binary(ir, IR_UREM, a.low, divisor), zero});
    ir_leave_if(ir, ir_with(ir, IR_EQ, ir_binary(ir, IR_OR, a.high, b.high), 0), done);

    set_pair(ir, digits, a);
    set_pair(ir, rest, (pair){zero, zero});
    ir_set(ir, left, ir_word(ir, 64));
    ir_enter(ir, loop);
    pair q = get_pair(ir, digits), r = shifted(ir, IR_SHL, get_pair(ir, rest), one);
    r.low = ir_binary(ir, IR_OR, r.low, ir_with(ir, IR_SHR, q.high, 31));
    q = shifted(ir, IR_SHL, q, one);
    ir_value *is_short = is_less(ir, IR_ULT, r, b);
    set_pair(ir, rest, choice(ir, is_short, r, sum(ir, IR_SUB, r, b)));
    set_pair(ir, digits,
             (pair){ir_binary(ir, IR_OR, q.low, ir_low(ir, ir_not(ir, is_short))), q.high});
    ir_value *count = ir_with(ir, IR_SUB, ir_get(ir, left), 1);
    ir_set(ir, left, count);
    ir_branch(ir, ir_is_nonzero(ir, count), loop, done);
    ir->block = done;
    return get_pair(ir, wants_rest ? rest : digits);
}

static pair signed_division(ir_program *ir, pair a, pair b, bool wants_rest) {
    ir_value *sign_a = ir_is_negative(ir, a.high), *sign_b = ir_is_negative(ir, b.high);
    a = negated_if(ir, sign_a, a);
    const pair result = unsigned_division(ir, a, negated_if(ir, sign_b, b), wants_rest);
    return negated_if(ir, wants_rest ? sign_a : ir_binary(ir, IR_XOR, sign_a, sign_b), result);
}

static pair result_of(ir_program *ir, const ir_value *value) {
    if (value->op == IR_ZEXT || value->op == IR_SEXT) {
        ir_value *low = ir_resize(ir, value->args[0], 32, value->op == IR_SEXT);
        return (pair){low, value->op == IR_SEXT ? ir_with(ir, IR_SAR, low, 31) : ir_word(ir, 0)};
    }
    const pair a = halves(ir, value->args[value->count - 2]);
    const pair b = halves(ir, value->args[value->count - 1]);
    switch (value->op) {
    case IR_SELECT: return choice(ir, value->args[0], a, b);
    case IR_ADD:
    case IR_SUB: return sum(ir, value->op, a, b);
    case IR_MUL: return product(ir, a, b);
    case IR_SHL:
    case IR_SHR:
    case IR_SAR: return shifted(ir, value->op, a, b.low);
    case IR_UDIV:
    case IR_UREM: return unsigned_division(ir, a, b, value->op == IR_UREM);
    case IR_SDIV:
    case IR_SREM: return signed_division(ir, a, b, value->op == IR_SREM);
    default: return each(ir, value->op, a, b);
    }
}

static ir_value *split(ir_program *ir, ir_value *value, void *state) {
    (void)state;
    if (value->op >= IR_EQ && value->op <= IR_SLT && value->args[0]->bits == 64) {
        const pair a = halves(ir, value->args[0]), b = halves(ir, value->args[1]);
        if (value->op != IR_EQ) return is_less(ir, value->op, a, b);
        const pair same = each(ir, IR_EQ, a, b);
        return ir_binary(ir, IR_AND, same.low, same.high);
    }
    if (value->bits != 64 || value->op == IR_PACK) return value;
    const pair result = result_of(ir, value);
    return ir_pack(ir, result.low, result.high);
}

/* Each predecessor sets a pair of slots, and the block starts by getting them. */
static void replace_phi(ir_program *ir, ir_block *block, ir_value *phi) {
    const uint32_t slots = new_slots(ir);
    for (uint32_t i = 0; i < phi->count; i++) {
        ir->block = block->sources[i];
        set_pair(ir, slots, halves(ir, phi->args[i]));
    }
    ir_block start = {0};
    ir->block = &start;
    const pair value = get_pair(ir, slots);
    phi->replacement = ir_pack(ir, value.low, value.high);
    phi->replacement->next = block->first;
    block->first = start.first;
    if (!block->last) block->last = start.last;
    ir->block = block;
}

void ir_split_longs(ir_program *ir) {
    IR_EACH_BLOCK (block, ir)
        for (ir_value **link = &block->phis; *link;)
            if ((*link)->bits == 64) {
                replace_phi(ir, block, *link);
                *link = (*link)->next;
            } else {
                link = &(*link)->next;
            }
    ir_rewrite(ir, split, NULL);
    ir_build_ssa(ir);
}
