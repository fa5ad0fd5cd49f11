#ifndef KW_OPS_KMEANS_SEEDS_H
#define KW_OPS_KMEANS_SEEDS_H

#include "devices/common/heap.h"
#include "ops/kmeans/problem.h"

/* Sets the centres to start from. Choosing them greedily takes the progress up to `fraction`. */
kw_status kw_seed_centres(kw_problem *problem, double fraction, kw_error *error);

/* The memory that it needs beside the passes' own. */
int64_t kw_seeding_bytes(kw_problem *problem);

/* Closes a heap of this rank's rows, and leaves in it the first of all ranks'. */
kw_status kw_rank_rows(const kw_problem *problem, kw_heap heap, kw_error *error);

#endif
