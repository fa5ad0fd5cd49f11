#ifndef KW_OPS_KMEANS_LLOYD_H
#define KW_OPS_KMEANS_LLOYD_H

#include "ops/kmeans/problem.h"

/* Seeds an open problem, iterates, and delivers its centres and labels. */
kw_status kw_lloyd(kw_problem *problem, double *inertia, int64_t *iterations, kw_error *error);

#endif
