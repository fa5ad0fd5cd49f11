/* Hopper's loop nest: the copy engine feeds wgmma, with f16 products summed in f32.
 *
 * A block has a multiprocessor to itself, and takes items of work in turn. An item multiplies
 * KW_HOPPER_ROWS rows of `a` by a run of tiles of `b`. The last warpgroup loads slabs into a ring
 * for each operand, running on from item to item. The other two each hold a tile of F16Core's sums,
 * and share the slabs of `b`. A shallow `a` stays for the whole run, and the two warpgroups then
 * take turns at the tensor cores, so that each one's finish hides behind the other's products.
 *
 * An item is any struct with `int tiles`, at least 1. A pack loads an operand:
 *     LOADERS                              threads that call fill: 1, or the whole warpgroup
 *     TURNED                               as for pipeline::Slab
 *     fill(landing, item, slab, tile)      starts the copies, and arrives at the landing once
 * Launch it with kw_grid_hopper. */
#ifndef KW_DEVICES_CUDA_KERNELS_HOPPER_NEST_CUH
#define KW_DEVICES_CUDA_KERNELS_HOPPER_NEST_CUH

#include "devices/cuda/kernels/cores.cuh"

#ifdef KW_HAS_WGMMA

#define KW_HOPPER_KERNEL KW_KERNEL __launch_bounds__(KW_HOPPER_THREADS, 1)

namespace hopper {

using namespace pipeline;
using Sums = CoreSums<F16Core>;

constexpr int WARPGROUP = F16Core::THREADS, MULTIPLIERS = 2 * WARPGROUP;
constexpr int ALL_SLABS = KW_HOPPER_BYTES / SLAB_BYTES;
static_assert(F16Core::DEPTH == KW_HOPPER_DEPTH, "a box is a slab deep");

/* The compiler knows that a warp's lanes agree on it. */
KW_DEVICE int warpgroup() {
    return __shfl_sync(ALL_LANES, int(threadIdx.x / WARPGROUP), 0);
}

/* A barrier of one warpgroup that multiplies, for its finish. */
KW_DEVICE void meet() {
    asm volatile("bar.sync %0, %1;" ::"r"(3 + threadIdx.x / WARPGROUP), "n"(WARPGROUP) : "memory");
}

/* A barrier in shared memory. A phase ends when its arrivals and the bytes it expects are in. */
struct Barrier {
    unsigned address;

    __device__ void open(int arrivals) const {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals));
    }
    __device__ void arrive() const {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
    }
    __device__ void await(unsigned parity) const {
        asm volatile("{ .reg .pred ended;\n"
                     "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
                     "@!ended bra again; }" ::"r"(address),
                     "r"(parity)
                     : "memory");
    }
};

/* Where a stage's slabs go: two of `a`, or one of `b`. */
struct Landing {
    unsigned address;
    Barrier full;

    /* For a single loader, before its boxes. */
    __device__ void arrive_expecting(int bytes) const {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full.address),
                     "r"(bytes)
                     : "memory");
    }
    /* For each of many loaders, after its calls of pipeline::copy. */
    __device__ void arrive_after_copies() const {
        asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(full.address)
                     : "memory");
    }
    /* Copies a box of a map in the kernel's arguments, given its place along each axis. */
    template <class... Int>
    __device__ void copy_box(unsigned offset, const kw_tensor_map &map, Int... place) const {
        constexpr int RANK = sizeof...(place);
        const int at[KW_MOST_MAP_AXES] = {int(place)...};
#define COPY(rank, list)                                                                           \
    if constexpr (RANK == rank)                                                                    \
    asm volatile("cp.async.bulk.tensor." #rank "d.shared::cluster.global.mbarrier::complete_tx::"  \
                 "bytes [%0], [%1, {" list "}], [%2];" ::"r"(address + offset),                    \
                 "l"(&map), "r"(full.address), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]),     \
                 "r"(at[4])                                                                        \
                 : "memory")
        COPY(2, "%3, %4");
        COPY(3, "%3, %4, %5");
        COPY(4, "%3, %4, %5, %6");
        COPY(5, "%3, %4, %5, %6, %7");
#undef COPY
    }
};

/* The packs of kw_hopper_map_rows, for an item with a first `row` and `column`. */
template <bool IS_A>
struct MappedPack {
    static constexpr int LOADERS = 1;
    static constexpr bool TURNED = false;
    const kw_tensor_map &map;

    template <class Item>
    __device__ void fill(Landing to, const Item &item, int slab, int tile) const {
        to.arrive_expecting((IS_A ? 2 : 1) * SLAB_BYTES);
        if constexpr (IS_A)
            to.copy_box(0, map, slab * KW_HOPPER_DEPTH, item.row);
        else
            to.copy_box(0, map, slab * KW_HOPPER_DEPTH, item.column + tile * KW_TENSOR_TILE);
    }
};

using MappedRows = MappedPack<true>;
using MappedColumns = MappedPack<false>;

/* One thread's place in a ring of stages, each with a barrier for its filling and its emptying. */
template <int BYTES>
struct Ring {
    unsigned slabs, barriers;
    int stages, stage = 0;
    unsigned parity = 0;

    __device__ unsigned address() const {
        return slabs + stage * BYTES;
    }
    __device__ Barrier full() const {
        return {barriers + 16 * stage};
    }
    __device__ Barrier empty() const {
        return {barriers + 16 * stage + 8};
    }
    __device__ void advance() {
        if (++stage == stages) stage = 0, parity ^= 1;
    }
    __device__ void open(int loaders) const {
        for (Ring at = *this; at.parity == 0; at.advance()) {
            at.full().open(loaders);
            at.empty().open(MULTIPLIERS / KW_WARP);
        }
    }
    template <class Pack, class Item>
    __device__ __forceinline__ void fill(const Pack &pack, const Item &item, int slab, int tile) {
        if (threadIdx.x < MULTIPLIERS + Pack::LOADERS) {
            empty().await(parity ^ 1); /* a new barrier passes, as if it had ended an odd phase */
            pack.fill(Landing{address(), full()}, item, slab, tile);
        }
        advance();
    }
};

/* Shares out `room` slabs of memory. */
struct Rings {
    static constexpr int LEAST_STAGES = 4;
    int slabs; /* of the depth */
    bool a_stays, takes_turns;
    Ring<2 * SLAB_BYTES> a;
    Ring<SLAB_BYTES> b;

    __device__ __forceinline__ Rings(int depth, int room) {
        __shared__ uint64_t barriers[2 * ALL_SLABS];
        slabs = (depth + KW_HOPPER_DEPTH - 1) / KW_HOPPER_DEPTH;
        const int copies = min(2, (room - LEAST_STAGES) / (2 * slabs)); /* of an item's `a` */
        a_stays = copies > 0;
        a = {stages(), unsigned(__cvta_generic_to_shared(barriers)),
             a_stays ? copies * slabs : room / 3};
        b = {a.slabs + 2 * a.stages * SLAB_BYTES, a.barriers + 16 * a.stages, room - 2 * a.stages};
        takes_turns = a_stays && slabs < b.stages;
    }
};

/* Barriers 1 and 2 let each warpgroup in. */
KW_DEVICE void await_turn(int own) {
    asm volatile("bar.sync %0, %1;" ::"r"(1 + own), "n"(MULTIPLIERS) : "memory");
}

KW_DEVICE void end_turn(int own) {
    asm volatile("bar.arrive %0, %1;" ::"r"(2 - own), "n"(MULTIPLIERS) : "memory");
}

/* Leaves one tile's products in `sums`. `a` moves on, and is released, only if this ends its use.
 */
template <class PackA, class PackB>
KW_DEVICE void multiply_tile(Sums &sums, Rings &rings, int own, int depth, bool ends_a) {
    constexpr int A = PackA::TURNED, B = PackB::TURNED;
    auto a = rings.a;
    auto &b = rings.b;
    Barrier a_read, b_read; /* of the slab before */
    const auto release = [&] {
        if (lane() != 0) return;
        if (ends_a) a_read.arrive();
        b_read.arrive();
    };
    if (rings.takes_turns) await_turn(own);
#pragma unroll 1
    for (int left = depth; left > 0; left -= KW_HOPPER_DEPTH) {
        a.full().await(a.parity);
        b.full().await(b.parity);
        if (PackA::LOADERS > 1 || PackB::LOADERS > 1) wgmma::publish();
        const unsigned x = a.address() + own * SLAB_BYTES, y = b.address();
        if (left > 2 * F16Core::STEP_DEPTH)
            F16Core::start<A, B>(sums, x, y, left < depth);
        else if (left > F16Core::STEP_DEPTH)
            F16Core::start<A, B, 2>(sums, x, y, left < depth);
        else
            F16Core::start<A, B, 1>(sums, x, y, left < depth);
        if (rings.takes_turns && left <= KW_HOPPER_DEPTH) end_turn(own);
        wgmma::wait<1>();
        if (left < depth) release();
        a_read = a.empty(), b_read = b.empty();
        a.advance(), b.advance();
    }
    F16Core::await(sums);
    release();
    if (ends_a) rings.a = a;
}

/* The memory that a nest with that many KEPT slabs leaves to its finish. */
template <int KEPT>
KW_DEVICE unsigned kept_slabs() {
    return stages() + (ALL_SLABS - KEPT) * SLAB_BYTES;
}

} // namespace hopper

/* Multiplies `items` items, all `depth` > 0 deep; `locate(number)` gives each. The threads that
 * multiply call `take(item, multiply)`, which must call `multiply(start, end)` once:
 *     start(tile)        runs before a tile's products, which hide its loads
 *     end(sums, tile)    gets the products' sums
 * The warpgroups do not run in step, so these may use hopper::meet but no barrier of the block. */
template <int KEPT = 0, class Locate, class PackA, class PackB, class Take>
KW_DEVICE void hopper_nest(int items, int depth, Locate locate, const PackA &a, const PackB &b,
                           Take take) {
    using namespace hopper;
    Rings rings(depth, ALL_SLABS - KEPT);
    if (threadIdx.x == 0) {
        rings.a.open(PackA::LOADERS);
        rings.b.open(PackB::LOADERS);
        wgmma::publish();
    }
    __syncthreads();

    const int own = warpgroup();
    if (own == MULTIPLIERS / WARPGROUP) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (threadIdx.x >= MULTIPLIERS + max(PackA::LOADERS, PackB::LOADERS)) return;
        for (int number = blockIdx.x; number < items; number += gridDim.x) {
            const auto item = locate(number);
#pragma unroll 1
            for (int tile = 0; tile < item.tiles; tile++)
#pragma unroll 1
                for (int slab = 0; slab < rings.slabs; slab++) {
                    if (tile == 0 || !rings.a_stays) rings.a.fill(a, item, slab, tile);
                    rings.b.fill(b, item, slab, tile);
                }
        }
        if (PackA::LOADERS > 1 || PackB::LOADERS > 1) asm volatile("cp.async.wait_all;");
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        if (rings.takes_turns && own == 1) end_turn(own);
        for (int number = blockIdx.x; number < items; number += gridDim.x) {
            const auto item = locate(number);
            take(item, [&](auto start, auto end) {
#pragma unroll 1
                for (int tile = 0; tile < item.tiles; tile++) {
                    Sums sums;
                    start(tile);
                    multiply_tile<PackA, PackB>(sums, rings, own, depth,
                                                !rings.a_stays || tile == item.tiles - 1);
                    end(sums, tile);
                }
            });
        }
        if (rings.takes_turns && own == 0) await_turn(own); /* leaves the barrier as it was */
    }
}

#endif

#endif
