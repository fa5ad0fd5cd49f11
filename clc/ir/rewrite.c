#include "ir/flow.h"

ir_value *ir_resolve(ir_value *value) {
    ir_value *last = value;
    while (last->replacement)
        last = last->replacement;
    while (value != last) {
        ir_value *next = value->replacement;
        value->replacement = last;
        value = next;
    }
    return last;
}

static void resolve_args(ir_value *value) {
    for (uint32_t i = 0; i < value->count; i++)
        value->args[i] = ir_resolve(value->args[i]);
}

/* The one value, besides itself, that a phi can take; or NULL. */
static ir_value *only_value(ir_value *phi) {
    ir_value *only = NULL;
    resolve_args(phi);
    for (uint32_t i = 0; i < phi->count; i++) {
        if (phi->args[i] == phi || phi->args[i] == only) continue;
        if (only) return NULL;
        only = phi->args[i];
    }
    return only;
}

static void settle_phis(ir_program *ir, ir_block *block) {
    for (ir_value **link = &block->phis; *link;)
        if (((*link)->replacement = only_value(*link))) {
            *link = (*link)->next;
            ir->changed = true;
        } else {
            link = &(*link)->next;
        }
}

static void cut_edge(ir_program *ir, ir_block *block, int which) {
    ir_forget_source(block->targets[which], block);
    block->targets[0] = block->targets[1 - which];
    block->targets[1] = NULL;
    block->condition = NULL;
    ir->changed = true;
}

static void settle_branch(ir_program *ir, ir_block *block) {
    if (!block->condition) return;
    ir_value *condition = block->condition = ir_resolve(block->condition);
    if (ir_is_constant(condition)) cut_edge(ir, block, (int)condition->number);
}

/* In reducible flow, a block that only later ones lead to is out of reach. */
static bool is_reached(const ir_program *ir, const ir_block *block) {
    for (uint32_t i = 0; i < block->source_count; i++)
        if (block->sources[i]->position < block->position) return true;
    return block == ir->entry;
}

static void rewrite_block(ir_program *ir, ir_block *block, ir_rule *rule, void *state) {
    ir_block exit = {0};
    ir_value *next = block->first;
    block->first = block->last = NULL;
    if (rule) ir_move_exit(block, &exit);
    ir->block = block;
    for (ir_value *value; (value = next);) {
        next = value->next;
        if (value->replacement) continue;
        resolve_args(value);
        ir_value *result = rule ? rule(ir, value, state) : value;
        if (result == value) result = ir_add(ir, value);
        if (result != value) value->replacement = result;
    }
    if (rule) ir_move_exit(&exit, ir->block);
}

void ir_rewrite(ir_program *ir, ir_rule *rule, void *state) {
    ir_order(ir);
    IR_EACH_BLOCK (block, ir)
        if (is_reached(ir, block)) {
            settle_phis(ir, block);
            rewrite_block(ir, block, rule, state);
            settle_branch(ir, ir->block);
        } else {
            while (block->targets[0])
                cut_edge(ir, block, 0);
        }
    ir_order(ir);
    IR_EACH_BLOCK (block, ir)
        IR_EACH (phi, block->phis)
            resolve_args(phi);
}
