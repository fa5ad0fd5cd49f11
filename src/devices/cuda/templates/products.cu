/* The products of halves.cuh, by mma.sync. */
#include "devices/cuda/kernels/tensor_nest.cuh"
#include "devices/cuda/templates/halves.cuh"

namespace {

constexpr int BAND_ROWS = TENSOR_QUARTER / 2, PATCH_STRIDE = 4 * KW_PATCH;

/* Fills slabs from the halves of the rows, or of the columns. It orders a tile's points so that the
 * sums which mma gives a thread form patches. */
template <bool ROWS>
struct Halves {
    static constexpr int STEP = KW_TENSOR_THREADS / pipeline::SLAB_CHUNKS;
    const uint4 *first; /* the thread's first point */
    int count, chunks;  /* the points from there on, and the chunks in a half of each */

    KW_DEVICE int point(int row) {
        return ROWS ? row / 32 * 32 + row % 8 * 4 + row % 32 / 8
                    : row / 16 * 16 + row % 8 / 2 * 4 + row % 16 / 8 * 2 + row % 2;
    }

    __device__ Halves(const Share &share, int chunks) : chunks(chunks) {
        const int own = point(threadIdx.x / pipeline::SLAB_CHUNKS);
        first = held(static_cast<const uint4 *>(share.side.cells.halves) +
                     (share.packed_batch() + share.first + own) * 2 * chunks);
        count = held(share.count - own);
    }

    __device__ __forceinline__ void fill(unsigned to, int slab, int tile) const {
        using namespace pipeline;
        to += slab_offset(threadIdx.x / SLAB_CHUNKS, threadIdx.x % SLAB_CHUNKS);
        const int chunk = slab * SLAB_CHUNKS + threadIdx.x % SLAB_CHUNKS;
        const int stored = chunk < 2 * chunks ? chunk : chunk - (ROWS ? 1 : 2) * chunks;
        const unsigned pitch = 2 * chunks;
        const uint4 *from = held(first + uint64_t(tile * KW_TENSOR_TILE) * pitch + stored);
        const int present = held(chunk < 3 * chunks ? count - tile * KW_TENSOR_TILE : 0);
#pragma unroll
        for (int row = 0; row < KW_TENSOR_TILE; row += STEP)
            copy<uint4>(to + row * ROW_BYTES, from + uint64_t(pitch) * point(row),
                        point(row) < present);
    }
};

} // namespace

KW_KERNEL __launch_bounds__(KW_TENSOR_THREADS, KW_NEST_BLOCKS)
    kw_spliced(const __grid_constant__ kw_words, const __grid_constant__ Pairs pairs) {
    constexpr int ACROSS = TENSOR_COLUMNS / KW_PATCH, SLOTS = 8;
    const Block block(pairs);
    const int chunks = (pairs.depth + KW_TENSOR_CHUNK - 1) / KW_TENSOR_CHUNK;
    const Halves<true> rows(block.rows, chunks);
    const Halves<false> columns(block.columns, chunks);
    const int first_row = tensor_warp_row() + lane() / 4 * KW_PATCH;
    const int first_column = tensor_warp_column() + lane() % 4 * KW_PATCH;
    const int64_t row_terms = held(block.rows.packed_batch() + block.rows.first);
    const int64_t column_terms = held(block.columns.packed_batch() + block.columns.first);
    Totals<2> totals;

    const auto end = [&](TensorSums &sums, int tile) {
#pragma unroll 1
        for (int band = 0; band < 2; band++) {
            const int row = first_row + band * BAND_ROWS;
            if (row >= block.rows.count) break;
            const Terms own(pairs.rows.cells, row_terms + row);
            sweep(block, totals, band, row, tile * KW_TENSOR_TILE + first_column, PATCH_STRIDE,
                  ACROSS, [&](Patch &patch, int i, int column) {
                      const Terms other(pairs.columns.cells, column_terms + column);
                      pick_patch(patch, sums, band * ACROSS + i);
                      if (!unscale(patch, own, other)) fold_patch<2>(patch, block, row, column);
                  });
        }
    };
    slab_nest<TensorCore>(
        block.tiles(), 3 * chunks * KW_TENSOR_CHUNK,
        [&](unsigned to, int slab) { rows.fill(to, slab, 0); },
        [&](unsigned to, int slab, int tile) { columns.fill(to, slab, tile); },
        [](TensorSums &sums, int) { start_folds(sums, 0); }, end);
    totals.store(block, &pipeline::shared<kw_total>(pipeline::stages()), first_row, BAND_ROWS,
                 warp() % 2 * 4 + lane() % 4, SLOTS);
}
