/* What DXIL demands of control flow. */
#include "passes/passes.h"

static void check_use(ir_program *ir, const ir_value *value, const ir_block *user) {
    if (ir_is_leaf(value)) return;
    if (value->block->visit != ir->visit || !ir_dominates(value->block, user))
        clc_give_up(ir->job, "the SPIR-V is damaged: a value is used before its definition");
}

void ir_check_dominance(ir_program *ir) {
    ir_find_dominators(ir);
    IR_EACH_BLOCK (block, ir) {
        IR_EACH (value, block->first)
            for (uint32_t i = 0; i < value->count; i++)
                check_use(ir, value->args[i], block);
        if (block->condition) check_use(ir, block->condition, block);
    }
}

enum { OUTSIDE, LEADS_IN, INSIDE };

/* A block that an edge goes back to without dominating that edge; or NULL. */
static ir_block *find_side_entrance(const ir_program *ir) {
    IR_EACH_BLOCK (block, ir)
        for (uint32_t i = 0; i < block->source_count; i++)
            if (block->sources[i]->position > block->position &&
                !ir_dominates(block, block->sources[i]))
                return block;
    return NULL;
}

/* Marks as LEADS_IN the blocks that reach those in the list, short of `fence`. */
static void mark_sources(ir_block **list, uint32_t count, const ir_block *fence) {
    for (uint32_t next = 0; next < count; next++)
        for (uint32_t i = 0; i < list[next]->source_count; i++) {
            ir_block *source = list[next]->sources[i];
            if (source == fence || source->mark != OUTSIDE) continue;
            source->mark = LEADS_IN;
            list[count++] = source;
        }
}

/* Lists the blocks on cycles through `start` that stay below its dominator. */
static uint32_t find_loop(ir_program *ir, ir_block *start, ir_block **list) {
    IR_EACH_BLOCK (block, ir)
        block->mark = OUTSIDE;
    list[0] = start;
    start->mark = INSIDE;
    mark_sources(list, 1, start->dominator);
    uint32_t count = 1;
    for (uint32_t next = 0; next < count; next++)
        for (int i = 0; i < 2; i++) {
            ir_block *target = list[next]->targets[i];
            if (!target || target->mark != LEADS_IN) continue;
            target->mark = INSIDE;
            list[count++] = target;
        }
    return count;
}

static bool is_entrance(const ir_block *block) {
    for (uint32_t i = 0; i < block->source_count; i++)
        if (block->sources[i]->mark != INSIDE) return true;
    return false;
}

/* Each edge to an entrance now notes where it was going, and goes to one header that reads that. */
static void add_header(ir_program *ir, ir_block **loop, uint32_t count) {
    uint32_t entrances = 0;
    for (uint32_t i = 0; i < count; i++)
        if (is_entrance(loop[i])) loop[entrances++] = loop[i];
    const uint32_t goal = ir_new_slot(ir, 32);
    ir_block *header = ir_new_block(ir);
    for (uint32_t i = 0; i < entrances; i++)
        while (loop[i]->source_count > 0) {
            ir_block *note = ir_new_block(ir);
            ir_redirect(ir, loop[i]->sources[0], loop[i], note);
            ir->block = note;
            ir_set(ir, goal, ir_word(ir, i));
            ir_jump(ir, header);
        }
    ir->block = header;
    for (uint32_t i = 0; i + 1 < entrances; i++)
        ir_leave_if(ir, ir_with(ir, IR_EQ, ir_get(ir, goal), i), loop[i]);
    ir_jump(ir, loop[entrances - 1]);
}

/* vkd3d takes only loops with one edge back. */
static void add_latch(ir_program *ir, ir_block *header) {
    ir_block *latch = NULL;
    for (uint32_t i = header->source_count; i-- > 0;) {
        ir_block *source = header->sources[i];
        if (source->position < header->position) continue;
        if (!latch) latch = ir_new_block(ir);
        ir_redirect(ir, source, header, latch);
    }
    ir->block = latch;
    if (latch) ir_jump(ir, header);
}

void ir_make_reducible(ir_program *ir) {
    for (;;) {
        ir_find_dominators(ir);
        ir_block *start = find_side_entrance(ir);
        if (!start) break;
        ir_block **loop = clc_scratch(ir->job, ir->block_count, sizeof(ir_block *));
        add_header(ir, loop, find_loop(ir, start, loop));
        clc_clear_scratch(ir->job);
    }
    IR_EACH_BLOCK (block, ir)
        add_latch(ir, block);
}

/* Of the blocks that never reach a return, the last has an edge that goes back. */
static ir_block *find_endless_latch(ir_program *ir) {
    ir_order(ir);
    ir_block **list = clc_scratch(ir->job, ir->block_count, sizeof(ir_block *)), *last = NULL;
    uint32_t count = 0;
    IR_EACH_BLOCK (block, ir) {
        block->mark = block->targets[0] ? OUTSIDE : LEADS_IN;
        if (!block->targets[0]) list[count++] = block;
    }
    mark_sources(list, count, NULL);
    IR_EACH_BLOCK (block, ir)
        if (block->mark == OUTSIDE) last = block;
    clc_clear_scratch(ir->job);
    return last;
}

void ir_open_endless_loops(ir_program *ir) {
    for (ir_block *latch; (latch = find_endless_latch(ir));) {
        ir_block *gate = ir->block = ir_split_edge(ir, latch, 0), *exit = ir_new_block(ir);
        gate->condition = ir_with(ir, IR_ULT, ir_leaf(ir, IR_LOCAL_ID, 0), UINT32_MAX);
        gate->targets[1] = exit;
        CLC_APPEND(ir->job, exit->sources, exit->source_count, gate);
    }
}
