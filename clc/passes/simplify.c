#include "passes/passes.h"

enum { MOST_ROUNDS = 8 }; /* a round settles one more level of loops */

typedef struct sweep {
    ir_value **used;
    size_t count;
} sweep;

static void use(sweep *self, ir_value *value) {
    if (ir_is_leaf(value) || value->mark) return;
    value->mark = 1;
    self->used[self->count++] = value;
}

/* Returns the last that is left. */
static ir_value *drop_unused(ir_value **link) {
    ir_value *last = NULL;
    while (*link)
        if ((*link)->mark)
            link = &(last = *link)->next;
        else
            *link = (*link)->next;
    return last;
}

static size_t clear_marks(ir_value *list) {
    size_t count = 0;
    for (; list; list = list->next, count++)
        list->mark = 0;
    return count;
}

static void drop_dead_values(ir_program *ir) {
    size_t total = 0;
    IR_EACH_BLOCK (block, ir)
        total += clear_marks(block->phis) + clear_marks(block->first);
    sweep self = {clc_scratch(ir->job, total, sizeof(ir_value *)), 0};
    IR_EACH_BLOCK (block, ir) {
        IR_EACH (value, block->first)
            if (ir_has_effect(value)) use(&self, value);
        if (block->condition) use(&self, block->condition);
    }
    for (size_t next = 0; next < self.count; next++)
        for (uint32_t i = 0; i < self.used[next]->count; i++)
            use(&self, self.used[next]->args[i]);
    IR_EACH_BLOCK (block, ir) {
        drop_unused(&block->phis);
        block->last = drop_unused(&block->first);
    }
    clc_clear_scratch(ir->job);
}

static void join_chain(ir_block *block) {
    for (ir_block *next; !block->condition && (next = block->targets[0]);) {
        if (next->source_count > 1 || next->phis) return;
        *(block->last ? &block->last->next : &block->first) = next->first;
        if (next->last) block->last = next->last;
        ir_move_exit(next, block);
    }
}

void ir_turn_branches(ir_program *ir) {
    IR_EACH_BLOCK (block, ir) {
        const ir_value *condition = block->condition;
        if (!condition || condition->op != IR_XOR || !ir_is_constant(condition->args[1])) continue;
        ir_block *yes = block->targets[0];
        block->targets[0] = block->targets[1];
        block->targets[1] = yes;
        block->condition = condition->args[0];
    }
}

void ir_simplify(ir_program *ir) {
    ir->changed = true;
    for (int round = 0; ir->changed && round < MOST_ROUNDS; round++) {
        ir->changed = false;
        ir_rewrite(ir, NULL, NULL);
        drop_dead_values(ir);
        IR_EACH_BLOCK (block, ir)
            join_chain(block);
    }
    ir_order(ir);
}
