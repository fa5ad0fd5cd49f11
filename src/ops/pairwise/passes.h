/* Plans the passes that a device's pairwise table runs, and the packing ahead of them. */
#ifndef KW_OPS_PAIRWISE_PASSES_H
#define KW_OPS_PAIRWISE_PASSES_H

#include "ops/plan/planner.h"

/* Whether pairwise jobs compute the term: a scalar over pairs, or a reduction along one side. What
 * reads an array over pairs is left to maps, which need no more memory than that array. */
bool kw_is_for_pairs(const kw_terms *terms, kw_id term);

/* Returns where such a term is: in `offered`, if that is not NULL and a job can write there. */
kw_spot kw_plan_pairs(kw_planner *planner, kw_id term, const kw_spot *offered);

#endif
