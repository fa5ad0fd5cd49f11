/* Searches a part through its boxes, where that is quicker than scanning it. */
#ifndef KW_DEVICES_CUDA_SEARCH_WALK_H
#define KW_DEVICES_CUDA_SEARCH_WALK_H

#include "devices/cuda/search/boxes.h"
#include "devices/search.h"

/* Builds boxes for an index to keep, or leaves them zeroed if they would not serve it. */
kw_status kw_gpu_try_boxes(kw_gpu *gpu, const kw_matrix *base, kw_metric metric,
                           kw_gpu_boxes *boxes, kw_error *error);

/* Whether the job is worth a trial of boxes that are built for it. */
bool kw_gpu_may_walk(const kw_gpu *gpu, const kw_search_job *job);

/* Folds the part into open results, through `kept` or, if that is NULL, boxes of its own. Or it
 * changes nothing, and `*walked` is false. */
kw_status kw_gpu_try_walk(kw_gpu *gpu, const kw_search_job *job, const kw_gpu_boxes *kept,
                          bool *walked, kw_error *error);

#endif
