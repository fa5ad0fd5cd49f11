#include "devices/cpu/search/scout.h"

#include "base/bits.h"

enum { MOST_WANTED = KW_MOST_SCOUTED / KW_SCOUTED_POINTS };
_Static_assert(MOST_WANTED <= KW_LEADERS / 2, "past this, too many of the best share a lane");
_Static_assert(KW_MOST_SCOUTED <= KW_MOST_LAPS * KW_LEADERS, "a leader holds its lap");

static void note_leaders(void *operation, kw_range rows, kw_range columns, const char *sums) {
    const kw_screen *screen = operation;
    const int64_t place = columns.first - screen->kept_positions.first;
    memcpy(kw_kept_sums(screen, rows.first, columns.first), sums,
           (size_t)(rows.count * screen->nest.tile->columns) * sizeof(int32_t));
    screen->sketch->book.isa->codes->lead(
        sums, rows.count, screen->tests + rows.first, &screen->sketch->terms, columns.first,
        (int32_t)(place / KW_LEADERS),
        screen->leaders + rows.first * KW_LEADERS + place % KW_LEADERS);
}

static void bound_by_leaders(kw_screen *screen, int32_t query, int64_t wanted) {
    const float *leaders = screen->leaders + (query - screen->kept_queries.first) * KW_LEADERS;
    uint64_t lanes = screen->sketch->book.isa->codes->best_leaders(leaders, wanted);
    const bool in_place = kw_exact_reads_in_place(screen->exact->results->job);
    const kw_heap heap = kw_heap_at(screen->exact->results->heaps, query);
    double worst = -INFINITY;
    while (lanes) {
        int32_t rows[KW_GAP_ROWS];
        int64_t count = 0;
        for (; lanes && count < KW_GAP_ROWS; count++) {
            const int lane = kw_pop_bit(&lanes);
            const int64_t place = kw_leader_lap(leaders[lane]) * KW_LEADERS + lane;
            rows[count] =
                (int32_t)kw_sketch_row(screen->sketch, screen->kept_positions.first + place);
        }
        if (in_place)
            worst = fmax(worst, kw_exact_worst(screen->exact, query, rows, count));
        else
            kw_exact_rerank(screen->exact, query, rows, count);
        screen->reranked += count;
    }
    /* The screen will find them again. */
    kw_best_open(heap, in_place ? fmin(worst, heap.keys[0]) : heap.keys[0]);
}

static int64_t wanted_by(const kw_search_job *job) {
    return job->k + (job->skip != KW_SKIP_NONE);
}

int64_t kw_scout_reach(const kw_screen *screen, int64_t positions) {
    const kw_search_job *job = screen->exact->results->job;
    if (!job->opens || job->mask || screen->sketch->book.fold != KW_FOLD_PRODUCT ||
        wanted_by(job) > MOST_WANTED)
        return 0;
    return kw_min(job->k * KW_SCOUTED_POINTS, positions) / KW_LEADERS * KW_LEADERS;
}

int64_t kw_scout_party(const kw_screen *screen, int64_t reach) {
    const int64_t fitting = screen->kept_count / reach;
    return fitting < KW_TILE_ROWS ? fitting : fitting / KW_TILE_ROWS * KW_TILE_ROWS;
}

void kw_scout(kw_screen *screen, kw_range queries, kw_range positions) {
    const kw_search_job *job = screen->exact->results->job;
    screen->kept_queries = queries;
    screen->kept_positions = positions;
    for (int64_t slot = 0; slot < queries.count; slot++) {
        const int32_t query = screen->active[slot] = (int32_t)(queries.first + slot);
        screen->tests[slot] =
            (kw_test){.gain = screen->codes[screen->sketch->form].terms[query].step,
                      .tilt = job->metric == KW_DOT ? 0 : -1};
    }
    for (int64_t i = 0; i < queries.count * KW_LEADERS; i++)
        screen->leaders[i] = -INFINITY; /* of lap 0 */
    kw_nest nest = screen->nest;
    nest.finish = note_leaders;
    kw_nest_run(&nest, screen, (kw_range){0, queries.count}, positions, screen->scratch);
    for (int64_t slot = 0; slot < queries.count; slot++)
        bound_by_leaders(screen, screen->active[slot], wanted_by(job));
}
