/* Slots to phis, by Cytron and others' dominance frontiers. A slot that was never set reads 0. */
#include "passes/passes.h"

typedef struct block_list {
    ir_block *block;
    struct block_list *next;
} block_list;

typedef struct slot_info {
    block_list *setters;
    bool crosses_blocks;
    ir_value *value; /* while renaming */
} slot_info;

/* What to put back once the walk leaves the blocks that `block` dominates. */
typedef struct undo {
    ir_block *block;
    slot_info *slot;
    ir_value *value;
    struct undo *earlier;
} undo;

typedef struct builder {
    ir_program *ir;
    slot_info *slots;
    block_list **frontiers; /* by position */
    undo *history;
} builder;

/* False if the block heads the list already. */
static bool push(clc_job *job, block_list **list, ir_block *block) {
    if (*list && (*list)->block == block) return false;
    block_list *node = clc_scratch(job, 1, sizeof *node);
    *node = (block_list){block, *list};
    *list = node;
    return true;
}

static void survey(builder *self, ir_block *block) {
    clc_job *job = self->ir->job;
    block->mark = 0;
    IR_EACH (phi, block->phis)
        phi->number = 0;
    IR_EACH (value, block->first) {
        if (value->op != IR_SET && value->op != IR_GET) continue;
        slot_info *slot = &self->slots[value->number];
        if (value->op == IR_SET) push(job, &slot->setters, block);
        slot->crosses_blocks |= !slot->setters || slot->setters->block != block;
    }
    for (uint32_t i = 0; i < block->source_count; i++)
        for (ir_block *runner = block->sources[i];
             runner != block->dominator && push(job, &self->frontiers[runner->position], block);)
            runner = runner->dominator;
}

/* A new phi's `number` is its slot plus 1, and so is the mark of a block that has it. */
static void place_phis(builder *self, uint32_t slot) {
    ir_program *ir = self->ir;
    for (block_list *work = self->slots[slot].setters; work;) {
        const block_list *frontier = self->frontiers[work->block->position];
        for (work = work->next; frontier; frontier = frontier->next) {
            ir_block *join = frontier->block;
            if (join->mark == slot + 1) continue;
            join->mark = slot + 1;
            ir_value *phi =
                ir_new(ir, IR_PHI, ir->slot_bits[slot], slot + 1, join->source_count, NULL);
            phi->next = join->phis;
            join->phis = phi;
            push(ir->job, &work, join);
        }
    }
}

static void assign(builder *self, ir_block *block, uint64_t index, ir_value *value) {
    slot_info *slot = &self->slots[index];
    if (slot->crosses_blocks) {
        undo *step = clc_scratch(self->ir->job, 1, sizeof *step);
        *step = (undo){block, slot, slot->value, self->history};
        self->history = step;
    }
    slot->value = value;
}

static ir_value *current(const builder *self, uint64_t index) {
    ir_value *value = self->slots[index].value;
    return value ? value : ir_constant(self->ir, self->ir->slot_bits[index], 0);
}

static void rename_in(builder *self, ir_block *block) {
    for (; self->history && !ir_dominates(self->history->block, block);
         self->history = self->history->earlier)
        self->history->slot->value = self->history->value;
    IR_EACH (phi, block->phis)
        if (phi->number) assign(self, block, phi->number - 1, phi);
    block->last = NULL;
    for (ir_value **link = &block->first, *value; (value = *link);) {
        if (value->op == IR_SET) assign(self, block, value->number, ir_resolve(value->args[0]));
        if (value->op == IR_GET) value->replacement = current(self, value->number);
        if (value->op == IR_SET || value->op == IR_GET)
            *link = value->next;
        else
            link = &(block->last = value)->next;
    }
    for (int i = 0; i < 2 && block->targets[i]; i++) {
        if (!block->targets[i]->phis) continue;
        const uint32_t index = ir_source_index(block->targets[i], block);
        IR_EACH (phi, block->targets[i]->phis)
            if (phi->number) phi->args[index] = current(self, phi->number - 1);
    }
}

void ir_build_ssa(ir_program *ir) {
    if (ir->slot_count == 0) return;
    ir_find_dominators(ir);
    builder self = {ir, clc_scratch(ir->job, ir->slot_count, sizeof(slot_info)),
                    clc_scratch(ir->job, ir->block_count, sizeof(block_list *)), NULL};
    ir_block **preorder = clc_scratch(ir->job, ir->block_count, sizeof(ir_block *));
    IR_EACH_BLOCK (block, ir) {
        survey(&self, block);
        preorder[block->tree_position] = block;
    }
    for (uint32_t slot = 0; slot < ir->slot_count; slot++)
        if (self.slots[slot].crosses_blocks) place_phis(&self, slot);
    for (uint32_t i = 0; i < ir->block_count; i++)
        rename_in(&self, preorder[i]);
    ir->slot_count = 0;
    clc_clear_scratch(ir->job);
}
