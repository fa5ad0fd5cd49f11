/* A pairwise problem whose j side is divided among ranks. */
#ifndef KW_OPS_PLAN_SHARDED_H
#define KW_OPS_PLAN_SHARDED_H

#include "ops/plan/blocks.h"

/* In a task. A result that lacks j is merged, and every rank gets it. */
kw_status kw_run_on_shards(kw_context *context, const kw_problem *problem, const kw_axes *axes,
                           const kw_view *const outputs[KW_OUTPUT_COUNT], kw_error *error);

#endif
