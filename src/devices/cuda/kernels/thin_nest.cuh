/* The nest for up to KW_THIN_ROWS rows of `a`, whose speed is that of reading `b`: f16 products by
 * mma.sync, summed in f32, with both operands loaded straight into registers.
 *
 * Each warp of a block of KW_THIN_THREADS holds a quarter of a tile's columns. A lane takes whole
 * chunks, so the depths meet in another order than mma names, but in the same one on both sides. */
#ifndef KW_DEVICES_CUDA_KERNELS_THIN_NEST_CUH
#define KW_DEVICES_CUDA_KERNELS_THIN_NEST_CUH

#include "devices/cuda/kernels/tensor_nest.cuh"

template <int TILE_ROWS>
struct ThinCore {
    using Sum = float;
    static constexpr int ROWS = TILE_ROWS / 8, COLUMNS = 8;

    KW_DEVICE int row(int r) {
        return tensor_row(r);
    }
    KW_DEVICE int column(int c) {
        return warp() * KW_WARP + tensor_column(c);
    }
};

namespace thin {

constexpr int QUAD = 4, STEPS = 4; /* a quad's lanes read this many chunks each of a row at once */
constexpr int BANDS = 4;           /* of eight rows of `b`, which a warp reads together */

KW_DEVICE uint4 read(const DensePack &pack, int row, int chunk) {
    return pack.has(row, chunk) ? __ldg(static_cast<const uint4 *>(pack.address(row, chunk)))
                                : uint4{};
}

/* Adds the products of one chunk of each lane: of two rows of `a`, eight apart, and of each band.
 */
KW_DEVICE void multiply_chunks(float *upper, float *lower, uint4 high, uint4 low,
                               const uint4 (&bands)[BANDS]) {
    const unsigned left[2][4] = {{high.x, low.x, high.y, low.y}, {high.z, low.z, high.w, low.w}};
#pragma unroll
    for (int band = 0; band < BANDS; band++) {
        const uint4 own = bands[band];
        const unsigned right[2][2] = {{own.x, own.y}, {own.z, own.w}};
#pragma unroll
        for (int half = 0; half < 2; half++)
            tensor::mma(upper + 2 * band, lower + 2 * band, left[half], right[half]);
    }
}

} // namespace thin

/* As tensor_nest, from row 0. */
template <class Start, class End>
KW_DEVICE void thin_nest(const DensePack &a, const DensePack &b, int column, int tiles, Start start,
                         End end) {
    using namespace thin;
    for (int tile = 0; tile < tiles; tile++) {
        const int first = column + tile * KW_TENSOR_TILE + warp() * KW_WARP;
        CoreSums<ThinCore<KW_THIN_ROWS>> sums = {};
        start(tile);
#pragma unroll 1
        for (int depth = 0; depth < b.chunks; depth += STEPS * QUAD) {
            const int chunk = depth + lane() % QUAD;
            uint4 y[STEPS][BANDS];
#pragma unroll
            for (int i = 0; i < BANDS * STEPS; i++)
                y[i % STEPS][i / STEPS] =
                    read(b, first + tensor_row(i / STEPS), chunk + i % STEPS * QUAD);
#pragma unroll
            for (int step = 0; step < STEPS; step++)
                if (depth + step * QUAD < b.chunks) /* without a branch, loads are put off */
                    multiply_chunks(sums[0], sums[1], read(a, tensor_row(0), chunk + step * QUAD),
                                    read(a, tensor_row(1), chunk + step * QUAD), y[step]);
        }
        end(sums, tile);
    }
}

#endif
