/* Gaps, means and totals, in the order of devices/common/means.h. */
#include "devices/cuda/kernels/elements.cuh"
#include "devices/cuda/kernels/kmeans.h"

namespace {

static_assert(int(KW_GAP_LANES) == int(KW_WARP), "a warp computes a gap");

/* Every lane gets the sum. */
__device__ double add_halves(double sum, int lanes) {
    for (int half = lanes / 2; half > 0; half /= 2)
        sum += __shfl_xor_sync(ALL_LANES, sum, half);
    return sum;
}

/* The kw_gap_threads adjacent lanes that share a row. */
struct Team {
    const kw_matrix &matrix;
    int lanes, member;
    int64_t row;
    bool writes;

    /* Calls `visit(value, column)` on this lane's columns, in order. */
    template <class Visit>
    __device__ void visit(Visit visit) const {
        constexpr int BATCH = 4;
        with_type(matrix.type, [&](auto element) {
            const auto *from =
                reinterpret_cast<const decltype(element) *>(kw_matrix_row(&matrix, row));
            for (int64_t first = member; first < matrix.columns; first += BATCH * KW_GAP_LANES) {
                decltype(element) values[BATCH];
#pragma unroll
                for (int i = 0; i < BATCH; i++)
                    values[i] = from[kw_min(first + i * KW_GAP_LANES, matrix.columns - 1)];
#pragma unroll
                for (int i = 0; i < BATCH; i++)
                    if (first + i * KW_GAP_LANES < matrix.columns)
                        visit(widen(values[i]), first + i * KW_GAP_LANES);
            }
        });
    }
};

/* Gives each row to a team. Teams past the end repeat the last row, to keep their warp whole. */
template <class Body>
__device__ void for_each_row(const kw_matrix &matrix, Body body) {
    const int lanes = kw_gap_threads(matrix.columns), bits = __ffs(lanes) - 1;
    for (int64_t thread = grid_thread(); (thread - lane()) >> bits < matrix.rows;
         thread += grid_threads()) {
        const int64_t row = thread >> bits;
        const int member = lane() & (lanes - 1);
        body(Team{matrix, lanes, member, kw_min(row, matrix.rows - 1),
                  row < matrix.rows && member == 0});
    }
}

} // namespace

KW_KERNEL kw_kmeans_survey(const __grid_constant__ kw_survey_arguments job) {
    for_each_row(job.points.rows, [&](const Team &team) {
        double squares = 0;
        bool is_flawed = false, is_zero = true;
        team.visit([&](double x, int64_t) {
            squares = fma(x, x, squares);
            is_flawed |= !(fabs(x) <= KW_GREATEST_VALUE);
            is_zero &= x == 0;
        });
        if (job.points.factors) {
            const double factor = kw_direction_factor(add_halves(squares, team.lanes));
            is_flawed |= factor == 0 && !is_zero;
            if (team.writes) job.points.factors[team.row] = factor;
            if (team.writes && factor == 0)
                atomicAdd(reinterpret_cast<unsigned long long *>(&job.survey->zeros), 1);
        }
        if (is_flawed)
            atomicMin(reinterpret_cast<long long *>(&job.survey->first_flawed), team.row);
    });
}

KW_KERNEL kw_kmeans_gather(const __grid_constant__ kw_gather_arguments job) {
    const kw_matrix &rows = job.points.rows;
    for (int64_t i = grid_thread(); i < job.count * rows.columns; i += grid_threads()) {
        const int64_t place = i / rows.columns, column = i % rows.columns;
        const int64_t row = job.list ? job.list[place] : place;
        const double factor = kw_point_factor(&job.points, row);
        double value[1];
        read_run(value, rows, kw_matrix_row(&rows, row), column);
        job.to[i] = factor == 0 && column == 0 ? 1 : value[0] * factor;
    }
}

KW_KERNEL kw_kmeans_costs(const __grid_constant__ kw_cost_arguments job) {
    for_each_row(job.points.rows, [&](const Team &team) {
        const double factor = kw_point_factor(&job.points, team.row);
        const double *centre = job.centres + job.labels[team.row] * job.points.rows.columns;
        double gap = 0;
        team.visit([&](double x, int64_t column) {
            gap = kw_fold_step(KW_FOLD_SQUARED_GAP, gap, x * factor, centre[column]);
        });
        gap = add_halves(gap, team.lanes);
        if (factor == 0) gap = KW_ZERO_POINT_COST;
        if (team.writes && (!job.only_lowers || gap < job.costs[team.row]))
            job.costs[team.row] = gap;
    });
}

/* A thread for each run. */
KW_KERNEL kw_kmeans_totals(const __grid_constant__ kw_cost_arguments job) {
    const int64_t first = grid_thread() * KW_TOTAL_RUN;
    const int64_t end = kw_min(first + KW_TOTAL_RUN, job.points.rows.rows);
    double total = 0;
#pragma unroll 8
    for (int64_t row = first; row < end; row++)
        total = fma(job.weights ? job.weights[row] : 1, job.costs[row], total);
    if (first < end) job.totals[grid_thread()] = total;
}

namespace {

using Move = kw_move_arguments;
constexpr int COLUMNS = KW_MEAN_COLUMNS;

/* One thread's columns of one run of a cluster's members, from `place` on. */
struct RunSums {
    double anchors[COLUMNS], sums[COLUMNS] = {}, weights = 0;

    __device__ __forceinline__ RunSums(const Move &job, int64_t cluster, int64_t place,
                                       int64_t column) {
        const kw_matrix &rows = job.points.rows;
        const int first = job.members[job.starts[cluster]];
        read_run(anchors, rows, kw_matrix_row(&rows, first), column);
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            anchors[c] *= kw_point_factor(&job.points, first);
        const int count = int(kw_min(KW_MEAN_RUN, job.starts[cluster + 1] - place));
        with_type(rows.type, [&](auto element) {
            add<decltype(element)>(job, job.members + place, count, column);
        });
    }

    template <class T>
    __device__ __forceinline__ void add(const Move &job, const int32_t *members, int count,
                                        int64_t column) {
        constexpr int BATCH = sizeof(T) == 8 ? 4 : 8; /* of rows in flight */
        const kw_matrix &rows = job.points.rows;
#pragma unroll 1
        for (int first = 0; first < count; first += BATCH) {
            int numbers[BATCH];
            Run<T, COLUMNS> runs[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                numbers[i] = members[min(first + i, count - 1)];
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                runs[i] = load_run<T, COLUMNS>(rows, kw_matrix_row(&rows, numbers[i]), column);
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                if (first + i >= count) break;
                const double weight = job.weights ? job.weights[numbers[i]] : 1;
                const double factor = kw_point_factor(&job.points, numbers[i]);
#pragma unroll
                for (int c = 0; c < COLUMNS; c++)
                    sums[c] = kw_mean_step(sums[c], weight, widen(runs[i].elements[c]) * factor,
                                           anchors[c]);
                weights += weight;
            }
        }
    }
};

__device__ bool is_stirred(const Move &job, int64_t cluster) {
    return !job.stirred || job.stirred[cluster];
}

__device__ double *sums_of(const Move &job, int64_t window) {
    return job.run_sums + window * (job.points.rows.columns + 1);
}

/* One thread's columns of a cluster's mean, which adds the further runs to the first. */
__device__ __forceinline__ void find_mean(double (&mean)[COLUMNS], const Move &job, int64_t cluster,
                                          int64_t column) {
    const int64_t d = job.points.rows.columns, first = job.starts[cluster];
    const int further = int(job.starts[cluster + 1] - first - 1) / KW_MEAN_RUN;
    RunSums run(job, cluster, first, column);
#pragma unroll 4
    for (int i = 1; i <= further; i++) {
        const double *sums = sums_of(job, first / KW_MEAN_RUN + i);
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            run.sums[c] += sums[kw_min(column + c, d)];
        run.weights += sums[d];
    }
#pragma unroll
    for (int c = 0; c < COLUMNS; c++)
        mean[c] = kw_mean_of(run.anchors[c], run.sums[c], run.weights);
}

/* The gap between the mean times `factor` and `centre`, which it then replaces. A NULL centre is
 * the origin. The whole block calls this, and every warp folds the gap for itself. */
__device__ __noinline__ double step_to_mean(const Move &job, int64_t cluster, double factor,
                                            double *centre) {
    __shared__ double steps[COLUMNS * KW_FLAT_THREADS];
    const int64_t d = job.points.rows.columns, width = COLUMNS * blockDim.x;
    double gap = 0;
    for (int64_t first = 0; first < d; first += width) {
        const int64_t column = first + COLUMNS * threadIdx.x;
        double mean[COLUMNS];
        if (column < d) find_mean(mean, job, cluster, column);
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            if (column + c >= d) break;
            steps[column + c - first] = mean[c] * factor - (centre ? centre[column + c] : 0);
            if (centre) centre[column + c] = mean[c] * factor;
        }
        __syncthreads();
        for (int i = lane(); i < kw_min(width, d - first); i += KW_GAP_LANES)
            gap = fma(steps[i], steps[i], gap);
        __syncthreads();
    }
    return add_halves(gap, KW_GAP_LANES);
}

} // namespace

/* Sums every run but the clusters' first: a thread for each window and each few columns. */
KW_KERNEL __launch_bounds__(KW_FLAT_THREADS, 3) kw_kmeans_sum(const __grid_constant__ Move job) {
    const int64_t d = job.points.rows.columns, threads = kw_ceil_div(d, COLUMNS);
    const int64_t windows = kw_ceil_div(job.starts[job.k], KW_MEAN_RUN);
    for (int64_t i = grid_thread(); i < windows * threads; i += grid_threads()) {
        const int64_t window = i / threads, column = i % threads * COLUMNS;
        const int64_t cluster = job.labels[job.members[window * KW_MEAN_RUN]];
        const int64_t place = kw_run_in_window(window, job.starts[cluster]);
        if (!is_stirred(job, cluster) || place <= job.starts[cluster] ||
            place >= job.starts[cluster + 1])
            continue;
        const RunSums run(job, cluster, place, column);
        double *sums = sums_of(job, window);
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            if (column + c < d) sums[column + c] = run.sums[c];
        if (column == 0) sums[d] = run.weights;
    }
}

/* A block for each cluster. Under KW_COSINE it finds the mean twice, having nowhere to keep it. */
KW_KERNEL __launch_bounds__(KW_FLAT_THREADS) kw_kmeans_move(const __grid_constant__ Move job) {
    const int64_t cluster = blockIdx.x;
    double shift = 0;
    if (is_stirred(job, cluster) && job.starts[cluster] < job.starts[cluster + 1]) {
        const double factor =
            job.by_direction ? kw_direction_factor(step_to_mean(job, cluster, 1, nullptr)) : 1;
        if (factor != 0)
            shift =
                step_to_mean(job, cluster, factor, job.centres + cluster * job.points.rows.columns);
    }
    if (threadIdx.x == 0) job.shifts[cluster] = shift;
}
