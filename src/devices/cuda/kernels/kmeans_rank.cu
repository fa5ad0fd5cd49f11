/* Scores listed points against all centres, on the tensor cores: score = x' . c' - |c'|^2 / 2. */
#include "devices/cuda/kernels/cores.cuh"
#include "devices/cuda/kernels/kmeans_lists.cuh"

namespace {

using Core = F16Core;
using Sums = CoreSums<Core>;
static_assert(Core::THREADS == KW_TENSOR_TILE, "a thread for each row of the tile");

/* The codes of the tile's points, whose rows are in shared memory. */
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

/* Each thread names one point of the tile. `end` takes the scores, and their first centre. */
template <class End>
__device__ __forceinline__ void score(const Assignment &job, int row, End end) {
    __shared__ int rows[KW_TENSOR_TILE];
    rows[threadIdx.x] = row;
    __syncthreads();
    const int chunks = kw_code_chunks(job.points.columns), k = int(job.centres.rows);
    const ListedPack points = {static_cast<const uint4 *>(job.point_codes), rows, chunks};
    const DensePack centres = {static_cast<const uint4 *>(job.centre_codes), k, chunks};
    slab_nest<Core>((k - 1) / KW_TENSOR_TILE + 1, chunks * KW_TENSOR_CHUNK,
                    [&](unsigned to, int slab) { tensor::copy_slab(to, points, 0, slab); },
                    [&](unsigned to, int slab, int tile) {
                        tensor::copy_slab(to, centres, tile * KW_TENSOR_TILE, slab);
                    },
                    [&](Sums &sums, int tile) {
                        const float *biases = job.biases + tile * KW_TENSOR_TILE + Core::column(0);
#pragma unroll
                        for (int c = 0; c < Core::COLUMNS; c += 2) {
                            const float2 pair = __ldg(reinterpret_cast<const float2 *>(
                                biases + (Core::column(c) - Core::column(0))));
#pragma unroll
                            for (int r = 0; r < Core::ROWS; r++)
                                sums[r][c] = pair.x, sums[r][c + 1] = pair.y;
                        }
                    },
                    [&](Sums &sums, int tile) { end(sums, tile * KW_TENSOR_TILE); });
}

struct TopTwo {
    float best = -INFINITY, second = -INFINITY;
    int name = 0; /* the best's */

    __device__ __forceinline__ void offer(float score, int its_name) {
        second = fmaxf(second, fminf(best, score));
        if (score > best) name = its_name;
        best = fmaxf(best, score);
    }
};

/* The two best of one thread's scores in one row, at two maxima a score in place of five steps.
 * Scores come in groups of SLOTS. The best is in the best group and the best slot, and the second
 * differs from it in one of the two: so it is the best of the second group or of the second slot.
 */
struct Grid {
    static constexpr int SLOTS = Core::COLUMNS / 4;
    TopTwo groups;
    float slots[SLOTS];

    __device__ __forceinline__ Grid() {
#pragma unroll
        for (int i = 0; i < SLOTS; i++)
            slots[i] = -INFINITY;
    }

    __device__ __forceinline__ void offer(const float (&scores)[Core::COLUMNS], int first_centre) {
#pragma unroll
        for (int first = 0; first < Core::COLUMNS; first += SLOTS) {
            float best = scores[first];
#pragma unroll
            for (int i = 0; i < SLOTS; i++) {
                slots[i] = fmaxf(slots[i], scores[first + i]);
                if (i > 0) best = fmaxf(best, scores[first + i]);
            }
            groups.offer(best, first_centre + (Core::column(first) - Core::column(0)));
        }
    }

    __device__ __forceinline__ TopTwo conclude() const {
        TopTwo top;
#pragma unroll
        for (int i = 0; i < SLOTS; i++)
            top.offer(slots[i], Core::column(i));
        return {top.best, fmaxf(top.second, groups.second), top.name + groups.name};
    }
};

} // namespace

KW_KERNEL __launch_bounds__(KW_TENSOR_THREADS, KW_NEST_BLOCKS)
    kw_kmeans_rank(const __grid_constant__ Assignment job) {
    const int first = blockIdx.x * KW_TENSOR_TILE, place = first + threadIdx.x;
    const int count = job.report->visited;
    if (first >= count) return;
    Grid grids[Core::ROWS];
    score(job, job.listed[min(place, count - 1)], [&](Sums &sums, int first_centre) {
#pragma unroll
        for (int r = 0; r < Core::ROWS; r++)
            grids[r].offer(sums[r], first_centre);
    });

    /* The threads that share a row meet in the pipeline's memory: four lanes of each of its warps.
     */
    constexpr int SHARERS = KW_TENSOR_TILE / Core::COLUMNS;
    auto &tops = pipeline::shared<TopTwo[SHARERS][KW_TENSOR_TILE + 8]>(pipeline::stages());
    __syncthreads();
#pragma unroll
    for (int r = 0; r < Core::ROWS; r++)
        tops[Core::column(0) / (4 * Core::COLUMNS) * 4 + lane() % 4][Core::row(r)] =
            grids[r].conclude();
    __syncthreads();
    TopTwo top;
#pragma unroll
    for (int i = 0; i < SHARERS; i++) {
        const TopTwo part = tops[i][threadIdx.x];
        top.offer(part.best, part.name);
        top.second = fmaxf(top.second, part.second);
    }
    if (place < count) job.rankings[place] = {top.best, top.second, top.name, 0};
}

KW_KERNEL __launch_bounds__(KW_TENSOR_THREADS, KW_NEST_BLOCKS)
    kw_kmeans_shortlist(const __grid_constant__ Assignment job) {
    __shared__ int counts[KW_TENSOR_TILE];
    const int first = blockIdx.x * KW_TENSOR_TILE, place = first + threadIdx.x;
    const int count = job.report->doubtful;
    if (first >= count) return;
    counts[threadIdx.x] = 0;
    const Shortlist lists(job, first);
    float thresholds[Core::ROWS];
#pragma unroll
    for (int r = 0; r < Core::ROWS; r++)
        thresholds[r] =
            first + Core::row(r) < count ? job.doubts[first + Core::row(r)].threshold : INFINITY;

    score(job, job.doubts[min(place, count - 1)].row, [&](Sums &sums, int first_centre) {
#pragma unroll
        for (int r = 0; r < Core::ROWS; r++) {
            unsigned passed = 0;
#pragma unroll
            for (int c = 0; c < Core::COLUMNS; c++)
                if (sums[r][c] >= thresholds[r]) passed |= 1U << c;
            if (!passed) continue;
            const int row = Core::row(r);
            for (int at = atomicAdd(&counts[row], __popc(passed)); passed && at < lists.capacity;
                 at++, passed &= passed - 1)
                lists.centres[row * lists.capacity + at] =
                    first_centre + Core::column(__ffs(passed) - 1);
        }
    });
    __syncthreads();
    if (place < count) job.doubts[place].candidates = counts[threadIdx.x];
}
