/* Control flow. Each call is read afresh, into blocks of its own. Phis and results go through
 * slots, so that blocks can be joined up freely. */
#include "translate/translator.h"

typedef struct call {
    uint32_t number;
    spv_type *result_type;
    uint32_t result_slot;
    ir_block *exit;
    uint32_t *labels; /* those met so far; so each comes after the ones that dominate it */
    uint32_t label_count, label;
} call;

static uint32_t new_slots(translator *t, spv_type *type) {
    const uint32_t first = t->ir->slot_count;
    const spv_lane *layout = spv_lanes(type);
    for (uint32_t i = 0; i < type->lane_count; i++)
        ir_new_slot(t->ir, layout[i].bits);
    return first;
}

static void set_slots(translator *t, uint32_t first, spv_type *type, lanes value) {
    tr_check_lanes(t, type, value);
    for (uint32_t i = 0; i < value.count; i++)
        ir_set(t->ir, first + i, value.at[i]);
}

static lanes get_slots(translator *t, uint32_t first, const spv_type *type) {
    const lanes result = tr_new_lanes(t, type->lane_count);
    for (uint32_t i = 0; i < result.count; i++)
        result.at[i] = ir_get(t->ir, first + i);
    return result;
}

static bool is_remark(const spv_op *op) {
    return op->code == SpvOpLine || op->code == SpvOpNoLine || op->code == SpvOpNop;
}

static void feed_phi(translator *t, const call *self, const spv_op *phi) {
    uint32_t index = 0;
    while (spv_operand(phi, index + 1) != self->label)
        index += 2;
    set_slots(t, t->unit->meanings[phi->result].slot, tr_result_type(t, phi),
              tr_operand(t, phi, index));
}

/* The block of a label that the current one may go to. Sets that block's phis. */
static ir_block *approach(translator *t, call *self, uint32_t label) {
    const spv_module *module = t->unit->module;
    const uint32_t first = spv_expect(t->job, module, label, SpvOpLabel).next;
    meaning *target = &t->unit->meanings[label];
    const bool is_new = target->call != self->number;
    if (is_new) {
        *target = (meaning){.block = ir_new_block(t->ir), .call = self->number};
        CLC_APPEND(t->job, self->labels, self->label_count, label);
    }
    SPV_EACH (op, t->job, module, first, module->count) {
        if (is_remark(&op)) continue;
        if (op.code != SpvOpPhi) break;
        if (is_new) t->unit->meanings[op.result].slot = new_slots(t, tr_result_type(t, &op));
        feed_phi(t, self, &op);
    }
    return target->block;
}

static void read_switch(translator *t, call *self, const spv_op *op) {
    ir_value *selector = tr_scalar_operand(t, op, 0);
    const uint32_t words = selector->bits == 64 ? 2 : 1;
    for (uint32_t i = 2; i < op->count; i += words + 1) {
        ir_block *target = approach(t, self, spv_operand(op, i + words));
        const uint64_t high = words == 2 ? op->operands[i + 1] : 0;
        ir_leave_if(t->ir, ir_with(t->ir, IR_EQ, selector, high << 32 | op->operands[i]), target);
    }
    ir_jump(t->ir, approach(t, self, spv_operand(op, 1)));
}

static void read_branch(translator *t, call *self, const spv_op *op) {
    ir_block *yes = approach(t, self, spv_operand(op, 1));
    ir_block *no = approach(t, self, spv_operand(op, 2));
    ir_branch(t->ir, tr_scalar_operand(t, op, 0), yes, no);
}

/* Returns whether the instruction ends its block. */
static bool read_exit(translator *t, call *self, const spv_op *op) {
    switch (op->code) {
    case SpvOpBranch: ir_jump(t->ir, approach(t, self, spv_operand(op, 0))); return true;
    case SpvOpBranchConditional: read_branch(t, self, op); return true;
    case SpvOpSwitch: read_switch(t, self, op); return true;
    case SpvOpReturnValue:
        set_slots(t, self->result_slot, self->result_type, tr_operand(t, op, 0));
        /* fall through */
    case SpvOpReturn:
    case SpvOpUnreachable: ir_jump(t->ir, self->exit); return true;
    default: return false;
    }
}

static lanes read_call(translator *t, const spv_op *op) {
    const uint32_t function = spv_operand(op, 0), count = op->count - 1;
    lanes *arguments = clc_take(t->job, count, sizeof *arguments);
    for (uint32_t i = 0; i < count; i++)
        arguments[i] = tr_operand(t, op, i + 1);
    return tr_call(t, t->unit, function, count, arguments);
}

static void read_block(translator *t, call *self) {
    const spv_module *module = t->unit->module;
    t->ir->block = t->unit->meanings[self->label].block;
    bool takes_phis = true;
    for (spv_op op = spv_definition(t->job, module, self->label);;) {
        op = spv_at(t->job, module, op.next);
        if (is_remark(&op)) continue;
        if (read_exit(t, self, &op)) return;
        takes_phis &= op.code == SpvOpPhi;
        meaning *result = &t->unit->meanings[op.result];
        const lanes value = takes_phis ? get_slots(t, result->slot, tr_result_type(t, &op))
                            : op.code == SpvOpFunctionCall ? read_call(t, &op)
                                                           : tr_instruction(t, &op);
        if (!op.type) continue;
        tr_check_lanes(t, tr_result_type(t, &op), value);
        result->value = value;
    }
}

/* Returns the position of the body. */
static uint32_t bind_parameters(translator *t, uint32_t function, uint32_t count,
                                const lanes *arguments) {
    spv_op *parameters;
    uint32_t body;
    if (spv_parameters(t->job, t->unit->module, function, &parameters, &body) != count)
        spv_damaged(t->job, "a call has the wrong number of arguments");
    for (uint32_t i = 0; i < count; i++) {
        spv_type *type = tr_result_type(t, &parameters[i]);
        tr_check_lanes(t, type, arguments[i]);
        const bool is_copied = tr_about(t, parameters[i].result)->flags & SPV_BY_VALUE;
        t->unit->meanings[parameters[i].result].value =
            is_copied ? tr_private_copy(t, type, arguments[i], parameters[i].result) : arguments[i];
    }
    return body;
}

lanes tr_call(translator *t, unit *home, uint32_t function, uint32_t count,
              const lanes *arguments) {
    unit *caller = t->unit;
    t->unit = home;
    const spv_op header = spv_expect(t->job, home->module, function, SpvOpFunction);
    const char *name = spv_name(t->job, home->module, function);
    if (home->meanings[function].call)
        clc_give_up(t->job, "the function \"%s\" is recursive, which OpenCL C forbids", name);
    const spv_op first =
        spv_at(t->job, home->module, bind_parameters(t, function, count, arguments));
    if (first.code != SpvOpLabel) clc_give_up(t->job, "the function \"%s\" is unresolved", name);

    home->meanings[function].call = 1;
    tr_descend(t);
    call self = {++t->calls, tr_result_type(t, &header), .exit = ir_new_block(t->ir)};
    self.result_slot = new_slots(t, self.result_type);
    ir_jump(t->ir, approach(t, &self, first.result));
    for (uint32_t i = 0; i < self.label_count; i++) {
        self.label = self.labels[i];
        /* Only damaged code can branch into another function, and so take a label of ours. */
        if (home->meanings[self.label].call != self.number)
            spv_damaged(t->job, "a branch leaves its function");
        read_block(t, &self);
    }
    t->depth--;
    home->meanings[function].call = 0;
    t->unit = caller;
    t->ir->block = self.exit;
    return get_slots(t, self.result_slot, self.result_type);
}
