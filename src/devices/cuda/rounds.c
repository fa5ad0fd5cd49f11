#include "devices/cuda/rounds.h"

#include <assert.h>

enum {
    LEAST_CAPACITY = 512,
    GREATEST_CAPACITY = 2048,
    FIRST_SLICE = 256,
    MAX_GROWTH = 15,  /* a slice's length, over that of all before it */
    RERANK_COST = 16, /* of one pair on its own, in pairs of a plain tile, on a full GPU */
    FOUND_BATCH = 16384
};

/* Multiply-adds in one plain launch: a GPU with slow f64 takes a few tenths of a second. */
static const int64_t PLAIN_WORK = (int64_t)1 << 36;

/* Some of a block's queries, by number. NULL stands for all of them. */
typedef struct {
    const int32_t *numbers;
    int32_t count;
} choice;

/* Of a slice as long as all before it, about k points beat a query's k-th best so far. That count
 * is gamma-distributed: at 6 deviations, under one query in a million passes this. */
static double most_survivors(int64_t k, double deviations) {
    return (double)k + deviations * sqrt((double)k) + 8;
}

int32_t kw_rounds_capacity(int64_t k) {
    int32_t capacity = k > 0 ? LEAST_CAPACITY : 2 * LEAST_CAPACITY;
    while (capacity < GREATEST_CAPACITY && most_survivors(k, 6) * MAX_GROWTH > 1.25 * capacity)
        capacity *= 2;
    return capacity;
}

/* Until k is a small share of the points seen, too many of them have to be computed anyway. */
bool kw_rounds_screens(int64_t k, int64_t end) {
    return k <= end / RERANK_COST;
}

/* The longest slice after `seen` positions that is unlikely to overflow a list. `found` counts a
 * radius search's matches so far. */
static int64_t slice_after(const kw_round_arguments *round, int64_t seen, int64_t found) {
    const int64_t k = round->k, left = round->base.rows - seen;
    const double room = (double)seen * round->capacity;
    if (k > 0 && (double)left <= room / most_survivors(k, 4)) return left; /* saves a round */

    const double survivors =
        k > 0 ? most_survivors(k, 6) : 4 * (double)found / (double)round->queries.rows;
    const int64_t longest = kw_min(seen * MAX_GROWTH, (int64_t)(room / fmax(survivors, 1)));
    const int64_t length = kw_max(k < FIRST_SLICE / 4 ? FIRST_SLICE : round->capacity, longest);
    return kw_min(length - length % KW_TENSOR_TILE, left);
}

/* Passes a radius search's matches on to the sink. */
static kw_status hand_over(const kw_rounds *rounds, int64_t count, kw_error *error) {
    const kw_round_arguments *round = &rounds->round;
    const int64_t batch = kw_min(count, FOUND_BATCH);
    kw_match *matches = kw_allocate(rounds->gpu->device.host.memory,
                                    batch * (KW_SIZE_OF(kw_match) + KW_SIZE_OF(kw_found)), error);
    if (!matches) return KW_NO_MEMORY;
    kw_found *found = (kw_found *)(matches + batch);

    kw_status status = KW_OK;
    for (int64_t first = 0; first < count; first += batch) {
        const int64_t size = kw_min(batch, count - first);
        status = kw_gpu_download(rounds->gpu, found, round->found + first,
                                 size * KW_SIZE_OF(kw_found), error);
        if (status) break;
        for (int64_t i = 0; i < size; i++)
            matches[i] = (kw_match){round->first_query + found[i].query,
                                    round->first_index + found[i].row, found[i].key};
        rounds->job->matches->add(rounds->job->matches, matches, size);
    }
    kw_free(matches);
    return status;
}

static kw_status list_candidates(kw_gpu *gpu, kw_round_arguments *round, kw_error *error) {
    static const kw_gpu_kernel PLAIN_KERNELS[KW_FOLD_COUNT] = {
        [KW_FOLD_PRODUCT] = KW_KERNEL_plain_product,
        [KW_FOLD_SQUARED_GAP] = KW_KERNEL_plain_squared_gap,
        [KW_FOLD_GAP] = KW_KERNEL_plain_gap,
        [KW_FOLD_MAX_GAP] = KW_KERNEL_plain_max_gap,
    };
    const kw_grid grid = (round->screened ? kw_grid_tensor : kw_grid_scalar)(
        gpu, round->chosen_count, round->end - round->first, &round->span);
    const kw_gpu_kernel kernel =
        round->screened ? KW_KERNEL_screen : PLAIN_KERNELS[kw_metric_fold(round->metric)];
    return kw_gpu_launch(gpu, kernel, grid, round, error);
}

/* Small blocks keep the most queries in flight, but a few queries are better off with large ones.
 */
static kw_grid settle_grid(const kw_gpu *gpu, const kw_round_arguments *round) {
    const bool few = round->chosen_count <= KW_SETTLE_BLOCKS * gpu->multiprocessors;
    const int32_t threads = KW_SETTLE_THREADS / (few ? 1 : GREATEST_CAPACITY / round->capacity);
    return (kw_grid){{round->chosen_count, 1}, threads, round->capacity * KW_SETTLE_BYTES};
}

static kw_status run_round(kw_rounds *rounds, kw_way way, choice queries, int64_t first,
                           int64_t end, kw_round_report *report, kw_error *error) {
    kw_gpu *gpu = rounds->gpu;
    kw_round_arguments *round = &rounds->round;
    round->first = (int32_t)first;
    round->end = (int32_t)end;
    round->chosen = queries.numbers;
    round->chosen_count = queries.count;
    round->screened = way == KW_WAY_SCREEN;
    round->rerank_limit = (int32_t)kw_max(KW_WARP, (end - first) / (2 * RERANK_COST));
    round->deferred = way < KW_WAY_SHORT ? rounds->deferred[way] : NULL;
    const kw_grid settle = settle_grid(gpu, round);

    kw_status status = kw_progress_check(gpu->device.host.progress, error);
    if (!status) status = list_candidates(gpu, round, error);
    if (!status) status = kw_gpu_zero(gpu, round->report, sizeof *report, error);
    if (!status) status = kw_gpu_launch(gpu, KW_KERNEL_settle, settle, round, error);
    if (!status) status = kw_gpu_download(gpu, report, round->report, sizeof *report, error);
    if (status) return status;

    kw_search_tally *tally = rounds->job->tally;
    tally->reranked += report->reranked;
    if (round->screened) {
        tally->screen = "f16 tensor-core";
        tally->components = round->base.columns;
    } else {
        tally->plain += queries.count * (end - first);
    }
    kw_progress_advance(gpu->device.host.progress,
                        (queries.count - report->deferred) * (end - first));
    return report->found > 0 ? hand_over(rounds, report->found, error) : KW_OK;
}

/* The most positions that one round may take. */
static int64_t longest_round(const kw_round_arguments *round, kw_way way, int64_t queries) {
    if (way == KW_WAY_SCREEN) return round->base.rows;
    if (way == KW_WAY_SHORT) return round->capacity;
    const int64_t tiles = PLAIN_WORK / KW_SCALAR_COLUMNS / queries / (round->base.columns + 8);
    return kw_max(1, tiles) * KW_SCALAR_COLUMNS;
}

/* What a slice came to. */
typedef struct {
    int64_t found, reranked;
    int64_t unscreened; /* queries that the screen deferred */
} outcome;

static kw_status do_slice(kw_rounds *rounds, kw_way way, choice queries, int64_t first, int64_t end,
                          outcome *total, kw_error *error) {
    const int64_t step = longest_round(&rounds->round, way, queries.count);
    for (; first < end; first += step) {
        const int64_t stop = kw_min(end, first + step);
        kw_round_report report = {0};
        kw_status status = run_round(rounds, way, queries, first, stop, &report, error);
        if (status) return status;
        total->found += report.found;
        total->reranked += report.reranked;
        if (report.deferred == 0) continue;

        assert(way != KW_WAY_SHORT);
        if (way == KW_WAY_SCREEN) total->unscreened += report.deferred;
        const choice deferred = {rounds->round.deferred, report.deferred};
        status = do_slice(rounds, way + 1, deferred, first, stop, total, error);
        if (status) return status;
    }
    return KW_OK;
}

/* Whether the screen, after this outcome, would defer most queries in a slice `growth` times as
 * long. Pairs that it cannot tell apart grow with the slice; the k best do not. */
static bool screen_is_defeated(const kw_round_arguments *round, const outcome *last,
                               double growth) {
    const int64_t queries = round->queries.rows;
    const double doubtful = (double)last->reranked / (double)queries - (double)round->k;
    return 2 * last->unscreened > queries ||
           (doubtful - KW_SPARE_CANDIDATES) * growth > round->capacity;
}

kw_status kw_rounds_run(kw_rounds *rounds, kw_error *error) {
    const kw_round_arguments *round = &rounds->round;
    const choice all = {NULL, (int32_t)round->queries.rows};
    bool may_screen = round->base_codes;
    int64_t found = 0, length = slice_after(round, 0, 0);
    for (int64_t first = 0; first < round->base.rows;) {
        const int64_t end = first + length;
        const bool screens = may_screen && kw_rounds_screens(round->k, end);
        outcome last = {0};
        const kw_status status =
            do_slice(rounds, screens ? KW_WAY_SCREEN : KW_WAY_PLAIN, all, first, end, &last, error);
        if (status) return status;

        found += last.found;
        const int64_t next = slice_after(round, end, found);
        if (screen_is_defeated(round, &last, (double)next / (double)length)) may_screen = false;
        first = end;
        length = next;
    }
    return KW_OK;
}
