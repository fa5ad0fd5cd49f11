/* A warp takes a query down the tree, nearest box first. Each lane measures one entry of a group.
 *
 * A box's sum is the reference's own fold, to its nearest point or, for KW_DOT, its best corner.
 * Rounding is monotonic, so no point in the box has a smaller one.
 *
 * A query that must open very many boxes gets a *team* of warps, which share out those of level 2.
 */
#include "devices/common/frame.h"
#include "devices/cuda/kernels/boxes.cuh"

namespace {

using Walk = kw_walk_arguments;

__device__ __forceinline__ bool precedes(const kw_neighbour &a, const kw_neighbour &b) {
    return (a.key < b.key) | ((a.key == b.key) & (uint64_t(a.index) < uint64_t(b.index)));
}

__device__ __forceinline__ int count_below(unsigned lanes) {
    return __popc(lanes & ((1U << lane()) - 1));
}

/* One query's k best, sorted, in shared memory. The whole warp calls each method. */
struct Best {
    kw_neighbour *waiting; /* KW_WARP places, which the k best follow */
    int k;
    int waiting_count, filled;
    bool changed;

    __device__ kw_neighbour *held() const {
        return waiting + KW_WARP;
    }

    __device__ __forceinline__ void load(const Walk &walk, int64_t query, bool resumes) {
        waiting_count = filled = 0;
        changed = false;
#pragma unroll 1
        for (int first = 0; first < k; first += KW_WARP) {
            const int i = first + lane();
            kw_neighbour entry = {walk.bound, -1};
            if (i < k && resumes) entry = {walk.keys[query * k + i], walk.indices[query * k + i]};
            if (i < k) held()[i] = entry;
            filled += __popc(__ballot_sync(ALL_LANES, entry.index >= 0));
        }
    }

    __device__ __forceinline__ void store(const Walk &walk, int64_t query) const {
#pragma unroll 1
        for (int i = lane(); i < filled; i += KW_WARP) {
            const kw_neighbour entry = held()[i];
            walk.keys[query * k + i] = entry.key;
            walk.indices[query * k + i] = entry.index;
        }
    }

    __device__ __forceinline__ void merge() {
        __syncwarp();
        if (filled + waiting_count <= KW_WARP)
            merge_few();
        else
            merge_many();
        __syncwarp();
        filled = min(k, filled + waiting_count);
        waiting_count = 0;
        changed = true;
    }

    /* A lane for each entry, the waiting ones first, counts those that precede it. */
    __device__ __forceinline__ void merge_few() {
        const int count = waiting_count + filled;
        const bool is_held = lane() >= waiting_count;
        const kw_neighbour own =
            waiting[is_held ? KW_WARP + min(lane(), count - 1) - waiting_count : lane()];
        int rank = lane() - waiting_count;
        unsigned followers = 0; /* of a waiting entry, with the spare lanes */
#pragma unroll 1
        for (int i = 0; i < waiting_count; i++) {
            const bool follows = precedes(waiting[i], own);
            const unsigned following = __ballot_sync(ALL_LANES, follows);
            rank += follows;
            if (i == lane()) followers = following;
        }
        if (!is_held) rank = count - 1 - __popc(followers << (KW_WARP - count));
        __syncwarp();
        if (lane() < count && rank < k) held()[rank] = own;
    }

    /* Each waiting entry finds its rank. The held ones then move up round them, the last first. */
    __device__ __forceinline__ void merge_many() {
        const kw_neighbour own = waiting[min(lane(), waiting_count - 1)];
        int rank = 0;
#pragma unroll 1
        for (int step = filled ? 1 << (31 - __clz(filled)) : 0; step > 0; step /= 2)
            if (precedes(held()[min(rank + step, filled) - 1], own))
                rank = min(rank + step, filled);
#pragma unroll 2
        for (int i = 0; i < waiting_count; i++)
            rank += precedes(waiting[i], own);
        const bool enters = lane() < waiting_count && rank < k;
        int lower = __popc(__ballot_sync(ALL_LANES, enters));
        const int end = min(k, filled + lower);
#pragma unroll 1
        for (int first = (end - 1) & -KW_WARP; lower > 0; first -= KW_WARP) {
            const unsigned taken =
                warp_union(enters && (rank & -KW_WARP) == first ? 1U << (rank - first) : 0);
            lower -= __popc(taken);
            const int to = first + lane();
            const bool moves = to < end && !(taken >> lane() & 1);
            const kw_neighbour moved = held()[moves ? to - lower - count_below(taken) : 0];
            __syncwarp();
            if (moves) held()[to] = moved;
        }
        if (enters) held()[rank] = own;
    }

    /* Whether a key's leading bits are among the k least of the warp's. */
    __device__ __forceinline__ bool is_leading(bool offers, double key) const {
        const int own = offers ? int(ordered_bits(key) >> 32) : INT32_MAX;
        int cut = INT32_MIN;
#pragma unroll 1
        for (int i = 0; i < k; i++)
            cut = warp_least(own > cut ? own : INT32_MAX);
        return offers && own <= cut;
    }

    /* A merge costs more as k grows, so entries wait for company. Returns whether one took place.
     */
    __device__ __forceinline__ bool offer(bool offers, const kw_neighbour &entry) {
        unsigned offering = __ballot_sync(ALL_LANES, offers);
        if (__popc(offering) > 2 * k) {
            offers = is_leading(offers, entry.key);
            offering = __ballot_sync(ALL_LANES, offers);
        }
        int place = waiting_count + count_below(offering);
        int left = waiting_count + __popc(offering);
        for (bool merged = false;; merged = true) {
            if (offers && unsigned(place) < KW_WARP) waiting[place] = entry;
            waiting_count = min(left, KW_WARP);
            if (left < KW_WARP && 16 * left < k) return merged;
            place -= KW_WARP;
            left -= waiting_count;
            merge();
        }
    }
};

/* A team's first warp takes in the others' results. */
__device__ __forceinline__ void store_for_team(const Walk &walk, int64_t query, Best best) {
    const int k = best.k, count = (walk.team - 1) * k;
    const int stride = int(kw_walk_bytes(k) / KW_SIZE_OF(kw_neighbour));
    for (int first = 0; first < count; first += KW_WARP) {
        const int i = min(first + lane(), count - 1);
        const kw_neighbour entry = best.held()[(i / k + 1) * stride + i % k];
        best.offer(first + lane() < count && precedes(entry, best.held()[k - 1]), entry);
    }
    if (best.waiting_count > 0) best.merge();
    best.store(walk, query);
}

__device__ __forceinline__ void list_matches(const Walk &walk, int64_t query, bool matches,
                                             const kw_neighbour &entry) {
    const unsigned matching = __ballot_sync(ALL_LANES, matches);
    unsigned long long place = 0;
    if (lane() == 0 && matching) place = atomicAdd(&walk.report->found, __popc(matching));
    place = __shfl_sync(ALL_LANES, place, 0) + count_below(matching);
    if (matches && int64_t(place) < walk.capacity)
        walk.matches[place] = {walk.first_query + query, entry.index, entry.key};
}

__device__ __noinline__ double cosine_key(const Walk &walk, int64_t query, kw_length query_length,
                                          int row) {
    const kw_length length = length_of(walk.base, row);
    double sum = 0;
#pragma unroll 1
    for (int c = 0; c < walk.tree.columns; c++)
        sum =
            kw_fold_step(KW_FOLD_PRODUCT, sum, element(walk.queries, query, c) * query_length.unit,
                         element(walk.base, row, c) * length.unit);
    return kw_metric_key(KW_COSINE, sum, query_length.squares * length.squares);
}

/* Every sum from this one on has a root of `root` or more. A root rounds to the number below only
 * if the sum is at most the product of the two (Tuckerman's test). */
__device__ __forceinline__ double least_square(double root) {
    return root == 0 ? 0 : __fma_ru(root, __dmul_rd(root, 1 - 0x1p-53), 0x1p-1074);
}

/* METRIC is KW_SQEUCLIDEAN for KW_EUCLIDEAN too. The whole warp calls each method. */
template <kw_metric METRIC, class T>
struct Walker {
    const Walk &walk;
    double *place; /* of the query, in shared memory */
    Best best;
    int member; /* of its team */

    int64_t query;
    kw_length length; /* for KW_COSINE */
    int opened;

    /* What a pair has to precede, and what that asks of a sum and a row. */
    kw_neighbour worst;
    double limit;   /* no greater sum is wanted */
    double tying;   /* from here on, a sum can at best tie with the worst */
    int losing_row; /* from here on, a row loses a tie */

    __device__ bool takes_root() const {
        return METRIC == KW_SQEUCLIDEAN && walk.metric == KW_EUCLIDEAN;
    }

    __device__ __forceinline__ void set_worst(const kw_neighbour &entry) {
        worst = entry;
        limit = tying = worst.key;
        losing_row = worst.index < 0 ? KW_NO_ROW : row_of(worst.index);
        if (takes_root()) {
            limit = worst.key * worst.key * (1 + 0x1p-50) + 0x1p-1022;
            tying = least_square(worst.key);
        } else if (METRIC == KW_COSINE) {
            /* Its sums are squared gaps between unit vectors, of which one is rounded to f32. */
            const double reach = kw_frame_reach(METRIC, walk.tree.columns, 1, worst.key) + 0x1p-23;
            const double least_key = length.squares == 0 ? 1 : 0;
            limit = worst.key < least_key ? -1 : reach * reach;
            tying = worst.key > least_key ? INFINITY : 0;
        }
    }

    /* Numbers outside the part keep their side of it. */
    __device__ int row_of(int64_t index) const {
        return int(kw_clamp(index - walk.first_index, -1, KW_NO_ROW));
    }

    template <bool IS_BOX, int N>
    __device__ __forceinline__ double fold(double sum, const T *values, const double *query) const {
        constexpr int SIDES = IS_BOX ? 2 : 1;
        T sides[N * SIDES];
#pragma unroll
        for (int i = 0; i < N * SIDES; i++)
            sides[i] = __ldg(values + i * KW_WARP);
#pragma unroll
        for (int c = 0; c < N; c++) {
            const double q = query[c];
            double x = sides[c * SIDES];
            if (IS_BOX && METRIC == KW_DOT) {
                x = q > 0 ? sides[c * SIDES + IS_BOX] : sides[c * SIDES];
            } else if (IS_BOX) {
                const double high = sides[c * SIDES + IS_BOX];
                x = q < x ? x : q > high ? high : q;
            }
            sum = kw_fold_step(METRIC == KW_COSINE ? KW_FOLD_SQUARED_GAP : kw_metric_fold(METRIC),
                               sum, q, x);
        }
        return sum;
    }

    /* The sum of this lane's entry, negated for KW_DOT. */
    template <bool IS_BOX>
    __device__ __forceinline__ double measure(const kw_box_level &level, int group) {
        constexpr int STEP = (IS_BOX ? 2 : 1) * KW_WARP;
        int left = walk.tree.columns;
        const T *values = static_cast<const T *>(level.values) + (group * left * STEP + lane());
        const double *query = place;
        double sum = 0;
#pragma unroll 1
        for (; left >= 4; left -= 4, values += 4 * STEP, query += 4)
            sum = fold<IS_BOX, 4>(sum, values, query);
        if (left == 3)
            sum = fold<IS_BOX, 3>(sum, values, query);
        else if (left == 2)
            sum = fold<IS_BOX, 2>(sum, values, query);
        else if (left == 1)
            sum = fold<IS_BOX, 1>(sum, values, query);
        opened++;
        return kw_metric_flip(METRIC, sum);
    }

    __device__ __forceinline__ void open_points(int group) {
        const kw_box_level &level = walk.tree.levels[0];
        const int row = __ldg(level.rows + (group * KW_WARP + lane()));
        kw_neighbour entry = {measure<false>(level, group), walk.first_index + row};
        bool wanted = (entry.key <= limit) & (row != KW_NO_ROW);
        if (walk.skips_self) {
            const int64_t own = walk.first_query + query;
            wanted &= walk.skips_lower ? entry.index > own : entry.index != own;
        }
        if (walk.mask && wanted) wanted = walk.mask[row];
        if (!__any_sync(ALL_LANES, wanted)) return;

        if (takes_root()) entry.key = sqrt(wanted ? entry.key : 1);
        if (METRIC == KW_COSINE && wanted) entry.key = cosine_key(walk, query, length, row);
        wanted &= precedes(entry, worst);
        if (best.k == 0)
            list_matches(walk, query, wanted, entry);
        else if (best.offer(wanted, entry))
            set_worst(best.held()[best.k - 1]);
    }

    /* A box that can only tie is skipped if its least row would lose. That spares a query all but
     * the first copies of a point. */
    __device__ __forceinline__ bool is_promising(double sum, int row) const {
        return (sum <= limit) & ((sum < tying) | (row < losing_row));
    }

    template <int LEVEL>
    __device__ __forceinline__ void open(int group) {
        if constexpr (LEVEL == 0) {
            open_points(group);
        } else {
            const kw_box_level &level = walk.tree.levels[LEVEL];
            int row =
                lane() == 0 ? -2 : KW_NO_ROW; /* over the top, one box that is never skipped */
            double sum = -INFINITY;
            if (LEVEL <= walk.tree.top) {
                row = __ldg(level.rows + (group * KW_WARP + lane()));
                sum = measure<true>(level, group);
                /* Infinities met. That says nothing of a product, but no gap is finite. */
                if (isnan(sum)) sum = METRIC == KW_DOT ? -INFINITY : INFINITY;
            }
            if (LEVEL == 2 && (lane() & (walk.team - 1)) != member) row = KW_NO_ROW;
            const int64_t bits = METRIC == KW_DOT ? ordered_bits(sum) : __double_as_longlong(sum);
            for (bool waits = row != KW_NO_ROW; opened <= walk.budget;) {
                waits &= is_promising(sum, row);
                const int leading = warp_least(waits ? int(bits >> 32) : INT32_MAX);
                if (leading == INT32_MAX) return;
                const int nearest = break_tie(waits && int(bits >> 32) == leading, bits, row);
                waits &= lane() != nearest;
                open<LEVEL - 1>(group * KW_WARP + nearest);
            }
        }
    }

    /* Of the lanes that tie, the one with the least trailing bits, and then the least row. */
    __device__ __forceinline__ static int break_tie(bool ties, int64_t bits, int row) {
        unsigned tied = __ballot_sync(ALL_LANES, ties);
        if (tied & (tied - 1)) {
            ties &= warp_least(ties ? unsigned(bits) : UINT32_MAX) == unsigned(bits);
            tied = __ballot_sync(ALL_LANES, warp_least(ties ? row : KW_NO_ROW) == row);
        }
        return 31 - __clz(tied);
    }

    __device__ __forceinline__ void answer() {
        opened = 0;
        double own = element(walk.queries, query, min(lane(), walk.tree.columns - 1));
        if (METRIC == KW_COSINE) {
            length = length_of(walk.queries, query);
            own = direction(own, length);
        }
        __syncwarp();
        if (lane() < walk.tree.columns) place[lane()] = own;
        best.load(walk, query, walk.keys && member == 0);
        if (__any_sync(ALL_LANES, isnan(own))) return;
        __syncwarp();
        set_worst(best.k > 0 ? best.held()[best.k - 1]
                             : kw_neighbour{walk.bounds ? walk.bounds[query] : walk.bound, -1});
        open<KW_BOX_LEVELS - 1>(0);
        if (opened > walk.budget) return give_up();
        if (walk.is_trial) return;
        if (best.waiting_count > 0) best.merge();
        if (best.changed && walk.team == 1) best.store(walk, query);
    }

    __device__ __forceinline__ void give_up() const {
        if (lane() > 0) return;
        const int place = atomicAdd(&walk.report->deferred, 1);
        if (!walk.is_trial) walk.deferred[place] = int(query - walk.first);
    }
};

template <kw_metric METRIC, class T>
__device__ __forceinline__ void take_turns(const Walk &walk) {
    extern __shared__ kw_neighbour space[];
    /* The shuffle shows the compiler that the lanes agree, so it drops its guards on divergence. */
    const int own = __shfl_sync(ALL_LANES, warp(), 0), member = own & (walk.team - 1);
    double *place =
        reinterpret_cast<double *>(space) + own * int(kw_walk_bytes(walk.k) / KW_SIZE_OF(double));
    const Best best = {reinterpret_cast<kw_neighbour *>(place + KW_BOX_MOST_COLUMNS), walk.k};
    Walker<METRIC, T> walker = {walk, place, best, member};

    const int teams = walk.team > 1 ? 1 : blockDim.x / KW_WARP;
    const int first = blockIdx.x * teams * walk.turns_per_warp;
    const int end = min(walk.turns, first + teams * walk.turns_per_warp);
    int opened = 0;
    for (int turn = first + own - member; turn < end; turn += teams) {
        if (walk.order && walk.order[turn] == KW_NO_ROW) continue;
        walker.query = walk.first + (walk.order ? walk.order[turn] : turn * walk.stride);
        walker.answer();
        opened += walker.opened;
    }
    if (walk.team > 1) {
        __syncthreads();
        if (member == 0) store_for_team(walk, walker.query, walker.best);
    }
    if (lane() > 0) return;
    atomicAdd(&walk.report->opened, opened);
    if (walk.is_trial) atomicMax(&walk.report->longest, opened);
}

} // namespace

/* Each warp takes kw_walk_bytes of shared memory. In a team or a trial, it has one turn. */
#define KW_WALK_KERNEL(name, metric)                                                               \
    KW_KERNEL __launch_bounds__(KW_LARGEST_TEAM *KW_WARP)                                          \
        name(const __grid_constant__ Walk walk) {                                                  \
        if (metric != KW_COSINE && walk.tree.type == KW_F64)                                       \
            take_turns<metric, double>(walk);                                                      \
        else                                                                                       \
            take_turns<metric, float>(walk);                                                       \
    }

KW_WALK_KERNEL(kw_walk_euclidean, KW_SQEUCLIDEAN)
KW_WALK_KERNEL(kw_walk_manhattan, KW_MANHATTAN)
KW_WALK_KERNEL(kw_walk_chebyshev, KW_CHEBYSHEV)
KW_WALK_KERNEL(kw_walk_cosine, KW_COSINE)
KW_WALK_KERNEL(kw_walk_dot, KW_DOT)
