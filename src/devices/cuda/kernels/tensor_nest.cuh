/* The tensor-core loop nest: f16 products, summed in f32.
 *
 * A block of KW_TENSOR_THREADS multiplies KW_TENSOR_TILE rows of `a` by a run of tiles of `b`, both
 * stored with their depth adjacent. Each of its four warps holds a 64 x 64 quarter of the tile. The
 * operands arrive in slabs of 64 depths, through a pipeline that runs on from tile to tile. Launch
 * it with KW_TENSOR_STAGES * KW_TENSOR_STAGE_BYTES of shared memory.
 *
 * A pack locates the 16-byte chunks of an operand's rows:
 *     bool has(int row, int chunk)              false reads as zeros
 *     const void *address(int row, int chunk)   aligned, in global memory
 * A finish sees each tile twice, from whole warps; `column` is the first of the warp's quarter:
 *     void start(TensorSums &sums, int column)  sets what the products are added to
 *     void end(TensorSums &sums, int column) */
#ifndef KW_DEVICES_CUDA_KERNELS_TENSOR_NEST_CUH
#define KW_DEVICES_CUDA_KERNELS_TENSOR_NEST_CUH

#include "devices/cuda/kernels/threads.cuh"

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

constexpr int STAGES = KW_TENSOR_STAGES(__CUDA_ARCH__ / 10);
constexpr int SLAB_CHUNKS = 8, SLAB_STEPS = SLAB_CHUNKS / 2; /* one mma is two chunks deep */
constexpr int CHUNK_BYTES = 16, ROW_BYTES = SLAB_CHUNKS * CHUNK_BYTES;
constexpr int SLAB_BYTES = KW_TENSOR_TILE * ROW_BYTES;
static_assert(2 * SLAB_BYTES == KW_TENSOR_STAGE_BYTES, "a stage is a slab of each operand");

/* Swizzled, so that one chunk of eight rows covers all the banks. */
KW_DEVICE unsigned slab_offset(int row, int chunk) {
    return row * ROW_BYTES + (chunk ^ row % 8) * CHUNK_BYTES;
}

KW_DEVICE void copy_chunk(unsigned to, const void *from, bool present) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(present ? CHUNK_BYTES : 0));
#else
    *static_cast<uint4 *>(__cvta_shared_to_generic(to)) =
        present ? __ldg(static_cast<const uint4 *>(from)) : uint4();
#endif
}

template <class Pack>
KW_DEVICE void copy_slab(unsigned to, const Pack &pack, int first_row, int slab) {
    constexpr int ROW_STEP = KW_TENSOR_THREADS / SLAB_CHUNKS;
    const int row = threadIdx.x / SLAB_CHUNKS, chunk = threadIdx.x % SLAB_CHUNKS;
    to += slab_offset(row, chunk);
#pragma unroll
    for (int i = 0; i < KW_TENSOR_TILE; i += ROW_STEP)
        copy_chunk(to + i * ROW_BYTES,
                   pack.address(first_row + row + i, slab * SLAB_CHUNKS + chunk),
                   pack.has(first_row + row + i, slab * SLAB_CHUNKS + chunk));
}

/* One step of a warp's 64 rows of an operand, 16 rows at a time. */
struct Fragments {
    unsigned words[4][4];

    __device__ __forceinline__ void load(unsigned slab, unsigned offset, int step) {
        const unsigned from = slab + (offset ^ (2 * step * CHUNK_BYTES));
#pragma unroll
        for (int i = 0; i < 4; i++)
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(words[i][0]), "=r"(words[i][1]), "=r"(words[i][2]),
                           "=r"(words[i][3])
                         : "r"(from + i * 16 * ROW_BYTES)
                         : "memory");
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

/* Multiplies the tile of `a` at `row` by `tiles` tiles of `b` from `column` on, `chunks` > 0 deep.
 */
template <class PackA, class PackB, class Finish>
KW_DEVICE void tensor_nest(const PackA &a, const PackB &b, Finish &finish, int row, int column,
                           int tiles, int chunks) {
    using namespace tensor;
    extern __shared__ uint4 tensor_stages[];
    const unsigned a_slabs = unsigned(__cvta_generic_to_shared(tensor_stages));
    const unsigned b_slabs = a_slabs + STAGES * SLAB_BYTES;
    const int steps = (chunks + 1) / 2, slabs = (steps + SLAB_STEPS - 1) / SLAB_STEPS;
    __builtin_assume(slabs > 0);
    const bool a_stays = slabs <= STAGES; /* slab s then stays in stage s */

    int next_tile = 0, next_slab = 0, next_stage = 0;
    const auto fetch = [&] {
        if (next_tile < tiles) {
            if (!a_stays || next_tile == 0)
                copy_slab(a_slabs + next_stage * SLAB_BYTES, a, row, next_slab);
            copy_slab(b_slabs + next_stage * SLAB_BYTES, b, column + next_tile * KW_TENSOR_TILE,
                      next_slab);
        }
        if constexpr (STAGES > 1) asm volatile("cp.async.commit_group;");
        if (++next_slab == slabs) next_slab = 0, next_tile++;
        if (++next_stage == STAGES) next_stage = 0;
    };
    for (int ahead = 1; ahead < STAGES; ahead++)
        fetch();

    /* The rows that each lane names to ldmatrix, so that the words come in mma's order. */
    const unsigned a_offset = slab_offset(tensor_warp_row() + lane() % 16, lane() / 16);
    const unsigned b_offset =
        slab_offset(tensor_warp_column() + lane() / 16 * 8 + lane() % 8, lane() / 8 % 2);

    int stage = 0;
    for (int tile = 0; tile < tiles; tile++) {
        const int warp_column = column + tile * KW_TENSOR_TILE + tensor_warp_column();
        TensorSums sums;
        finish.start(sums, warp_column);
        for (int slab = 0; slab < slabs; slab++) {
            if constexpr (STAGES > 1) {
                asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
            } else {
                __syncthreads();
                fetch();
            }
            __syncthreads(); /* this slab has arrived, and the stage before it is free */

            const unsigned a_slab = a_slabs + (a_stays ? slab : stage) * SLAB_BYTES;
            const unsigned b_slab = b_slabs + stage * SLAB_BYTES;
            Fragments a_words[2], b_words[2];
            const auto load = [&](int step) {
                a_words[step % 2].load(a_slab, a_offset, step);
                b_words[step % 2].load(b_slab, b_offset, step);
            };
            load(0);
            if constexpr (STAGES > 1) fetch();
#pragma unroll
            for (int step = 0; step < SLAB_STEPS; step++) {
                if (step + 1 < SLAB_STEPS) load(step + 1);
                multiply(sums, a_words[step % 2], b_words[step % 2]);
                if (slab * SLAB_STEPS + step + 1 == steps) break;
            }
            if (++stage == STAGES) stage = 0;
        }
        finish.end(sums, warp_column);
    }
}

#endif
