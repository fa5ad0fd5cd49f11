/* Keeps the two best of many scores, and the name of the best. */
#ifndef KW_DEVICES_CUDA_KERNELS_KMEANS_TOPS_CUH
#define KW_DEVICES_CUDA_KERNELS_KMEANS_TOPS_CUH

#include <math.h>

#include "devices/cuda/kernels/wgmma.cuh"

/* A score is a float, or the bits of one. Those order as floats do, unless both are negative. */
template <class Score>
constexpr Score NO_SCORE = -INFINITY;
template <>
constexpr int NO_SCORE<int> = -1;

KW_DEVICE float best_of(float a, float b, float c) {
    return fmaxf(fmaxf(a, b), c);
}

/* Returns whether `best` stays. */
KW_DEVICE bool withstands(float &best, float score) {
    const bool stays = best >= score;
    best = fmaxf(best, score);
    return stays;
}

#ifdef KW_HAS_WGMMA /* where each of these is one instruction */
[[maybe_unused]] KW_DEVICE int best_of(int a, int b, int c) {
    return __vimax3_s32(a, b, c);
}

[[maybe_unused]] KW_DEVICE bool withstands(int &best, int score) {
    bool stays;
    best = __vibmax_s32(best, score, &stays);
    return stays;
}
#endif

template <class Score>
struct TopTwo {
    Score best = NO_SCORE<Score>, second = NO_SCORE<Score>;
    int name = 0; /* the best's */

    __device__ __forceinline__ void offer(Score score, int its_name) {
        second = max(second, min(best, score));
        if (!withstands(best, score)) name = its_name;
    }
};

/* The same at two maxima a score, in place of five steps. Scores come in groups of SLOTS. The best
 * is in the best group and the best slot, and the second differs from it in one of the two: so it
 * is the best of the second group or of the second slot. */
template <class Score, int SLOTS>
struct TopGrid {
    TopTwo<Score> groups;
    Score slots[SLOTS];

    __device__ __forceinline__ TopGrid() {
#pragma unroll
        for (int i = 0; i < SLOTS; i++)
            slots[i] = NO_SCORE<Score>;
    }

    __device__ __forceinline__ static Score best_of_group(const Score *scores) {
        Score best = max(scores[0], scores[1]);
#pragma unroll
        for (int i = 2; i < SLOTS; i += 2)
            best = best_of(best, scores[i], scores[i + 1]);
        return best;
    }

    /* Takes two groups. */
    __device__ __forceinline__ void offer(const Score (&scores)[2 * SLOTS], int name,
                                          int next_name) {
#pragma unroll
        for (int i = 0; i < SLOTS; i++)
            slots[i] = best_of(slots[i], scores[i], scores[SLOTS + i]);
        groups.offer(best_of_group(scores), name);
        groups.offer(best_of_group(scores + SLOTS), next_name);
    }

    /* A score's name is the sum of its group's and its slot's. It means nothing after a tie. */
    template <class NameSlot>
    __device__ __forceinline__ TopTwo<Score> conclude(NameSlot name_slot) const {
        TopTwo<Score> top;
#pragma unroll
        for (int i = 0; i < SLOTS; i++)
            top.offer(slots[i], name_slot(i));
        return {top.best, max(top.second, groups.second), top.name + groups.name};
    }
};

#endif
