/* Pairs with no fold, or whose step is so long that nothing is gained by sharing its cells. Each
 * thread keeps its rows in registers, and reads the columns through the cache. */
#include "devices/cuda/templates/patches.cuh"

KW_SETTING(bool, folds)

KW_KERNEL __launch_bounds__(KW_FLAT_THREADS)
    kw_spliced(const __grid_constant__ kw_words, const __grid_constant__ Pairs pairs) {
    constexpr int RUN = 256 / KW_PATCH; /* patches, as devices/collect.h allows a sum */
    __shared__ kw_total shared[KW_FLAT_THREADS * KW_PATCH];
    const Block block(pairs);
    const int slot_bits = __ffs(KW_FLAT_THREADS * KW_PATCH) - __ffs(pairs.tile_rows);
    const int slots = 1 << slot_bits, slot = threadIdx.x & (slots - 1);
    const int row = (threadIdx.x >> slot_bits) * KW_PATCH, stride = held(slots * KW_PATCH);

    const auto no_folds = [](Patch &patch, int, int) { start_folds(patch, 0); };
    const auto fold_pair = [&](Real, int row, int column) {
        const Real *a = block.rows.panel(pairs.depth, row);
        const Real *b = block.columns.panel(pairs.depth, column);
        Real fold = Real(pairs.start);
#pragma unroll 1
        for (int depth = 0; folds() && depth < pairs.depth; depth++) {
            fold = step(fold, __ldg(a), __ldg(b));
            a += pairs.rows.cells.pitch, b += pairs.columns.cells.pitch;
        }
        return fold;
    };
    Totals<1> totals;
#pragma unroll 1
    for (int column = slot * KW_PATCH; column < block.columns.count; column += RUN * stride)
        sweep(block, totals, 0, row, column, stride, RUN, no_folds, fold_pair);
    totals.store(block, shared, row, 0, slot, slots);
}
