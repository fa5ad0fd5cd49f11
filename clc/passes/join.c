/* A buffer's load or store moves up to four words. Vectors were taken apart, and are put together
 * again here. */
#include "passes/passes.h"

/* The latest access of the block, if nothing with an effect has come since. */
typedef struct run {
    const ir_block *block;
    ir_value *access;
    uint32_t words;
} run;

static const ir_value *base_of(const ir_value *offset, uint32_t *bytes) {
    const bool is_sum = offset->op == IR_ADD && ir_is_constant(offset->args[1]);
    *bytes = (uint32_t)(is_sum                   ? offset->args[1]->number
                        : ir_is_constant(offset) ? offset->number
                                                 : 0);
    return is_sum ? offset->args[0] : ir_is_constant(offset) ? NULL : offset;
}

static bool continues(const run *self, ir_op op, const ir_value *access) {
    if (!self->access || self->access->op != op || self->words == 4) return false;
    uint32_t start, bytes;
    return base_of(self->access->args[0], &start) == base_of(access->args[0], &bytes) &&
           self->access->args[1] == access->args[1] && bytes == start + 4 * self->words;
}

static ir_value *joined_load(ir_program *ir, run *self, const ir_value *load) {
    if (!continues(self, IR_FETCH, load))
        *self = (run){ir->block, ir_make(ir, IR_FETCH, 0, 0, 2, load->args), 0};
    return ir_part(ir, self->access, self->words++);
}

/* The earlier store moves down to this one. A value with a replacement goes at the next rewrite. */
static void join_store(ir_program *ir, run *self, const ir_value *store) {
    if (!continues(self, IR_STORE, store)) *self = (run){.block = ir->block};
    const ir_value *earlier = self->access ? self->access : store;
    ir_value *both = ir_new(ir, IR_STORE, 0, 0, 3 + self->words, NULL);
    for (uint32_t i = 0; i < 2 + self->words; i++)
        both->args[i] = earlier->args[i];
    both->args[2 + self->words++] = store->args[2];
    both->space = IR_GLOBAL;
    if (self->access) self->access->replacement = both;
    self->access = ir_add(ir, both);
}

static ir_value *join(ir_program *ir, ir_value *value, void *state) {
    run *self = state;
    if (self->block != ir->block) *self = (run){0};
    const bool is_in_buffer = value->space == IR_GLOBAL || value->space == IR_READ_ONLY;
    if (value->op == IR_LOAD && is_in_buffer) return joined_load(ir, self, value);
    if (value->op == IR_STORE && is_in_buffer) {
        join_store(ir, self, value);
        return NULL;
    }
    if (ir_has_effect(value)) *self = (run){0};
    return value;
}

void ir_join_accesses(ir_program *ir) {
    run self = {0};
    ir_rewrite(ir, join, &self);
}
