/* Scores a slice on the tensor cores. The screen lists the pairs that it cannot rule out; the scout
 * only notes each query's best scores. Either is a finish on any of three nests. */
#include "devices/cuda/kernels/hopper_nest.cuh"
#include "devices/cuda/kernels/round.cuh"
#include "devices/cuda/kernels/thin_nest.cuh"

namespace {

/* A tile of places, and a span of positions. */
struct Item {
    int row, column, tiles;

    __device__ Item(const Round &round, int row, int span)
        : row(row), column(round.first + span * round.span),
          tiles((min(round.span, round.end - column) + KW_TENSOR_TILE - 1) / KW_TENSOR_TILE) {}

    __device__ int column_of(int tile) const {
        return column + tile * KW_TENSOR_TILE;
    }
};

/* Turns a thread's sums into scores, and finds the best in each group of a row's columns. */
template <class Core>
struct Scorer {
    static constexpr int GROUP = KW_SCOUT_GROUP, GROUPS = Core::COLUMNS / GROUP;
    using Bests = float[Core::ROWS][GROUPS];
    float biases[Core::COLUMNS];

    __device__ __forceinline__ void load(const Round &round, int column) {
        const float *own = round.biases + column + Core::column(0);
#pragma unroll
        for (int c = 0; c < Core::COLUMNS; c += 2) {
            const float2 pair =
                __ldg(reinterpret_cast<const float2 *>(own + (Core::column(c) - Core::column(0))));
            biases[c] = pair.x, biases[c + 1] = pair.y;
        }
    }

    __device__ __forceinline__ void score(CoreSums<Core> &sums, Bests &bests) const {
#pragma unroll
        for (int c = 0; c < Core::COLUMNS; c++)
#pragma unroll
            for (int r = 0; r < Core::ROWS; r++) {
                float &best = bests[r][c / GROUP];
                sums[r][c] += biases[c];
                best = c % GROUP == 0 ? sums[r][c] : fmaxf(best, sums[r][c]);
            }
    }
};

template <class Core, class Multiply>
__device__ __forceinline__ void scout(const Round &round, const Item &item, Multiply multiply) {
    using Scores = Scorer<Core>;
    constexpr int GROUPS = Scores::GROUPS, COUNT = Core::ROWS * GROUPS;
    Scores scorer;
    float tops[COUNT];
#pragma unroll
    for (float &top : tops)
        top = -INFINITY;
    multiply([&](int tile) { scorer.load(round, item.column_of(tile)); },
             [&](CoreSums<Core> &sums, int) {
                 typename Scores::Bests bests;
                 scorer.score(sums, bests);
#pragma unroll
                 for (int i = 0; i < COUNT; i++)
                     tops[i] = fmaxf(tops[i], bests[i / GROUPS][i % GROUPS]);
             });

    /* The four lanes of a quad each have a group in every 32 columns. */
    const int first = item.column / round.span * (KW_TENSOR_TILE / Scores::GROUP) + lane() % 4;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        const int place = item.row + Core::row(i / GROUPS);
        const int slot = first + Core::column(i % GROUPS * Scores::GROUP) / 32 * 4;
        if (place < round.chosen_count)
            atomicMax(&round.slots[place * round.slot_count + (slot & (round.slot_count - 1))],
                      score_bits(tops[i]));
    }
}

/* An entry of a list costs a round trip to L2, so each thread holds its survivors back in local
 * memory, of which 1 KiB is set aside for it anyway. Their positions carry its row above them. */
constexpr int MOST_HELD = 120;
using Held = kw_candidate[MOST_HELD];

template <class Core>
struct Sieve {
    using Scores = Scorer<Core>;
    static constexpr int ROWS = Core::ROWS;
    const Round &round;
    Held &survivors;
    int first_place;
    int held = 0;
    int counts[ROWS] = {};  /* of those held; past any capacity, if some had no room */
    float thresholds[ROWS]; /* NaN, once a list has overflowed */

    __device__ __forceinline__ Sieve(const Round &round, Held &survivors, int first_place)
        : round(round), survivors(survivors), first_place(first_place) {
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const int place = min(place_of(r), round.chosen_count - 1);
            const float threshold = round.thresholds[place];
            const bool is_open = __ldcg(&round.list_counts[place]) <= round.capacity;
            thresholds[r] = is_open && place == place_of(r) ? threshold : NAN;
        }
    }

    __device__ __forceinline__ int place_of(int r) const {
        return first_place + Core::row(r);
    }

    __device__ __forceinline__ void hold(int r, const float (&scores)[Core::COLUMNS],
                                         const float (&bests)[Scores::GROUPS], int column) {
        if (held > MOST_HELD - Core::COLUMNS) {
            counts[r] += round.capacity + 1;
            return;
        }
        const uint32_t first = (r << KW_POSITION_BITS) + column + Core::column(0);
        counts[r] -= held;
#pragma unroll
        for (int group = 0; group < Scores::GROUPS; group++) {
            if (!__any_sync(__activemask(), bests[group] >= thresholds[r])) continue;
#pragma unroll
            for (int c = group * Scores::GROUP; c < (group + 1) * Scores::GROUP; c++)
                if (scores[c] >= thresholds[r])
                    survivors[held++] = {scores[c], first + (Core::column(c) - Core::column(0))};
        }
        counts[r] += held;
    }

    __device__ __forceinline__ void sift(const CoreSums<Core> &scores,
                                         const typename Scores::Bests &bests, int column) {
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            float best = bests[r][0];
#pragma unroll
            for (int group = 1; group < Scores::GROUPS; group++)
                best = fmaxf(best, bests[r][group]);
            if (best >= thresholds[r]) hold(r, scores[r], bests[r], column);
        }
    }

    /* Claims each row's entries at once, and fills them. */
    __device__ __forceinline__ void flush() {
        constexpr int BATCH = 8;
        int next[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            next[r] = counts[r] > 0 ? atomicAdd(&round.list_counts[place_of(r)], counts[r]) : 0;
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            if (next[r] + counts[r] > round.capacity) thresholds[r] = NAN;
            counts[r] = 0;
        }
#pragma unroll 1
        for (int first = 0; first < held; first += BATCH) {
            kw_candidate batch[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                batch[i] = survivors[first + i];
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const int row = first + i < held ? int(batch[i].position >> KW_POSITION_BITS) : -1;
                int entry = round.capacity;
#pragma unroll
                for (int r = 0; r < ROWS; r++)
                    if (r == row) entry = next[r]++;
                batch[i].position %= 1 << KW_POSITION_BITS;
                if (entry < round.capacity)
                    round.candidates[place_of(row) * round.capacity + entry] = batch[i];
            }
        }
        held = 0;
    }
};

template <class Core, class Multiply>
__device__ __forceinline__ void screen(const Round &round, const Item &item, Multiply multiply) {
    /* A warp that flushes holds up its block, so all prefer to do it at the same tiles. */
    constexpr int PERIOD = 32, WORTH_IT = 16, URGENT = 48;
    Held survivors;
    Scorer<Core> scorer;
    Sieve<Core> sieve(round, survivors, item.row);
    multiply([&](int tile) { scorer.load(round, item.column_of(tile)); },
             [&](CoreSums<Core> &sums, int tile) {
                 typename Scorer<Core>::Bests bests;
                 scorer.score(sums, bests);
                 sieve.sift(sums, bests, item.column_of(tile));
                 const int most = tile == item.tiles - 1 ? 0 : tile % PERIOD ? URGENT : WORTH_IT;
                 if (__any_sync(ALL_LANES, sieve.held > most)) sieve.flush();
             });
}

template <bool SCOUTS, class Core, class Multiply>
__device__ __forceinline__ void finish(const Round &round, const Item &item, Multiply multiply) {
    if constexpr (SCOUTS)
        scout<Core>(round, item, multiply);
    else
        screen<Core>(round, item, multiply);
}

__device__ DensePack codes_of(const Round &round, const void *codes, int rows) {
    return {static_cast<const uint4 *>(codes), rows, kw_code_chunks(round.base.columns)};
}

template <bool SCOUTS>
__device__ __forceinline__ void on_tensor_nest(const Round &round) {
    const Item item(round, blockIdx.x * KW_TENSOR_TILE, blockIdx.y);
    const DensePack queries = codes_of(round, round.query_codes, round.chosen_count);
    const DensePack base = codes_of(round, round.base_codes, round.end);
    finish<SCOUTS, TensorCore>(round, item, [&](auto start, auto end) {
        tensor_nest(queries, base, item.row, item.column, item.tiles, base.chunks, start, end);
    });
}

template <bool SCOUTS>
__device__ __forceinline__ void on_thin_nest(const Round &round) {
    const Item item(round, 0, blockIdx.y);
    const DensePack queries = codes_of(round, round.query_codes, round.chosen_count);
    const DensePack base = codes_of(round, round.base_codes, round.end);
    finish<SCOUTS, ThinCore>(round, item, [&](auto start, auto end) {
        thin_nest(queries, base, item.column, item.tiles, start, end);
    });
}

} // namespace

KW_KERNEL __launch_bounds__(KW_TENSOR_THREADS, KW_NEST_BLOCKS)
    kw_screen_tensor(const __grid_constant__ Round round) {
    on_tensor_nest<false>(round);
}

KW_KERNEL __launch_bounds__(KW_TENSOR_THREADS, KW_NEST_BLOCKS)
    kw_scout_tensor(const __grid_constant__ Round round) {
    on_tensor_nest<true>(round);
}

KW_KERNEL __launch_bounds__(KW_THIN_THREADS, KW_THIN_BLOCKS)
    kw_screen_thin(const __grid_constant__ Round round) {
    on_thin_nest<false>(round);
}

KW_KERNEL __launch_bounds__(KW_THIN_THREADS, KW_THIN_BLOCKS)
    kw_scout_thin(const __grid_constant__ Round round) {
    on_thin_nest<true>(round);
}

#ifdef KW_HAS_WGMMA

/* Items go down the places first, so that those in flight share their positions in L2. */
template <bool SCOUTS>
KW_DEVICE void on_hopper_nest(const kw_hopper_round &job) {
    const Round &round = job.round;
    const int down = (round.chosen_count + KW_HOPPER_ROWS - 1) / KW_HOPPER_ROWS;
    const int across = (round.end - round.first + round.span - 1) / round.span;
    hopper_nest(
        down * across, int(round.base.columns),
        [&](int number) { return Item(round, number % down * KW_HOPPER_ROWS, number / down); },
        hopper::MappedRows{job.query_codes}, hopper::MappedColumns{job.base_codes},
        [&](const Item &item, auto multiply) { finish<SCOUTS, F16Core>(round, item, multiply); });
}

KW_HOPPER_KERNEL kw_screen_hopper(const __grid_constant__ kw_hopper_round job) {
    on_hopper_nest<false>(job);
}

KW_HOPPER_KERNEL kw_scout_hopper(const __grid_constant__ kw_hopper_round job) {
    on_hopper_nest<true>(job);
}

#endif
