/* Decides points' labels: by their bounds, by their scores, or as the reference does. */
#include "devices/cuda/kernels/bounds.cuh"
#include "devices/cuda/kernels/exact.cuh"
#include "devices/cuda/kernels/kmeans_lists.cuh"
#include "devices/cuda/kernels/scalar_nest.cuh"

namespace {

/* The whole block calls this, once. Threads that want one get a place at the end of a list. */
__device__ int claim_place(int32_t *length, bool wants) {
    __shared__ int claimed, first;
    if (threadIdx.x == 0) claimed = 0;
    __syncthreads();
    const int own = wants ? atomicAdd(&claimed, 1) : 0;
    __syncthreads();
    if (threadIdx.x == 0) first = claimed > 0 ? atomicAdd(length, claimed) : 0;
    __syncthreads();
    return first + own;
}

/* The centre is no farther than `own`, and no other is nearer than `others`. */
__device__ void give_label(const Assignment &job, int row, int centre, double own, double others) {
    if (job.clearances)
        job.clearances[row] = __double2float_rd(__dsub_rd(others, kw_beyond(&job.ruler, own)));
    const int64_t before = job.labels[row];
    if (before == centre) return;
    job.labels[row] = centre;
    job.stirred[before] = job.stirred[centre] = 1;
    if (!job.report->changed) job.report->changed = 1;
}

/* What the scores say of one point's distances. docs/kmeans.md derives it. */
struct Judge {
    /* Bounds on |v'| and on |v - v'|, for a point or for some centres. */
    struct Size {
        double length, error;

        __device__ static Size of(kw_code_size size) {
            return {sqrt(double(size.squares)) * (1 + 0x1p-23), size.error};
        }
        /* Clamping is no error toward a lower bound, but it leaves no upper one. */
        __device__ bool may_be_clamped() const {
            return length >= GREATEST_CODE;
        }
    };

    int64_t columns;
    double squares;
    Size point, largest;

    /* Of the centres that are no farther than `distance`. */
    __device__ Size within(double distance) const {
        const double flushed = 1.01 * sqrt(double(columns)) * LEAST_CODE;
        const double length =
            fmin(largest.length, 1.001 * (point.length + point.error + distance + flushed));
        return {length, fmin(largest.error, 1.01 * 0x1p-11 * length + flushed)};
    }

    /* Of a score, and of half of `squares`. */
    __device__ double score_error(Size centre) const {
        const double both = point.length + centre.length;
        return score_slack(columns + 2) * both * both / 2;
    }

    __device__ double codes_distance(double score) const {
        return sqrt(fmax(squares - 2 * score, 0.0));
    }

    __device__ double farthest(double score, Size centre) const {
        return codes_distance(score - score_error(centre)) + point.error + centre.error;
    }

    /* Of all centres with that score or less. */
    __device__ double nearest(double score) const {
        const Size centre = within(codes_distance(score));
        return codes_distance(score + score_error(centre)) - point.error - centre.error;
    }

    /* The least score of a centre that the reference may prefer to a leader within `own`. */
    __device__ float threshold(double best, Size leader, double own, double reach) const {
        const Size rival = within(reach);
        const double lead = leader.error + rival.error + (reach - own);
        const double apart = fmin(leader.length + rival.length, 2 * own + lead);
        const double doubt = score_error(leader) + score_error(rival) + lead * (own + lead / 2) +
                             point.error * apart;
        return fmaxf(__double2float_rd(best - doubt), LEAST_SCORE);
    }
};

/* The nearest centre that a thread has met. */
struct Nearest {
    double key = INFINITY;
    int centre = -1;

    __device__ void offer(double its_key, int its_centre) {
        if (kw_precedes(its_key, its_centre, key, centre)) key = its_key, centre = its_centre;
    }
    /* Among each `lanes` adjacent lanes of a whole warp. */
    __device__ void share(int lanes) {
        for (int gap = lanes / 2; gap > 0; gap /= 2)
            offer(__shfl_xor_sync(ALL_LANES, key, gap), __shfl_xor_sync(ALL_LANES, centre, gap));
    }
};

} // namespace

KW_KERNEL kw_kmeans_carry(const __grid_constant__ Assignment job) {
    const int row = int(grid_thread());
    bool visits = row < job.points.rows;
    if (visits && job.shifts && job.clearances[row] > 0) {
        const double own = kw_span_of_gap(&job.ruler, job.shifts[job.labels[row]]).high;
        const double others = kw_span_of_gap(&job.ruler, job.largest_shift).high;
        const float left =
            __double2float_rd(__dsub_rd(job.clearances[row], kw_beyond(&job.ruler, own + others)));
        job.clearances[row] = left;
        visits = !(left > 0);
    }
    const int place =
        claim_place(job.point_codes ? &job.report->visited : &job.report->plain, visits);
    if (visits) job.listed[place] = row;
}

/* A block for each tile of centres. */
KW_KERNEL kw_kmeans_bias(const __grid_constant__ Assignment job) {
    const int64_t centre = grid_thread();
    const bool is_real = centre < job.centres.rows;
    kw_code_size size = is_real ? job.centre_sizes[centre] : kw_code_size{};
    job.biases[centre] = is_real ? -size.squares / 2 : PADDING_BIAS;
    for (int gap = KW_WARP / 2; gap > 0; gap /= 2)
        size = {fmaxf(size.squares, __shfl_xor_sync(ALL_LANES, size.squares, gap)),
                fmaxf(size.error, __shfl_xor_sync(ALL_LANES, size.error, gap))};
    if (lane() != 0) return;
    /* Positive floats order as their bits do. */
    atomicMax(reinterpret_cast<int *>(&job.report->largest.squares), __float_as_int(size.squares));
    atomicMax(reinterpret_cast<int *>(&job.report->largest.error), __float_as_int(size.error));
}

KW_KERNEL __launch_bounds__(KW_FLAT_THREADS)
    kw_kmeans_judge(const __grid_constant__ Assignment job) {
    const int place = int(grid_thread());
    kw_doubt doubt = {-1, LEAST_SCORE, 0};
    if (place < job.report->visited) {
        const int row = doubt.row = job.listed[place];
        const kw_ranking ranking = job.rankings[place];
        const kw_code_size size = job.point_sizes[row];
        const Judge judge = {job.points.columns, size.squares, Judge::Size::of(size),
                             Judge::Size::of(job.report->largest)};
        const Judge::Size leader = ranking.second < ranking.best
                                       ? Judge::Size::of(job.centre_sizes[ranking.leader])
                                       : judge.largest;
        if (!judge.point.may_be_clamped() && !leader.may_be_clamped()) {
            const double own = judge.farthest(ranking.best, leader);
            doubt.threshold =
                judge.threshold(ranking.best, leader, own, kw_beyond(&job.ruler, own));
            if (ranking.second < doubt.threshold) {
                give_label(job, row, ranking.leader, own, judge.nearest(ranking.second));
                doubt.row = -1;
            }
        }
    }
    const int at = claim_place(&job.report->doubtful, doubt.row >= 0);
    if (doubt.row >= 0) job.doubts[at] = doubt;
}

/* Blocks stride over the doubts. These points keep no clearance: they have next to none. */
KW_KERNEL __launch_bounds__(KW_FLAT_THREADS, KW_NEST_BLOCKS)
    kw_kmeans_elect(const __grid_constant__ Assignment job) {
    const int count = job.report->doubtful, elector = lane() % KW_ELECTORS;
    for (int64_t thread = grid_thread(); (thread - lane()) / KW_ELECTORS < count;
         thread += grid_threads()) {
        const int place = int(thread / KW_ELECTORS);
        const kw_doubt doubt = place < count ? job.doubts[place] : kw_doubt{-1, 0, 0};
        const Shortlist list(job, place);
        const bool fits = doubt.candidates <= list.capacity;
        Nearest nearest;
        for (int i = elector; fits && i < doubt.candidates; i += KW_ELECTORS) {
            const int centre = list.centres[i]; /* keys are symmetric */
            nearest.offer(exact_key(job.metric, job.centres, centre, job.points, doubt.row),
                          centre);
        }
        nearest.share(KW_ELECTORS);
        if (elector != 0 || doubt.row < 0) continue;
        if (fits)
            give_label(job, doubt.row, nearest.centre, 0, 0);
        else
            job.listed[atomicAdd(&job.report->plain, 1)] = doubt.row;
    }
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
__device__ __forceinline__ void label_tile(const Assignment &job, int first, int rows) {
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
    give_label(job, points.numbers[scalar_row(lane())], mine.centre,
               kw_span_of_gap(&job.ruler, kw_gap_of_key(job.metric, mine.best)).high,
               kw_span_of_gap(&job.ruler, second_gap).low);
}

/* Blocks stride over the list. */
template <kw_fold FOLD>
__device__ __forceinline__ void label_plainly(const Assignment &job) {
    const int count = job.report->plain, step = gridDim.x * KW_SCALAR_ROWS;
    for (int first = blockIdx.x * KW_SCALAR_ROWS; first < count; first += step) {
        label_tile<FOLD>(job, first, min(KW_SCALAR_ROWS, count - first));
        __syncthreads();
    }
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
