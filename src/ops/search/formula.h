/* Search under a metric that is a formula. A pairwise plan measures a block at a time, on any
 * device, and the host keeps the results. */
#ifndef KW_OPS_SEARCH_FORMULA_H
#define KW_OPS_SEARCH_FORMULA_H

#include "devices/search.h"
#include "runtime/context.h"

/* Checks that `distance` is a scalar of points with that many columns. The caller owns `*metric`,
 * which is the same but for being NaN at the pairs that a job leaves out. */
kw_status kw_formula_metric(const kw_context *context, const kw_formula *distance, int64_t columns,
                            kw_formula **metric, kw_error *error);

/* As a device's `search`, but the job's distances and indices are on the host. */
kw_status kw_formula_search(kw_context *context, const kw_formula *metric, const kw_search_job *job,
                            kw_error *error);

#endif
