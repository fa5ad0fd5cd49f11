/* The scalar loop nest: any element type and any fold, each pair folded from first depth to last.
 *
 * A block of KW_SCALAR_THREADS folds KW_SCALAR_ROWS rows of `a` with KW_SCALAR_COLUMNS rows of `b`.
 * A warp holds eight whole rows of that tile. The caller starts the sums and finishes them.
 *
 * A pack reads one depth of the tile's rows `row`, `row + step` and so on, with any value for a row
 * past the operand's end:
 *     template <int N> void read(T (&values)[N], int row, int step, int64_t depth)
 * A fold is `T fold(T sum, T a, T b)`. */
#ifndef KW_DEVICES_CUDA_KERNELS_SCALAR_NEST_CUH
#define KW_DEVICES_CUDA_KERNELS_SCALAR_NEST_CUH

#include "devices/cuda/kernels/threads.cuh"

constexpr int SCALAR_ROWS = 8, SCALAR_COLUMNS = 4; /* of one thread */

/* sums[r][c] lies at (scalar_row(r), scalar_column(c)) of the tile. */
template <class T>
using ScalarSums = T[SCALAR_ROWS][SCALAR_COLUMNS];

KW_DEVICE int scalar_row(int r) {
    return warp() * SCALAR_ROWS + r;
}

KW_DEVICE int scalar_column(int c) {
    return c / 2 * 2 * KW_WARP + 2 * lane() + c % 2;
}

namespace scalar {

constexpr int SLAB_DEPTH = 16;

/* An operand's rows, transposed. The padding spreads a row's depths over the banks. */
template <class T, int ROWS>
struct alignas(16) Slab {
    T values[SLAB_DEPTH][ROWS + 16 / sizeof(T)];

    template <class Pack>
    __device__ __forceinline__ void fill(const Pack &pack, int64_t first, int depths) {
        constexpr int STEP = KW_SCALAR_THREADS / SLAB_DEPTH;
        const int row = threadIdx.x / SLAB_DEPTH, depth = threadIdx.x % SLAB_DEPTH;
        if (depth >= depths) return;
        T read[ROWS / STEP];
        pack.read(read, row, STEP, first + depth);
#pragma unroll
        for (int i = 0; i < ROWS / STEP; i++)
            values[depth][row + i * STEP] = read[i];
    }
};

} // namespace scalar

/* Only the first `rows` of the tile are wanted; warps past them just help to load. */
template <class T, class PackA, class PackB, class Fold>
KW_DEVICE void scalar_nest(ScalarSums<T> &sums, const PackA &a, const PackB &b, Fold fold, int rows,
                           int64_t depth) {
    using namespace scalar;
    __shared__ Slab<T, KW_SCALAR_ROWS> a_slab;
    __shared__ Slab<T, KW_SCALAR_COLUMNS> b_slab;
    for (int64_t first = 0; first < depth; first += SLAB_DEPTH) {
        const int depths = int(kw_min(SLAB_DEPTH, depth - first));
        __syncthreads();
        a_slab.fill(a, first, depths);
        b_slab.fill(b, first, depths);
        __syncthreads();
        if (scalar_row(0) >= rows) continue;
#pragma unroll 2
        for (int i = 0; i < depths; i++)
#pragma unroll
            for (int r = 0; r < SCALAR_ROWS; r++)
#pragma unroll
                for (int c = 0; c < SCALAR_COLUMNS; c++)
                    sums[r][c] = fold(sums[r][c], a_slab.values[i][scalar_row(r)],
                                      b_slab.values[i][scalar_column(c)]);
    }
}

#endif
