/* The products of halves.cuh, in Hopper's nest. A thread's sums are one band of patches. */
#include "devices/cuda/kernels/hopper_nest.cuh"
#include "devices/cuda/kernels/tile_order.cuh"
#include "devices/cuda/templates/halves.cuh"

KW_SETTING(bool, unrolls)
KW_SETTING(int, features) /* of a column */

using namespace hopper;

namespace {

constexpr int TILE = KW_TENSOR_TILE, ROW_LANES = 4; /* that share a row */
constexpr int ACROSS = F16Core::COLUMNS / KW_PATCH, STRIDE = ROW_LANES * KW_PATCH;

struct Item {
    Block block;
    int tiles;
    int64_t row, column; /* the first, in the packed cells */
};

/* A row holds (low, high) and a column (high, low), so the first slabs take both whole. The rest
 * take the high parts: past the row's end are zeros, which cancel the column's low part. */
struct Depths {
    int part, mixed_slabs;

    __device__ explicit Depths(int cells)
        : part((cells + KW_TENSOR_CHUNK - 1) / KW_TENSOR_CHUNK * KW_TENSOR_CHUNK),
          mixed_slabs((2 * part + KW_HOPPER_DEPTH - 1) / KW_HOPPER_DEPTH) {}

    __device__ int count() const {
        return mixed_slabs * KW_HOPPER_DEPTH + part;
    }
    __device__ int first(int slab, bool of_row) const {
        if (slab < mixed_slabs) return slab * KW_HOPPER_DEPTH;
        return (slab - mixed_slabs) * KW_HOPPER_DEPTH + (of_row ? part : 0);
    }
};

template <bool ROWS>
struct HalvesPack {
    static constexpr int LOADERS = 1;
    static constexpr bool TURNED = false;
    const kw_tensor_map &map;
    Depths depths;

    __device__ void fill(Landing to, const Item &item, int slab, int tile) const {
        const int depth = depths.first(slab, ROWS);
        to.arrive_expecting((ROWS ? 2 : 1) * SLAB_BYTES);
        if constexpr (ROWS)
#pragma unroll
            for (int own = 0; own < 2; own++)
                to.copy_box(own * SLAB_BYTES, map, depth, 0, 0,
                            uint64_t(item.row + own * TILE) / 32, 0);
        else
            to.copy_box(0, map, depth, 0, 0, 0, uint64_t(item.column + tile * TILE) / 16);
    }
};

/* Brings what the finish reads of a tile's columns into L1, a sector to a thread, as far as the
 * threads go. It copies a word of each: the prefetch instruction gains nothing. */
struct Prefetcher {
    static constexpr int SECTOR = 32 / sizeof(float), LANES = TILE / SECTOR;
    const float *first;
    int count;

    __device__ explicit Prefetcher(const Item &item) {
        const Share &columns = item.block.columns;
        const int own = threadIdx.x % LANES * SECTOR, feature = threadIdx.x % WARPGROUP / LANES - 2;
        const int64_t pitch = int64_t(columns.side.pitch) * KW_PITCH_UNIT;
        first = held(feature == -2   ? columns.side.cells.scales + item.column + own
                     : feature == -1 ? columns.side.cells.guards + item.column + own
                                     : columns.features(own) + feature * pitch);
        count = held(feature < features() ? columns.count - own : 0);
    }

    __device__ void operator()(int tile) const {
        __shared__ float unread[MULTIPLIERS];
        if (tile * TILE < count)
            copy<float>(__cvta_generic_to_shared(unread + threadIdx.x), first + tile * TILE, true);
    }
};

/* Calls `visit(patch, i)` on each of a thread's patches, in straight code. */
template <class Visit>
KW_DEVICE void for_band(Sums &sums, Visit visit) {
#pragma unroll
    for (int i = 0; i < ACROSS; i++) {
        Patch patch;
        for_patch([&](int r, int c) { patch[r][c] = sums[r][i * KW_PATCH + c]; });
        visit(patch, i);
        for_patch([&](int r, int c) { sums[r][i * KW_PATCH + c] = patch[r][c]; });
    }
}

/* A scheduler has only two warps here, and nothing hides a branch. So the usual tile has none. */
KW_DEVICE void finish_tile(Sums &sums, const Item &item, int tile, int row, const Terms &own,
                           Totals<1> &totals) {
    const Block &block = item.block;
    const int first = tile * TILE + lane() % ROW_LANES * KW_PATCH;
    unsigned refolds = 0; /* a bit for each patch */
    for_band(sums, [&](Patch &patch, int i) {
        const Terms other(block.pairs.columns.cells, item.column + first + i * STRIDE);
        if (!unscale(patch, own, other)) refolds |= 1 << i;
    });
    const bool is_present = row < block.rows.count;
    if (unrolls() && (tile + 1) * TILE <= block.columns.count &&
        __all_sync(ALL_LANES, is_present && refolds == 0)) {
        const Real *features = block.columns.features(first);
        Collector collector(block, row);
        for_band(sums, [&](Patch &patch, int i) {
            collector.take<true>(patch, first + i * STRIDE, features + i * STRIDE);
        });
        collector.close(totals, 0);
        return;
    }
    sweep(block, totals, 0, row, first, STRIDE, ACROSS, [&](Patch &patch, int i, int column) {
        if (refolds >> i & 1)
            fold_patch<4>(patch, block, row, column);
        else
            pick_patch(patch, sums, i);
    });
}

KW_DEVICE void store_totals(const Totals<1> &totals, const Block &block, int row) {
    if (collect() == KW_COLLECT_EACH) return;
#pragma unroll 1
    for (int i = 0; i < outputs() * KW_PATCH; i++) {
        const int output = i / KW_PATCH, r = i % KW_PATCH;
        const kw_total total = merge_lanes(collect(), totals.get(output, r), ROW_LANES);
        if (lane() % ROW_LANES == 0 && row + r < block.rows.count)
            block.store(row + r, output, total);
    }
}

} // namespace

KW_HOPPER_KERNEL kw_spliced(const __grid_constant__ kw_words,
                            const __grid_constant__ kw_hopper_pairs_arguments job) {
    declare_runs();
    const Pairs &pairs = job.pairs;
    const auto locate = [&](unsigned number) {
        const TilePlace place = place_tile<KW_HOPPER_ROWS>(number, job.groups, job.spans);
        const Block block(pairs, place.row, place.column);
        return Item{block, block.tiles(), block.rows.packed_batch() + block.rows.first,
                    block.columns.packed_batch() + block.columns.first};
    };
    const auto take = [&](const Item &item, auto multiply) {
        const Block &block = item.block;
        const int row = threadIdx.x / ROW_LANES * KW_PATCH;
        const Terms own(pairs.rows.cells, item.row + (row < block.rows.count ? row : 0));
        Totals<1> totals;
        multiply(Prefetcher(item),
                 [&](Sums &sums, int tile) { finish_tile(sums, item, tile, row, own, totals); });
        store_totals(totals, block, row);
    };
    const Depths depths(pairs.depth);
    hopper_nest<KW_HOPPER_SPARE_BYTES / SLAB_BYTES>(job.groups * job.spans, depths.count(), locate,
                                                    HalvesPack<true>{job.rows, depths},
                                                    HalvesPack<false>{job.columns, depths}, take);
    asm volatile("cp.async.wait_all;");
}
