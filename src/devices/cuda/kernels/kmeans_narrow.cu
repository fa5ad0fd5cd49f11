/* The screen for few columns: a thread takes its points' differences from every centre, in f32. It
 * needs no codes, and tells apart what f16 cannot. */
#include "devices/cuda/kernels/exact.cuh"
#include "devices/cuda/kernels/kmeans_lists.cuh"
#include "devices/cuda/kernels/kmeans_tops.cuh"

namespace {

constexpr int SLOTS = 8, STAGED = 1024; /* centres in a group, and in shared memory */
constexpr float GREATEST = 0x1p60F;     /* no square overflows */

/* A point or a centre in the frame, clamped. */
using Spot = Run<float, KW_NARROW_COLUMNS>;

template <int D, class T>
__device__ __forceinline__ Spot locate(const Assignment &job, const char *row, double factor) {
    Spot spot = {};
#pragma unroll
    for (int c = 0; c < D; c++) {
        if (c >= job.points.columns) break;
        const double u = widen(reinterpret_cast<const T *>(row)[c]) * factor;
        const float v = float((u - job.origin[c]) * job.ruler.scale);
        spot.elements[c] = fminf(fmaxf(v, -GREATEST), GREATEST);
    }
    return spot;
}

template <int D>
__device__ __forceinline__ Spot locate_centre(const Assignment &job, int64_t centre) {
    if (centre >= job.centres.rows) return {{INFINITY}};
    return locate<D, double>(job, kw_matrix_row(&job.centres, centre), 1);
}

/* Minus the squared distance. */
template <int D>
__device__ __forceinline__ float score(const Spot &point, const Spot &centre) {
    float sum = 0;
#pragma unroll
    for (int c = 0; c < D; c++) {
        const float gap = point.elements[c] - centre.elements[c];
        sum = fmaf(-gap, gap, sum);
    }
    return sum;
}

/* Turns one point's scores into bounds on its distances. docs/kmeans.md derives them. */
struct Gauge {
    static constexpr float SLACK = 0x1p-20F;
    float blur = 0;

    __device__ explicit Gauge(const Spot &point) {
#pragma unroll
        for (const float value : point.elements)
            blur += fabsf(value);
        blur = fmaf(blur, 0x1p-22F, 0x1p-60F);
    }
    __device__ float nearest(float score) const {
        return __fmaf_rd(rough_root(-score), 1 - SLACK, -blur);
    }
    /* Clamping is no error toward a lower bound, but it leaves no upper one. */
    __device__ float farthest(float score) const {
        const float distance = __fmaf_ru(rough_root(-score), 1 + SLACK, blur);
        return distance < GREATEST * 0x1p-24F ? distance : INFINITY;
    }
};

/* exact_key, in far fewer registers. */
__device__ __forceinline__ double narrow_key(const Assignment &job, int row, int64_t centre) {
    const auto read = [&](double(&values)[KW_NARROW_COLUMNS], const kw_matrix &rows, int64_t at) {
        const double unit =
            job.metric == KW_COSINE ? cosine_unit(rows, kw_matrix_row(&rows, at)) : 1;
        read_run(values, rows, kw_matrix_row(&rows, at), 0);
#pragma unroll
        for (double &value : values)
            value *= unit;
    };
    double q[KW_NARROW_COLUMNS], x[KW_NARROW_COLUMNS];
    read(q, job.points, row);
    read(x, job.centres, centre);
    PairSums sums;
    sums.fold(job.metric, q, x, int(job.points.columns));
    return kw_metric_key(job.metric, sums.sum, sums.q_squares * sums.x_squares);
}

/* The warp computes, as the reference does, the centres that may be within `reach` of a point. */
template <int D>
__device__ __noinline__ int elect(const Assignment &job, int row, Spot point, float reach) {
    const Gauge gauge(point);
    Nearest nearest;
    for (int64_t centre = lane(); centre < job.centres.rows; centre += KW_WARP)
        if (gauge.nearest(score<D>(point, locate_centre<D>(job, centre))) <= reach)
            nearest.offer(narrow_key(job, row, centre), int(centre));
    nearest.share(KW_WARP);
    return nearest.centre;
}

/* Whole warps call this. Lanes that are not `real` only help. */
template <int D>
__device__ __forceinline__ void conclude(const Labeller &labeller, Visit visit, bool is_real,
                                         const Spot &point, TopTwo<float> top) {
    const Assignment &job = labeller.job;
    const Gauge gauge(point);
    const float own = gauge.farthest(top.best), others = gauge.nearest(top.second);
    const float reach = __double2float_ru(kw_beyond(&job.ruler, own));
    if (is_real && others > reach) labeller.give(visit, top.name, own, others);

    unsigned doubts = __ballot_sync(ALL_LANES, is_real && !(others > reach));
    if (doubts && lane() == 0)
        atomicAdd(reinterpret_cast<unsigned long long *>(&job.course->doubtful), __popc(doubts));
    for (; doubts; doubts &= doubts - 1) {
        const int owner = __ffs(doubts) - 1;
        Spot its = {};
#pragma unroll
        for (int c = 0; c < D; c++)
            its.elements[c] = __shfl_sync(ALL_LANES, point.elements[c], owner);
        const int centre = elect<D>(job, __shfl_sync(ALL_LANES, visit.row, owner), its,
                                    __shfl_sync(ALL_LANES, reach, owner));
        if (lane() == owner) labeller.give(visit, centre);
    }
}

template <int D>
__device__ __forceinline__ void label(const Assignment &job, Spot *centres) {
    const int first = blockIdx.x * KW_NARROW_ROWS * KW_FLAT_THREADS, count = job.report->visited;
    if (first >= count) return;
    const auto place = [&](int r) { return first + r * KW_FLAT_THREADS + int(threadIdx.x); };
    Visit visits[KW_NARROW_ROWS];
    Spot points[KW_NARROW_ROWS];
#pragma unroll
    for (int r = 0; r < KW_NARROW_ROWS; r++)
        visits[r] = Visit(job, job.listed[min(place(r), count - 1)]);
    with_type(job.points.type, [&](auto element) {
#pragma unroll
        for (int r = 0; r < KW_NARROW_ROWS; r++)
            points[r] = locate<D, decltype(element)>(job, kw_matrix_row(&job.points, visits[r].row),
                                                     job.factors ? job.factors[visits[r].row] : 1);
    });

    const Labeller labeller(job);
    TopGrid<float, SLOTS> grids[KW_NARROW_ROWS];
    for (int64_t from = 0; from < job.centres.rows; from += STAGED) {
        const int staged = int(kw_round_up(kw_min(STAGED, job.centres.rows - from), 2 * SLOTS));
        if (from > 0) __syncthreads();
        for (int i = threadIdx.x; i < staged; i += KW_FLAT_THREADS)
            centres[i] = locate_centre<D>(job, from + i);
        __syncthreads();
#pragma unroll 1
        for (int group = 0; group < staged; group += 2 * SLOTS)
#pragma unroll
            for (int r = 0; r < KW_NARROW_ROWS; r++) {
                float scores[2 * SLOTS];
#pragma unroll
                for (int i = 0; i < 2 * SLOTS; i++)
                    scores[i] = score<D>(points[r], centres[group + i]);
                grids[r].offer(scores, int(from) + group, int(from) + group + SLOTS);
            }
    }
#pragma unroll
    for (int r = 0; r < KW_NARROW_ROWS; r++)
        conclude<D>(labeller, visits[r], place(r) < count, points[r],
                    grids[r].conclude([](int slot) { return slot; }));
    labeller.close();
}

} // namespace

KW_KERNEL __launch_bounds__(KW_FLAT_THREADS, 3)
    kw_kmeans_narrow(const __grid_constant__ Assignment job) {
    __shared__ Spot centres[STAGED];
    close_report(job);
    if (job.points.columns <= 2)
        label<2>(job, centres);
    else if (job.points.columns == 3)
        label<3>(job, centres);
    else
        label<4>(job, centres);
}

/* A search finds only the nearest centre, which leaves no clearance. */
KW_KERNEL kw_kmeans_adopt(const __grid_constant__ Assignment job) {
    close_report(job);
    const Labeller labeller(job);
    const int row = int(grid_thread());
    if (row < job.points.rows) labeller.give(Visit(job, row), int(job.found[row]));
    labeller.close();
}
