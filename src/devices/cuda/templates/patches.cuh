/* What follows the fold, in every pairwise template: a thread finishes and collects patches of
 * adjacent rows and columns. The loops over patches stay rolled, so that a kernel has only one
 * patch of generated code to compile.
 *
 * Sums and minima are generated too, since their number varies: they run in registers from `open`
 * to `close`, which merges them into the thread's totals. */
#ifndef KW_DEVICES_CUDA_TEMPLATES_PATCHES_CUH
#define KW_DEVICES_CUDA_TEMPLATES_PATCHES_CUH

#include "devices/cuda/templates/markers.cuh"

KW_SETTING(int, outputs)

using Pairs = kw_pairs_arguments;
using Patch = Real[KW_PATCH][KW_PATCH];

struct alignas(16) Quad {
    Real at[KW_PATCH];
};

KW_DEVICE Quad load_quad(const Real *from) {
    return *reinterpret_cast<const Quad *>(from);
}

template <class Visit>
KW_DEVICE void for_patch(Visit visit) {
#pragma unroll
    for (int i = 0; i < KW_PATCH * KW_PATCH; i++)
        visit(i / KW_PATCH, i % KW_PATCH);
}

/* Keeps the compiler from working a value out again inside a loop. */
template <class T>
KW_DEVICE T held(T value) {
    if constexpr (sizeof(T) == 8)
        asm volatile("" : "+l"(value));
    else
        asm volatile("" : "+r"(value));
    return value;
}

/* Copies patch `which`, in row-major order, out of a thread's sums, which stay in registers. The
 * choice halves at each branch: a flat one becomes a predicated move for every sum. */
template <int ROWS, int COLUMNS, int FIRST = 0, int COUNT = ROWS *COLUMNS / KW_PATCH / KW_PATCH>
KW_DEVICE void pick_patch(Patch &patch, const Real (&sums)[ROWS][COLUMNS], int which) {
    constexpr int ACROSS = COLUMNS / KW_PATCH;
    if constexpr (COUNT == 1) {
        asm volatile("");
        for_patch([&](int r, int c) {
            patch[r][c] = sums[FIRST / ACROSS * KW_PATCH + r][FIRST % ACROSS * KW_PATCH + c];
        });
    } else if (which < FIRST + COUNT / 2) {
        pick_patch<ROWS, COLUMNS, FIRST, COUNT / 2>(patch, sums, which);
    } else {
        pick_patch<ROWS, COLUMNS, FIRST + COUNT / 2, COUNT / 2>(patch, sums, which);
    }
}

template <int ROWS, int COLUMNS>
KW_DEVICE void start_folds(Real (&folds)[ROWS][COLUMNS], Real start) {
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++)
        folds[i / COLUMNS][i % COLUMNS] = start;
}

KW_DEVICE Real step(Real fold, Real a, Real b) {
    asm volatile("//@step %0 %1 %2" : "+" REAL(fold) : REAL(a), REAL(b));
    return fold;
}

/* A block's share of one side. Its points are numbered from 0. */
struct Share {
    const kw_points &side;
    int64_t batch, first;
    int count;

    __device__ const Real *features(int point) const {
        return static_cast<const Real *>(side.features) + batch * side.feature_batch + first +
               point;
    }
    /* Where the batch's first point lies, in packed cells that have a place for each point. */
    __device__ int64_t packed_batch() const {
        return side.cells.batches > 1 ? batch * side.cells.pitch : 0;
    }
    __device__ const Real *panel(int depth, int point) const {
        return static_cast<const Real *>(side.cells.panels) + packed_batch() * depth + first +
               point;
    }
};

/* Once in a kernel, before any other marker. */
KW_DEVICE void declare_runs() {
    asm volatile("//@declare");
}

struct Block {
    const Pairs &pairs;
    Share rows, columns;
    unsigned split;

    __device__ __forceinline__ explicit Block(const Pairs &pairs)
        : Block(pairs, blockIdx.x, blockIdx.y) {
        declare_runs();
    }

    __device__ __forceinline__ Block(const Pairs &pairs, unsigned x, unsigned y)
        : pairs(pairs), rows{pairs.rows}, columns{pairs.columns}, split(y) {
        const uint64_t group = pairs.first_group + x;
        rows.batch = columns.batch = group / pairs.batch_groups;
        rows.first = (group - rows.batch * pairs.batch_groups) * pairs.tile_rows;
        rows.count = int(kw_min(pairs.tile_rows, pairs.rows.count - rows.first));
        columns.first = pairs.first_column + int64_t(split) * pairs.span;
        columns.count = int(kw_min(pairs.span, pairs.end_column - columns.first));
    }

    __device__ int tiles() const {
        return (columns.count + KW_TENSOR_TILE - 1) / KW_TENSOR_TILE;
    }
    __device__ int64_t result(int row) const {
        return rows.batch * pairs.rows.count + rows.first + row - pairs.first_row;
    }
    __device__ Real *value(int row, int column) const {
        return static_cast<Real *>(pairs.values) +
               result(row) * (pairs.end_column - pairs.first_column) +
               (columns.first - pairs.first_column + column);
    }
    __device__ __forceinline__ void store(int row, int output, kw_total total) const {
        const kw_totals &totals = pairs.totals;
        const int64_t at = result(row) * outputs() + output;
        if (totals.parts) {
            totals.parts[at * totals.splits + split] = total;
            return;
        }
        reinterpret_cast<Real *>(totals.output.data)[at] = Real(total.value);
        if (collect() == KW_COLLECT_SMALLEST) totals.indices[at] = total.column;
    }
};

/* A thread's totals, in local memory, for BANDS bands of KW_PATCH rows. */
template <int BANDS>
struct Totals {
    static_assert(BANDS * KW_PATCH <= KW_THREAD_ROWS, "each row has a place");
    double values[KW_PATCH_OUTPUTS][KW_THREAD_ROWS];

    /* KW_COLLECT_SMALLEST has one output, and keeps its columns in the place of a second. */
    __device__ __forceinline__ kw_total get(int output, int r) const {
        return {values[output][r],
                collect() == KW_COLLECT_SMALLEST ? __double_as_longlong(values[1][r]) : -1};
    }
    __device__ __forceinline__ void set(int output, int r, kw_total total) {
        values[output][r] = total.value;
        if (collect() == KW_COLLECT_SMALLEST) values[1][r] = __longlong_as_double(total.column);
    }
    __device__ __forceinline__ void offer(int r, kw_total total) {
        if (precedes(total, get(0, r))) set(0, r, total);
    }
    __device__ __forceinline__ uint64_t address(int r) {
        return __cvta_generic_to_local(&values[0][r]);
    }

    __device__ __forceinline__ Totals() {
        if (collect() == KW_COLLECT_EACH) return;
#pragma unroll 1
        for (int i = 0; i < outputs() * BANDS * KW_PATCH; i++)
            set(i / (BANDS * KW_PATCH), i % (BANDS * KW_PATCH), no_total(collect()));
    }

    /* The whole block merges and stores its totals. `slots` threads share each row, band b starts
     * at row + b * band_step, and `shared` has a place for every row of every thread. */
    __device__ __forceinline__ void store(const Block &block, kw_total *shared, int row,
                                          int band_step, int slot, int slots) const {
        if (collect() == KW_COLLECT_EACH) return;
        const int pitch = block.pairs.tile_rows;
#pragma unroll 1
        for (int output = 0; output < outputs(); output++) {
            __syncthreads();
#pragma unroll 1
            for (int r = 0; r < BANDS * KW_PATCH; r++)
                shared[slot * pitch + row + r / KW_PATCH * band_step + r % KW_PATCH] =
                    get(output, r);
            __syncthreads();
#pragma unroll 1
            for (int own = threadIdx.x; own < block.rows.count; own += blockDim.x) {
                kw_total total = shared[own];
#pragma unroll 1
                for (int other = 1; other < slots; other++)
                    total = merge(collect(), total, shared[other * pitch + own]);
                block.store(own, output, total);
            }
        }
    }
};

template <int BANDS>
KW_DEVICE void close_runs(Totals<BANDS> &totals, int first_row) {
    asm volatile("//@close %0" ::"l"(totals.address(first_row)) : "memory");
}

KW_DEVICE void open_runs(const Block &block, int row) {
    asm volatile("//@open %0 %1" ::"l"(block.rows.features(row)), "r"(block.rows.side.pitch));
}

/* Turns the folds into the first output, and collects any sums or minima. Returns false, having
 * done neither, if the program is long or an argument is rare. Only a kernel whose setting
 * `unrolls` is on has the UNROLLED one, which never declines. */
template <bool UNROLLED>
KW_DEVICE bool finish_patch(Patch &patch, const Real *features, uint32_t pitch) {
#define ROW(r)                                                                                     \
    "+" REAL(patch[r][0]), "+" REAL(patch[r][1]), "+" REAL(patch[r][2]), "+" REAL(patch[r][3])
#define FINISH(marker)                                                                             \
    asm volatile(marker " %0 %1 %2 %3 %4 %5 %6 %7 %8 %9 %10 %11 %12 %13 %14 %15 %16 %17 %18"       \
                 : "=r"(done), ROW(0), ROW(1), ROW(2), ROW(3)                                      \
                 : "l"(features), "r"(pitch))
    int done;
    if constexpr (UNROLLED)
        FINISH("//@short");
    else
        FINISH("//@patch");
#undef FINISH
#undef ROW
    return done;
}

/* The same for one pair of any program, whose sums or minima go straight to `totals`. */
KW_DEVICE Real finish_pair(Real fold, const Block &block, int row, int column, uint64_t totals) {
    asm volatile("//@pair %0 %1 %2 %3 %4 %5"
                 : "+" REAL(fold)
                 : "l"(block.rows.features(row)), "r"(block.rows.side.pitch),
                   "l"(block.columns.features(column)), "r"(block.columns.side.pitch), "l"(totals)
                 : "memory");
    return fold;
}

KW_DEVICE void store_patch(const Block &block, int row, int column, const Patch &patch) {
#pragma unroll
    for (int r = 0; r < KW_PATCH; r++) {
        if (row + r >= block.rows.count) break;
        Real *to = block.value(row + r, column);
        const Quad quad = {{patch[r][0], patch[r][1], patch[r][2], patch[r][3]}};
        if (reinterpret_cast<uintptr_t>(to) % alignof(Quad) == 0)
#pragma unroll
            for (int i = 0; i < sizeof quad / sizeof(uint4); i++)
                __stwb(reinterpret_cast<uint4 *>(to) + i,
                       reinterpret_cast<const uint4 *>(&quad)[i]);
        else
#pragma unroll
            for (int c = 0; c < KW_PATCH; c++)
                to[c] = quad.at[c];
    }
}

/* Collects the whole patches of one band, from its start to `close`. */
struct Collector {
    const Block &block;
    int row;
    Real least[KW_PATCH] = {NAN, NAN, NAN, NAN};
    int nearest[KW_PATCH] = {};

    __device__ __forceinline__ Collector(const Block &block, int row) : block(block), row(row) {
        open_runs(block, row);
    }

    /* Does as finish_patch. `features` are those of `column`. */
    template <bool UNROLLED>
    __device__ __forceinline__ bool take(Patch &patch, int column, const Real *features) {
        if (!finish_patch<UNROLLED>(patch, features, block.columns.side.pitch) && !UNROLLED)
            return false;
        if (collect() == KW_COLLECT_EACH) store_patch(block, row, column, patch);
        if (collect() == KW_COLLECT_SMALLEST)
            for_patch([&](int r, int c) {
                if (!(patch[r][c] >= least[r]) && !isnan(patch[r][c]))
                    least[r] = patch[r][c], nearest[r] = column + c;
            });
        return true;
    }

    template <int BANDS>
    __device__ __forceinline__ void close(Totals<BANDS> &totals, int first_row) const {
        close_runs(totals, first_row);
        if (collect() != KW_COLLECT_SMALLEST) return;
#pragma unroll
        for (int r = 0; r < KW_PATCH; r++)
            totals.offer(first_row + r, {least[r], block.columns.first + nearest[r]});
    }
};

/* Takes up to `count` patches of a band, at columns `column`, `column + stride` and so on.
 *     fill(patch, i, column)     gives the folds of the ith
 *     amend(fold, row, column)   may replace the fold of a pair that is finished on its own */
template <int BANDS, class Fill, class Amend>
KW_DEVICE void sweep(const Block &block, Totals<BANDS> &totals, int band, int row, int column,
                     int stride, int count, Fill fill, Amend amend) {
    if (row >= block.rows.count) return;
    const int own = band * KW_PATCH;
    const Real *features = held(block.columns.features(0));
    const int end = held(min(block.columns.count, column + count * stride));
    const int last_whole = held(block.columns.count - KW_PATCH);
    Collector collector(block, row);
#pragma unroll 1
    for (int i = 0; column < end; i++, column += stride) {
        Patch patch;
        fill(patch, i, column);
        if (column <= last_whole && collector.take<false>(patch, column, features + column))
            continue;

        Real folds[KW_PATCH * KW_PATCH];
        for_patch([&](int r, int c) { folds[r * KW_PATCH + c] = patch[r][c]; });
#pragma unroll 1
        for (int pair = 0; pair < KW_PATCH * KW_PATCH; pair++) {
            const int r = pair / KW_PATCH, at = column + pair % KW_PATCH;
            if (row + r >= block.rows.count || at >= block.columns.count) continue;
            const Real value = finish_pair(amend(folds[pair], row + r, at), block, row + r, at,
                                           totals.address(own + r));
            if (collect() == KW_COLLECT_EACH) *block.value(row + r, at) = value;
            if (collect() == KW_COLLECT_SMALLEST)
                totals.offer(own + r, {value, block.columns.first + at});
        }
    }
    collector.close(totals, own);
}

template <int BANDS, class Fill>
KW_DEVICE void sweep(const Block &block, Totals<BANDS> &totals, int band, int row, int column,
                     int stride, int count, Fill fill) {
    sweep(block, totals, band, row, column, stride, count, fill,
          [](Real fold, int, int) { return fold; });
}

#endif
