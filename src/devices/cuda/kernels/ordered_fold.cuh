/* A fold whose order is fixed, without a wait for each load. For blocks of KW_FLAT_THREADS. */
#ifndef KW_DEVICES_CUDA_KERNELS_ORDERED_FOLD_CUH
#define KW_DEVICES_CUDA_KERNELS_ORDERED_FOLD_CUH

#include "devices/cuda/kernels/threads.cuh"

constexpr int FOLDED_TERMS = 4 * KW_WARP;

template <class Term>
KW_DEVICE Term *terms_of_warp() {
    __shared__ Term terms[KW_FLAT_THREADS / KW_WARP][FOLDED_TERMS];
    return terms[warp()];
}

/* Folds `count` > 0 terms in order. The warp's lanes load them together, and each folds all of
 * them. */
template <class Term, class Load, class Fold>
KW_DEVICE double fold_in_order(double sum, int count, Load load, Fold fold) {
    constexpr int TERMS = FOLDED_TERMS, STEPS = TERMS / KW_WARP;
    Term *terms = terms_of_warp<Term>(), next[STEPS];
    const auto fetch = [&](int first) {
#pragma unroll
        for (int i = 0; i < STEPS; i++)
            next[i] = load(min(first + i * KW_WARP + lane(), count - 1));
    };
    fetch(0);
    for (int first = 0; first < count; first += TERMS) {
#pragma unroll
        for (int i = 0; i < STEPS; i++)
            terms[i * KW_WARP + lane()] = next[i];
        __syncwarp();
        if (first + TERMS < count) fetch(first + TERMS);
#pragma unroll 16
        for (int i = 0; i < min(TERMS, count - first); i++)
            sum = fold(sum, terms[i]);
        __syncwarp();
    }
    return sum;
}

#endif
