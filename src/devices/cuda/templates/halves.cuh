/* Pairs whose fold is an f32 dot product or squared distance, on the tensor cores. With each point
 * scaled and split in two f16 parts, a.b is low.high + high.low + high.high, the small terms first.
 *
 * A pair's two guards decide whether that is accurate. For a distance they are the squared norms,
 * as KW_STEP_SQDIST has it. For a dot product they are 2^23 times what underflow in the split may
 * have cost the sum, which is nearly always 0. A point that cannot be scaled has a NaN. A patch
 * with any pair that fails is folded again by the step itself. */
#ifndef KW_DEVICES_CUDA_TEMPLATES_HALVES_CUH
#define KW_DEVICES_CUDA_TEMPLATES_HALVES_CUH

#include "devices/cuda/templates/patches.cuh"

KW_SETTING(bool, distances)

/* Of KW_PATCH points, from the packed cells' `at`th on. */
struct Terms {
    Quad scales, guards;

    __device__ Terms(const kw_packed_cells &cells, int64_t at)
        : scales(load_quad(cells.scales + at)), guards(load_quad(cells.guards + at)) {}
};

/* Turns sums into folds, and returns whether they are all accurate. */
KW_DEVICE bool unscale(Patch &patch, const Terms &rows, const Terms &columns) {
    bool accurate = true;
    if (distances())
        for_patch([&](int r, int c) {
            const float norms = rows.guards.at[r] + columns.guards.at[c];
            patch[r][c] = fmaf(patch[r][c], -2 * rows.scales.at[r] * columns.scales.at[c], norms);
            accurate &= 4 * patch[r][c] >= norms;
        });
    else
        for_patch([&](int r, int c) {
            accurate &= fabsf(patch[r][c]) >= rows.guards.at[r] + columns.guards.at[c];
            patch[r][c] *= rows.scales.at[r] * columns.scales.at[c];
        });
    return accurate;
}

/* Loads run ahead of the steps, since few warps are there to hide them. */
template <int AHEAD>
KW_DEVICE void fold_patch(Patch &patch, const Block &block, int row, int column) {
    const int depth = block.pairs.depth;
    const Real *a = block.rows.panel(depth, row), *b = block.columns.panel(depth, column);
    start_folds(patch, 0);
#pragma unroll 1
    for (int first = 0; first < depth; first += AHEAD) {
        Quad x[AHEAD] = {}, y[AHEAD] = {}; /* zeros leave either fold as it is */
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            if (first + i < depth) x[i] = load_quad(a), y[i] = load_quad(b);
            a += block.rows.side.cells.pitch, b += block.columns.side.cells.pitch;
        }
#pragma unroll
        for (int i = 0; i < AHEAD; i++)
            for_patch(
                [&](int r, int c) { patch[r][c] = step(patch[r][c], x[i].at[r], y[i].at[c]); });
    }
}

#endif
