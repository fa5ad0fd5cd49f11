#include "ir/flow.h"

ir_block *ir_new_block(ir_program *ir) {
    ir_block *block = clc_take(ir->job, 1, sizeof *block);
    block->position = ir->block ? ir->block->position : 0; /* for ir_rewrite */
    ir->blocks_made++;
    return block;
}

static void connect(ir_program *ir, int which, ir_block *target) {
    ir->block->targets[which] = target;
    CLC_APPEND(ir->job, target->sources, target->source_count, ir->block);
}

void ir_jump(ir_program *ir, ir_block *target) {
    connect(ir, 0, target);
}

void ir_branch(ir_program *ir, ir_value *condition, ir_block *yes, ir_block *no) {
    if (condition->bits != 1) clc_give_up(ir->job, "the SPIR-V is damaged: a condition is no bool");
    connect(ir, 0, yes);
    if (yes == no) return;
    connect(ir, 1, no);
    ir->block->condition = condition;
}

void ir_leave_if(ir_program *ir, ir_value *condition, ir_block *target) {
    ir_block *rest = ir_new_block(ir);
    ir_branch(ir, ir_not(ir, condition), rest, target);
    ir->block = rest;
}

void ir_enter(ir_program *ir, ir_block *target) {
    ir_jump(ir, target);
    ir->block = target;
}

uint32_t ir_source_index(const ir_block *block, const ir_block *source) {
    uint32_t index = 0;
    while (block->sources[index] != source)
        index++;
    return index;
}

void ir_move_exit(ir_block *from, ir_block *to) {
    to->condition = from->condition;
    from->condition = NULL;
    for (int i = 0; i < 2; i++) {
        ir_block *target = to->targets[i] = from->targets[i];
        from->targets[i] = NULL;
        if (target) target->sources[ir_source_index(target, from)] = to;
    }
}

ir_block *ir_split_edge(ir_program *ir, ir_block *source, int which) {
    ir_block *middle = ir_new_block(ir), *target = source->targets[which];
    target->sources[ir_source_index(target, source)] = middle;
    middle->targets[0] = target;
    ir->block = source;
    connect(ir, which, middle);
    return middle;
}

static void remove_source(ir_block *block, uint32_t index) {
    block->sources[index] = block->sources[--block->source_count];
    IR_EACH (phi, block->phis)
        phi->args[index] = phi->args[--phi->count];
}

void ir_forget_source(ir_block *block, const ir_block *source) {
    remove_source(block, ir_source_index(block, source));
}

void ir_redirect(ir_program *ir, ir_block *source, ir_block *old, ir_block *target) {
    ir_forget_source(old, source);
    ir->block = source;
    connect(ir, source->targets[1] == old, target);
}

/* Fills the list from its end. The second target is searched first, so the first comes earlier, as
 * in the source. The stack shares the list, from its start. */
static uint32_t search(ir_program *ir) {
    uint32_t depth = 0, first = ir->block_room;
    ir->blocks[depth++] = ir->entry;
    ir->entry->visit = ++ir->visit;
    while (depth > 0) {
        ir_block *top = ir->blocks[depth - 1], *next = NULL;
        for (int i = 0; i < 2; i++)
            if (top->targets[i] && top->targets[i]->visit != ir->visit) next = top->targets[i];
        if (next) {
            next->visit = ir->visit;
            ir->blocks[depth++] = next;
        } else {
            depth--;
            ir->blocks[--first] = top;
        }
    }
    return first;
}

void ir_order(ir_program *ir) {
    if (ir->block_room < ir->blocks_made) {
        ir->block_room = 2 * ir->blocks_made;
        ir->blocks = clc_take(ir->job, ir->block_room, sizeof(ir_block *));
    }
    const uint32_t first = search(ir);
    ir->block_count = ir->block_room - first;
    for (uint32_t i = 0; i < ir->block_count; i++) {
        ir_block *block = ir->blocks[i] = ir->blocks[first + i];
        block->position = i;
        for (uint32_t source = block->source_count; source-- > 0;)
            if (block->sources[source]->visit != ir->visit) remove_source(block, source);
    }
}

static ir_block *common_dominator(ir_block *a, ir_block *b) {
    while (a != b)
        if (a->position > b->position)
            a = a->dominator;
        else
            b = b->dominator;
    return a;
}

/* Numbers the tree in preorder. `mark` counts the places given out below a block. */
static void number_tree(ir_program *ir) {
    for (uint32_t i = ir->block_count; i-- > 1;)
        ir->blocks[i]->dominator->tree_size += ir->blocks[i]->tree_size;
    ir->entry->mark = 1;
    for (uint32_t i = 1; i < ir->block_count; i++) {
        ir_block *block = ir->blocks[i];
        block->mark = 1;
        block->tree_position = block->dominator->tree_position + block->dominator->mark;
        block->dominator->mark += block->tree_size;
    }
}

/* By Cooper, Harvey and Kennedy's iteration. */
void ir_find_dominators(ir_program *ir) {
    ir_order(ir);
    IR_EACH_BLOCK (block, ir) {
        block->dominator = block == ir->entry ? block : NULL;
        block->tree_size = 1;
    }
    for (bool changed = true; changed;) {
        changed = false;
        IR_EACH_BLOCK (block, ir) {
            ir_block *found = block->dominator;
            for (uint32_t i = 0; i < block->source_count; i++) {
                ir_block *source = block->sources[i];
                if (source->dominator) found = found ? common_dominator(found, source) : source;
            }
            changed |= found != block->dominator;
            block->dominator = found;
        }
    }
    number_tree(ir);
}

bool ir_dominates(const ir_block *a, const ir_block *b) {
    return b->tree_position - a->tree_position < a->tree_size;
}
