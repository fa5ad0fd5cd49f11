#include "devices/cuda/search/rounds.h"

#include <assert.h>

#include "devices/cuda/search/screen.h"

enum {
    LEAST_CAPACITY = 512,
    GREATEST_CAPACITY = 2048,
    FIRST_SLICE = 256,
    MAX_GROWTH = 15,  /* a slice's length, over that of all before it */
    RERANK_COST = 16, /* of one pair on its own, in pairs of a plain tile, on a full GPU */
    FOUND_BATCH = 16384
};

/* Some of a block's queries, by number. NULL stands for all of them. */
typedef struct {
    const int32_t *numbers;
    int32_t count;
} choice;

kw_round_arguments kw_rounds_arguments(const kw_search_job *job) {
    static const int64_t LEAST_SKIPPED[] = {
        [KW_SKIP_NONE] = 1, [KW_SKIP_SELF] = 0, [KW_SKIP_SELF_AND_LOWER] = INT64_MIN};
    return (kw_round_arguments){.metric = job->metric,
                                .base = job->base,
                                .mask = job->mask,
                                .first_index = job->first_index,
                                .least_skipped = LEAST_SKIPPED[job->skip],
                                .bound = job->bound,
                                .k = job->k};
}

void kw_rounds_take(kw_round_arguments *round, const kw_search_job *job, int64_t first,
                    int64_t most) {
    round->queries = job->queries;
    round->queries.data = kw_matrix_row(&job->queries, first);
    round->queries.rows = kw_min(most, job->queries.rows - first);
    round->first_query = job->first_query + first;
    if (job->bounds) round->bounds = job->bounds + first;
    if (job->k > 0) {
        round->keys = job->distances + first * job->k;
        round->indices = job->indices + first * job->k;
    }
}

int32_t kw_rounds_capacity(const kw_gpu *gpu, const kw_search_job *job) {
    const int64_t k = job->k;
    if (kw_queries_are_few(gpu, job)) return GREATEST_CAPACITY;
    int32_t capacity = k > 0 ? LEAST_CAPACITY : 2 * LEAST_CAPACITY;
    while (capacity < kw_min(GREATEST_CAPACITY, job->base.rows) &&
           kw_most_survivors((double)k, 6) * MAX_GROWTH > 1.25 * capacity)
        capacity *= 2;
    return capacity;
}

/* Until k is a small share of the points seen, too many of them have to be computed anyway. */
bool kw_rounds_screens(int64_t k, int64_t seen) {
    return k <= seen / RERANK_COST;
}

/* The longest slice after `seen` positions that is unlikely to overflow a list. `found` is the mean
 * of a radius search's matches so far. */
static int64_t slice_after(const kw_rounds *rounds, int64_t seen, double found) {
    const int64_t k = rounds->round.k, left = rounds->round.base.rows - seen;
    const double room = (double)seen * rounds->capacity;
    if (k > 0 && (double)left <= room / kw_most_survivors((double)k, 4))
        return left; /* saves a round */

    const double survivors = k > 0 ? kw_most_survivors((double)k, 6) : 4 * found;
    int64_t length = (int64_t)(room / fmax(survivors, 1));
    const bool hurries = k > 0 && kw_queries_are_few(rounds->gpu, rounds->job);
    if (!hurries) length = kw_min(length, seen * MAX_GROWTH);
    length = kw_max(length, hurries || k >= FIRST_SLICE / 4 ? rounds->capacity : FIRST_SLICE);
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

static bool is_few(const kw_gpu *gpu, int64_t blocks) {
    return blocks <= 4 * (int64_t)gpu->multiprocessors;
}

static kw_status list_plainly(kw_gpu *gpu, kw_round_arguments *round, kw_error *error) {
    static const kw_gpu_kernel PLAIN_KERNELS[KW_FOLD_COUNT] = {
        [KW_FOLD_PRODUCT] = KW_KERNEL_plain_product,
        [KW_FOLD_SQUARED_GAP] = KW_KERNEL_plain_squared_gap,
        [KW_FOLD_GAP] = KW_KERNEL_plain_gap,
        [KW_FOLD_MAX_GAP] = KW_KERNEL_plain_max_gap,
    };
    const int64_t positions = round->end - round->first;
    if (round->chosen_count <= KW_UNTILED_QUERIES && kw_round_relays(round)) {
        const int64_t blocks = kw_ceil_div(positions, KW_RELAY_THREADS) * round->chosen_count;
        round->reads_ahead = is_few(gpu, blocks);
        return kw_gpu_launch(gpu, KW_KERNEL_plain_relayed,
                             (kw_grid){{blocks, 1}, KW_RELAY_THREADS, 0}, round, error);
    }
    if (round->chosen_count <= KW_UNTILED_QUERIES)
        return kw_gpu_launch(gpu, KW_KERNEL_plain_pairs,
                             kw_grid_flat(positions * round->chosen_count), round, error);
    const kw_grid grid = kw_grid_scalar(gpu, round->chosen_count, positions, &round->span);
    return kw_gpu_launch(gpu, PLAIN_KERNELS[kw_metric_fold(round->metric)], grid, round, error);
}

static kw_status list_candidates(kw_rounds *rounds, kw_error *error) {
    kw_gpu *gpu = rounds->gpu;
    kw_round_arguments *round = &rounds->round;
    if (!round->screened) return list_plainly(gpu, round, error);
    kw_status status = kw_gpu_encode_queries(gpu, rounds->sketch, round, error);
    if (!status && round->guess_rank > 0)
        status = kw_gpu_scout(gpu, round, rounds->guess.sample, error);
    return status ? status : kw_gpu_screen(gpu, round, error);
}

/* Small blocks keep the most queries in flight, but a few queries are better off with large ones.
 */
static kw_grid settle_grid(const kw_gpu *gpu, const kw_round_arguments *round) {
    const bool few = is_few(gpu, round->chosen_count);
    const int32_t keyed = kw_keyed_bytes(round->room);
    int64_t warps = kw_clamp(kw_ceil_div(round->room / (few ? 4 : 16), KW_WARP), 1, 16);
    int64_t spare = (int64_t)round->room * (KW_SETTLE_BYTES - KW_KEYED_BYTES);
    if (round->screened && kw_round_relays(round)) {
        warps = kw_min(warps, (kw_settle_bytes(gpu) - keyed) / KW_RELAY_BYTES);
        spare = kw_max(spare, warps * KW_RELAY_BYTES);
    }
    return (kw_grid){{round->chosen_count, 1}, (int32_t)warps * KW_WARP, keyed + (int32_t)spare};
}

static kw_status run_round(kw_rounds *rounds, kw_way way, choice queries, int64_t first,
                           int64_t end, kw_round_report *report, kw_error *error) {
    kw_gpu *gpu = rounds->gpu;
    kw_round_arguments *round = &rounds->round;
    const kw_attempt attempt = way == KW_WAY_GUESS ? rounds->guess.first
                               : way == KW_WAY_GUESS_AGAIN
                                   ? rounds->guess.second
                                   : (kw_attempt){0, rounds->capacity, rounds->capacity};
    /* A guess takes the whole part, so without codes it may as well be read in order. */
    const int64_t rows = round->base.rows;
    round->order =
        way < KW_WAY_SCREEN && !round->base_codes ? (kw_shuffle){rows, 1} : kw_shuffle_of(rows);
    round->first = (int32_t)first;
    round->end = (int32_t)end;
    round->chosen = queries.numbers;
    round->chosen_count = queries.count;
    round->screened = rounds->sketch && way <= KW_WAY_SCREEN;
    round->guess_rank = attempt.rank;
    round->capacity = attempt.capacity;
    round->room = attempt.room;
    round->rerank_limit = (int32_t)kw_max(KW_WARP, (end - first) / (2 * RERANK_COST));
    round->deferred = way < KW_WAY_SHORT ? rounds->deferred[way] : NULL;
    round->reads_ahead = is_few(gpu, queries.count);
    const kw_grid settle = settle_grid(gpu, round);

    kw_status status = kw_progress_check(gpu->device.host.progress, error);
    if (!status) status = kw_gpu_zero(gpu, round->report, sizeof *report, error);
    if (!status) status = list_candidates(rounds, error);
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
static int64_t longest_round(const kw_rounds *rounds, kw_way way, int64_t queries) {
    const kw_round_arguments *round = &rounds->round;
    if (way == KW_WAY_SCREEN) return round->base.rows;
    if (way == KW_WAY_SHORT) return rounds->capacity;
    const int64_t tiles = KW_PLAIN_WORK / KW_SCALAR_COLUMNS / queries / (round->base.columns + 8);
    return kw_max(1, tiles) * KW_SCALAR_COLUMNS;
}

/* What a slice came to. */
typedef struct {
    int64_t found, reranked;
    int64_t unscreened; /* queries that the screen deferred */
} outcome;

static kw_status do_slice(kw_rounds *rounds, kw_way way, choice queries, int64_t first, int64_t end,
                          outcome *total, kw_error *error) {
    const int64_t step = longest_round(rounds, way, queries.count);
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
static bool screen_is_defeated(const kw_rounds *rounds, int64_t queries, const outcome *last,
                               double growth) {
    const double doubtful = (double)last->reranked / (double)queries - (double)rounds->round.k;
    return 2 * last->unscreened > queries || doubtful * growth > rounds->capacity;
}

static kw_status do_slices(kw_rounds *rounds, choice queries, bool may_screen, kw_error *error) {
    const kw_round_arguments *round = &rounds->round;
    int64_t found = 0, length = slice_after(rounds, 0, 0);
    for (int64_t first = 0; first < round->base.rows;) {
        const int64_t end = first + length;
        const kw_way way =
            may_screen && kw_rounds_screens(round->k, first) ? KW_WAY_SCREEN : KW_WAY_PLAIN;
        outcome last = {0};
        const kw_status status = do_slice(rounds, way, queries, first, end, &last, error);
        if (status) return status;

        found += last.found;
        const int64_t next = slice_after(rounds, end, (double)found / queries.count);
        if (screen_is_defeated(rounds, queries.count, &last, (double)next / (double)length))
            may_screen = false;
        first = end;
        length = next;
    }
    return KW_OK;
}

/* The longer lists have room for only some of the queries at a time. */
static kw_status guess_again(kw_rounds *rounds, choice queries, kw_error *error) {
    const kw_round_arguments *round = &rounds->round;
    const int64_t most =
        rounds->list_bytes / KW_SIZE_OF(kw_candidate) / rounds->guess.second.capacity;
    kw_status status = KW_OK;
    for (int64_t first = 0; first < queries.count && !status; first += most) {
        const choice some = {queries.numbers + first, (int32_t)kw_min(most, queries.count - first)};
        kw_round_report report = {0};
        status = run_round(rounds, KW_WAY_GUESS_AGAIN, some, 0, round->base.rows, &report, error);
        if (!status && report.deferred > 0)
            status = do_slices(rounds, (choice){round->deferred, report.deferred}, false, error);
    }
    return status;
}

kw_status kw_rounds_run(kw_rounds *rounds, kw_error *error) {
    const kw_round_arguments *round = &rounds->round;
    const choice all = {NULL, (int32_t)round->queries.rows};
    if (rounds->guess.first.capacity == 0) return do_slices(rounds, all, rounds->sketch, error);

    kw_round_report report = {0};
    const kw_status status =
        run_round(rounds, KW_WAY_GUESS, all, 0, round->base.rows, &report, error);
    if (status || report.deferred == 0) return status;
    const choice deferred = {round->deferred, report.deferred};
    return rounds->sketch && 2 * report.hopeless < report.deferred
               ? guess_again(rounds, deferred, error)
               : do_slices(rounds, deferred, false, error);
}
