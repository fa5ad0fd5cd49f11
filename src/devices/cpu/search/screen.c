#include "devices/cpu/search/screen.h"

#include "devices/cpu/search/costs.h"
#include "devices/cpu/search/marks.h"
#include "devices/cpu/search/rough.h"

enum {
    RERANK_BATCH = KW_GAP_ROWS, /* fewer leave the f64 tile idle; more leave the bound stale */
    MANY_QUERIES = 128,
    KEPT_SUMS = 96 << 10, /* they stay in L2 */
    FRAME_ROWS = 128,     /* to code as many costs what fitting a frame does */
    LONGEST_REST = 5      /* a query that the screen keeps failing sits out 2^5 - 1 blocks */
};

_Static_assert((int)KW_BLOCK_ROWS == KW_MARKED_COLUMNS, "marks cover a block");

typedef struct kw_screen_query {
    double bound; /* that `tests` are for; NaN at first */
    kw_test tests[KW_FORM_COUNT];
    bool testable;
    int32_t failures, rest; /* blocks in a row that the screen failed; blocks left to sit out */
    int32_t waiting, candidates[RERANK_BATCH];
} query_state;

static kw_rows pack_queries(void *operation, kw_range rows, kw_range cells, char *buffer) {
    const kw_screen *screen = operation;
    const kw_codes codes = screen->codes[screen->sketch->form];
    const int64_t cell_bytes = screen->nest.tile->cell_bytes;
    const int32_t *queries = screen->active + rows.first;
    const char *from = (const char *)codes.rows + cells.first * cell_bytes;
    if (queries[rows.count - 1] - queries[0] == rows.count - 1)
        return (kw_rows){from + queries[0] * codes.pitch, codes.pitch};
    const int64_t bytes = cells.count * cell_bytes;
    for (int64_t i = 0; i < rows.count; i++)
        memcpy(buffer + i * bytes, from + queries[i] * codes.pitch, (size_t)bytes);
    return (kw_rows){buffer, bytes};
}

static const char *panel_in_place(void *operation, kw_range columns, kw_range cells, char *buffer) {
    (void)buffer;
    return kw_sketch_panel(((const kw_screen *)operation)->sketch, columns.first, cells.first);
}

/* Among many queries, most points will be rechecked. Each tile fetches a share of their codes. */
static void foresee_rechecks(const kw_screen *screen, kw_range rows, kw_range columns) {
    const kw_codes full = kw_codes_from(screen->sketch->full, columns.first);
    const int64_t first = rows.first * screen->foreseen_bytes;
    const int64_t end =
        kw_min(kw_range_end(rows) * screen->foreseen_bytes, columns.count * full.pitch);
    for (int64_t at = first; at < end; at += 64)
        KW_PREFETCH(full.rows + at);
}

static void mark_survivors(void *operation, kw_range rows, kw_range columns, const char *sums) {
    const kw_screen *screen = operation;
    const kw_codebook *book = &screen->sketch->book;
    if (screen->foreseen_bytes) foresee_rechecks(screen, rows, columns);
    book->isa->codes->select[book->fold](
        sums, rows.count, screen->tests + rows.first, &screen->sketch->terms, columns.first,
        columns.first - screen->block.first, screen->marks + rows.first);
}

/* The share of pairs above which to re-rank them costs more than to do without codes. */
static double break_even_share(const kw_isa *isa, const kw_search_job *job) {
    return kw_scan_cost(isa, job) / kw_rerank_cost(isa, job->base.columns);
}

/* After n points, about k/n of the next beat the bound, and a few more pass the test. */
int64_t kw_screen_warm_up(const kw_isa *isa, const kw_search_job *job) {
    if (!job->opens) return 0; /* earlier parts have given each query its bound */
    const double k = (double)kw_min(job->k, job->base.rows);
    return (int64_t)(2 * k / break_even_share(isa, job));
}

double kw_screen_cost(const kw_isa *isa, const kw_search_job *job) {
    const double columns = (double)job->base.columns, rows = (double)kw_max(1, job->base.rows);
    const double coding =
        (kw_tile_width(isa) + 16) * (0.6 * columns + 16) * (1 + FRAME_ROWS / rows);
    const double crowding = 1 + columns / 512; /* long rows' distances are more alike */
    return kw_byte_cost(isa) * columns + coding / (double)job->queries.rows +
           crowding * kw_neighbour_cost(isa, job);
}

bool kw_screen_repays_sketch(const kw_isa *isa, const kw_search_job *job) {
    return kw_screen_cost(isa, job) < kw_scan_cost(isa, job) &&
           job->base.rows > 2 * kw_screen_warm_up(isa, job);
}

void kw_screen_init(kw_screen *screen, const kw_sketch *sketch, kw_exact *exact,
                    int64_t most_queries, kw_arena *arena) {
    *screen = (kw_screen){
        .sketch = sketch,
        .exact = exact,
        .nest = {sketch->tile, sketch->cells, pack_queries, panel_in_place, mark_survivors},
        .share = fmin(0.5, break_even_share(sketch->book.isa, exact->results->job))};
    /* A full list means plain tiles. It is longer if a recheck or a mask may yet thin it out. */
    const bool thinned = sketch->rechecks || exact->results->job->mask;
    screen->most_survivors = (int64_t)((thinned ? 0.5 : screen->share) * KW_BLOCK_ROWS) + 2;
    kw_encoder_init(&screen->encoder, &sketch->book, arena);
    screen->scratch = kw_arena_take(arena, kw_nest_scratch(&screen->nest, most_queries), 1);
    for (kw_code_form form = 0; form < KW_FORM_COUNT; form++)
        screen->codes[form] = kw_codes_take(arena, &sketch->book, form, most_queries);
    screen->facts = kw_arena_take(arena, most_queries, sizeof *screen->facts);
    screen->queries = kw_arena_take(arena, most_queries, sizeof *screen->queries);
    const int64_t reach =
        kw_min(sketch->points, kw_min(exact->results->job->k, KW_MOST_SCOUTED / KW_SCOUTED_POINTS) *
                                   KW_SCOUTED_POINTS);
    screen->kept_count = kw_min(KEPT_SUMS, most_queries * reach);
    screen->kept_sums = kw_arena_take(arena, screen->kept_count, sizeof(int32_t));
    screen->leaders = kw_arena_take(arena, most_queries * KW_LEADERS, sizeof(float));
    screen->active = kw_arena_take(arena, most_queries, sizeof *screen->active);
    screen->tests = kw_arena_take(arena, most_queries, sizeof *screen->tests);
    screen->marks = kw_arena_take(arena, most_queries, sizeof *screen->marks);
    if (arena->base) memset(screen->marks, 0, (size_t)most_queries * sizeof *screen->marks);
}

void kw_screen_begin(kw_screen *screen) {
    const kw_results *results = screen->exact->results;
    screen->kept_positions = (kw_range){0};
    for (int64_t first = 0; first < results->queries.count; first += KW_ENCODER_BATCH) {
        const int64_t count = kw_min(KW_ENCODER_BATCH, results->queries.count - first);
        const char *rows[KW_ENCODER_BATCH];
        for (int64_t i = 0; i < count; i++) {
            rows[i] = kw_results_query(results, first + i);
            screen->queries[first + i] = (query_state){.bound = NAN};
        }
        const kw_codes codes[] = {kw_codes_from(screen->codes[KW_FULL], first),
                                  kw_codes_from(screen->codes[KW_PROJECTED], first)};
        kw_encode(&screen->encoder, rows, count, results->job->queries.type, codes,
                  screen->facts + first);
    }
}

/* Brings a query's tests up to date with its bound. False if it has none. */
static bool renew_tests(const kw_screen *screen, int32_t query) {
    query_state *state = &screen->queries[query];
    const double bound = kw_results_bound(screen->exact->results, query);
    if (bound == state->bound) return state->testable;
    state->bound = bound;
    state->testable = true;
    for (kw_code_form form = 0; form <= screen->sketch->form; form++)
        state->testable &= kw_make_test(&screen->sketch->book, screen->codes[form].terms[query],
                                        &screen->facts[query], bound, &state->tests[form]);
    return state->testable;
}

/* Keeps the positions that also pass on all columns, and returns their number. */
static int64_t recheck(const kw_screen *screen, int32_t query, int32_t *positions, int64_t count) {
    const kw_codes full = screen->sketch->full;
    const kw_test test = screen->queries[query].tests[KW_FULL];
    int32_t sums[KW_BLOCK_ROWS];
    screen->sketch->book.isa->codes->dot_rows(sums,
                                              kw_codes_from(screen->codes[KW_FULL], query).rows,
                                              full.rows, full.pitch, positions, count);
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        positions[kept] = positions[i];
        kept += kw_test_passes(test, full.terms[positions[i]], sums[i]);
    }
    return kept;
}

static void rerank(kw_screen *screen, int32_t query) {
    query_state *state = &screen->queries[query];
    kw_exact_rerank(screen->exact, query, state->candidates, state->waiting);
    screen->reranked += state->waiting;
    state->waiting = 0;
}

/* Queues the survivors of one active query for the re-rank. False if they are too many. */
static bool admit(kw_screen *screen, int64_t slot) {
    int32_t list[KW_BLOCK_ROWS];
    int64_t count =
        kw_take_marks(&screen->marks[slot], screen->block, screen->most_survivors, list);
    if (count == 0) return true;
    if (count == screen->most_survivors) return false;
    const int32_t query = screen->active[slot];
    if (screen->sketch->rechecks) count = recheck(screen, query, list, count);

    const uint8_t *mask = screen->exact->results->job->mask;
    int64_t allowed = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = kw_sketch_row(screen->sketch, list[i]);
        if (!mask || mask[row]) list[allowed++] = (int32_t)row;
    }
    if ((double)allowed > 1 + screen->share * (double)screen->block.count) return false;

    query_state *state = &screen->queries[query];
    for (int64_t i = 0; i < allowed; i++) {
        state->candidates[state->waiting++] = list[i];
        if (state->waiting == RERANK_BATCH) rerank(screen, query);
    }
    return true;
}

static void mark_block(kw_screen *screen, kw_range queries, int64_t active_count) {
    const kw_range block = screen->block, slots = {0, active_count};
    if (active_count < queries.count ||
        kw_range_end(block) > kw_range_end(screen->kept_positions)) {
        kw_nest_run(&screen->nest, screen, slots, block, screen->scratch);
        return;
    }
    const int64_t width = screen->nest.tile->columns;
    for (int64_t first = block.first; first < kw_range_end(block); first += width)
        mark_survivors(screen, slots, (kw_range){first, width},
                       (const char *)kw_kept_sums(screen, 0, first));
}

int64_t kw_screen_block(kw_screen *screen, kw_range queries, kw_range positions, int32_t *plain) {
    int64_t active_count = 0;
    int64_t plain_count = 0;
    for (int32_t query = (int32_t)queries.first; query < kw_range_end(queries); query++) {
        query_state *state = &screen->queries[query];
        if (state->rest > 0 || !renew_tests(screen, query)) {
            state->rest -= state->rest > 0;
            plain[plain_count++] = query;
            continue;
        }
        screen->tests[active_count] = state->tests[screen->sketch->form];
        screen->active[active_count++] = query;
    }
    screen->block = positions;
    const kw_sketch *sketch = screen->sketch;
    screen->foreseen_bytes =
        sketch->rechecks && active_count >= MANY_QUERIES
            ? kw_ceil_div(sketch->tile->columns * sketch->full.pitch, active_count)
            : 0;
    mark_block(screen, queries, active_count);

    for (int64_t slot = 0; slot < active_count; slot++) {
        query_state *state = &screen->queries[screen->active[slot]];
        if (admit(screen, slot)) {
            state->failures = 0;
            continue;
        }
        state->rest = (1 << kw_min(state->failures++, LONGEST_REST)) - 1;
        plain[plain_count++] = screen->active[slot];
    }
    return plain_count;
}

void kw_screen_end(kw_screen *screen) {
    for (int32_t query = 0; query < screen->exact->results->queries.count; query++)
        rerank(screen, query);
}
