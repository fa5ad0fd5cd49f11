/* What k-nearest and radius searches share: checking the request, and taking every query past every
 * part of the index. */
#ifndef KW_OPS_SEARCH_SWEEP_H
#define KW_OPS_SEARCH_SWEEP_H

#include "ops/search/index.h"

typedef struct kw_sweep {
    kw_index *index;
    const kw_array *queries; /* NULL: the index's own points */
    kw_search_options options;
    int64_t query_count, point_count;
} kw_sweep;

enum { KW_SWEEP_USES = 4 };

/* Checks the arguments. */
kw_status kw_sweep_init(kw_sweep *sweep, kw_index *index, const kw_array *queries,
                        const kw_search_options *options, kw_error *error);

/* Makes the task a reader of all that the sweep reads. */
void kw_sweep_use(kw_task *task, const kw_sweep *sweep);

/* In a task. `goal` gives the bound, and either k and the results for all queries, or the sink. */
kw_status kw_sweep_run(const kw_sweep *sweep, const kw_search_job *goal, kw_error *error);

#endif
