/* The pipelined loop nest, around any core. tensor_nest.cuh has one.
 *
 * A block multiplies KW_TENSOR_TILE rows of `a` by a run of tiles of `b`. The operands arrive in
 * slabs, a few depths of a tile's rows each, through a pipeline that runs on from tile to tile.
 * Launch it with KW_TENSOR_STAGES * KW_TENSOR_STAGE_BYTES of shared memory.
 *
 * A core multiplies slabs, which are known by their shared addresses:
 *     Value, Sum                         the types in a slab, and of the sums
 *     THREADS, DEPTH                     of a block, and of a slab
 *     ROWS, COLUMNS, row(r), column(c)   a thread's sums[r][c] lies there in the tile
 *     offset(row, depth)                 where a value lies in a slab, in bytes
 *     DEPTH_CHUNKS                       whether 16 bytes of a row's depths are adjacent there
 *     ROW_CHUNKS, turned_offset          whether it reads turned slabs, in which rows are adjacent
 *     publish()                          called between a slab's arrival and the barrier
 *     multiply(sums, a, b, left, fetch)  may ignore all but `left` depths, and calls fetch once */
#ifndef KW_DEVICES_CUDA_KERNELS_SLAB_NEST_CUH
#define KW_DEVICES_CUDA_KERNELS_SLAB_NEST_CUH

#include "devices/cuda/kernels/threads.cuh"

namespace pipeline {

constexpr int STAGES = KW_TENSOR_STAGES(__CUDA_ARCH__ / 10);
constexpr int SLAB_CHUNKS = 8, CHUNK_BYTES = KW_CHUNK_BYTES, ROW_BYTES = SLAB_CHUNKS * CHUNK_BYTES;
constexpr int SLAB_BYTES = KW_TENSOR_TILE * ROW_BYTES;
static_assert(2 * SLAB_BYTES == KW_TENSOR_STAGE_BYTES, "a stage is a slab of each operand");

/* The address of all the stages. wgmma takes the swizzle from an address's bits. */
KW_DEVICE unsigned stages() {
    extern __shared__ __align__(8 * ROW_BYTES) uint4 pipeline_stages[];
    return unsigned(__cvta_generic_to_shared(pipeline_stages));
}

template <class T>
KW_DEVICE T &shared(unsigned address) {
    return *static_cast<T *>(__cvta_shared_to_generic(address));
}

/* Swizzled, so that one chunk of eight rows covers all the banks. */
KW_DEVICE unsigned slab_offset(int row, int chunk) {
    return row * ROW_BYTES + (chunk ^ row % 8) * CHUNK_BYTES;
}

/* What the cores whose slabs are laid out so have in common. */
template <class T>
struct Swizzled {
    using Value = T;
    static constexpr int DEPTH = ROW_BYTES / sizeof(T);
    static constexpr bool DEPTH_CHUNKS = true, ROW_CHUNKS = sizeof(T) == 2;

    KW_DEVICE unsigned offset(int row, int depth) {
        __builtin_assume(row >= 0);
        const unsigned bytes = depth * sizeof(T);
        return slab_offset(row, bytes / CHUNK_BYTES) + bytes % CHUNK_BYTES;
    }
    /* Each square of the slab is transposed. */
    KW_DEVICE unsigned turned_offset(unsigned row, unsigned depth) {
        return offset(row / DEPTH * DEPTH + depth, row % DEPTH);
    }
    KW_DEVICE void publish() {}
};

struct Slab {
    unsigned address;
    bool turned;
};

/* Starts to copy a T of 4, 8 or 16 bytes into a slab, or zeros if it is not present. */
template <class T>
KW_DEVICE void copy(unsigned to, const void *from, bool present) {
#if __CUDA_ARCH__ >= 800
    constexpr int BYTES = sizeof(T);
    if constexpr (BYTES == CHUNK_BYTES)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                     "r"(present ? BYTES : 0));
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(to), "l"(from),
                     "n"(BYTES), "r"(present ? BYTES : 0));
#else
    shared<T>(to) = present ? __ldg(static_cast<const T *>(from)) : T();
#endif
}

} // namespace pipeline

template <class Core>
using CoreSums = typename Core::Sum[Core::ROWS][Core::COLUMNS];

/* Multiplies `tiles` tiles, `depth` > 0 deep. The whole block makes each of these calls:
 *     fill_a(to, slab), fill_b(to, slab, tile)   write a slab at `to`, or start to copy it there
 *     start(sums, tile)                          sets what the products are added to
 *     end(sums, tile) */
template <class Core, class FillA, class FillB, class Start, class End>
KW_DEVICE void slab_nest(int tiles, int depth, FillA fill_a, FillB fill_b, Start start, End end,
                         bool a_turned = false, bool b_turned = false) {
    using namespace pipeline;
    const unsigned a_slabs = stages(), b_slabs = a_slabs + STAGES * SLAB_BYTES;
    const int slabs = (depth + Core::DEPTH - 1) / Core::DEPTH;
    const bool a_stays = tiles > 1 && slabs <= STAGES; /* slab s then stays in stage s */

    int next_tile = 0, next_slab = 0, next_stage = 0;
    const auto fetch = [&] {
        if (next_tile < tiles) {
            if (!a_stays || next_tile == 0) fill_a(a_slabs + next_stage * SLAB_BYTES, next_slab);
            fill_b(b_slabs + next_stage * SLAB_BYTES, next_slab, next_tile);
        }
        if constexpr (STAGES > 1) asm volatile("cp.async.commit_group;");
        if (++next_slab == slabs) next_slab = 0, next_tile++;
        if (++next_stage == STAGES) next_stage = 0;
    };
#pragma unroll 1
    for (int ahead = 1; ahead < STAGES; ahead++)
        fetch();

    int stage = 0;
    for (int tile = 0; tile < tiles; tile++) {
        CoreSums<Core> sums;
        start(sums, tile);
        int slab = 0;
#pragma unroll 1
        do {
            if constexpr (STAGES > 1) {
                asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
            } else {
                __syncthreads();
                fetch();
            }
            Core::publish();
            __syncthreads(); /* this slab has arrived, and the stage before it is free */

            Core::multiply(sums, {a_slabs + (a_stays ? slab : stage) * SLAB_BYTES, a_turned},
                           {b_slabs + stage * SLAB_BYTES, b_turned}, depth - slab * Core::DEPTH,
                           [&] {
                               if constexpr (STAGES > 1) fetch();
                           });
            if (++stage == STAGES) stage = 0;
        } while (++slab < slabs);
        end(sums, tile);
    }
}

#endif
