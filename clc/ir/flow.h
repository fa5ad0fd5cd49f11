/* Blocks, their order, and the walk that every lowering pass makes. */
#ifndef CLC_IR_FLOW_H
#define CLC_IR_FLOW_H

#include "ir/build.h"

ir_block *ir_new_block(ir_program *ir);

/* These end the current block. The targets must have no phis yet. */
void ir_jump(ir_program *ir, ir_block *target);
void ir_branch(ir_program *ir, ir_value *condition, ir_block *yes, ir_block *no);

/* Leaves for `target` if the condition holds, and otherwise carries on in a new block. */
void ir_leave_if(ir_program *ir, ir_value *condition, ir_block *target);

/* Jumps to `target`, and carries on there. */
void ir_enter(ir_program *ir, ir_block *target);

uint32_t ir_source_index(const ir_block *block, const ir_block *source);

/* Gives `to` the way out of `from`, which is left with none. */
void ir_move_exit(ir_block *from, ir_block *to);

/* Puts a new, empty block on an edge. */
ir_block *ir_split_edge(ir_program *ir, ir_block *source, int which);

/* Sends an edge to another block, which has no phis. */
void ir_redirect(ir_program *ir, ir_block *source, ir_block *old, ir_block *target);

/* Takes `source` off a block's list, with its arguments of the phis. */
void ir_forget_source(ir_block *block, const ir_block *source);

/* Lists the blocks that can be reached, in reverse postorder, and cuts the rest off. */
void ir_order(ir_program *ir);

/* Orders the blocks too. */
void ir_find_dominators(ir_program *ir);
bool ir_dominates(const ir_block *a, const ir_block *b);

/* What stands for a value now. */
ir_value *ir_resolve(ir_value *value);

/* Returns what replaces `value`: itself to keep it, or NULL to drop one that has no result. It may
 * add values and blocks. */
typedef ir_value *ir_rule(ir_program *ir, ir_value *value, void *state);

/* Rebuilds each block through `rule`, which may be NULL. On the way it folds values, constant
 * branches and phis of one value. The flow must be reducible. */
void ir_rewrite(ir_program *ir, ir_rule *rule, void *state);

#endif
