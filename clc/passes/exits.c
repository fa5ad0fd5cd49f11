/* lavapipe 22 goes on computing a loop's values for work items that have left it, and keeps only
 * the header's phis safe. So a loop whose other values are used after it is left from its header:
 * an exit notes its number and goes round once more. Counted loops stay as they are. */
#include "passes/passes.h"

enum { MOST_DEPTH = 32 };

typedef struct loop {
    ir_block *header, *latch;
    struct loop *outer;
    bool leaks, waits; /* it waits for a later round if a loop within it leaks */
    uint32_t exit_slot, exit_count;
    ir_block *leaving;  /* on the way back to the header */
    ir_block *left;     /* the first block after the loop, where the values are read */
    ir_block *choosing; /* the last of the tests that follow it */
    ir_block *last_exit;
} loop;

/* `innermost` is by position. */
static void find_loop(ir_program *ir, ir_block *header, loop **innermost, ir_block **list) {
    for (uint32_t i = 0; i < header->source_count; i++) {
        if (header->sources[i]->position < header->position) continue;
        loop *self = clc_scratch(ir->job, 1, sizeof *self);
        *self = (loop){header, header->sources[i], .outer = innermost[header->position]};
        innermost[header->position] = self;
        uint32_t count = 0;
        if (self->latch != header) innermost[(list[count++] = self->latch)->position] = self;
        for (uint32_t next = 0; next < count; next++)
            for (uint32_t j = 0; j < list[next]->source_count; j++) {
                ir_block *source = list[next]->sources[j];
                if (innermost[source->position] != self)
                    innermost[(list[count++] = source)->position] = self;
            }
    }
}

static bool holds(const loop *self, const loop *inner) {
    while (inner && inner != self)
        inner = inner->outer;
    return inner;
}

/* The loop that a use in `block` takes the value out of, or NULL. */
static loop *leaked_from(loop *const *innermost, const ir_value *value, const ir_block *block) {
    loop *home = ir_is_leaf(value) || !value->bits ? NULL : innermost[value->block->position];
    if (home && value->op == IR_PHI && value->block == home->header) home = home->outer;
    return home && !holds(home, innermost[block->position]) ? home : NULL;
}

typedef void use_visitor(ir_program *ir, loop *home, ir_value **use, clc_map *copies);

static void visit_leaks(ir_program *ir, loop *const *innermost, use_visitor *visit) {
    clc_map copies = {0};
    loop *home;
    IR_EACH_BLOCK (block, ir) {
        for (int list = 0; list < 2; list++)
            IR_EACH (value, list ? block->first : block->phis)
                for (uint32_t i = 0; i < value->count; i++)
                    if ((home = leaked_from(innermost, value->args[i], block)))
                        visit(ir, home, &value->args[i], &copies);
        if (block->condition && (home = leaked_from(innermost, block->condition, block)))
            visit(ir, home, &block->condition, &copies);
    }
}

static void note_leak(ir_program *ir, loop *home, ir_value **use, clc_map *copies) {
    (void)use, (void)copies;
    ir->changed = home->leaks = true;
    for (loop *outer = home->outer; outer; outer = outer->outer)
        outer->waits = true;
}

static void carry_out(ir_program *ir, loop *home, ir_value **use, clc_map *copies) {
    if (home->waits) return;
    if (!home->left) {
        home->left = home->choosing = ir_new_block(ir);
        home->leaving = ir_new_block(ir);
        home->exit_slot = ir_new_slot(ir, 32);
    }
    void **copy = clc_map_at(ir->job, copies, 0, (uintptr_t)*use);
    if (!*copy) {
        const uint32_t slot = ir_new_slot(ir, (*use)->bits);
        ir->block = (*use)->block;
        ir_set(ir, slot, *use);
        ir->block = home->left;
        *copy = ir_get(ir, slot);
    }
    *use = *copy;
}

static void divert_exit(ir_program *ir, loop *self, ir_block *block, int which) {
    if (self->last_exit) {
        ir->block = self->choosing;
        ir_leave_if(ir, ir_with(ir, IR_EQ, ir_get(ir, self->exit_slot), self->exit_count),
                    self->last_exit);
        self->choosing = ir->block;
    }
    ir_block *note = ir_new_block(ir);
    self->last_exit = ir_split_edge(ir, block, which);
    ir_redirect(ir, block, self->last_exit, note);
    ir->block = note;
    ir_set(ir, self->exit_slot, ir_word(ir, ++self->exit_count));
    ir_jump(ir, self->leaving);
}

/* On the last time round, the header's phis keep their values. */
static void close_loop(ir_program *ir, loop *self) {
    ir_block *header = self->header, *body = ir_new_block(ir);
    ir_block *latch = ir_split_edge(ir, self->latch, self->latch->targets[1] == header);
    const uint32_t back = ir_source_index(header, latch);
    IR_EACH (phi, header->phis) {
        const uint32_t slot = ir_new_slot(ir, phi->bits);
        ir->block = self->latch;
        ir_set(ir, slot, phi->args[back]);
        ir->block = self->leaving;
        ir_set(ir, slot, phi);
        ir->block = latch;
        phi->args[back] = ir_get(ir, slot);
    }
    ir->block = self->leaving;
    ir_jump(ir, latch);
    ir->block = self->choosing;
    ir_jump(ir, self->last_exit);
    for (uint32_t i = 0; i < header->source_count; i++) {
        ir->block = header->sources[i];
        if (i != back) ir_set(ir, self->exit_slot, ir_word(ir, 0));
    }
    body->first = header->first, body->last = header->last;
    header->first = header->last = NULL;
    ir_move_exit(header, body);
    ir->block = header;
    ir_branch(ir, ir_with(ir, IR_EQ, ir_get(ir, self->exit_slot), 0), body, self->left);
}

static bool mend_innermost(ir_program *ir) {
    loop **innermost = clc_scratch(ir->job, ir->block_count, sizeof(loop *));
    ir_block **list = clc_scratch(ir->job, ir->block_count, sizeof(ir_block *));
    IR_EACH_BLOCK (block, ir) {
        find_loop(ir, block, innermost, list);
        IR_EACH (phi, block->phis)
            phi->block = block;
        IR_EACH (value, block->first)
            value->block = block;
    }
    ir->changed = false;
    visit_leaks(ir, innermost, note_leak);
    if (!ir->changed) return false;
    visit_leaks(ir, innermost, carry_out);
    IR_EACH_BLOCK (block, ir) {
        loop *home = innermost[block->position];
        while (home && !home->left)
            home = home->outer;
        for (int i = 0; home && i < 2; i++)
            if (block->targets[i] && !holds(home, innermost[block->targets[i]->position]))
                divert_exit(ir, home, block, i);
    }
    IR_EACH_BLOCK (block, ir) {
        loop *home = innermost[block->position];
        if (home && home->header == block && home->left) close_loop(ir, home);
    }
    return true;
}

void ir_leave_loops_by_headers(ir_program *ir) {
    for (int depth = 0; depth < MOST_DEPTH && mend_innermost(ir); depth++) {
        ir_build_ssa(ir);
        ir_simplify(ir);
    }
    clc_clear_scratch(ir->job);
}
