/* The two finishes that take a slice's scores, on any nest. The screen lists the pairs that it
 * cannot rule out; the scout only notes each query's best scores. */
#ifndef KW_DEVICES_CUDA_KERNELS_SIEVE_CUH
#define KW_DEVICES_CUDA_KERNELS_SIEVE_CUH

#include "devices/cuda/kernels/round.cuh"
#include "devices/cuda/kernels/tensor_nest.cuh"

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

template <class Core>
constexpr int GROUPS = Core::COLUMNS / KW_SCOUT_GROUP;

KW_DEVICE float best_of_group(const float *scores, int group) {
    float best = scores[group * KW_SCOUT_GROUP];
#pragma unroll
    for (int c = 1; c < KW_SCOUT_GROUP; c++)
        best = fmaxf(best, scores[group * KW_SCOUT_GROUP + c]);
    return best;
}

template <class Core, class Score>
KW_DEVICE void scout(const Round &round, const Item &item, Score score) {
    constexpr int ACROSS = GROUPS<Core>, COUNT = Core::ROWS * ACROSS;
    float bests[COUNT];
#pragma unroll
    for (float &best : bests)
        best = -INFINITY;
    score([&](const CoreSums<Core> &scores, int) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            bests[i] = fmaxf(bests[i], best_of_group(scores[i / ACROSS], i % ACROSS));
    });

    /* The four lanes of a quad each have a group in every 32 columns. */
    const int first = item.column / round.span * (KW_TENSOR_TILE / KW_SCOUT_GROUP) + lane() % 4;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        const int place = item.row + Core::row(i / ACROSS);
        const int slot = first + Core::column(i % ACROSS * KW_SCOUT_GROUP) / 32 * 4;
        if (place < round.chosen_count)
            atomicMax(&round.slots[place * round.slot_count + (slot & (round.slot_count - 1))],
                      score_bits(bests[i]));
    }
}

/* An entry of a list costs a round trip to L2, so each thread holds its survivors back in local
 * memory, of which 1 KiB is set aside for it anyway. Their positions carry its row above them. */
constexpr int MOST_HELD = 120;
using Held = kw_candidate[MOST_HELD];

template <class Core>
struct Sieve {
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
                                         const float (&bests)[GROUPS<Core>], int column) {
        if (held > MOST_HELD - Core::COLUMNS) {
            counts[r] += round.capacity + 1;
            return;
        }
        const uint32_t first = (r << KW_POSITION_BITS) + column + Core::column(0);
        counts[r] -= held;
#pragma unroll
        for (int group = 0; group < GROUPS<Core>; group++) {
            if (!__any_sync(__activemask(), bests[group] >= thresholds[r])) continue;
#pragma unroll
            for (int c = group * KW_SCOUT_GROUP; c < (group + 1) * KW_SCOUT_GROUP; c++)
                if (scores[c] >= thresholds[r])
                    survivors[held++] = {scores[c], first + (Core::column(c) - Core::column(0))};
        }
        counts[r] += held;
    }

    __device__ __forceinline__ void sift(const CoreSums<Core> &scores, int column) {
        float bests[ROWS][GROUPS<Core>], best[ROWS];
#pragma unroll
        for (int group = 0; group < GROUPS<Core>; group++)
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                bests[r][group] = best_of_group(scores[r], group);
                best[r] = group > 0 ? fmaxf(best[r], bests[r][group]) : bests[r][group];
            }
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            if (best[r] >= thresholds[r]) hold(r, scores[r], bests[r], column);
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

template <class Core, class Score>
KW_DEVICE void screen(const Round &round, const Item &item, Score score) {
    /* A warp that flushes holds up its block, so all prefer to do it at the same tiles. */
    constexpr int PERIOD = 32, WORTH_IT = 16, URGENT = 48;
    Held survivors;
    Sieve<Core> sieve(round, survivors, item.row);
    score([&](const CoreSums<Core> &scores, int tile) {
        sieve.sift(scores, item.column_of(tile));
        const int most = tile == item.tiles - 1 ? 0 : tile % PERIOD ? URGENT : WORTH_IT;
        if (__any_sync(ALL_LANES, sieve.held > most)) sieve.flush();
    });
}

/* `score(take)` must call `take(scores, tile)` for each of the item's tiles, from whole warps. */
template <bool SCOUTS, class Core, class Score>
KW_DEVICE void finish(const Round &round, const Item &item, Score score) {
    if constexpr (SCOUTS)
        scout<Core>(round, item, score);
    else
        screen<Core>(round, item, score);
}

KW_DEVICE DensePack codes_of(const Round &round, const void *codes, int rows) {
    return {static_cast<const uint4 *>(codes), rows, kw_code_chunks(round.base.columns)};
}

#endif
