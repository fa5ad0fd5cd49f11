/* Moves the centres to their means, in the order of devices/common/means.h. */
#include "devices/cuda/kernels/elements.cuh"
#include "devices/cuda/kernels/kmeans_ledger.cuh"
#include "devices/cuda/kernels/ordered_fold.cuh"

namespace {

using Move = kw_move_arguments;

/* The places of a cluster's members. */
struct Cluster {
    int64_t number;
    int first, end;

    __device__ Cluster(const Move &job, int64_t number)
        : number(number), first(job.starts[number]), end(job.starts[number + 1]) {}

    __device__ int size() const {
        return end - first;
    }
    __device__ int64_t entry(const Move &job, int64_t column) const {
        return number * job.points.rows.columns + column;
    }
    __device__ int further_runs() const {
        return (size() - 1) / KW_MEAN_RUN;
    }
    /* No two clusters that have further runs start in one window. */
    __device__ double *sums_of_run(const Move &job, int run) const {
        const int64_t width = job.points.rows.columns + 1, window = first / KW_MEAN_RUN;
        if (run > 0) return job.run_sums + (window + run) * width;
        const bool are_few = job.k <= kw_ceil_div(job.points.rows.rows, KW_MEAN_RUN);
        return job.lead_sums + (are_few ? number : window) * width;
    }
};

/* One thread's N columns of a cluster. Several must be aligned. */
template <int N>
struct RunSums {
    double anchors[N], sums[N] = {}, weights = 0;

    __device__ __forceinline__ RunSums(const Move &job, const Cluster &cluster, int64_t column) {
        const kw_matrix &rows = job.points.rows;
        const int first = job.members[cluster.first];
        read_run(anchors, rows, kw_matrix_row(&rows, first), column);
#pragma unroll
        for (double &anchor : anchors)
            anchor *= kw_point_factor(&job.points, first);
    }

    __device__ __forceinline__ void add(const Move &job, const Cluster &cluster, int run,
                                        int64_t column) {
        const int first = cluster.first + run * KW_MEAN_RUN;
        const int count = min(KW_MEAN_RUN, cluster.end - first);
        with_type(job.points.rows.type, [&](auto element) {
            using T = decltype(element);
            if (job.weights || job.points.factors)
                add_as<T, true>(job, job.members + first, count, column);
            else
                add_as<T, false>(job, job.members + first, count, column);
        });
    }

    /* Each batch of rows is in flight together with the numbers of the next. */
    template <class T, bool IS_SCALED>
    __device__ __forceinline__ void add_as(const Move &job, const int32_t *members, int count,
                                           int64_t column) {
        constexpr int BATCH = (sizeof(Run<T, N>) > KW_CHUNK_BYTES ? 8 : 16) / (IS_SCALED ? 2 : 1);
        const char *data = job.points.rows.data + column * sizeof(T);
        int numbers[BATCH];
        const auto look_up = [&](int first) {
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                numbers[i] = __ldg(members + min(first + i, count - 1));
        };
        look_up(0);
#pragma unroll 1
        for (int first = 0; first < count; first += BATCH) {
            Run<T, N> runs[BATCH];
            double pulls[BATCH], factors[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                runs[i] =
                    *reinterpret_cast<const Run<T, N> *>(data + numbers[i] * job.points.rows.pitch);
                pulls[i] = IS_SCALED && job.weights ? job.weights[numbers[i]] : 1;
                factors[i] = IS_SCALED ? kw_point_factor(&job.points, numbers[i]) : 1;
            }
            look_up(first + BATCH);
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const bool is_real = first + i < count;
#pragma unroll
                for (int c = 0; c < N; c++) {
                    const double u = widen(runs[i].elements[c]) * factors[i];
                    if (is_real) sums[c] = kw_mean_step(sums[c], pulls[i], u, anchors[c]);
                }
                if (IS_SCALED && is_real) weights += pulls[i];
            }
        }
        if (!IS_SCALED) weights = count;
    }
};

__device__ bool is_halted(const Move &job) {
    return job.course && job.course->halted;
}

__device__ bool is_stirred(const Move &job, int64_t cluster) {
    return !job.stirred || job.stirred[cluster / 32 % KW_STIRRED_WORDS] >> cluster % 32 & 1;
}

/* For one thread, before a move. */
__device__ void review_course(const Move &job) {
    kw_course *course = job.course;
    if (course && course->moves > 0 &&
        (!course->changed || course->total_shift <= job.least_total ||
         course->plain > job.most_plain))
        course->halted = 1;
    if (course) course->total_shift = 0;
    *job.largest_shift = 0;
}

/* A thread for each N columns of each cluster's first run, and then of each window. */
template <int N>
__device__ __forceinline__ void sum_runs(const Move &job) {
    if (grid_thread() == 0) review_course(job);
    if (is_halted(job)) return;
    const int64_t d = job.points.rows.columns, threads = d / N;
    const int64_t tasks = job.k + kw_ceil_div(job.starts[job.k], KW_MEAN_RUN);
    for (int64_t i = grid_thread(); i < tasks * threads; i += grid_threads()) {
        const int64_t task = i / threads, window = task - job.k, column = i % threads * N;
        const Cluster cluster(job,
                              window < 0 ? task : job.labels[job.members[window * KW_MEAN_RUN]]);
        if (job.course && cluster.first == cluster.end) job.course->halted = 1;
        const int run = window < 0 ? 0 : int(window) - cluster.first / KW_MEAN_RUN;
        if (!is_stirred(job, cluster.number) || cluster.further_runs() < max(run, 1) ||
            (window >= 0 && run == 0))
            continue;
        RunSums<N> own(job, cluster, column);
        own.add(job, cluster, run, column);
        double *sums = cluster.sums_of_run(job, run);
#pragma unroll
        for (int c = 0; c < N; c++)
            sums[column + c] = own.sums[c];
        if (column == 0) sums[d] = own.weights;
    }
}

/* Adds one column of a cluster's runs, in order. */
__device__ __forceinline__ double add_runs(const Move &job, const Cluster &cluster,
                                           int64_t column) {
    constexpr int BATCH = 8; /* of loads in flight */
    const int64_t width = job.points.rows.columns + 1;
    const double *further = cluster.sums_of_run(job, 1) + column;
    double sum = cluster.sums_of_run(job, 0)[column];
#pragma unroll 1
    for (int left = job.are_added ? 0 : cluster.further_runs(); left > 0;
         left -= BATCH, further += BATCH * width) {
        double sums[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            sums[i] = i < left ? further[i * width] : -0.0; /* which changes no sum */
#pragma unroll
        for (const double term : sums)
            sum += term;
    }
    return sum;
}

__device__ __forceinline__ double find_mean(const Move &job, const Cluster &cluster,
                                            int64_t column) {
    RunSums<1> own(job, cluster, column);
    const int64_t entry = cluster.entry(job, column);
    if (job.ledger.sums && job.ledger.grains[entry] != SPOILT) {
        const double anchor = own.anchors[0], members = cluster.size();
        return kw_mean_of(anchor, fma(-members, anchor, job.ledger.sums[entry]), members);
    }
    if (cluster.further_runs() == 0) {
        own.add(job, cluster, 0, column);
    } else {
        own.sums[0] = add_runs(job, cluster, column);
        own.weights =
            job.weights ? add_runs(job, cluster, job.points.rows.columns) : cluster.size();
    }
    return kw_mean_of(own.anchors[0], own.sums[0], own.weights);
}

/* The gap between the mean times `factor` and `centre`, which it then replaces. A NULL centre is
 * the origin. The whole block calls this, and every warp folds the gap for itself. */
__device__ __forceinline__ double step_to_mean(const Move &job, const Cluster &cluster,
                                               double factor, double *centre) {
    static_assert(int(KW_GAP_LANES) == int(KW_WARP), "a warp computes a gap");
    __shared__ double steps[KW_FLAT_THREADS];
    const int64_t d = job.points.rows.columns;
    double gap = 0;
    for (int64_t first = 0; first < d; first += blockDim.x) {
        const int64_t column = first + threadIdx.x;
        if (column < d) {
            const double before = centre ? centre[column] : 0;
            const double mean = find_mean(job, cluster, column) * factor;
            steps[threadIdx.x] = mean - before;
            if (centre) centre[column] = mean;
        }
        __syncthreads();
        for (int i = lane(); i < kw_min(blockDim.x, d - first); i += KW_GAP_LANES)
            gap = fma(steps[i], steps[i], gap);
        __syncthreads();
    }
    return warp_sum(gap);
}

} // namespace

/* These sum the runs of every cluster that has more than one. */
KW_KERNEL __launch_bounds__(KW_SUM_THREADS, 6) kw_kmeans_sum(const __grid_constant__ Move job) {
    sum_runs<1>(job);
}

KW_KERNEL __launch_bounds__(KW_SUM_THREADS, 4)
    kw_kmeans_sum_quads(const __grid_constant__ Move job) {
    sum_runs<KW_QUAD>(job);
}

/* With a ledger this runs instead, with a block for each cluster. It marks the inexact columns
 * for good, since later losses would undo no rounding, and a warp sums each run of each. */
KW_KERNEL __launch_bounds__(KW_FLAT_THREADS) kw_kmeans_audit(const __grid_constant__ Move job) {
    constexpr int MOST_RUNS = 128; /* with more, the ordinary sums are quicker */
    __shared__ int count, columns[MOST_RUNS];
    __shared__ double anchors[MOST_RUNS];
    if (grid_thread() == 0) review_course(job);
    const Cluster cluster(job, blockIdx.x);
    if (cluster.size() == 0) job.course->halted = 1;
    if (threadIdx.x == 0) count = 0;
    if (__syncthreads_or(cluster.size() == 0 || is_halted(job) || !is_stirred(job, cluster.number)))
        return;
    const kw_matrix &rows = job.points.rows;
    for (int column = threadIdx.x; column < rows.columns; column += KW_FLAT_THREADS) {
        const int64_t entry = cluster.entry(job, column);
        const double anchor = RunSums<1>(job, cluster, column).anchors[0];
        if (is_exact(job.ledger, entry, cluster.size(), anchor)) continue;
        job.ledger.grains[entry] = SPOILT;
        const int place = atomicAdd(&count, 1);
        if (place < MOST_RUNS) columns[place] = column, anchors[place] = anchor;
    }
    __syncthreads();
    if (count == 0) return;
    if (threadIdx.x == 0)
        atomicAdd(reinterpret_cast<unsigned long long *>(&job.course->resummed), count);
    const int runs = cluster.further_runs() + 1;
    if (runs == 1) return; /* the move sums it */
    if (count > MOST_RUNS / runs) {
        job.course->halted = job.course->overdrawn = 1;
        return;
    }
    for (int task = warp(); task < count * runs; task += KW_FLAT_THREADS / KW_WARP) {
        const int column = columns[task / runs], run = task % runs;
        const int first = cluster.first + run * KW_MEAN_RUN;
        const double anchor = anchors[task / runs];
        with_type(rows.type, [&](auto element) {
            using T = decltype(element);
            const double sum = fold_in_order<double>(
                0, min(KW_MEAN_RUN, cluster.end - first),
                [&](int i) {
                    return widen(reinterpret_cast<const T *>(
                               kw_matrix_row(&rows, job.members[first + i]))[column]) -
                           anchor;
                },
                [](double sum, double gap) { return kw_mean_step(sum, 1, gap, 0); });
            if (lane() == 0) cluster.sums_of_run(job, run)[column] = sum;
        });
    }
}

/* For long clusters, whose runs one thread would load too slowly. A warp for each column of each
 * loads them together, and every lane adds all of them. */
KW_KERNEL __launch_bounds__(KW_FLAT_THREADS) kw_kmeans_add(const __grid_constant__ Move job) {
    if (is_halted(job)) return;
    const int64_t width = job.points.rows.columns + 1;
    for (int64_t i = grid_thread() / KW_WARP; i < job.k * width; i += grid_threads() / KW_WARP) {
        const Cluster cluster(job, i / width);
        if (cluster.further_runs() <= 0 || !is_stirred(job, cluster.number)) continue;
        double *lead = cluster.sums_of_run(job, 0) + i % width;
        const double *further = cluster.sums_of_run(job, 1) + i % width;
        const double sum = fold_in_order<double>(
            *lead, cluster.further_runs(), [&](int run) { return further[run * width]; },
            [](double sum, double term) { return sum + term; });
        if (lane() == 0) *lead = sum;
    }
}

/* A block for each cluster. Under KW_COSINE it finds the mean twice, having nowhere to keep it. */
KW_KERNEL __launch_bounds__(KW_FLAT_THREADS, 3) kw_kmeans_move(const __grid_constant__ Move job) {
    if (is_halted(job)) return;
    const Cluster cluster(job, blockIdx.x);
    double shift = 0;
    if (is_stirred(job, cluster.number) && cluster.first < cluster.end) {
        double *centre = job.centres + cluster.number * job.points.rows.columns, factor = 1;
#pragma unroll 1
        for (bool measures = job.by_direction; factor != 0; measures = false) {
            const double gap = step_to_mean(job, cluster, factor, measures ? nullptr : centre);
            if (!measures) {
                shift = gap;
                break;
            }
            factor = kw_direction_factor(gap);
        }
    }
    if (threadIdx.x != 0) return;
    job.shifts[cluster.number] = shift;
    if (shift > 0) { /* positive doubles order as their bits do */
        atomicMax(reinterpret_cast<long long *>(job.largest_shift), __double_as_longlong(shift));
        if (job.course) atomicAdd(&job.course->total_shift, shift);
    }
    if (job.course && cluster.number == 0) job.course->moves++;
}
