/* A few adjacent lanes read a row together, and fold a gap as devices/common/means.h says. */
#ifndef KW_DEVICES_CUDA_KERNELS_KMEANS_GAPS_CUH
#define KW_DEVICES_CUDA_KERNELS_KMEANS_GAPS_CUH

#include "devices/cuda/kernels/elements.cuh"
#include "devices/cuda/kernels/kmeans.h"

/* A quad of which `count` columns lie in the row. The rest are zeros. */
template <bool IS_ALIGNED, class T>
KW_DEVICE Run<T, KW_QUAD> load_quad(const T *from, int count) {
    Run<T, KW_QUAD> quad = {};
    if constexpr (IS_ALIGNED) {
        if (count > 0) quad = *reinterpret_cast<const Run<T, KW_QUAD> *>(from);
    } else {
#pragma unroll
        for (int i = 0; i < KW_QUAD; i++)
            if (i < count) quad.elements[i] = from[i];
    }
    return quad;
}

struct GapTeam {
    using Folds = double[KW_QUAD]; /* a member's lanes of a gap */
    int lanes, member;

    __device__ explicit GapTeam(int64_t columns)
        : lanes(kw_gap_threads(columns)), member(lane() & (lanes - 1)) {}

    __device__ unsigned mask() const {
        return ((1U << lanes) - 1) << (lane() - member);
    }
    /* Teams stride over their work by the grid. */
    __device__ int64_t number() const {
        return grid_thread() >> (__ffs(lanes) - 1);
    }
    __device__ int64_t count() const {
        return grid_threads() >> (__ffs(lanes) - 1);
    }

    /* Every member gets the sum. */
    __device__ double add_up(Folds &folds) const {
        for (int half = lanes / 2; half > 0; half /= 2)
#pragma unroll
            for (double &fold : folds)
                fold += __shfl_xor_sync(mask(), fold, half);
        return (folds[0] + folds[2]) + (folds[1] + folds[3]);
    }

    template <bool IS_ALIGNED, bool HAS_CENTRE, class T, class Visit>
    __device__ __forceinline__ void visit_as(const T *row, const double *centre, int64_t columns,
                                             Visit visit) const {
        constexpr int BATCH = !IS_ALIGNED ? 1 : sizeof(T) == 8 ? 2 : 4; /* of quads in flight */
#pragma unroll 1
        for (int64_t first = member * KW_QUAD; first < columns; first += BATCH * KW_GAP_LANES) {
            const int count = int(kw_min(columns - first, BATCH * KW_GAP_LANES));
            Run<T, KW_QUAD> x[BATCH];
            Run<double, KW_QUAD> c[BATCH] = {};
#pragma unroll
            for (int b = 0, at = 0; b < BATCH; b++, at += KW_GAP_LANES) {
                x[b] = load_quad<IS_ALIGNED>(row + first + at, count - at);
                if (HAS_CENTRE) c[b] = load_quad<IS_ALIGNED>(centre + first + at, count - at);
            }
#pragma unroll
            for (int b = 0; b < BATCH; b++)
#pragma unroll
                for (int i = 0; i < KW_QUAD; i++)
                    visit(i, widen(x[b].elements[i]), c[b].elements[i]);
        }
    }

    /* Calls `visit(fold, the row's value, the centre's)` on this member's columns, in order, and
     * perhaps on some zeros. */
    template <bool HAS_CENTRE, class Visit>
    __device__ __forceinline__ void visit(const kw_matrix &rows, int64_t row, const double *centre,
                                          Visit visit) const {
        const bool is_aligned =
            kw_lies_in_quads(&rows) && reinterpret_cast<uintptr_t>(centre) % KW_CHUNK_BYTES == 0;
        with_type(rows.type, [&](auto element) {
            const auto *own =
                reinterpret_cast<const decltype(element) *>(kw_matrix_row(&rows, row));
            if (is_aligned)
                visit_as<true, HAS_CENTRE>(own, centre, rows.columns, visit);
            else
                visit_as<false, HAS_CENTRE>(own, centre, rows.columns, visit);
        });
    }

    __device__ __forceinline__ double gap(const kw_matrix &rows, int64_t row, double factor,
                                          const double *centre) const {
        Folds folds = {};
        visit<true>(rows, row, centre, [&](int i, double x, double c) {
            folds[i] = kw_fold_step(KW_FOLD_SQUARED_GAP, folds[i], x * factor, c);
        });
        return add_up(folds);
    }
};

#endif
