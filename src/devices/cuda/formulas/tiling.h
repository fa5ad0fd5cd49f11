/* Cuts a pairwise job into blocks and launches. All that affects the order of a sum depends only on
 * the job's sizes and the GPU. */
#ifndef KW_DEVICES_CUDA_FORMULAS_TILING_H
#define KW_DEVICES_CUDA_FORMULAS_TILING_H

#include "devices/cuda/formulas/pairs_code.h"
#include "devices/cuda/gpu.h"

/* A group is a tile of one batch's rows. A launch takes `groups` of them against `width` columns,
 * and has a block for each group and each `span` of those columns. */
typedef struct kw_tiling {
    int32_t threads, shared_bytes; /* but for KW_PAIRS_HOPPER, which has Hopper's grid */
    int32_t tile_rows, span;
    int64_t batch_groups, groups, width;
    int64_t rows; /* at most, in a launch */
    double pair_work;
} kw_tiling;

/* Whether the job is large enough for kw_pairs_template_for_many. */
bool kw_has_many_pairs(const kw_pairwise_job *job);

/* Whether it fills the GPU with KW_PAIRS_HOPPER's tiles. Jobs that share a packing agree on it. */
bool kw_pairs_suit_boxes(const kw_gpu *gpu, const kw_pairwise_recipe *recipe,
                         const kw_pairwise_job *job);

/* `costs` are the instructions of the step and of the finish. A kernel that keeps more than one of
 * the smallest stores all of a launch's values, within the memory that the context can spare. */
kw_tiling kw_tiling_of(const kw_gpu *gpu, const kw_pairwise_recipe *recipe, kw_pairs_template kind,
                       const int64_t costs[2], const kw_pairwise_job *job);

static inline bool kw_keeps_lists(const kw_pairwise_recipe *recipe, const kw_pairwise_job *job) {
    return recipe->collect == KW_COLLECT_SMALLEST && job->k > 1;
}

#endif
