/* Runs a problem that is too large for the memory, or is one rank's part of another. */
#ifndef KW_OPS_PLAN_BLOCKS_H
#define KW_OPS_PLAN_BLOCKS_H

#include "ops/plan/axes.h"
#include "ops/plan/schedule.h"

/* In a task. `columns` says where its j lie among those of all ranks, for a formula that uses `j`;
 * the indices of the result still count from 0. */
kw_status kw_run_in_blocks(kw_context *context, const kw_problem *problem, const kw_axes *axes,
                           kw_shard columns, const kw_view *const outputs[KW_OUTPUT_COUNT],
                           kw_error *error);

#endif
