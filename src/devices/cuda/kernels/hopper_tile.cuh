/* Finishes a warpgroup's sums in its registers, and sends them out through the copy engine, which
 * drops what lies outside the array. */
#ifndef KW_DEVICES_CUDA_KERNELS_HOPPER_TILE_CUH
#define KW_DEVICES_CUDA_KERNELS_HOPPER_TILE_CUH

#include "devices/cuda/kernels/hopper_nest.cuh"
#include "devices/cuda/kernels/hopper_products.h"
#include "devices/cuda/kernels/operands.cuh"

#ifdef KW_HAS_WGMMA

namespace hopper_tile {

using namespace hopper;

constexpr int TILE = KW_TENSOR_TILE, ROWS = F16Core::ROWS, COLUMNS = F16Core::COLUMNS;
constexpr int KEPT = 2; /* a slab for each warpgroup's results */

/* Where a block's tile lies in an item of m x n results. */
struct Place {
    int item, row, column, m, n;
};

/* How far a thread's sums[r][c] lies from its first. */
KW_DEVICE int down(int r) {
    return F16Core::row(r) - F16Core::row(0);
}

KW_DEVICE int across(int c) {
    return F16Core::column(c) - F16Core::column(0);
}

/* Calls `visit(sum, r, c)`. */
template <class Visit>
KW_DEVICE void for_sums(Sums &sums, Visit visit) {
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++)
        visit(sums[i / COLUMNS][i % COLUMNS], i / COLUMNS, i % COLUMNS);
}

KW_DEVICE float2 pair_of(float first, float second, float) {
    return {first, second};
}

KW_DEVICE __half2 pair_of(float first, float second, __half) {
    return __floats2half2_rn(first, second);
}

/* Adds a multiple of a matrix whose width is a multiple of 8. Past its edges, where the sums are
 * not wanted, it repeats. */
KW_DEVICE void add_matrix(Sums &sums, float factor, const kw_operand &x, Place at) {
    const int column = at.column + F16Core::column(0), last = at.n - KW_TENSOR_CHUNK - at.column;
    with_real<float>(x.type, [&](auto element) {
        using Element = decltype(element);
        using Pair = decltype(pair_of(0, 0, element));
        const Element *first = in_global_memory<Element>(kw_operand_at(&x, at.item, 0, column));
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const Element *line = first + min(at.row + F16Core::row(r), at.m - 1) * x.row_stride;
#pragma unroll
            for (int c = 0; c < COLUMNS; c += 2) {
                const Pair pair = *reinterpret_cast<const Pair *>(line + min(across(c), last));
                sums[r][c] += factor * float(pair.x);
                sums[r][c + 1] += factor * float(pair.y);
            }
        }
    });
}

/* Adds a bias that varies along only one axis. Each thread fetches one value for its warpgroup. */
KW_DEVICE void add_bias(Sums &sums, const kw_operand &bias, Place at) {
    __shared__ __align__(8) float values[MULTIPLIERS];
    const int own = threadIdx.x % WARPGROUP, row = at.row + threadIdx.x, column = at.column + own;
    const bool by_rows = bias.row_stride != 0;
    float value[1] = {};
    add_strided<double>(value, 1.0F, kw_operand_at(&bias, at.item, row, column), bias.type, 0,
                        by_rows ? row < at.m : column < at.n);
    values[threadIdx.x] = value[0];
    meet();
    const float *rows = values + F16Core::row(0);
    const float *columns = values + threadIdx.x - own + F16Core::column(0);
    if (by_rows)
        for_sums(sums, [&](float &sum, int r, int) { sum += rows[down(r)]; });
    else
        for_sums(sums, [&](float &sum, int, int c) { sum += columns[across(c)]; });
}

/* Does as kw_finish says, but for the rounding. send_stripes must follow. */
KW_DEVICE void finish_sums(Sums &sums, const kw_finish &finish, const kw_operand &c, Place at) {
    const float alpha = float(finish.alpha);
    if (alpha != 1) for_sums(sums, [&](float &sum, int, int) { sum *= alpha; });
    if (finish.beta != 0) add_matrix(sums, float(finish.beta), c, at);
    if (finish.bias.data) add_bias(sums, finish.bias, at);
    if (finish.relu) for_sums(sums, [](float &sum, int, int) { sum = sum < 0 ? 0 : sum; });
}

/* Until the copy engine has read the slabs that this thread sent. A block must not end before. */
KW_DEVICE void await_sending() {
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

/* The warpgroup sends a slab that it has just written to a box of a map. */
template <class... Int>
KW_DEVICE void send_box(unsigned slab, const kw_tensor_map &map, Int... place) {
    constexpr int RANK = sizeof...(place);
    const int at[4] = {int(place)...};
    wgmma::publish();
    meet();
    if (threadIdx.x % WARPGROUP != 0) return;
#define SEND(rank, list)                                                                           \
    if constexpr (RANK == rank)                                                                    \
    asm volatile("cp.async.bulk.tensor." #rank "d.global.shared::cta.bulk_group [%0, {" list       \
                 "}], [%1];" ::"l"(&map),                                                          \
                 "r"(slab), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3])                         \
                 : "memory")
    SEND(3, "%2, %3, %4");
    SEND(4, "%2, %3, %4, %5");
#undef SEND
    asm volatile("cp.async.bulk.commit_group;");
}

/* Rounds the sums into the warpgroup's slab, a stripe of columns at a time. After each it calls
 * `send(slab, left, element)`, where `left` counts f16 from the array's first column. */
template <class Send>
KW_DEVICE void send_stripes(const Sums &sums, kw_type type, Place at, Send send) {
    const unsigned slab = kept_slabs<KEPT>() + threadIdx.x / WARPGROUP * SLAB_BYTES;
    with_real<float>(type, [&](auto element) {
        constexpr int SIZE = sizeof element, WIDTH = ROW_BYTES / SIZE, OWN = WIDTH / 4;
        const int bytes = F16Core::column(0) * SIZE;
        const unsigned own =
            slab_offset(F16Core::row(0) % TILE, bytes / CHUNK_BYTES) + bytes % CHUNK_BYTES;
#pragma unroll
        for (int stripe = 0; stripe < TILE / WIDTH; stripe++) {
            const int column = at.column + stripe * WIDTH;
            if (column >= at.n) break;
            await_sending();
            meet();
#pragma unroll
            for (int c = 0; c < OWN; c += 2)
#pragma unroll
                for (int r = 0; r < ROWS; r++) {
                    const float *two = &sums[r][stripe * OWN + c];
                    auto pair = pair_of(two[0], two[1], element);
                    shared<decltype(pair)>(slab + (own ^ across(c) * SIZE) + down(r) * ROW_BYTES) =
                        pair;
                }
            send(slab, column * (SIZE / 2), element);
        }
    });
}

} // namespace hopper_tile

#endif

#endif
