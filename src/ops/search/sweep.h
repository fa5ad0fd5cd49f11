/* What k-nearest and radius searches share: checking the request, and taking every query past every
 * part of the index, in blocks that fit the memory. */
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
enum { KW_DISTANCES, KW_NEIGHBOURS, KW_RESULTS };

/* Checks the arguments. */
kw_status kw_sweep_init(kw_sweep *sweep, kw_index *index, const kw_array *queries,
                        const kw_search_options *options, kw_error *error);

/* Makes the task a reader of all that the sweep reads. */
void kw_sweep_use(kw_task *task, const kw_sweep *sweep);

/* In a task. `goal` gives the bound, and either k or the sink. With k, there are KW_RESULTS
 * `results`, with a row for each query; otherwise that is NULL. */
kw_status kw_sweep_run(const kw_sweep *sweep, const kw_search_job *goal, const kw_view *results,
                       kw_error *error);

/* Its three steps. The first completes the goal, and starts the progress for that many queries. */
kw_status kw_sweep_begin(const kw_sweep *sweep, int64_t queries, kw_search_job *job,
                         kw_search_tally *tally, kw_error *error);

/* The job's `first_query` and `first_index` number these queries, and the index's points. */
kw_status kw_sweep_answer(const kw_sweep *sweep, kw_search_job job, const kw_view *queries,
                          const kw_view *results, kw_error *error);

void kw_sweep_explain(const kw_sweep *sweep, const kw_search_tally *tally);

#endif
