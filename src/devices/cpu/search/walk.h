/* Takes queries down a tree, nearest box first. A box's bound is the reference's own fold, to its
 * nearest corner. Each step of a fold is monotonic, rounding included, so that needs no slack. */
#ifndef KW_DEVICES_CPU_SEARCH_WALK_H
#define KW_DEVICES_CPU_SEARCH_WALK_H

#include "devices/common/tree.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/search/results.h"

/* Whether a tree of `base` should beat a scan, for that many queries of k neighbours each. */
bool kw_tree_pays(const kw_matrix *base, kw_metric metric, int64_t queries, int64_t k);

/* Makes a tree of `base` and tries it on a few of its points. Leaves `*created` NULL if it would
 * take more than `most_bytes`, or rules out too little. */
kw_status kw_tree_try(const kw_cpu *cpu, const kw_matrix *base, kw_metric metric,
                      int64_t most_bytes, kw_tree **created, kw_error *error);

/* False if the job's mask allows so few rows that a scan of those is quicker. */
bool kw_walk_suits_mask(const kw_search_job *job);

/* Offers one query the rows that it may want. Returns the work, in pairs. */
int64_t kw_walk(const kw_isa *isa, const kw_tree *tree, kw_results *results, int64_t query);

/* A whole job, on all threads. */
kw_status kw_walk_job(const kw_cpu *cpu, const kw_tree *tree, const kw_search_job *job,
                      kw_error *error);

#endif
