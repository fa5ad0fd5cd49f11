/* vkd3d (2.1 at least) does every compare-and-exchange in local memory on word 0, whatever its
 * address. A kernel that has one first tries the driver out. On a sound one it then runs as
 * written, and otherwise its local atomics take turns at a lock. */
#include "passes/passes.h"

typedef struct guard {
    ir_value *is_sound;
    ir_place lock;
} guard;

static bool is_local_atomic(const ir_value *value) {
    return value->op == IR_ATOMIC && value->space == IR_LOCAL;
}

static bool is_at_risk(ir_program *ir) {
    IR_EACH_BLOCK (block, ir)
        IR_EACH (value, block->first)
            if (is_local_atomic(value) && value->number == IR_ATOMIC_SWAP_IF_EQUAL &&
                value->args[0] != ir_word(ir, 0))
                return true;
    return false;
}

static ir_value *as_written(ir_program *ir, const ir_value *atomic) {
    return ir_update(ir, ir_place_of(atomic), (ir_atomic)atomic->number, atomic->args[2],
                     atomic->args[3]);
}

static ir_value *under_lock(ir_program *ir, const ir_value *atomic) {
    if (atomic->number != IR_ATOMIC_SWAP_IF_EQUAL) return as_written(ir, atomic);
    const ir_place place = ir_place_of(atomic);
    ir_value *old = ir_update(ir, place, IR_ATOMIC_OR, ir_word(ir, 0), NULL);
    ir_value *is_equal = ir_binary(ir, IR_EQ, old, atomic->args[3]);
    return ir_update(ir, place, IR_ATOMIC_SWAP, ir_select(ir, is_equal, atomic->args[2], old),
                     NULL);
}

/* Work items run in step, so the holder must let go before any of them tries again. The loop ends
 * on what the release returns, so that no optimiser can move the release out of it. */
static ir_value *take_turns(ir_program *ir, ir_value *atomic, void *state) {
    const guard *self = state;
    if (!is_local_atomic(atomic) || atomic == self->is_sound->args[0]) return atomic;
    const uint32_t result = ir_new_slot(ir, 32), released = ir_new_slot(ir, 32);
    ir_block *loop = ir_new_block(ir), *latch = ir_new_block(ir), *done = ir_new_block(ir);
    ir_leave_if(ir, ir_not(ir, self->is_sound), loop);
    ir_set(ir, result, as_written(ir, atomic));
    ir_jump(ir, done);

    ir->block = loop;
    ir_set(ir, released, ir_word(ir, 0));
    ir_leave_if(ir,
                ir_is_nonzero(ir, ir_update(ir, self->lock, IR_ATOMIC_SWAP, ir_word(ir, 1), NULL)),
                latch);
    ir_set(ir, result, under_lock(ir, atomic));
    ir_set(ir, released, ir_update(ir, self->lock, IR_ATOMIC_SWAP, ir_word(ir, 0), NULL));
    ir_enter(ir, latch);
    ir_branch(ir, ir_is_nonzero(ir, ir_get(ir, released)), done, loop);
    ir->block = done;
    return ir_get(ir, result);
}

void clc_guard_exchanges(clc_kernel *kernel) {
    ir_program *ir = &kernel->ir;
    if (!is_at_risk(ir)) return;
    const ir_place first = {IR_LOCAL, ir_word(ir, 0), ir_word(ir, 0), 4};
    const uint64_t end = clc_round_up(kernel->local_bytes ? kernel->local_bytes : 1, 4);
    guard self = {.lock = ir_advance(ir, first, (uint32_t)end)};
    kernel->local_bytes = end + 4;

    /* Nothing is in local memory yet. The trial reads the lock, or else word 0, and changes
     * neither. */
    ir_block *body = ir->entry;
    ir->entry = ir->block = ir_new_block(ir);
    ir_store(ir, first, ir_word(ir, 1));
    ir_store(ir, self.lock, ir_word(ir, 0));
    ir_value *found =
        ir_update(ir, self.lock, IR_ATOMIC_SWAP_IF_EQUAL, ir_word(ir, 2), ir_word(ir, 2));
    self.is_sound = ir_with(ir, IR_EQ, found, 0);
    ir_make(ir, IR_BARRIER, 0, IR_WAIT_FOR_GROUP | IR_FENCE_LOCAL, 0, NULL);
    ir_jump(ir, body);
    ir_rewrite(ir, take_turns, &self);
    ir_build_ssa(ir);
    ir_simplify(ir);
}
