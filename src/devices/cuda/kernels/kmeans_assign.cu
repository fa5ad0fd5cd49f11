/* Decides points' labels: by their bounds, or in f64. */
#include <float.h>

#include "devices/cuda/kernels/exact.cuh"
#include "devices/cuda/kernels/kmeans_gaps.cuh"
#include "devices/cuda/kernels/kmeans_lists.cuh"
#include "devices/cuda/kernels/scalar_nest.cuh"

namespace {

/* The whole block calls this, once. Each wish gets a place at the end of a list. */
template <int N>
__device__ __forceinline__ void claim_places(int32_t *length, const bool (&wants)[N],
                                             int (&places)[N]) {
    __shared__ int claimed;
    if (threadIdx.x == 0) claimed = 0;
    __syncthreads();
    int count = 0;
#pragma unroll
    for (int i = 0; i < N; i++) {
        const unsigned wanting = __ballot_sync(ALL_LANES, wants[i]);
        places[i] = count + __popc(wanting & ((1U << lane()) - 1));
        count += __popc(wanting);
    }
    const int before = __shfl_sync(ALL_LANES, lane() ? 0 : atomicAdd(&claimed, count), 0);
    __syncthreads();
    if (threadIdx.x == 0 && claimed > 0) claimed = atomicAdd(length, claimed);
    __syncthreads();
#pragma unroll
    for (int &place : places)
        place += claimed + before;
}

/* The whole grid calls this. */
__device__ void clear_changes(const Assignment &job) {
    if (grid_thread() == 0) job.course->changed = 0;
    if (grid_thread() < KW_STIRRED_WORDS) job.stirred[threadIdx.x] = 0;
    for (int64_t word = grid_thread(); job.moved && word * 32 < job.all_rows;
         word += grid_threads())
        job.moved[word] = 0;
}

/* A point's best score is (|v'|^2 - its squared distance) / 2. So it is seldom under -16 times the
 * larger of two squared lengths: a typical point's, and that of the shortest of some centres. If it
 * is, the point only takes longer. Whole warps call this, and all get the same. */
__device__ float choose_lift(const Assignment &job) {
    const float point = job.point_sizes[lane() * job.points.rows / KW_WARP].squares;
    float least = job.centre_sizes[lane() * job.centres.rows / KW_WARP].squares;
    int shorter = 0;
    for (int other = 0; other < KW_WARP; other++)
        shorter += __shfl_sync(ALL_LANES, point, other) < point;
    float median = shorter <= KW_WARP / 2 ? point : 0;
    for (int gap = KW_WARP / 2; gap > 0; gap /= 2) {
        median = fmaxf(median, __shfl_xor_sync(ALL_LANES, median, gap));
        least = fminf(least, __shfl_xor_sync(ALL_LANES, least, gap));
    }
    return 16 * fmaxf(median, least);
}

/* Whole warps call this. */
__device__ void set_bias(const Assignment &job, int64_t centre) {
    const bool is_real = centre < job.centres.rows;
    kw_code_size size = is_real ? job.centre_sizes[centre] : kw_code_size{};
    const float lift = job.lifts ? choose_lift(job) : 0;
    job.biases[centre] = is_real ? lift - size.squares / 2 : PADDING_BIAS;
    if (centre == 0) job.report->lift = lift;
    for (int gap = KW_WARP / 2; gap > 0; gap /= 2)
        size = {fmaxf(size.squares, __shfl_xor_sync(ALL_LANES, size.squares, gap)),
                fmaxf(size.error, __shfl_xor_sync(ALL_LANES, size.error, gap))};
    if (lane() != 0) return;
    /* Positive floats order as their bits do. */
    atomicMax(reinterpret_cast<int *>(&job.report->largest.squares), __float_as_int(size.squares));
    atomicMax(reinterpret_cast<int *>(&job.report->largest.error), __float_as_int(size.error));
}

/* A point, and the centres that may be its nearest. */
struct Ballot {
    int row, candidates;
    const int32_t *centres;
};

/* The team shares out the candidates, and computes them as the reference does. */
__device__ __noinline__ int elect_exactly(const Assignment &job, GapTeam team, Ballot ballot) {
    Nearest nearest;
    for (int i = team.member; i < ballot.candidates; i += team.lanes) /* keys are symmetric */
        nearest.offer(exact_key(job.metric, job.centres, ballot.centres[i], job.points, ballot.row),
                      ballot.centres[i]);
    nearest.share(team.lanes, team.mask());
    return nearest.centre;
}

/* A gap is quicker than a key, since the whole team folds it. It settles all but near-ties. */
__device__ __forceinline__ int elect(const Assignment &job, GapTeam team, Ballot ballot,
                                     int centre) {
    const double factor = job.factors ? job.factors[ballot.row] : 1;
    double best = DBL_MAX, second = DBL_MAX;
    int leader = centre;
#pragma unroll 1
    for (int i = 0; i < ballot.candidates;
         centre = ballot.centres[min(++i, ballot.candidates - 1)]) {
        const double gap =
            team.gap(job.points, ballot.row, factor,
                     reinterpret_cast<const double *>(kw_matrix_row(&job.centres, centre)));
        second = fmin(second, fmax(best, gap));
        if (gap < best) best = gap, leader = centre;
    }
    const double reach = kw_beyond(&job.ruler, kw_span_of_gap(&job.ruler, best).high);
    if (kw_span_of_gap(&job.ruler, second).low > reach) return leader;
    return elect_exactly(job, team, ballot);
}

} // namespace

KW_KERNEL __launch_bounds__(KW_FLAT_THREADS)
    kw_kmeans_carry(const __grid_constant__ Assignment job) {
    constexpr int OWN = KW_CARRIED_ROWS;
    const auto row_of = [](int i) {
        return int((blockIdx.x * OWN + i) * KW_FLAT_THREADS + threadIdx.x);
    };
    if (job.course->halted) return;
    if (job.first == 0) clear_changes(job);
    float clearances[OWN];
#pragma unroll
    for (int i = 0; i < OWN; i++)
        clearances[i] = job.shifts && row_of(i) < job.points.rows ? job.clearances[row_of(i)] : 0;
    const double others = job.shifts ? kw_span_of_gap(&job.ruler, *job.largest_shift).high : 0;
    double shifts[OWN];
#pragma unroll
    for (int i = 0; i < OWN; i++)
        shifts[i] = clearances[i] > others ? job.shifts[job.labels[row_of(i)]] : 0;

    bool visits[OWN];
#pragma unroll
    for (int i = 0; i < OWN; i++) {
        visits[i] = row_of(i) < job.points.rows;
        if (!(clearances[i] > others)) continue;
        const double own = kw_span_of_gap(&job.ruler, shifts[i]).high;
        const float left =
            __double2float_rd(__dsub_rd(clearances[i], kw_beyond(&job.ruler, own + others)));
        job.clearances[row_of(i)] = left;
        visits[i] = !(left > 0);
    }
    int places[OWN];
    claim_places(job.screen == KW_NO_SCREEN ? &job.report->plain : &job.report->visited, visits,
                 places);
#pragma unroll
    for (int i = 0; i < OWN; i++)
        if (visits[i]) job.listed[places[i]] = row_of(i);

    if (job.screen != KW_TENSOR_SCREEN) return;
    for (int64_t centre = grid_thread(); centre < kw_round_up(job.centres.rows, KW_TENSOR_TILE);
         centre += grid_threads())
        set_bias(job, centre);
}

/* Teams stride over the doubts and the pairs. These keep no clearance: they have next to none. */
KW_KERNEL __launch_bounds__(KW_FLAT_THREADS, KW_ELECT_BLOCKS)
    kw_kmeans_elect(const __grid_constant__ Assignment job) {
    const GapTeam team(job.points.columns);
    const int doubts = job.report->doubtful, count = doubts + job.report->paired;
    const Labeller labeller(job);
    for (int place = int(team.number()); place < count; place += int(team.count())) {
        const bool is_pair = place >= doubts;
        const kw_doubt &doubt = job.doubts[is_pair ? job.points.rows - count + place : place];
        const Shortlist list(job, is_pair ? 0 : place);
        const Ballot ballot = {doubt.row, is_pair ? 2 : doubt.candidates,
                               is_pair ? doubt.pair : list.centres};
        const int first_centre = ballot.centres[0];
        const Visit point(job, ballot.row);
        if (ballot.candidates <= list.capacity) {
            const int centre = elect(job, team, ballot, first_centre);
            if (team.member == 0) labeller.give(point, centre);
        } else if (team.member == 0) {
            job.listed[atomicAdd(&job.report->plain, 1)] = ballot.row;
        }
    }
    labeller.close();
}

namespace {

/* A thread meets its centres in order. It holds sums, or under KW_COSINE, keys. */
struct Runners {
    double best = INFINITY, second = INFINITY;
    int centre = -1;

    __device__ __forceinline__ void offer(double value, int its_centre, bool takes_roots) {
        bool wins = value < best;
        if (wins && takes_roots && value >= best * (1 - 0x1p-50)) wins = sqrt(value) < sqrt(best);
        const double loser = wins ? best : value;
        if (loser < second) second = loser;
        if (wins) best = value, centre = its_centre;
    }
};

/* Labels `rows` listed points from `first`. */
template <kw_fold FOLD>
__device__ __forceinline__ void label_tile(const Labeller &labeller, int first, int rows) {
    const Assignment &job = labeller.job;
    __shared__ Points<KW_SCALAR_ROWS> points;
    __shared__ Points<KW_SCALAR_COLUMNS> centres;
    constexpr bool IS_COSINE = FOLD == KW_FOLD_PRODUCT;
    const PointPack<KW_SCALAR_ROWS> point_pack = {points, job.points.type, IS_COSINE};
    const PointPack<KW_SCALAR_COLUMNS> centre_pack = {centres, KW_F64, IS_COSINE};
    const auto fold = [](double sum, double q, double x) { return kw_fold_step(FOLD, sum, q, x); };
    const bool takes_roots = job.metric == KW_EUCLIDEAN;
    const int own = threadIdx.x;
    const int64_t k = job.centres.rows;

    /* Both sides of a tile are padded with their last point. */
    if (own < KW_SCALAR_ROWS)
        points.set(own, job.points, job.listed[first + min(own, rows - 1)], IS_COSINE);
    Runners runners[SCALAR_ROWS];
    for (int64_t centre = 0; centre < k; centre += KW_SCALAR_COLUMNS) {
        if (own < KW_SCALAR_COLUMNS)
            centres.set(own, job.centres, int(kw_min(centre + own, k - 1)), IS_COSINE);
        ScalarSums<double> sums = {};
        scalar_nest(sums, point_pack, centre_pack, fold, rows, job.points.columns);
#pragma unroll
        for (int pair = 0; pair < SCALAR_ROWS * SCALAR_COLUMNS; pair++) {
            const int r = pair / SCALAR_COLUMNS, c = pair % SCALAR_COLUMNS, x = scalar_column(c);
            if (centre + x >= k) continue;
            double value = sums[r][c];
            if (IS_COSINE)
                value = kw_metric_key(KW_COSINE, value,
                                      points.lengths[scalar_row(r)].squares *
                                          centres.lengths[x].squares);
            runners[r].offer(value, int(centre + x), takes_roots);
        }
        __syncthreads();
    }

    Runners mine; /* lane r takes row r */
#pragma unroll
    for (int r = 0; r < SCALAR_ROWS; r++) {
        Nearest nearest = {takes_roots ? sqrt(runners[r].best) : runners[r].best,
                           runners[r].centre};
        nearest.share(KW_WARP);
        double second = nearest.centre == runners[r].centre ? runners[r].second : runners[r].best;
        for (int gap = KW_WARP / 2; gap > 0; gap /= 2)
            second = fmin(second, __shfl_xor_sync(ALL_LANES, second, gap));
        if (lane() == r) mine = {nearest.key, second, nearest.centre};
    }
    if (lane() >= SCALAR_ROWS || scalar_row(lane()) >= rows) return;
    const double second_gap = fmin(IS_COSINE ? 2 * mine.second : mine.second, DBL_MAX);
    labeller.give(Visit(job, points.numbers[scalar_row(lane())]), mine.centre,
                  kw_span_of_gap(&job.ruler, kw_gap_of_key(job.metric, mine.best)).high,
                  kw_span_of_gap(&job.ruler, second_gap).low);
}

/* Blocks stride over the list. */
template <kw_fold FOLD>
__device__ __forceinline__ void label_plainly(const Assignment &job) {
    if (job.first_plain == 0) close_report(job);
    const int count = min(job.report->plain, job.first_plain + job.most_plain);
    int first = job.first_plain + blockIdx.x * KW_SCALAR_ROWS;
    if (first >= count) return;
    const Labeller labeller(job);
    for (; first < count; first += gridDim.x * KW_SCALAR_ROWS) {
        label_tile<FOLD>(labeller, first, min(KW_SCALAR_ROWS, count - first));
        __syncthreads();
    }
    labeller.close();
}

} // namespace

KW_KERNEL __launch_bounds__(KW_SCALAR_THREADS)
    kw_kmeans_plain(const __grid_constant__ Assignment job) {
    label_plainly<KW_FOLD_SQUARED_GAP>(job);
}

KW_KERNEL __launch_bounds__(KW_SCALAR_THREADS)
    kw_kmeans_plain_cosine(const __grid_constant__ Assignment job) {
    label_plainly<KW_FOLD_PRODUCT>(job);
}
