/* What boxes and the scan cost, in nanoseconds. The figures are fitted to an H200. */
#ifndef KW_DEVICES_CUDA_SEARCH_WALK_COSTS_H
#define KW_DEVICES_CUDA_SEARCH_WALK_COSTS_H

#include "devices/cuda/gpu.h"
#include "devices/search.h"

/* On data that suits the screen. */
double kw_scan_time(const kw_search_job *job);

double kw_boxes_time(const kw_search_job *job);

/* What a warp takes to open a group. */
double kw_group_time(const kw_search_job *job);

/* The queries that fall to each of the warps that run at once. */
double kw_walk_waves(const kw_gpu *gpu, const kw_search_job *job);

/* Queries open `mean` groups, and the slowest warp `longest`. */
double kw_walk_time(const kw_gpu *gpu, const kw_search_job *job, double mean, double longest);

/* The groups that a query opens among Gaussian points of so many dimensions. */
double kw_expected_groups(const kw_search_job *job, int64_t dimensions);

/* A trial and a walk, in which a typical query opens so many. */
double kw_expected_time(const kw_gpu *gpu, const kw_search_job *job, double groups);

#endif
