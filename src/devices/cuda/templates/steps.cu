/* Pairs whose fold has a short step, in the pipelined nest. */
#include "devices/cuda/kernels/slab_nest.cuh"
#include "devices/cuda/templates/patches.cuh"

namespace {

using namespace pipeline;

KW_SETTING(bool, unrolls)

/* The step again, under a marker that is left empty unless the setting holds. */
KW_DEVICE Real unrolled_step(Real fold, Real a, Real b) {
    asm volatile("//@unrolled %0 %1 %2" : "+" REAL(fold) : REAL(a), REAL(b));
    return fold;
}

/* A slab is a piece of the panels. A thread has two bands of two patches. */
struct StepCore {
    using Sum = Real;
    static constexpr int TILE = KW_TENSOR_TILE, HALF = TILE / 2, SLOTS = HALF / KW_PATCH;
    static constexpr int DEPTH = SLAB_BYTES / TILE / sizeof(Real);
    static constexpr int ROWS = 2 * KW_PATCH, COLUMNS = 2 * KW_PATCH;
    static_assert(SLOTS * SLOTS == KW_STEP_THREADS, "the threads form a square");

    /* A warp is 8 x 4 of that square, so that its loads meet no bank twice. */
    KW_DEVICE int first_row() {
        return (warp() % 2 * 8 + lane() / 2 % 8) * KW_PATCH;
    }
    KW_DEVICE int slot() {
        return warp() / 2 * 4 + lane() / 16 * 2 + lane() % 2;
    }
    KW_DEVICE void publish() {}

    KW_DEVICE void fill(unsigned to, const Share &share, int first, int depth, int slab) {
        constexpr int WIDTH = CHUNK_BYTES / sizeof(Real), STEP = KW_STEP_THREADS * WIDTH / TILE;
        const int point = first + threadIdx.x * WIDTH % TILE;
        const int own = slab * DEPTH + threadIdx.x * WIDTH / TILE;
        const int64_t pitch = share.side.cells.pitch;
        const Real *from = share.panel(depth, point) + own * pitch;
#pragma unroll
        for (int i = 0; i < DEPTH; i += STEP)
            copy<uint4>(to + threadIdx.x * CHUNK_BYTES + i * TILE * sizeof(Real), from + i * pitch,
                        point < share.count && own + i < depth);
    }

    template <Real STEP(Real, Real, Real)>
    KW_DEVICE void fold_depth(Real (&folds)[ROWS][COLUMNS], const Real *rows, const Real *columns) {
        const Quad x[] = {load_quad(rows), load_quad(rows + HALF)};
        const Quad y[] = {load_quad(columns), load_quad(columns + HALF)};
#pragma unroll
        for (int r = 0; r < ROWS; r++)
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                folds[r][c] = STEP(folds[r][c], x[r / KW_PATCH].at[r % KW_PATCH],
                                   y[c / KW_PATCH].at[c % KW_PATCH]);
    }

    template <class Fetch>
    KW_DEVICE void multiply(Real (&folds)[ROWS][COLUMNS], Slab a, Slab b, int left, Fetch fetch) {
        fetch();
        const Real *rows = &shared<Real>(a.address) + first_row();
        const Real *columns = &shared<Real>(b.address) + slot() * KW_PATCH;
        if (sizeof(Real) == 4 && unrolls() && left >= DEPTH) {
#pragma unroll 8
            for (int depth = 0; depth < DEPTH; depth++)
                fold_depth<unrolled_step>(folds, rows + depth * TILE, columns + depth * TILE);
            return;
        }
        const int depths = min(left, DEPTH);
        __builtin_assume(depths > 0);
#pragma unroll 1
        for (int depth = 0; depth < depths; depth++)
            fold_depth<step>(folds, rows + depth * TILE, columns + depth * TILE);
    }
};

} // namespace

KW_KERNEL __launch_bounds__(KW_STEP_THREADS, sizeof(Real) == 4 ? KW_NEST_BLOCKS : 1)
    kw_spliced(const __grid_constant__ kw_words, const __grid_constant__ Pairs pairs) {
    using Core = StepCore;
    const Block block(pairs);
    Totals<2> totals;
    const auto end = [&](CoreSums<Core> &folds, int tile) {
#pragma unroll 1
        for (int band = 0; band < 2; band++)
            sweep(block, totals, band, Core::first_row() + band * Core::HALF,
                  tile * Core::TILE + Core::slot() * KW_PATCH, Core::HALF, 2,
                  [&](Patch &patch, int i, int) { pick_patch(patch, folds, 2 * band + i); });
    };
    slab_nest<Core>(
        block.tiles(), pairs.depth,
        [&](unsigned to, int slab) { Core::fill(to, block.rows, 0, pairs.depth, slab); },
        [&](unsigned to, int slab, int tile) {
            Core::fill(to, block.columns, tile * Core::TILE, pairs.depth, slab);
        },
        [&](CoreSums<Core> &folds, int) { start_folds(folds, Real(pairs.start)); }, end);
    totals.store(block, &shared<kw_total>(stages()), Core::first_row(), Core::HALF, Core::slot(),
                 Core::SLOTS);
}
