/* The values of ids. Those of constants and program-scope variables are made on first use. */
#include "translate/translator.h"

enum { MOST_DEPTH = 200 };

lanes tr_new_lanes(translator *t, uint32_t count) {
    return (lanes){clc_take(t->job, count, sizeof(ir_value *)), count};
}

lanes tr_scalar(translator *t, ir_value *value) {
    const lanes result = tr_new_lanes(t, 1);
    result.at[0] = value;
    return result;
}

lanes tr_pair(translator *t, ir_value *low, ir_value *high) {
    const lanes result = tr_new_lanes(t, 2);
    result.at[0] = low;
    result.at[1] = high;
    return result;
}

ir_value *tr_lane(translator *t, lanes value, uint32_t index) {
    if (index >= value.count) spv_damaged(t->job, "an operand has too few parts");
    return value.at[index];
}

void tr_check_lanes(translator *t, spv_type *type, lanes value) {
    const spv_lane *wanted = spv_lanes(type);
    bool agree = value.count == type->lane_count;
    for (uint32_t i = 0; agree && i < value.count; i++)
        agree = value.at[i]->bits == wanted[i].bits;
    if (!agree) spv_damaged(t->job, "a value is not of its type");
}

void tr_descend(translator *t) {
    if (++t->depth > MOST_DEPTH)
        clc_give_up(t->job, "calls or constants are nested over %d deep", MOST_DEPTH);
}

void tr_refuse(translator *t, const char *what) {
    clc_give_up(t->job, "the kernel \"%s\" uses %s, which is not supported", t->kernel->name, what);
}

const spv_id *tr_about(translator *t, uint32_t id) {
    return spv_about(t->job, t->unit->module, id);
}

spv_type *tr_result_type(translator *t, const spv_op *op) {
    return spv_type_at(&t->unit->types, op->type);
}

spv_type *tr_operand_type(translator *t, const spv_op *op, uint32_t index) {
    const spv_op definition = spv_definition(t->job, t->unit->module, spv_operand(op, index));
    return tr_result_type(t, &definition);
}

static lanes filled(translator *t, const spv_op *op, uint64_t number) {
    spv_type *type = tr_result_type(t, op);
    const spv_lane *layout = spv_lanes(type);
    const lanes result = tr_new_lanes(t, type->lane_count);
    for (uint32_t i = 0; i < result.count; i++)
        result.at[i] = ir_constant(t->ir, layout[i].bits, number);
    return result;
}

/* A null pointer is all ones, since 0 is the start of buffer 0. */
static lanes null_of(translator *t, const spv_op *op) {
    spv_type *type = tr_result_type(t, op);
    const lanes result = filled(t, op, 0);
    for (uint32_t i = 0; i < result.count; i++)
        if (spv_lanes(type)[i].is_pointer) result.at[i] = ir_word(t->ir, UINT32_MAX);
    return result;
}

static lanes sampler_of(translator *t, const spv_op *op) {
    const uint32_t state =
        (spv_operand(op, 0) & 7) << 2 | !!spv_operand(op, 1) << 1 | !!spv_operand(op, 2);
    return tr_pair(t, ir_word(t->ir, CLC_INLINE_SAMPLER | state), ir_word(t->ir, 0));
}

/* Its result is remembered for all blocks, so it must fold to leaves. */
static lanes expression_of(translator *t, spv_op op) {
    op.code = spv_operand(&op, 0) & SpvOpCodeMask;
    op.operands++;
    op.count--;
    ir_block *block = t->ir->block;
    t->ir->block = ir_new_block(t->ir);
    const lanes result = tr_instruction(t, &op);
    t->ir->block = block;
    for (uint32_t i = 0; i < result.count; i++)
        if (!ir_is_leaf(result.at[i])) tr_refuse(t, "an address as a number in a constant");
    return result;
}

static lanes constant_of(translator *t, const spv_op *op) {
    switch (op->code) {
    case SpvOpUndef:
    case SpvOpConstantFalse:
    case SpvOpSpecConstantFalse: return filled(t, op, 0);
    case SpvOpConstantTrue:
    case SpvOpSpecConstantTrue: return filled(t, op, 1);
    case SpvOpConstant:
    case SpvOpSpecConstant: return filled(t, op, spv_literal(op));
    case SpvOpConstantNull: return null_of(t, op);
    case SpvOpConstantSampler: return sampler_of(t, op);
    case SpvOpConstantComposite:
    case SpvOpSpecConstantComposite: return tr_composite(t, op);
    case SpvOpSpecConstantOp: return expression_of(t, *op);
    case SpvOpVariable:
        if (op->position < t->unit->module->functions) return tr_variable(t, op);
        /* fall through */
    default: spv_damaged(t->job, "a value is used before its definition");
    }
}

lanes tr_value(translator *t, uint32_t id) {
    if (id < t->unit->module->bound && t->unit->meanings[id].value.at)
        return t->unit->meanings[id].value;
    const spv_op op = spv_definition(t->job, t->unit->module, id);
    tr_descend(t);
    const lanes result = constant_of(t, &op);
    t->depth--;
    tr_check_lanes(t, tr_result_type(t, &op), result);
    return t->unit->meanings[id].value = result;
}

lanes tr_operand(translator *t, const spv_op *op, uint32_t index) {
    return tr_value(t, spv_operand(op, index));
}

ir_value *tr_scalar_operand(translator *t, const spv_op *op, uint32_t index) {
    return tr_lane(t, tr_operand(t, op, index), 0);
}
