/* Labels the points whose scores leave no doubt, and lists the others. */
#include "devices/cuda/kernels/bounds.cuh"
#include "devices/cuda/kernels/kmeans_lists.cuh"

namespace {

/* An upper bound on some length. Its arithmetic rounds up. */
struct Bound {
    float value;

    __device__ Bound(float value) : value(value) {}
    __device__ static Bound of(double value) {
        return __double2float_ru(value);
    }
    /* It also covers a square that was rounded to nearest. */
    __device__ static Bound root(float square) {
        return Bound(rough_root(fmaxf(square, 0))) * (1 + 0x1p-21F);
    }
    __device__ Bound operator+(Bound other) const {
        return __fadd_ru(value, other.value);
    }
    __device__ Bound operator*(Bound other) const {
        return __fmul_ru(value, other.value);
    }
    __device__ Bound at_most(Bound other) const {
        return fminf(value, other.value);
    }
};

/* What the scores say of one point's distances. docs/kmeans.md derives it. */
struct Judge {
    /* Bounds on |v'| and on |v - v'|, for a point or for some centres. */
    struct Size {
        Bound length, error;

        __device__ static Size of(kw_code_size size) {
            return {Bound::root(size.squares), size.error};
        }
        /* Clamping is no error toward a lower bound, but it leaves no upper one. */
        __device__ bool may_be_clamped() const {
            return length.value >= float(GREATEST_CODE);
        }
    };

    /* What is the same for every point. */
    struct Terms {
        Size largest;
        Bound flushed, slack, lifting, stretch, blur; /* the last two are kw_beyond's */

        __device__ explicit Terms(const Assignment &job)
            : largest(Size::of(job.report->largest)),
              flushed(Bound::root(float(int(job.points.columns))) * float(1.01 * LEAST_CODE)),
              slack(Bound::of(score_slack(job.points.columns + 4))),
              lifting(Bound(job.report->lift) * 0x1p-22F), stretch(Bound::of(4 * job.ruler.slack)),
              blur(Bound::of(2 * job.ruler.blur)) {}
    };

    const Terms &all;
    float squares;
    Size point;

    /* Of the centres that are no farther than `distance`. */
    __device__ Size within(Bound distance) const {
        const Bound length = all.largest.length.at_most(
            (point.length + point.error + distance + all.flushed) * 1.001F);
        return {length, all.largest.error.at_most(length * (1.01F * 0x1p-11F) + all.flushed)};
    }

    /* Of twice a score, and of `squares`. */
    __device__ Bound square_error(Size centre) const {
        const Bound both = point.length + centre.length;
        return all.slack * both * both + all.lifting;
    }

    __device__ Bound farthest(float score, Size centre) const {
        const Bound square = square_error(centre) + __fmaf_ru(-2, score, squares);
        return Bound::root(square.value) + point.error + centre.error;
    }

    /* Of all centres with that score or less. */
    __device__ float nearest(float score) const {
        const float square = __fmaf_rd(-2, score, squares);
        const Size centre = within(Bound::root(square));
        const float root = rough_root(fmaxf(__fsub_rd(square, square_error(centre).value), 0));
        return __fmaf_rd(root, 1 - 0x1p-21F, -(point.error + centre.error).value);
    }

    /* The least score at which the reference may prefer a centre of up to that size to a leader
     * within `own`. */
    __device__ float threshold(float best, Size leader, Bound own, Size rival) const {
        const Bound margin = own * all.stretch + all.blur;
        const Size near = within(own + margin);
        rival = {rival.length.at_most(near.length), rival.error.at_most(near.error)};
        const Bound lead = leader.error + rival.error + margin;
        const Bound apart = (leader.length + rival.length).at_most(own + own + lead);
        const Bound doubt = (square_error(leader) + square_error(rival)) * 0.5F +
                            lead * (own + lead * 0.5F) + point.error * apart;
        return fmaxf(__fsub_rd(best, doubt.value), LEAST_SCORE);
    }
};

enum Verdict { DOUBTFUL, PAIRED, LABELLED }; /* the first two name lists */

/* Labels the point at that place of the rankings, or else fills in its doubt. */
__device__ __forceinline__ Verdict judge(const Labeller &labeller, const Judge::Terms &terms,
                                         int place, int row, kw_doubt &doubt) {
    using Size = Judge::Size;
    const Assignment &job = labeller.job;
    const kw_ranking ranking = job.rankings[place];
    const int runner = job.runners[place];
    const Visit point(job, row);
    const kw_code_size size = job.point_sizes[row];
    const Judge judge = {terms, size.squares, Size::of(size)};
    const Size leader =
        ranking.rest < ranking.best ? Size::of(job.centre_sizes[ranking.leader]) : terms.largest;

    doubt = {row, {{LEAST_SCORE, 0}}};
    if (judge.point.may_be_clamped() || leader.may_be_clamped()) return DOUBTFUL;
    const Bound own = judge.farthest(ranking.best, leader);
    doubt.threshold = judge.threshold(ranking.best, leader, own, terms.largest);
    if (ranking.rest >= doubt.threshold) return DOUBTFUL;
    if (ranking.runners >= doubt.threshold &&
        ranking.runners >=
            judge.threshold(ranking.best, leader, own, Size::of(job.centre_sizes[runner]))) {
        doubt.pair[0] = ranking.leader, doubt.pair[1] = runner;
        return PAIRED;
    }
    labeller.give(point, ranking.leader, own.value,
                  judge.nearest(fmaxf(ranking.runners, ranking.rest)));
    return LABELLED;
}

/* Holds a block's doubts and pairs, so that it claims their places in the lists at once. A barrier
 * of the block follows its making, and precedes its closing. */
struct Docket {
    static constexpr int LISTS = LABELLED;
    struct Held {
        int counts[LISTS], firsts[LISTS];
        kw_doubt doubts[LISTS][KW_JUDGE_THREADS];
    };
    const Assignment &job;

    __device__ static Held &held() {
        __shared__ Held held;
        return held;
    }
    __device__ explicit Docket(const Assignment &job) : job(job) {
        if (threadIdx.x < LISTS) held().counts[threadIdx.x] = 0;
    }
    __device__ int claim(int list, int count) const {
        return list == PAIRED ? atomicAdd(&job.report->paired, count)
                              : atomicAdd(&job.report->doubtful, count);
    }
    __device__ void put(int list, int place, kw_doubt doubt) const {
        job.doubts[list == PAIRED ? job.points.rows - 1 - place : place] = doubt;
    }
    __device__ void add(Verdict list, kw_doubt doubt) const {
        const int place = atomicAdd(&held().counts[list], 1);
        if (place < KW_JUDGE_THREADS)
            held().doubts[list][place] = doubt;
        else
            put(list, claim(list, 1), doubt);
    }
    __device__ void close() const {
        const int own = threadIdx.x;
        if (own < LISTS) held().firsts[own] = claim(own, min(held().counts[own], KW_JUDGE_THREADS));
        __syncthreads();
#pragma unroll
        for (int list = 0; list < LISTS; list++)
            if (own < held().counts[list])
                put(list, held().firsts[list] + own, held().doubts[list][own]);
    }
};

} // namespace

/* Threads stride over the rankings. */
KW_KERNEL __launch_bounds__(KW_JUDGE_THREADS, KW_JUDGE_BLOCKS(__CUDA_ARCH__ / 10))
    kw_kmeans_judge(const __grid_constant__ Assignment job) {
    const int count = count_ranked(job);
    if (blockIdx.x * KW_JUDGE_THREADS >= count) return;
    const bool is_in_order = ranks_all(job);
    const Judge::Terms terms(job);
    const Docket docket(job);
    const Labeller labeller(job);
    for (int place = int(grid_thread()); place < count; place += gridDim.x * KW_JUDGE_THREADS) {
        kw_doubt doubt;
        const Verdict verdict =
            judge(labeller, terms, place, is_in_order ? place : job.listed[place], doubt);
        if (verdict != LABELLED) docket.add(verdict, doubt);
    }
    labeller.close();
    docket.close();
}
