/* What work items do together: atomics, barriers and asynchronous copies. */
#include "translate/translator.h"

lanes tr_atomic(translator *t, const spv_op *op) {
    ir_program *ir = t->ir;
    if (spv_pointee(&t->unit->types, tr_operand_type(t, op, 0))->bits != 32)
        tr_refuse(t, "64-bit atomics");
    const ir_place place = tr_place(t, op, 0);
    ir_atomic kind = IR_ATOMIC_ADD;
    ir_value *value = NULL, *comparand = NULL;
    switch (op->code) {
    case SpvOpAtomicLoad: value = ir_word(ir, 0); break;
    case SpvOpAtomicIIncrement: value = ir_word(ir, 1); break;
    case SpvOpAtomicIDecrement: value = ir_word(ir, UINT32_MAX); break;
    case SpvOpAtomicISub: value = ir_negate(ir, tr_scalar_operand(t, op, 3)); break;
    case SpvOpAtomicCompareExchange:
    case SpvOpAtomicCompareExchangeWeak:
        kind = IR_ATOMIC_SWAP_IF_EQUAL;
        value = tr_scalar_operand(t, op, 4);
        comparand = tr_scalar_operand(t, op, 5);
        break;
    case SpvOpAtomicStore:
    case SpvOpAtomicExchange: kind = IR_ATOMIC_SWAP; break;
    case SpvOpAtomicSMin: kind = IR_ATOMIC_SMIN; break;
    case SpvOpAtomicUMin: kind = IR_ATOMIC_UMIN; break;
    case SpvOpAtomicSMax: kind = IR_ATOMIC_SMAX; break;
    case SpvOpAtomicUMax: kind = IR_ATOMIC_UMAX; break;
    case SpvOpAtomicAnd: kind = IR_ATOMIC_AND; break;
    case SpvOpAtomicOr: kind = IR_ATOMIC_OR; break;
    case SpvOpAtomicXor: kind = IR_ATOMIC_XOR; break;
    default: break;
    }
    if (!value) value = tr_scalar_operand(t, op, 3);
    return tr_scalar(t, ir_update(ir, place, kind, value, comparand));
}

static uint32_t fences_in(const ir_value *semantics) {
    if (!ir_is_constant(semantics)) return IR_FENCE_LOCAL | IR_FENCE_GLOBAL;
    const uint32_t global =
        SpvMemorySemanticsCrossWorkgroupMemoryMask | SpvMemorySemanticsImageMemoryMask;
    /* DXIL wants at least one fence. */
    return semantics->number & global ? IR_FENCE_LOCAL | IR_FENCE_GLOBAL : IR_FENCE_LOCAL;
}

static void add_barrier(translator *t, uint32_t flags) {
    ir_make(t->ir, IR_BARRIER, 0, flags, 0, NULL);
}

/* The work items take turns at the elements. The stride is on the global side. */
static void copy_together(translator *t, const spv_op *op) {
    ir_program *ir = t->ir;
    const ir_place to = tr_place(t, op, 1), from = tr_place(t, op, 2);
    const uint32_t size = spv_pointee(&t->unit->types, tr_operand_type(t, op, 1))->size;
    const uint32_t *group = t->kernel->local_size, counter = ir_new_slot(ir, 32);
    ir_value *count = ir_low(ir, tr_scalar_operand(t, op, 3));
    ir_value *stride = ir_low(ir, tr_scalar_operand(t, op, 4));
    ir_block *loop = ir_new_block(ir), *done = ir_new_block(ir);
    ir_set(ir, counter, tr_work_item(t, SpvBuiltInLocalInvocationIndex, 0));
    ir_enter(ir, loop);
    ir_value *index = ir_get(ir, counter), *strided = ir_binary(ir, IR_MUL, index, stride);
    ir_leave_if(ir, ir_not(ir, ir_binary(ir, IR_ULT, index, count)), done);
    const ir_place source = tr_element(t, from, from.space == IR_LOCAL ? index : strided, size);
    tr_copy(t, tr_element(t, to, to.space == IR_LOCAL ? index : strided, size), source,
            ir_word(ir, size));
    ir_set(ir, counter, ir_with(ir, IR_ADD, index, group[0] * group[1] * group[2]));
    ir_jump(ir, loop);
    ir->block = done;
}

lanes tr_group(translator *t, const spv_op *op) {
    switch (op->code) {
    case SpvOpGroupAsyncCopy: copy_together(t, op); return tr_operand(t, op, 5);
    case SpvOpGroupWaitEvents:
        add_barrier(t, IR_WAIT_FOR_GROUP | IR_FENCE_LOCAL | IR_FENCE_GLOBAL);
        break;
    case SpvOpControlBarrier:
        add_barrier(t, IR_WAIT_FOR_GROUP | fences_in(tr_scalar_operand(t, op, 2)));
        break;
    default: {
        const uint32_t fences = fences_in(tr_scalar_operand(t, op, 1));
        t->kernel->is_coherent |= (fences & IR_FENCE_GLOBAL) != 0;
        add_barrier(t, fences);
    }
    }
    return (lanes){0};
}
