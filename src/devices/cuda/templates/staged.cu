/* Sums and minima of pairs with no fold, over many rows. Each thread keeps its rows in registers,
 * and the block stages the columns in shared memory, where a whole warp reads one address. That
 * leaves the inner loop next to nothing but the formula's arithmetic. */
#include "devices/cuda/templates/patches.cuh"

constexpr int GROUP = 4 * KW_PATCH; /* columns to a turn of the inner loop */

KW_KERNEL __launch_bounds__(KW_FLAT_THREADS, 2)
    kw_spliced(const __grid_constant__ kw_words, const __grid_constant__ Pairs pairs) {
    static_assert(int(KW_STAGED_COLUMNS) == KW_FLAT_THREADS, "each thread stages one column");
    __shared__ union {
        alignas(Quad) Real features[KW_STAGED_FEATURES * KW_STAGED_COLUMNS]; /* [feature][column] */
        kw_total totals[KW_FLAT_THREADS * KW_PATCH];
    } shared;
    const Block block(pairs);
    const int row = threadIdx.x * KW_PATCH, whole = block.columns.count / GROUP * GROUP;
    const unsigned staged = unsigned(__cvta_generic_to_shared(shared.features));
    Totals<1> totals;
#pragma unroll 1
    for (int first = 0; first < whole; first += KW_STAGED_COLUMNS) {
        const int count = min(whole - first, KW_STAGED_COLUMNS);
        __syncthreads();
        if (threadIdx.x < count)
            asm volatile("//@stage %0 %1 %2" ::"r"(staged + threadIdx.x * unsigned(sizeof(Real))),
                         "l"(block.columns.features(first + threadIdx.x)), "r"(pairs.columns.pitch)
                         : "memory");
        __syncthreads();
        if (row >= block.rows.count) continue;
        open_runs(block, row);
#pragma unroll 1
        for (unsigned at = staged; at != staged + count * sizeof(Real);) {
#pragma unroll
            for (int i = 0; i < GROUP / KW_PATCH; i++, at += sizeof(Quad))
                asm volatile("//@staged %0" ::"r"(at) : "memory");
        }
        close_runs(totals, 0);
    }
    sweep(block, totals, 0, row, whole, KW_PATCH, GROUP / KW_PATCH,
          [](Patch &patch, int, int) { start_folds(patch, 0); });
    totals.store(block, shared.totals, row, 0, 0, 1);
}
