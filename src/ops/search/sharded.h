/* The k nearest in a base whose rows are divided among ranks. */
#ifndef KW_OPS_SEARCH_SHARDED_H
#define KW_OPS_SEARCH_SHARDED_H

#include "ops/search/sweep.h"

/* As kw_sweep_run. Every rank gets the results of the queries, or of its own points. */
kw_status kw_sweep_shards(const kw_sweep *sweep, const kw_search_job *goal,
                          const kw_view results[KW_RESULTS], kw_error *error);

#endif
