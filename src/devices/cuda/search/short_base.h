/* Searches whose base is so short that lists would cost more than the pairs themselves. */
#ifndef KW_DEVICES_CUDA_SEARCH_SHORT_BASE_H
#define KW_DEVICES_CUDA_SEARCH_SHORT_BASE_H

#include "devices/cuda/gpu.h"
#include "devices/search.h"

bool kw_gpu_base_is_short(const kw_gpu *gpu, const kw_search_job *job);

/* Does the whole of such a job. */
kw_status kw_gpu_search_short(kw_gpu *gpu, const kw_search_job *job, kw_error *error);

#endif
