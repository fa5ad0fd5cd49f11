#ifndef KW_OPS_KMEANS_SEEDS_H
#define KW_OPS_KMEANS_SEEDS_H

#include "ops/kmeans/problem.h"

/* Sets the centres to start from. Choosing them greedily takes the progress up to `fraction`. */
kw_status kw_seed_centres(kw_problem *problem, double fraction, kw_error *error);

#endif
