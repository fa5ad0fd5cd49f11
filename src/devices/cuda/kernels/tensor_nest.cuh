/* The nest of slab_nest.cuh around mma.sync: f16 products, summed in f32.
 *
 * A block of KW_TENSOR_THREADS multiplies KW_TENSOR_TILE rows of `a` by a run of tiles of `b`, both
 * stored with their depth adjacent. Each of its four warps holds a 64 x 64 quarter of the tile.
 * Launch it with KW_TENSOR_STAGES * KW_TENSOR_STAGE_BYTES of shared memory.
 *
 * A pack locates the 16-byte chunks of an operand's rows:
 *     bool has(int row, int chunk)              false reads as zeros
 *     const void *address(int row, int chunk)   aligned, in global memory */
#ifndef KW_DEVICES_CUDA_KERNELS_TENSOR_NEST_CUH
#define KW_DEVICES_CUDA_KERNELS_TENSOR_NEST_CUH

#include <cuda_fp16.h>

#include "devices/cuda/kernels/slab_nest.cuh"

constexpr int TENSOR_QUARTER = KW_TENSOR_TILE / 2;
constexpr int TENSOR_ROWS = 8, TENSOR_COLUMNS = 16; /* of one thread */

/* sums[r][c] lies at (tensor_row(r), tensor_column(c)) of the warp's quarter. */
using TensorSums = float[TENSOR_ROWS][TENSOR_COLUMNS];

KW_DEVICE int tensor_row(int r) {
    return 8 * r + lane() / 4;
}

KW_DEVICE int tensor_column(int c) {
    return 8 * (c / 2) + 2 * (lane() % 4) + c % 2;
}

/* Where the warp's quarter starts in the tile. */
KW_DEVICE int tensor_warp_row() {
    return warp() / 2 * TENSOR_QUARTER;
}

KW_DEVICE int tensor_warp_column() {
    return warp() % 2 * TENSOR_QUARTER;
}

/* The pack of a dense matrix under 4 GiB, whose rows are whole chunks. */
struct DensePack {
    const uint4 *data;
    int rows, chunks;

    __device__ bool has(int row, int chunk) const {
        return row < rows && chunk < chunks;
    }
    __device__ const void *address(int row, int chunk) const {
        return data + unsigned(row * chunks + chunk);
    }
};

namespace tensor {

using namespace pipeline;

template <class Pack>
KW_DEVICE void copy_slab(unsigned to, const Pack &pack, int first_row, int slab) {
    constexpr int ROW_STEP = KW_TENSOR_THREADS / SLAB_CHUNKS;
    const int row = threadIdx.x / SLAB_CHUNKS, chunk = threadIdx.x % SLAB_CHUNKS;
    to += slab_offset(row, chunk);
#pragma unroll
    for (int i = 0; i < KW_TENSOR_TILE; i += ROW_STEP)
        copy<uint4>(to + i * ROW_BYTES,
                    pack.address(first_row + row + i, slab * SLAB_CHUNKS + chunk),
                    pack.has(first_row + row + i, slab * SLAB_CHUNKS + chunk));
}

/* Where the lines start that a lane names to ldmatrix, for a warp's rows from `first` on. Its four
 * 8 x 8 matrices go down a 16 x 16 square first, or across it. */
KW_DEVICE unsigned lane_offset(int first, bool down) {
    return down ? slab_offset(first + lane() % 16, lane() / 16)
                : slab_offset(first + lane() / 16 * 8 + lane() % 8, lane() / 8 % 2);
}

/* Loads four 8 x 8 matrices, each perhaps transposed. Every lane names one line. */
template <bool TURNED>
KW_DEVICE void load_square(unsigned (&words)[4], unsigned line) {
#define LOAD(order)                                                                                \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 {%0, %1, %2, %3}, [%4];"       \
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])                  \
                 : "r"(line)                                                                       \
                 : "memory")
    if constexpr (TURNED)
        LOAD(".trans");
    else
        LOAD("");
#undef LOAD
}

/* One step of a warp's 64 rows of an operand, 16 rows at a time. */
struct Fragments {
    unsigned words[4][4];

    __device__ __forceinline__ void load(Slab slab, unsigned offset, int step) {
        const auto at = [&](int down, int across) {
            return slab.address + (offset ^ 2 * across * CHUNK_BYTES) + down * 16 * ROW_BYTES;
        };
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (slab.turned)
                load_square<true>(words[i], at(step, i));
            else
                load_square<false>(words[i], at(i, step));
    }
};

/* Adds a 16 x 8 product, 16 deep, to two pairs of sums that lie eight rows apart. */
KW_DEVICE void mma(float *upper, float *lower, const unsigned *a, const unsigned *b) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                 "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
#pragma unroll
    for (int half = 0; half < 2; half++)
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                     "{%4, %5}, {%6}, {%0, %1, %2, %3};"
                     : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
                     : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]));
#endif
}

KW_DEVICE void multiply(TensorSums &sums, const Fragments &a, const Fragments &b) {
#pragma unroll
    for (int r = 0; r < TENSOR_ROWS; r += 2)
#pragma unroll
        for (int c = 0; c < TENSOR_COLUMNS; c += 2)
            mma(&sums[r][c], &sums[r + 1][c], a.words[r / 2], &b.words[c / 4][c % 4]);
}

} // namespace tensor

struct TensorCore : pipeline::Swizzled<__half> {
    using Sum = float;
    static constexpr int THREADS = KW_TENSOR_THREADS;
    static constexpr int ROWS = TENSOR_ROWS, COLUMNS = TENSOR_COLUMNS;

    KW_DEVICE int row(int r) {
        return tensor_warp_row() + tensor_row(r);
    }
    KW_DEVICE int column(int c) {
        return tensor_warp_column() + tensor_column(c);
    }

    template <class Fetch>
    KW_DEVICE void multiply(TensorSums &sums, pipeline::Slab a, pipeline::Slab b, int left,
                            Fetch fetch) {
        using namespace tensor;
        constexpr int STEP_DEPTH = 16, STEPS = DEPTH / STEP_DEPTH;
        const unsigned a_offset = lane_offset(tensor_warp_row(), !a.turned);
        const unsigned b_offset = lane_offset(tensor_warp_column(), b.turned);

        Fragments a_words[2], b_words[2];
        const auto load = [&](int step) {
            a_words[step % 2].load(a, a_offset, step);
            b_words[step % 2].load(b, b_offset, step);
        };
        load(0);
        fetch();
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            if (step + 1 < STEPS) load(step + 1);
            tensor::multiply(sums, a_words[step % 2], b_words[step % 2]);
            if (left <= (step + 1) * STEP_DEPTH) break;
        }
    }
};

/* Multiplies the tile of `a` at `row` by `tiles` tiles of `b` from `column` on, `chunks` > 0 deep.
 * It calls start(tile) before each tile's products, and end(sums, tile) after them. */
template <class PackA, class PackB, class Start, class End>
KW_DEVICE void tensor_nest(const PackA &a, const PackB &b, int row, int column, int tiles,
                           int chunks, Start start, End end) {
    slab_nest<TensorCore>(
        tiles, chunks * KW_TENSOR_CHUNK,
        [&](unsigned to, int slab) { tensor::copy_slab(to, a, row, slab); },
        [&](unsigned to, int slab, int tile) {
            tensor::copy_slab(to, b, column + tile * KW_TENSOR_TILE, slab);
        },
        [&](TensorSums &sums, int tile) {
            start(tile);
#pragma unroll
            for (int i = 0; i < TENSOR_ROWS * TENSOR_COLUMNS; i++)
                sums[i / TENSOR_COLUMNS][i % TENSOR_COLUMNS] = 0;
        },
        end);
}

#endif
