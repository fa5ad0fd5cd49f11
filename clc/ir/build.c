#include "ir/build.h"

#include <string.h>

/* Only damaged input can break the rules of widths. */
static void require(ir_program *ir, bool widths_agree) {
    if (!widths_agree) clc_give_up(ir->job, "the SPIR-V is damaged: an operand has the wrong type");
}

ir_value *ir_new(ir_program *ir, ir_op op, uint32_t bits, uint64_t number, uint32_t count,
                 ir_value *const *args) {
    ir_value *value = clc_take(ir->job, 1, sizeof *value + count * sizeof(ir_value *));
    value->op = op;
    value->bits = (uint8_t)bits;
    value->number = number;
    value->count = count;
    for (uint32_t i = 0; args && i < count; i++)
        value->args[i] = args[i];
    return value;
}

ir_value *ir_add(ir_program *ir, ir_value *value) {
    ir_value *simpler = ir_fold(ir, value);
    if (simpler) return simpler;
    ir_block *block = value->block = ir->block;
    value->next = NULL;
    *(block->last ? &block->last->next : &block->first) = value;
    return block->last = value;
}

ir_value *ir_make(ir_program *ir, ir_op op, uint32_t bits, uint64_t number, uint32_t count,
                  ir_value *const *args) {
    return ir_add(ir, ir_new(ir, op, bits, number, count, args));
}

static ir_value *intern(ir_program *ir, ir_op op, uint32_t bits, uint64_t number) {
    void **leaf = clc_map_at(ir->job, &ir->leaves, op << 8 | bits, number);
    if (!*leaf) *leaf = ir_new(ir, op, bits, number, 0, NULL);
    return *leaf;
}

ir_value *ir_leaf(ir_program *ir, ir_op op, uint64_t number) {
    return intern(ir, op, 32, number);
}

ir_value *ir_constant(ir_program *ir, uint32_t bits, uint64_t number) {
    require(ir, bits > 0);
    return intern(ir, IR_CONSTANT, bits, number & ir_ones(bits));
}

ir_value *ir_word(ir_program *ir, uint32_t number) {
    return ir_constant(ir, 32, number);
}

ir_value *ir_float(ir_program *ir, float number) {
    uint32_t word;
    memcpy(&word, &number, sizeof word);
    return ir_word(ir, word);
}

ir_value *ir_unary(ir_program *ir, ir_op op, ir_value *a) {
    require(ir, a->bits >= 32);
    return ir_make(ir, op, a->bits, 0, IR_ARGS(a));
}

ir_value *ir_binary(ir_program *ir, ir_op op, ir_value *a, ir_value *b) {
    const bool compares = (op >= IR_EQ && op <= IR_SLT) || (op >= IR_FEQ && op <= IR_FLE);
    const uint32_t least = op >= IR_FADD ? 32 : op >= IR_AND && op <= IR_EQ ? 1 : 8;
    require(ir, a->bits == b->bits && a->bits >= least);
    return ir_make(ir, op, compares ? 1 : a->bits, 0, IR_ARGS(a, b));
}

ir_value *ir_with(ir_program *ir, ir_op op, ir_value *a, uint64_t constant) {
    return ir_binary(ir, op, a, ir_constant(ir, a->bits, constant));
}

ir_value *ir_not(ir_program *ir, ir_value *a) {
    return ir_with(ir, IR_XOR, a, UINT64_MAX);
}

ir_value *ir_negate(ir_program *ir, ir_value *a) {
    return ir_binary(ir, IR_SUB, ir_constant(ir, a->bits, 0), a);
}

ir_value *ir_select(ir_program *ir, ir_value *condition, ir_value *yes, ir_value *no) {
    require(ir, condition->bits == 1 && yes->bits == no->bits);
    return ir_make(ir, IR_SELECT, yes->bits, 0, IR_ARGS(condition, yes, no));
}

ir_value *ir_negate_if(ir_program *ir, ir_value *condition, ir_value *a) {
    return ir_select(ir, condition, ir_negate(ir, a), a);
}

ir_value *ir_is_negative(ir_program *ir, ir_value *a) {
    return ir_with(ir, IR_SLT, a, 0);
}

ir_value *ir_is_nonzero(ir_program *ir, ir_value *a) {
    return ir_not(ir, ir_with(ir, IR_EQ, a, 0));
}

ir_value *ir_min(ir_program *ir, ir_value *a, ir_value *b, bool is_signed) {
    return ir_select(ir, ir_binary(ir, is_signed ? IR_SLT : IR_ULT, a, b), a, b);
}

ir_value *ir_max(ir_program *ir, ir_value *a, ir_value *b, bool is_signed) {
    return ir_select(ir, ir_binary(ir, is_signed ? IR_SLT : IR_ULT, a, b), b, a);
}

ir_value *ir_part(ir_program *ir, ir_value *tuple, uint32_t index) {
    return ir_make(ir, IR_PART, 32, index, IR_ARGS(tuple));
}

ir_value *ir_resize(ir_program *ir, ir_value *a, uint32_t bits, bool is_signed) {
    if (bits == a->bits) return a;
    require(ir, bits >= 8);
    const ir_op op = bits < a->bits ? IR_TRUNC : is_signed ? IR_SEXT : IR_ZEXT;
    return ir_make(ir, op, bits, 0, IR_ARGS(a));
}

ir_value *ir_low(ir_program *ir, ir_value *a) {
    return ir_resize(ir, a, 32, false);
}

ir_value *ir_high(ir_program *ir, ir_value *a) {
    return a->bits < 64 ? ir_word(ir, 0) : ir_make(ir, IR_HIGH, 32, 0, IR_ARGS(a));
}

ir_value *ir_pack(ir_program *ir, ir_value *low, ir_value *high) {
    require(ir, low->bits == 32 && high->bits == 32);
    return ir_make(ir, IR_PACK, 64, 0, IR_ARGS(low, high));
}

ir_value *ir_slice(ir_program *ir, ir_value *a, uint32_t first, uint32_t bits) {
    if (first >= 32) return ir_slice(ir, ir_high(ir, a), first - 32, bits);
    if (a->bits == 64 && first + bits <= 32) a = ir_low(ir, a);
    return ir_resize(ir, first ? ir_with(ir, IR_SHR, a, first) : a, bits, false);
}

ir_value *ir_join(ir_program *ir, uint32_t bits, uint32_t count, ir_value *const *pieces) {
    if (count == 1 && pieces[0]->bits == bits) return pieces[0];
    ir_value *whole = ir_constant(ir, bits, 0);
    uint32_t first = 0;
    for (uint32_t i = 0; i < count; first += pieces[i++]->bits)
        if (bits == 64 && first == 32)
            return ir_pack(ir, ir_join(ir, 32, i, pieces), ir_join(ir, 32, count - i, pieces + i));
    require(ir, first == bits);
    for (uint32_t i = count; i-- > 0;) {
        first -= pieces[i]->bits;
        ir_value *piece = ir_with(ir, IR_SHL, ir_resize(ir, pieces[i], bits, false), first);
        whole = ir_binary(ir, IR_OR, whole, piece);
    }
    return whole;
}

ir_value *ir_upper_product(ir_program *ir, ir_value *a, ir_value *b) {
    const uint32_t half = a->bits / 2;
    ir_value *a0 = ir_with(ir, IR_AND, a, ir_ones(half)), *a1 = ir_with(ir, IR_SHR, a, half);
    ir_value *b0 = ir_with(ir, IR_AND, b, ir_ones(half)), *b1 = ir_with(ir, IR_SHR, b, half);
    /* No sum here can overflow. */
    ir_value *first = ir_with(ir, IR_SHR, ir_binary(ir, IR_MUL, a0, b0), half);
    first = ir_binary(ir, IR_ADD, ir_binary(ir, IR_MUL, a1, b0), first);
    ir_value *second = ir_with(ir, IR_AND, first, ir_ones(half));
    second = ir_binary(ir, IR_ADD, ir_binary(ir, IR_MUL, a0, b1), second);
    ir_value *sum = ir_binary(ir, IR_MUL, a1, b1);
    sum = ir_binary(ir, IR_ADD, sum, ir_with(ir, IR_SHR, first, half));
    return ir_binary(ir, IR_ADD, sum, ir_with(ir, IR_SHR, second, half));
}

uint32_t ir_new_slot(ir_program *ir, uint32_t bits) {
    return CLC_APPEND(ir->job, ir->slot_bits, ir->slot_count, (uint8_t)bits);
}

ir_value *ir_get(ir_program *ir, uint32_t slot) {
    return ir_make(ir, IR_GET, ir->slot_bits[slot], slot, 0, NULL);
}

void ir_set(ir_program *ir, uint32_t slot, ir_value *value) {
    require(ir, value->bits == ir->slot_bits[slot]);
    ir_make(ir, IR_SET, 0, slot, IR_ARGS(value));
}

ir_place ir_new_variable(ir_program *ir, uint32_t size, uint32_t align) {
    const uint64_t index =
        CLC_APPEND(ir->job, ir->variables, ir->variable_count, (ir_variable){size, align});
    return (ir_place){IR_PRIVATE, ir_leaf(ir, IR_ADDRESS, index << 32), ir_word(ir, 0), align};
}

ir_place ir_place_of(const ir_value *access) {
    return (ir_place){access->space, access->args[0], access->args[1], access->align};
}

ir_place ir_advance(ir_program *ir, ir_place place, uint32_t bytes) {
    if (bytes) place.offset = ir_with(ir, IR_ADD, place.offset, bytes);
    place.align = clc_align_at(place.align, bytes);
    return place;
}

static ir_value *add_access(ir_program *ir, ir_value *access, ir_place place) {
    require(ir, place.offset->bits == 32 && place.buffer->bits == 32);
    access->space = place.space;
    access->align = (uint8_t)clc_align_at(8, place.align);
    if (place.space <= IR_LOCAL) access->args[1] = ir_word(ir, 0);
    return ir_add(ir, access);
}

ir_value *ir_load(ir_program *ir, ir_place place, uint32_t bits) {
    require(ir, bits >= 8);
    return add_access(ir, ir_new(ir, IR_LOAD, bits, 0, IR_ARGS(place.offset, place.buffer)), place);
}

void ir_store(ir_program *ir, ir_place place, ir_value *value) {
    require(ir, value->bits >= 8 && place.space <= IR_GLOBAL);
    add_access(ir, ir_new(ir, IR_STORE, 0, 0, IR_ARGS(place.offset, place.buffer, value)), place);
}

ir_value *ir_update(ir_program *ir, ir_place place, ir_atomic kind, ir_value *value,
                    ir_value *comparand) {
    if (!comparand) comparand = ir_word(ir, 0);
    require(ir, value->bits == 32 && comparand->bits == 32);
    require(ir, place.space == IR_LOCAL || place.space == IR_GLOBAL);
    ir_value *args[] = {place.offset, place.buffer, value, comparand};
    return add_access(ir, ir_new(ir, IR_ATOMIC, 32, kind, CLC_COUNT(args), args), place);
}
