/* What the kernels of an assignment share. */
#ifndef KW_DEVICES_CUDA_KERNELS_KMEANS_LISTS_CUH
#define KW_DEVICES_CUDA_KERNELS_KMEANS_LISTS_CUH

#include "devices/cuda/kernels/kmeans.h"
#include "devices/cuda/kernels/threads.cuh"

using Assignment = kw_assign_arguments;

/* Real scores are above -2^50. Every centre reaches the first, and the padding does not. */
constexpr float LEAST_SCORE = -0x1p100f, PADDING_BIAS = -0x1p101f;

/* One doubt's share of the rankings' memory: the fewer doubts, the more. */
struct Shortlist {
    int capacity;
    int32_t *centres;

    __device__ Shortlist(const Assignment &job, int doubt) {
        const unsigned places = unsigned(job.points.rows) * (sizeof(kw_ranking) / sizeof(int32_t));
        capacity = min(KW_MOST_CANDIDATES, int(places / job.report->doubtful));
        centres = reinterpret_cast<int32_t *>(job.rankings) + doubt * capacity;
    }
};

#endif
