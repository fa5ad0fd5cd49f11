/* Instructions that only move bits between lanes. */
#include "translate/translator.h"

static lanes joined(translator *t, const spv_op *op, uint32_t operand_count) {
    lanes result = {0};
    for (uint32_t i = 0; i < operand_count; i++) {
        const lanes part = tr_operand(t, op, i);
        for (uint32_t j = 0; j < part.count; j++)
            CLC_APPEND(t->job, result.at, result.count, part.at[j]);
    }
    return result;
}

static lanes copy_of(translator *t, lanes value) {
    const lanes result = tr_new_lanes(t, value.count);
    for (uint32_t i = 0; i < value.count; i++)
        result.at[i] = value.at[i];
    return result;
}

lanes tr_recut(translator *t, lanes value, uint32_t bits) {
    const uint32_t from = tr_lane(t, value, 0)->bits;
    if (from == bits) return value;
    if (from < 8 || bits < 8) spv_damaged(t->job, "a bool is cast");
    const lanes result = tr_new_lanes(t, value.count * from / bits);
    for (uint32_t i = 0; i < result.count; i++)
        result.at[i] = from < bits
                           ? ir_join(t->ir, bits, bits / from, value.at + i * bits / from)
                           : ir_slice(t->ir, value.at[i * bits / from], i * bits % from, bits);
    return result;
}

ir_value *tr_pick(translator *t, lanes value, ir_value *index, ir_value *otherwise) {
    for (uint32_t i = 0; i < value.count; i++)
        otherwise = ir_select(t->ir, ir_with(t->ir, IR_EQ, index, i), value.at[i], otherwise);
    return otherwise;
}

/* The lanes that the literal indices from operand `first` on pick out of operand `first - 1`. */
static lanes member_of(translator *t, const spv_op *op, uint32_t first, lanes whole) {
    const spv_type *type = tr_operand_type(t, op, first - 1);
    for (uint32_t i = first; i < op->count; i++) {
        const spv_member member = spv_member_at(type, op->operands[i]);
        type = member.type;
        whole = (lanes){whole.at + member.first_lane, type->lane_count};
    }
    return whole;
}

static lanes inserted(translator *t, const spv_op *op) {
    const lanes result = copy_of(t, tr_operand(t, op, 1)), place = member_of(t, op, 2, result);
    for (uint32_t i = 0; i < place.count; i++)
        place.at[i] = tr_lane(t, tr_operand(t, op, 0), i);
    return result;
}

static lanes extracted_by_value(translator *t, const spv_op *op) {
    const lanes vector = tr_operand(t, op, 0);
    const int beyond = spv_beyond_the_axes(t->job, t->unit->module, op->operands[0]);
    ir_value *otherwise = tr_lane(t, vector, 0);
    if (beyond >= 0) otherwise = ir_constant(t->ir, otherwise->bits, (uint64_t)beyond);
    return tr_scalar(t, tr_pick(t, vector, tr_scalar_operand(t, op, 1), otherwise));
}

static lanes inserted_by_value(translator *t, const spv_op *op) {
    const lanes result = copy_of(t, tr_operand(t, op, 0));
    for (uint32_t i = 0; i < result.count; i++)
        result.at[i] = ir_select(t->ir, ir_with(t->ir, IR_EQ, tr_scalar_operand(t, op, 2), i),
                                 tr_scalar_operand(t, op, 1), result.at[i]);
    return result;
}

static lanes shuffled(translator *t, const spv_op *op) {
    const lanes both = joined(t, op, 2), result = tr_new_lanes(t, op->count - 2);
    for (uint32_t i = 0; i < result.count; i++)
        result.at[i] = op->operands[i + 2] == UINT32_MAX
                           ? ir_constant(t->ir, tr_lane(t, both, 0)->bits, 0)
                           : tr_lane(t, both, op->operands[i + 2]);
    return result;
}

static lanes selected(translator *t, const spv_op *op) {
    const lanes condition = tr_operand(t, op, 0), result = copy_of(t, tr_operand(t, op, 1));
    for (uint32_t i = 0; i < result.count; i++)
        result.at[i] = ir_select(t->ir, tr_lane(t, condition, condition.count > 1 ? i : 0),
                                 result.at[i], tr_lane(t, tr_operand(t, op, 2), i));
    return result;
}

static ir_value *address_of(translator *t, const spv_op *op, uint32_t index) {
    return tr_lane(t, tr_recut(t, tr_operand(t, op, index), 64), 0);
}

lanes tr_composite(translator *t, const spv_op *op) {
    ir_program *ir = t->ir;
    const uint32_t bits = tr_result_type(t, op)->bits;
    switch (op->code) {
    case SpvOpCopyObject:
    case SpvOpPtrCastToGeneric:
    case SpvOpGenericCastToPtr: return tr_operand(t, op, 0);
    case SpvOpBitcast: return tr_recut(t, tr_operand(t, op, 0), bits ? bits : 32);
    case SpvOpConvertPtrToU: return tr_scalar(t, ir_resize(ir, address_of(t, op, 0), bits, false));
    case SpvOpConvertUToPtr:
        return tr_recut(t, tr_scalar(t, ir_resize(ir, tr_scalar_operand(t, op, 0), 64, false)), 32);
    case SpvOpPtrEqual:
    case SpvOpPtrNotEqual: {
        ir_value *same = ir_binary(ir, IR_EQ, address_of(t, op, 0), address_of(t, op, 1));
        return tr_scalar(t, op->code == SpvOpPtrEqual ? same : ir_not(ir, same));
    }
    case SpvOpSelect: return selected(t, op);
    case SpvOpVectorExtractDynamic: return extracted_by_value(t, op);
    case SpvOpVectorInsertDynamic: return inserted_by_value(t, op);
    case SpvOpVectorShuffle: return shuffled(t, op);
    case SpvOpCompositeExtract: return member_of(t, op, 1, tr_operand(t, op, 0));
    case SpvOpCompositeInsert: return inserted(t, op);
    default: return joined(t, op, op->count);
    }
}
