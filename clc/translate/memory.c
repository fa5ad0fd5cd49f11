/* Loads, stores, copies and the arithmetic of pointers. */
#include "translate/translator.h"

enum { MOST_UNROLLED = 128 }; /* pieces of a copy; a variable copied in a loop stays in memory */

ir_space tr_space(translator *t, const spv_type *pointer) {
    switch (spv_storage(pointer)) {
    case SpvStorageClassFunction: return IR_PRIVATE;
    case SpvStorageClassWorkgroup: return IR_LOCAL;
    case SpvStorageClassCrossWorkgroup: return IR_GLOBAL;
    case SpvStorageClassUniformConstant: return IR_READ_ONLY;
    default: tr_refuse(t, "OpenCL 2.0's generic address space");
    }
}

ir_place tr_place(translator *t, const spv_op *op, uint32_t index) {
    const spv_type *type = tr_operand_type(t, op, index);
    const ir_space space = tr_space(t, type);
    const lanes pointer = tr_operand(t, op, index);
    return (ir_place){space, tr_lane(t, pointer, 0), tr_lane(t, pointer, 1),
                      spv_pointee(&t->unit->types, type)->align};
}

ir_place tr_element(translator *t, ir_place place, ir_value *index, uint32_t size) {
    ir_value *bytes = ir_with(t->ir, IR_MUL, ir_resize(t->ir, index, 32, true), size);
    place.offset = ir_binary(t->ir, IR_ADD, place.offset, bytes);
    place.align = clc_align_at(place.align, size);
    return place;
}

/* Shared memory has only words, and a part of one costs two atomics to store. */
static bool moves_as_words(ir_place place, uint32_t bits, uint32_t count) {
    return place.space != IR_PRIVATE && place.align >= 4 && bits < 32 && bits * count % 32 == 0;
}

lanes tr_load_row(translator *t, ir_place place, uint32_t bits, uint32_t count) {
    if (moves_as_words(place, bits, count))
        return tr_recut(t, tr_load_row(t, place, 32, bits * count / 32), bits);
    const lanes result = tr_new_lanes(t, count);
    for (uint32_t i = 0; i < count; i++)
        result.at[i] = ir_load(t->ir, ir_advance(t->ir, place, i * bits / 8), bits);
    return result;
}

void tr_store_row(translator *t, ir_place place, lanes value) {
    if (moves_as_words(place, tr_lane(t, value, 0)->bits, value.count))
        value = tr_recut(t, value, 32);
    for (uint32_t i = 0; i < value.count; i++)
        ir_store(t->ir, ir_advance(t->ir, place, i * value.at[i]->bits / 8), value.at[i]);
}

/* A bool is kept as a byte. */
lanes tr_load(translator *t, ir_place place, spv_type *type) {
    if (type->bits >= 8) return tr_load_row(t, place, type->bits, type->lane_count);
    const spv_lane *layout = spv_lanes(type);
    const lanes result = tr_new_lanes(t, type->lane_count);
    for (uint32_t i = 0; i < result.count; i++) {
        const ir_place at = ir_advance(t->ir, place, layout[i].offset);
        result.at[i] = layout[i].bits == 1 ? ir_is_nonzero(t->ir, ir_load(t->ir, at, 8))
                                           : ir_load(t->ir, at, layout[i].bits);
    }
    return result;
}

void tr_store(translator *t, ir_place place, spv_type *type, lanes value) {
    tr_check_lanes(t, type, value);
    if (type->bits >= 8) {
        tr_store_row(t, place, value);
        return;
    }
    for (uint32_t i = 0; i < value.count; i++)
        ir_store(t->ir, ir_advance(t->ir, place, spv_lanes(type)[i].offset),
                 value.at[i]->bits == 1 ? ir_resize(t->ir, value.at[i], 8, false) : value.at[i]);
}

void tr_copy(translator *t, ir_place to, ir_place from, ir_value *size) {
    ir_program *ir = t->ir;
    size = ir_low(ir, size);
    const uint32_t known = ir_is_constant(size) ? (uint32_t)size->number : 1;
    const uint32_t step = clc_align_at(4, to.align | from.align | known);
    if (ir_is_constant(size) && known / step <= MOST_UNROLLED) {
        for (uint32_t at = 0; at < known; at += step)
            ir_store(ir, ir_advance(ir, to, at), ir_load(ir, ir_advance(ir, from, at), 8 * step));
        return;
    }
    const uint32_t counter = ir_new_slot(ir, 32);
    ir_block *loop = ir_new_block(ir), *done = ir_new_block(ir);
    ir_value *count = ir_with(ir, IR_UDIV, size, step);
    ir_set(ir, counter, ir_word(ir, 0));
    ir_enter(ir, loop);
    ir_value *index = ir_get(ir, counter);
    ir_leave_if(ir, ir_binary(ir, IR_EQ, index, count), done);
    ir_value *piece = ir_load(ir, tr_element(t, from, index, step), 8 * step);
    ir_store(ir, tr_element(t, to, index, step), piece);
    ir_set(ir, counter, ir_with(ir, IR_ADD, index, 1));
    ir_jump(ir, loop);
    ir->block = done;
}

/* The place of a pointer operand, as the memory operands from `first` on describe it. */
static ir_place accessed_place(translator *t, const spv_op *op, uint32_t index, uint32_t first) {
    ir_place place = tr_place(t, op, index);
    const uint32_t mask = first < op->count ? op->operands[first] : 0;
    if (mask & SpvMemoryAccessAlignedMask)
        place.align = clc_align_at(128, spv_operand(op, first + 1));
    if (mask & SpvMemoryAccessVolatileMask && place.space == IR_GLOBAL)
        t->kernel->is_coherent = true;
    return place;
}

static lanes read_load(translator *t, const spv_op *op) {
    const spv_id *pointer = tr_about(t, spv_operand(op, 0));
    spv_type *type = tr_result_type(t, op);
    if (!(pointer->flags & SPV_BUILT_IN)) return tr_load(t, accessed_place(t, op, 0, 1), type);
    if (type->lane_count > 3) spv_damaged(t->job, "a built-in variable has the wrong type");
    const lanes result = tr_new_lanes(t, type->lane_count);
    for (uint32_t axis = 0; axis < result.count; axis++)
        result.at[axis] =
            ir_resize(t->ir, tr_work_item(t, pointer->built_in, axis), type->bits, false);
    return result;
}

static void read_copy(translator *t, const spv_op *op) {
    const bool is_sized = op->code == SpvOpCopyMemorySized;
    ir_value *size =
        is_sized ? tr_scalar_operand(t, op, 2)
                 : ir_word(t->ir, spv_pointee(&t->unit->types, tr_operand_type(t, op, 0))->size);
    /* From version 1.4 the source may have memory operands of its own. */
    const uint32_t first = 2 + is_sized;
    const uint32_t second =
        first + 1 + (first < op->count && op->operands[first] & SpvMemoryAccessAlignedMask);
    tr_copy(t, accessed_place(t, op, 0, first),
            accessed_place(t, op, 1, second < op->count ? second : first), size);
}

static lanes read_chain(translator *t, const spv_op *op) {
    const lanes base = tr_operand(t, op, 0);
    const spv_type *type = spv_pointee(&t->unit->types, tr_operand_type(t, op, 0));
    ir_place place = {.offset = tr_lane(t, base, 0), .align = 1};
    uint32_t next = 1;
    if (op->code == SpvOpPtrAccessChain || op->code == SpvOpInBoundsPtrAccessChain)
        place = tr_element(t, place, tr_scalar_operand(t, op, next++), type->size);
    for (; next < op->count; next++) {
        ir_value *index = tr_scalar_operand(t, op, next);
        if (type->op.code == SpvOpTypeStruct) {
            if (!ir_is_constant(index)) spv_damaged(t->job, "a member's index is not constant");
            const spv_member member = spv_member_at(type, index->number);
            place = ir_advance(t->ir, place, member.offset);
            type = member.type;
        } else {
            if (!type->members) spv_damaged(t->job, "a scalar is indexed");
            type = type->members->type;
            place = tr_element(t, place, index, type->size);
        }
    }
    return tr_pair(t, place.offset, tr_lane(t, base, 1));
}

lanes tr_memory(translator *t, const spv_op *op) {
    switch (op->code) {
    case SpvOpLoad: return read_load(t, op);
    case SpvOpStore:
        tr_store(t, accessed_place(t, op, 0, 2), tr_operand_type(t, op, 1), tr_operand(t, op, 1));
        return (lanes){0};
    case SpvOpCopyMemory:
    case SpvOpCopyMemorySized: read_copy(t, op); return (lanes){0};
    default: return read_chain(t, op);
    }
}
