/* Scores listed points against all centres, on the tensor cores: score = x' . c' - |c'|^2 / 2.
 *
 * A finish takes a tile of places in a list through all the centres, on either nest:
 *     count(job), row(job, place)   the list
 *     Finish(job, first)            for the tile from place `first`
 *     offer(scores, first_centre)   for each tile of centres, in order
 *     conclude() */
#include <type_traits>

#include "devices/cuda/kernels/hopper_nest.cuh"
#include "devices/cuda/kernels/kmeans_lists.cuh"
#include "devices/cuda/kernels/kmeans_tops.cuh"

namespace {

/* Four adjacent lanes share each row of a tile. Under mma.sync, so do two warps. */
constexpr int SHARERS = 4;

/* From a thread's first column to another: the same for all threads. */
template <class Core>
__device__ __forceinline__ int column_step(int c) {
    return Core::column(c) - Core::column(0);
}

/* What some of a row's sharers know together: the two best of their own bests, and a bound on all
 * other scores. */
struct Podium {
    float best, runners, rest;
    int leader, runner;

    template <class Score>
    __device__ __forceinline__ static Podium of(TopTwo<Score> top, float lift) {
        if constexpr (std::is_same_v<Score, float>)
            return {top.best, -INFINITY, top.second, top.name, 0};
        else /* of a negative score it is known only that it is negative */
            return {top.best < 0 ? -INFINITY : __int_as_float(top.best) - lift, -INFINITY,
                    __int_as_float(max(top.second, 0)) - lift, top.name, 0};
    }
    __device__ __forceinline__ static Podium pick(bool first, const Podium &a, const Podium &b) {
        return {first ? a.best : b.best, first ? a.runners : b.runners, first ? a.rest : b.rest,
                first ? a.leader : b.leader, first ? a.runner : b.runner};
    }
    __device__ __forceinline__ Podium of_lane(int difference) const {
        const auto get = [&](auto own) { return __shfl_xor_sync(ALL_LANES, own, difference); };
        return {get(best), get(runners), get(rest), get(leader), get(runner)};
    }
    __device__ __forceinline__ Podium with(const Podium &other) const {
        const Podium won = pick(best >= other.best, *this, other);
        const Podium lost = pick(best >= other.best, other, *this);
        const float third = fmaxf(fminf(won.runners, lost.best), lost.runners);
        return {won.best, fmaxf(won.runners, lost.best), fmaxf(fmaxf(rest, other.rest), third),
                won.leader, won.runners >= lost.best ? won.runner : lost.leader};
    }
};

/* Hopper takes the largest of three integers in one step, so it ranks the bits of lifted scores. */
template <class Core>
__device__ __forceinline__ auto comparable(float score) {
    if constexpr (std::is_same_v<Core, TensorCore>) {
        return score;
    } else {
        int bits; /* __float_as_int would retype the sums, and ptxas would wait for each wgmma */
        asm("mov.b32 %0, %1;" : "=r"(bits) : "f"(score));
        return bits;
    }
}

/* Finds each visited point's best scores. */
template <class Core>
struct Ranker {
    static constexpr int SLOTS = Core::COLUMNS / 4;
    using Score = decltype(comparable<Core>(0));
    const Assignment &job;
    int first;
    float lift;
    TopGrid<Score, SLOTS> grids[Core::ROWS];

    __device__ static int count(const Assignment &job) {
        return job.report->visited;
    }
    __device__ static int row(const Assignment &job, int place) {
        return job.listed[place];
    }

    __device__ __forceinline__ Ranker(const Assignment &job, int first)
        : job(job), first(first), lift(job.report->lift) {}

    __device__ __forceinline__ void offer(const CoreSums<Core> &scores, int first_centre) {
#pragma unroll
        for (int r = 0; r < Core::ROWS; r++)
#pragma unroll
            for (int c = 0; c < Core::COLUMNS; c += 2 * SLOTS) {
                Score groups[2 * SLOTS];
#pragma unroll
                for (int i = 0; i < 2 * SLOTS; i++)
                    groups[i] = comparable<Core>(scores[r][c + i]);
                grids[r].offer(groups, first_centre + column_step<Core>(c),
                               first_centre + column_step<Core>(c + SLOTS));
            }
    }

    __device__ __forceinline__ Podium own(int r) const {
        TopTwo<Score> top = grids[r].conclude(column_step<Core>);
        top.name += Core::column(0);
        return Podium::of(top, lift);
    }

    /* Each of the sharers is left with one of the four rows from `r`. */
    __device__ __forceinline__ Podium gather(int r) const {
        const auto keep = [](const Podium &low, const Podium &high, int bit) {
            return Podium::pick(lane() & bit, high, low)
                .with(Podium::pick(lane() & bit, low, high).of_lane(bit));
        };
        return keep(keep(own(r), own(r + 1), 1), keep(own(r + 2), own(r + 3), 1), 2);
    }

    __device__ __forceinline__ void conclude() const {
#pragma unroll
        for (int r = 0; r < Core::ROWS; r += SHARERS) {
            Podium top = gather(r);
            const int row = Core::row(r + lane() % SHARERS);
            if constexpr (SHARERS * Core::COLUMNS < KW_TENSOR_TILE) {
                auto &right = pipeline::shared<Podium[KW_TENSOR_TILE]>(pipeline::stages());
                const bool is_right = Core::column(0) >= KW_TENSOR_TILE / 2;
                __syncthreads();
                if (is_right) right[row] = top;
                __syncthreads();
                if (is_right) continue;
                top = top.with(right[row]);
            }
            if (first + row >= job.points.rows) continue;
            job.rankings[first + row] = {top.best, top.runners, top.rest, top.leader};
            job.runners[first + row] = top.runner;
        }
    }
};

/* Lists the centres that reach each doubt's threshold. */
template <class Core>
struct Lister {
    kw_doubt *doubts;
    Shortlist lists;
    float thresholds[Core::ROWS];

    __device__ static int count(const Assignment &job) {
        return job.report->doubtful;
    }
    __device__ static int row(const Assignment &job, int place) {
        return job.doubts[place].row;
    }

    __device__ __forceinline__ Lister(const Assignment &job, int first)
        : doubts(job.doubts + first), lists(job, first) {
#pragma unroll
        for (int r = 0; r < Core::ROWS; r++)
            thresholds[r] = first + Core::row(r) < count(job)
                                ? __fadd_rd(doubts[Core::row(r)].threshold, job.report->lift)
                                : INFINITY;
    }

    __device__ __forceinline__ void offer(const CoreSums<Core> &scores, int first_centre) {
        unsigned passed[Core::ROWS] = {};
        int places[Core::ROWS];
#pragma unroll
        for (int r = 0; r < Core::ROWS; r++) {
#pragma unroll
            for (int c = 0; c < Core::COLUMNS; c++)
                if (scores[r][c] >= thresholds[r]) passed[r] |= 1U << c;
            places[r] =
                passed[r] ? atomicAdd(&doubts[Core::row(r)].candidates, __popc(passed[r])) : 0;
        }
#pragma unroll
        for (int r = 0; r < Core::ROWS; r++)
#pragma unroll 1
            for (; passed[r] && places[r] < lists.capacity; passed[r] &= passed[r] - 1)
                lists.centres[Core::row(r) * lists.capacity + places[r]++] =
                    first_centre + Core::column(__ffs(passed[r]) - 1);
                /* A list that has overflowed needs no more counting. */
#pragma unroll
        for (int r = 0; r < Core::ROWS; r++)
            if (places[r] > lists.capacity) thresholds[r] = INFINITY;
    }

    __device__ void conclude() const {}
};

/* Those of a thread's columns in a tile of centres. */
template <class Core>
__device__ __forceinline__ void load_biases(float (&biases)[Core::COLUMNS], const Assignment &job,
                                            int first_centre) {
    const float *own = job.biases + first_centre + Core::column(0);
#pragma unroll
    for (int c = 0; c < Core::COLUMNS; c += 2) {
        const float2 pair = __ldg(reinterpret_cast<const float2 *>(own + column_step<Core>(c)));
        biases[c] = pair.x, biases[c + 1] = pair.y;
    }
}

__device__ int tiles_of_centres(const Assignment &job) {
    return (int(job.centres.rows) - 1) / KW_TENSOR_TILE + 1;
}

/* The codes of a tile's points, whose rows are in shared memory. */
struct ListedPack {
    const uint4 *data;
    const int *rows;
    int chunks;

    __device__ bool has(int, int chunk) const {
        return chunk < chunks;
    }
    __device__ const void *address(int row, int chunk) const {
        return data + unsigned(rows[row] * chunks + chunk);
    }
};

/* A block for each tile of places. */
template <template <class> class FinishOn>
__device__ __forceinline__ void on_tensor_nest(const Assignment &job) {
    using Finish = FinishOn<TensorCore>;
    static_assert(TensorCore::THREADS == KW_TENSOR_TILE, "a thread for each row of the tile");
    __shared__ int rows[KW_TENSOR_TILE];
    const int first = blockIdx.x * KW_TENSOR_TILE, count = Finish::count(job);
    if (first >= count) return;
    rows[threadIdx.x] = Finish::row(job, min(first + int(threadIdx.x), count - 1));
    __syncthreads();

    const int chunks = kw_code_chunks(job.points.columns);
    const ListedPack points = {static_cast<const uint4 *>(job.point_codes), rows, chunks};
    const DensePack centres = {static_cast<const uint4 *>(job.centre_codes), int(job.centres.rows),
                               chunks};
    Finish finish(job, first);
    slab_nest<TensorCore>(
        tiles_of_centres(job), chunks * KW_TENSOR_CHUNK,
        [&](unsigned to, int slab) { tensor::copy_slab(to, points, 0, slab); },
        [&](unsigned to, int slab, int tile) {
            tensor::copy_slab(to, centres, tile * KW_TENSOR_TILE, slab);
        },
        [&](TensorSums &sums, int tile) {
#pragma unroll
            for (int r = 0; r < TENSOR_ROWS; r++)
                load_biases<TensorCore>(sums[r], job, tile * KW_TENSOR_TILE);
        },
        [&](TensorSums &sums, int tile) { finish.offer(sums, tile * KW_TENSOR_TILE); });
    finish.conclude();
}

} // namespace

KW_KERNEL __launch_bounds__(KW_TENSOR_THREADS, KW_NEST_BLOCKS)
    kw_kmeans_rank(const __grid_constant__ Assignment job) {
    on_tensor_nest<Ranker>(job);
}

KW_KERNEL __launch_bounds__(KW_TENSOR_THREADS, KW_NEST_BLOCKS)
    kw_kmeans_shortlist(const __grid_constant__ Assignment job) {
    on_tensor_nest<Lister>(job);
}

#ifdef KW_HAS_WGMMA

namespace {

struct Item {
    int row, column, tiles; /* `row` is a place in the list */
};

__device__ int tiles_of_places(int count) {
    return (count + KW_HOPPER_ROWS - 1) / KW_HOPPER_ROWS;
}

/* Gathers the codes of a list's points. Places past its end repeat the last. */
template <class List>
struct GatheredRows {
    static constexpr int LOADERS = hopper::WARPGROUP;
    static constexpr bool TURNED = false;
    const Assignment &job;
    int count;

    __device__ __forceinline__ void fill(hopper::Landing to, const Item &item, int slab,
                                         int) const {
        using namespace pipeline;
        constexpr int ROW_STEP = LOADERS / SLAB_CHUNKS, BATCH = 8; /* a loader has few registers */
        const int loader = threadIdx.x % LOADERS, chunks = kw_code_chunks(job.points.columns);
        const int chunk = slab * SLAB_CHUNKS + loader % SLAB_CHUNKS;
#pragma unroll 1
        for (int first = loader / SLAB_CHUNKS; first < KW_HOPPER_ROWS; first += BATCH * ROW_STEP) {
            int rows[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                rows[i] = List::row(job, min(item.row + first + i * ROW_STEP, count - 1));
            const unsigned own = to.address + slab_offset(first, loader % SLAB_CHUNKS);
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                copy<uint4>(own + i * ROW_STEP * ROW_BYTES,
                            static_cast<const uint4 *>(job.point_codes) +
                                unsigned(rows[i] * chunks + chunk),
                            chunk < chunks);
        }
        to.arrive_after_copies();
    }
};

/* Only a finish that concludes nothing can take its centres in several `parts`. */
template <class Finish, class Points>
__device__ __forceinline__ void on_hopper_nest(const kw_hopper_assignment &mapped, int count,
                                               int parts, const Points &points) {
    const Assignment &job = mapped.job;
    const int tiles = tiles_of_centres(job), span = (tiles - 1) / parts + 1;
    const int across = parts == 1 ? 1 : (tiles - 1) / span + 1;
    hopper_nest(
        tiles_of_places(count) * across, int(job.points.columns),
        [&](int number) {
            const int tile = number % across * span;
            return Item{number / across * KW_HOPPER_ROWS, tile * KW_TENSOR_TILE,
                        min(span, tiles - tile)};
        },
        points, hopper::MappedColumns{mapped.centre_codes},
        [&](const Item &item, auto multiply) {
            Finish finish(job, item.row);
            float biases[F16Core::COLUMNS];
            multiply(
                [&](int tile) {
                    load_biases<F16Core>(biases, job, item.column + tile * KW_TENSOR_TILE);
                },
                [&](hopper::Sums &sums, int tile) {
#pragma unroll
                    for (int r = 0; r < F16Core::ROWS; r++)
#pragma unroll
                        for (int c = 0; c < F16Core::COLUMNS; c++)
                            sums[r][c] += biases[c];
                    finish.offer(sums, item.column + tile * KW_TENSOR_TILE);
                });
            finish.conclude();
        });
}

} // namespace

KW_HOPPER_KERNEL kw_kmeans_rank_hopper(const __grid_constant__ kw_hopper_assignment mapped) {
    using Finish = Ranker<F16Core>;
    const int count = count_ranked(mapped.job);
    if (ranks_all(mapped.job))
        on_hopper_nest<Finish>(mapped, count, 1, hopper::MappedRows{mapped.point_codes});
    else
        on_hopper_nest<Finish>(mapped, count, 1, GatheredRows<Finish>{mapped.job, count});
}

/* Doubts are usually too few to keep every multiprocessor busy, unless they share the centres. */
KW_HOPPER_KERNEL kw_kmeans_shortlist_hopper(const __grid_constant__ kw_hopper_assignment mapped) {
    using Finish = Lister<F16Core>;
    const int count = Finish::count(mapped.job);
    if (count == 0) return;
    on_hopper_nest<Finish>(mapped, count, max(1, int(gridDim.x) / tiles_of_places(count)),
                           GatheredRows<Finish>{mapped.job, count});
}

#endif
