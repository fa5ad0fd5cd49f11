/* Launches a round's scoring, on the nest that suits its queries and the GPU. */
#ifndef KW_DEVICES_CUDA_SEARCH_SCREEN_H
#define KW_DEVICES_CUDA_SEARCH_SCREEN_H

#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/search.h"

/* Fills the slots from the first `positions`, of which there are KW_SCOUT_GROUP a slot or more. */
kw_status kw_gpu_scout(kw_gpu *gpu, const kw_round_arguments *round, int32_t positions,
                       kw_error *error);

/* Sets the thresholds, and lists the slice's candidates. */
kw_status kw_gpu_screen(kw_gpu *gpu, kw_round_arguments *round, kw_error *error);

#endif
