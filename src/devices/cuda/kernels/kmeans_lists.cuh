/* What the kernels of an assignment share. */
#ifndef KW_DEVICES_CUDA_KERNELS_KMEANS_LISTS_CUH
#define KW_DEVICES_CUDA_KERNELS_KMEANS_LISTS_CUH

#include "devices/cuda/kernels/kmeans.h"
#include "devices/cuda/kernels/threads.cuh"

using Assignment = kw_assign_arguments;

/* Real scores are above -2^50. Every centre reaches the first, and the padding does not. */
constexpr float LEAST_SCORE = -0x1p100f, PADDING_BIAS = -0x1p101f;

KW_DEVICE bool ranks_all(const Assignment &job) {
    return job.report->visited >= job.nearly_all;
}

KW_DEVICE int count_ranked(const Assignment &job) {
    return ranks_all(job) ? int(job.points.rows) : job.report->visited;
}

/* One doubt's share of the rankings' memory: the fewer doubts, the more. */
struct Shortlist {
    int capacity;
    int32_t *centres;

    __device__ Shortlist(const Assignment &job, int doubt) {
        const unsigned places = unsigned(job.points.rows) * (sizeof(kw_ranking) / sizeof(int32_t));
        capacity = min(KW_MOST_CANDIDATES, int(places / max(job.report->doubtful, 1)));
        centres = reinterpret_cast<int32_t *>(job.rankings) + doubt * capacity;
    }
};

/* A point on its way to a label. Loading the present one early hides the wait. */
struct Visit {
    int row, label;

    Visit() = default;
    __device__ Visit(const Assignment &job, int row) : row(row), label(int(job.labels[row])) {}
};

/* Gives points their labels. The whole block makes one, and closes it. It collects the stirred
 * clusters in shared memory, as the points' own stores to so few lines would queue up. */
struct Labeller {
    const Assignment &job;
    unsigned known = 0; /* this thread's word of the stirred clusters, as others had left it */

    __device__ static unsigned &word(unsigned number) {
        __shared__ unsigned words[KW_STIRRED_WORDS];
        return words[number % KW_STIRRED_WORDS];
    }

    __device__ explicit Labeller(const Assignment &job) : job(job) {
        if (threadIdx.x < KW_STIRRED_WORDS) {
            known = __ldcg(job.stirred + threadIdx.x);
            word(threadIdx.x) = 0;
        }
        __syncthreads();
    }

    /* The centre is no farther than `own`, and no other is nearer than `others`. */
    __device__ void give(Visit point, int centre, double own = 0, double others = 0) const {
        if (job.clearances)
            job.clearances[point.row] =
                __double2float_rd(__dsub_rd(others, kw_beyond(&job.ruler, own)));
        if (point.label == centre) return;
        job.labels[point.row] = centre;
        const unsigned row = unsigned(job.first) + point.row;
        if (job.moved) atomicOr(job.moved + row / 32, 1U << row % 32);
        atomicOr(&word(point.label / 32U), 1U << point.label % 32U);
        atomicOr(&word(centre / 32U), 1U << centre % 32U);
    }

    __device__ void close() const {
        __syncthreads();
        if (threadIdx.x >= KW_STIRRED_WORDS || !(word(threadIdx.x) & ~known)) return;
        atomicOr(job.stirred + threadIdx.x, word(threadIdx.x));
        job.course->changed = 1;
    }
};

/* For the block's last kernel. */
KW_DEVICE void close_report(const Assignment &job) {
    if (grid_thread() != 0) return;
    job.course->visited += count_ranked(job);
    job.course->plain += job.report->plain;
    if (job.screen == KW_TENSOR_SCREEN)
        job.course->doubtful += job.report->doubtful + job.report->paired - job.report->plain;
    *job.next_report = {};
}

/* The nearest centre that a thread has met. */
struct Nearest {
    double key = INFINITY;
    int centre = -1;

    __device__ void offer(double its_key, int its_centre) {
        if (kw_precedes(its_key, its_centre, key, centre)) key = its_key, centre = its_centre;
    }
    /* Among each `lanes` adjacent lanes, of those in `mask`. */
    __device__ void share(int lanes, unsigned mask = ALL_LANES) {
        for (int gap = lanes / 2; gap > 0; gap /= 2)
            offer(__shfl_xor_sync(mask, key, gap), __shfl_xor_sync(mask, centre, gap));
    }
};

/* Within 2^-23 of itself, or else 2^-63. */
KW_DEVICE float rough_root(float square) {
    float root;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(square));
    return root;
}

#endif
