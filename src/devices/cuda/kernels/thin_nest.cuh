/* The nest for up to KW_THIN_ROWS rows of `a`, whose speed is that of reading `b`: f16 products by
 * mma.sync, summed in f32, with both operands loaded straight into registers.
 *
 * Each warp of a block of KW_THIN_THREADS holds a quarter of a tile's columns. A lane takes whole
 * chunks, so the depths meet in another order than mma names, but in the same one on both sides. */
#ifndef KW_DEVICES_CUDA_KERNELS_THIN_NEST_CUH
#define KW_DEVICES_CUDA_KERNELS_THIN_NEST_CUH

#include "devices/cuda/kernels/tensor_nest.cuh"

struct ThinCore {
    using Sum = float;
    static constexpr int ROWS = KW_THIN_ROWS / 8, COLUMNS = 8;

    KW_DEVICE int row(int r) {
        return tensor_row(r);
    }
    KW_DEVICE int column(int c) {
        return warp() * 32 + tensor_column(c);
    }
};

namespace thin {

constexpr int QUAD = 4, STEPS = 4; /* a quad's lanes read this many chunks each of a row at once */
constexpr int BANDS = 4;           /* of eight rows of `b`, which a warp reads together */

KW_DEVICE uint4 read(const DensePack &pack, int row, int chunk) {
    return pack.has(row, chunk) ? __ldg(static_cast<const uint4 *>(pack.address(row, chunk)))
                                : uint4{};
}

/* Adds the products with the rows of `b` from `first` on to 2 * BANDS sums of each row. */
KW_DEVICE void multiply(float *upper, float *lower, const DensePack &a, const DensePack &b,
                        int first) {
#pragma unroll 1
    for (int depth = 0; depth < b.chunks; depth += STEPS * QUAD) {
        const int chunk = depth + lane() % QUAD;
        uint4 y[BANDS][STEPS];
#pragma unroll
        for (int i = 0; i < BANDS * STEPS; i++)
            y[i / STEPS][i % STEPS] =
                read(b, first + tensor_row(i / STEPS), chunk + i % STEPS * QUAD);
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            const uint4 high = read(a, tensor_row(0), chunk + step * QUAD);
            const uint4 low = read(a, tensor_row(1), chunk + step * QUAD);
            const unsigned left[2][4] = {{high.x, low.x, high.y, low.y},
                                         {high.z, low.z, high.w, low.w}};
#pragma unroll
            for (int band = 0; band < BANDS; band++) {
                const uint4 own = y[band][step];
                const unsigned right[2][2] = {{own.x, own.y}, {own.z, own.w}};
#pragma unroll
                for (int half = 0; half < 2; half++)
                    tensor::mma(upper + 2 * band, lower + 2 * band, left[half], right[half]);
            }
        }
    }
}

} // namespace thin

/* As tensor_nest, from row 0. */
template <class Start, class End>
KW_DEVICE void thin_nest(const DensePack &a, const DensePack &b, int column, int tiles, Start start,
                         End end) {
    for (int tile = 0; tile < tiles; tile++) {
        CoreSums<ThinCore> sums = {};
        start(tile);
        thin::multiply(sums[0], sums[1], a, b, column + tile * KW_TENSOR_TILE + warp() * 32);
        end(sums, tile);
    }
}

#endif
