/* Fills the slabs of slab_nest.cuh from operands of any layout.
 *
 * A pack gives the tile's rows of an operand, each from depth 0 on:
 *     bool along_rows    adjacent rows are closer in memory than adjacent depths
 *     bool chunked       that axis comes in aligned chunks, each present or absent as a whole
 *     at(row, depth)     a cursor, whose has(i) and address(i) are of row `row + i`. What it does
 *                        not have, anything past the operand included, reads as zeros
 *     bool computed      the values are not in memory as they are: they are converted, or summed
 *     compute(values, row, step, depth)   gives those, for every `step`th row */
#ifndef KW_DEVICES_CUDA_KERNELS_FILL_CUH
#define KW_DEVICES_CUDA_KERNELS_FILL_CUH

#include "devices/cuda/kernels/operands.cuh"
#include "devices/cuda/kernels/slab_nest.cuh"

/* The pack of a panel, from one row and depth of an item on. `depths` ends with a slab, or with the
 * panel. */
template <class Value>
struct StridedPack {
    const kw_panel &panel;
    int64_t item, top, left;
    int rows, depths;
    const char *first;
    bool along_rows, chunked, computed;

    __device__ __forceinline__ StridedPack(const kw_panel &panel, int64_t item, int64_t row,
                                           int64_t depth, int depths)
        : panel(panel), item(item), top(row), left(depth),
          rows(int(kw_clamp(panel.blocks.at[0].rows - row, 0, KW_TENSOR_TILE))),
          depths(int(kw_clamp(panel.blocks.at[0].columns - depth, 0, depths))),
          first(kw_panel_at(&panel, 0, item, row, depth)), along_rows(kw_panel_is_turned(&panel)),
          chunked(kw_panel_is_chunked(&panel, first)),
          computed(kw_panel_is_sum(&panel) || kw_float_size(panel.operand.type) != sizeof(Value)) {}

    struct Cursor {
        const Value *first;
        int64_t row_stride;
        int rows;

        __device__ bool has(int i) const {
            return i < rows;
        }
        __device__ const void *address(int i) const {
            return first + i * row_stride;
        }
    };

    __device__ Cursor at(int row, int depth) const {
        const kw_operand &x = panel.operand;
        return {reinterpret_cast<const Value *>(first) + row * x.row_stride +
                    depth * x.column_stride,
                x.row_stride, depth < depths ? rows - row : 0};
    }

    template <int N>
    __device__ __forceinline__ void compute(Value (&values)[N], int row, int step,
                                            int depth) const {
        sum_blocks(values, panel, item, top + row, step, left + depth);
    }
};

namespace tile {

using namespace pipeline;

constexpr int TILE = KW_TENSOR_TILE;

/* Copies a T from every STEPth row, to places `pitch` bytes apart. */
template <class T, int STEP, class Cursor>
KW_DEVICE void copy_rows(unsigned to, unsigned pitch, const Cursor &cursor) {
    constexpr int N = TILE / STEP;
    if constexpr (sizeof(T) > 2) {
        /* A cursor may read shared memory, and no such read can pass a copy. */
        const void *from[N];
        bool present[N];
#pragma unroll
        for (int i = 0; i < N; i++)
            from[i] = cursor.address(i * STEP), present[i] = cursor.has(i * STEP);
#pragma unroll
        for (int i = 0; i < N; i++)
            copy<T>(to + i * pitch, from[i], present[i]);
    } else { /* too small for an asynchronous copy */
        T read[N];
#pragma unroll
        for (int i = 0; i < N; i++)
            read[i] = cursor.has(i * STEP) ? __ldg(static_cast<const T *>(cursor.address(i * STEP)))
                                           : T(0.0F);
#pragma unroll
        for (int i = 0; i < N; i++)
            shared<T>(to + i * pitch) = read[i];
    }
}

/* f16 is never summed, and nothing is converted to it. */
template <class Core, class Pack>
KW_DEVICE bool is_computed(const Pack &pack) {
    return sizeof(typename Core::Value) > 2 && pack.computed;
}

template <class Core, class Pack>
KW_DEVICE bool fills_turned(const Pack &pack) {
    return Core::ROW_CHUNKS && pack.along_rows && pack.chunked && !is_computed<Core>(pack);
}

/* Fills a slab by the widest copies that both the pack and the core allow. Adjacent lanes always
 * read adjacent addresses. */
template <class Core, class Pack>
KW_DEVICE void fill(unsigned to, const Pack &pack, int slab) {
    using Value = typename Core::Value;
    constexpr int THREADS = Core::THREADS, CHUNK = CHUNK_BYTES / sizeof(Value), PASS = 16;
    const unsigned thread = threadIdx.x;
    const int first = slab * Core::DEPTH;

    if (fills_turned<Core>(pack)) {
        constexpr int LANES = THREADS / PASS, STEP = LANES * CHUNK;
        const int row = thread % LANES * CHUNK, depth = thread / LANES;
#pragma unroll
        for (int pass = 0; pass < Core::DEPTH; pass += PASS)
            copy_rows<uint4, STEP>(
                to + Core::turned_offset(row, depth) + Core::turned_offset(0, pass),
                Core::turned_offset(STEP, 0), pack.at(row, first + pass + depth));
    } else if (Core::DEPTH_CHUNKS && !pack.along_rows && pack.chunked && !is_computed<Core>(pack)) {
        constexpr int STEP = THREADS / SLAB_CHUNKS;
        const int row = thread / SLAB_CHUNKS, depth = thread % SLAB_CHUNKS * CHUNK;
        copy_rows<uint4, STEP>(to + Core::offset(row, depth), Core::offset(STEP, 0),
                               pack.at(row, first + depth));
    } else {
        constexpr int STEP = THREADS / PASS;
        const int row = pack.along_rows ? thread % STEP : thread / PASS;
#pragma unroll 1
        for (int pass = 0; pass < Core::DEPTH; pass += PASS) {
            const int depth = pass + (pack.along_rows ? thread / STEP : thread % PASS);
            const unsigned own = to + Core::offset(row, depth), pitch = Core::offset(STEP, 0);
            if (!is_computed<Core>(pack)) {
                copy_rows<Value, STEP>(own, pitch, pack.at(row, first + depth));
                continue;
            }
            Value values[TILE / STEP];
            pack.compute(values, row, STEP, first + depth);
#pragma unroll
            for (int i = 0; i < TILE / STEP; i++)
                shared<Value>(own + i * pitch) = values[i];
        }
    }
}

} // namespace tile

#endif
