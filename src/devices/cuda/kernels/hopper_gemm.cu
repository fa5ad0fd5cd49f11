/* f16 matrix products in Hopper's nest. */
#include "devices/cuda/kernels/hopper_tile.cuh"
#include "devices/cuda/kernels/tile_order.cuh"

#ifdef KW_HAS_WGMMA

using namespace hopper_tile;

namespace {

struct Item : Place {
    static constexpr int tiles = 1;
};

/* Loads a slab in squares, since a turned one has each square transposed. */
template <bool IS_A, bool IS_TURNED>
struct SquaresPack {
    static constexpr int LOADERS = 1, SIDE = KW_HOPPER_DEPTH, ROWS = IS_A ? KW_HOPPER_ROWS : TILE;
    static constexpr bool TURNED = IS_TURNED;
    const kw_tensor_map &map;
    bool is_shared;

    __device__ void fill(Landing to, const Item &at, int slab, int) const {
        to.arrive_expecting(ROWS * ROW_BYTES);
#pragma unroll
        for (int down = 0; down < ROWS; down += SIDE) {
            const int row = (IS_A ? at.row : at.column) + down, depth = slab * SIDE;
            to.copy_box(down * ROW_BYTES, map, TURNED ? row : depth, TURNED ? depth : row,
                        is_shared ? 0 : at.item);
        }
    }
};

/* Starts the tile's elements of a matrix on their way to L2, a row to a thread. */
KW_DEVICE void prefetch(const kw_operand &x, Place at) {
    const int row = at.row + threadIdx.x;
    const int bytes = min(TILE, at.n - at.column) * kw_float_size(x.type);
    const char *first = kw_operand_at(&x, at.item, row, at.column);
    if (row < at.m)
#pragma unroll 1
        for (int next = 0; next < bytes; next += ROW_BYTES)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(first + next));
}

template <bool A_TURNED, bool B_TURNED>
KW_DEVICE void multiply(const kw_hopper_gemm_arguments &job) {
    const auto locate = [&](int number) {
        const TilePlace tile = place_tile<KW_HOPPER_ROWS>(number, (job.m - 1) / KW_HOPPER_ROWS + 1,
                                                          (job.n - 1) / TILE + 1);
        return Item{{int(tile.matrix), int(tile.row) * KW_HOPPER_ROWS, int(tile.column) * TILE,
                     job.m, job.n}};
    };
    const auto take = [&](const Item &at, auto multiply) {
        const auto send = [&](unsigned slab, int left, auto) {
            send_box(slab, job.c, left, at.row + threadIdx.x / WARPGROUP * TILE, at.item);
        };
        multiply(
            [&](int) {
                if (job.finish.beta != 0) prefetch(job.addend, at);
            },
            [&](Sums &sums, int) {
                finish_sums(sums, job.finish, job.addend, at);
                send_stripes(sums, job.addend.type, at, send);
            });
    };
    hopper_nest<KEPT>(job.tiles, job.k, locate, SquaresPack<true, A_TURNED>{job.a, job.a_is_shared},
                      SquaresPack<false, B_TURNED>{job.b, job.b_is_shared}, take);
    await_sending();
}

} // namespace

KW_HOPPER_KERNEL kw_hopper_gemm(const __grid_constant__ kw_hopper_gemm_arguments job) {
    multiply<false, false>(job);
}

KW_HOPPER_KERNEL kw_hopper_gemm_a_turned(const __grid_constant__ kw_hopper_gemm_arguments job) {
    multiply<true, false>(job);
}

KW_HOPPER_KERNEL kw_hopper_gemm_b_turned(const __grid_constant__ kw_hopper_gemm_arguments job) {
    multiply<false, true>(job);
}

KW_HOPPER_KERNEL kw_hopper_gemm_both_turned(const __grid_constant__ kw_hopper_gemm_arguments job) {
    multiply<true, true>(job);
}

#endif
