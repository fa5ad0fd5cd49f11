/* Merges the splits of a reduction, in an order that depends only on their number. */
#include "devices/cuda/kernels/totals.cuh"

KW_KERNEL kw_gather(const __grid_constant__ kw_totals totals) {
    const int64_t result = grid_thread() / totals.lanes;
    const int first = lane() % totals.lanes;
    kw_total total = no_total(totals.collect);
    if (result < totals.count)
#pragma unroll 8
        for (int64_t split = first; split < totals.splits; split += totals.lanes)
            total = merge(totals.collect, total, totals.parts[result * totals.splits + split]);
    total = merge_lanes(totals.collect, total, totals.lanes);
    if (result >= totals.count || first > 0) return;
    store_result(totals, result, total.value);
    if (totals.indices) totals.indices[result] = total.column;
}
