/* One tile of a product: two packs of fill.cuh, a core, and a finish. */
#ifndef KW_DEVICES_CUDA_KERNELS_TILE_CUH
#define KW_DEVICES_CUDA_KERNELS_TILE_CUH

#include "devices/cuda/kernels/cores.cuh"
#include "devices/cuda/kernels/fill.cuh"
#include "devices/cuda/kernels/tile_order.cuh"

#define KW_TILE_KERNEL(Core)                                                                       \
    KW_KERNEL __launch_bounds__(Core::THREADS,                                                     \
                                Core::THREADS == KW_TENSOR_THREADS ? KW_NEST_BLOCKS : 1)

namespace tile {

/* Some rows of the tile's sums. They pass through the stages' memory, so that a finish is a short
 * loop over whole rows, whatever the core. */
template <class Core>
struct Band {
    using Sum = typename Core::Sum;
    static constexpr int ROWS = (STAGES > 1 ? 512 : 128) / sizeof(Sum);
    /* Wide stores would tie FmaCore's sums to registers whose banks conflict with the factors'. */
    volatile Sum sums[ROWS][TILE + (Core::DEPTH_CHUNKS ? 8 : 1)];
};

} // namespace tile

/* Calls `finish(band, first)` from the whole block, for the bands that hold the first `rows` of the
 * tile, in order. */
template <class Core, class PackA, class PackB, class Finish>
KW_DEVICE void multiply_tile(const PackA &a, const PackB &b, int rows, int depths, Finish finish) {
    using namespace tile;
    using Sums = Band<Core>;
    static_assert(sizeof(Sums) <= STAGES * KW_TENSOR_STAGE_BYTES, "a band fits in the stages");
    const auto start = [](CoreSums<Core> &sums, int) {
#pragma unroll
        for (int i = 0; i < Core::ROWS * Core::COLUMNS; i++)
            sums[i / Core::COLUMNS][i % Core::COLUMNS] = 0;
    };
    const auto end = [&](CoreSums<Core> &sums, int) {
        Sums &band = shared<Sums>(stages());
#pragma unroll 1
        for (int first = 0; first < TILE && first < rows; first += Sums::ROWS) {
            __syncthreads();
#pragma unroll
            for (int r = 0; r < Core::ROWS; r++)
                if (Sums::ROWS == TILE || unsigned(Core::row(r) - first) < Sums::ROWS)
#pragma unroll
                    for (int c = 0; c < Core::COLUMNS; c++)
                        band.sums[Core::row(r) - first][Core::column(c)] = sums[r][c];
            __syncthreads();
            finish(band, first);
        }
    };
    slab_nest<Core>(
        1, max(depths, 1), [&](unsigned to, int slab) { fill<Core>(to, a, slab); },
        [&](unsigned to, int slab, int) { fill<Core>(to, b, slab); }, start, end,
        fills_turned<Core>(a), fills_turned<Core>(b));
}

/* The block's share of a product, whose grid has a block for each tile of each run of each item. */
struct ProductTile {
    int64_t item, run, row, column, depth;
    int depths;

    __device__ __forceinline__ explicit ProductTile(const kw_gpu_product &product) {
        constexpr int TILE = KW_TENSOR_TILE;
        const TilePlace tile = place_tile<TILE>(blockIdx.x, kw_ceil_div(product.m, TILE),
                                                kw_ceil_div(product.n, TILE));
        item = tile.matrix / unsigned(product.runs);
        run = tile.matrix % unsigned(product.runs);
        row = int64_t(tile.row) * TILE;
        column = int64_t(tile.column) * TILE;
        depth = run * product.run_length;
        depths = int(kw_min(product.run_length, product.k - depth));
    }

    template <class Core, class PackB>
    __device__ __forceinline__ void multiply(const kw_gpu_product &product, const PackB &b) const {
        using Sum = typename Core::Sum;
        using Band = tile::Band<Core>;
        constexpr int TILE = KW_TENSOR_TILE;
        const StridedPack<typename Core::Value> a(product.a, item, row, depth, depths);
        const int height = int(kw_min(TILE, product.m - row));
        multiply_tile<Core>(a, b, height, depths, [&](const Band &band, int first) {
            constexpr int SHARE = Band::ROWS * TILE / Core::THREADS; /* of rows, for a thread */
            const int own = threadIdx.x % TILE, top = threadIdx.x / TILE * SHARE;
            finish_column<Sum, 64 / sizeof(Sum)>(
                product, item * product.runs + run, row + first + top, column + own, SHARE,
                [&](int down, int i) { return band.sums[top + down + i][own]; });
        });
    }
};

#endif
