/* Plans the passes that a device's map table runs. */
#ifndef KW_OPS_MAP_PASSES_H
#define KW_OPS_MAP_PASSES_H

#include "ops/plan/planner.h"

/* Computes a term in `type`, from component `first` on, and broadcasts it to a spot. */
void kw_plan_map(kw_planner *planner, kw_id term, int64_t first, kw_type type, const kw_spot *to);

/* Broadcasts one spot to another, of f32 or f64. */
void kw_plan_copy(kw_planner *planner, const kw_spot *from, const kw_spot *to);

#endif
