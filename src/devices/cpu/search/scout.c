#include "devices/cpu/search/scout.h"

#include "base/bits.h"

enum {
    MOST_WANTED = KW_LEADERS / 2 /* past this, too many of the best share a lane */
};

static void note_leaders(void *operation, kw_range rows, kw_range columns, const char *sums) {
    const kw_screen *screen = operation;
    const int64_t place = columns.first - screen->block.first;
    screen->sketch->book.isa->codes->lead(
        sums, rows.count, screen->tests + rows.first, &screen->sketch->terms, columns.first,
        (int32_t)(place / KW_LEADERS),
        screen->leaders + rows.first * KW_LEADERS + place % KW_LEADERS);
}

static void bound_by_leaders(kw_screen *screen, int32_t query, int64_t wanted) {
    const float *leaders = screen->leaders + (int64_t)query * KW_LEADERS;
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
            rows[count] = (int32_t)kw_sketch_row(screen->sketch, screen->block.first + place);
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

int64_t kw_scout(kw_screen *screen, kw_range positions) {
    const kw_search_job *job = screen->exact->results->job;
    const kw_sketch *sketch = screen->sketch;
    const int64_t wanted = job->k + (job->skip != KW_SKIP_NONE);
    const int64_t laps =
        kw_min(kw_min(job->k * KW_SCOUTED_POINTS, positions.count) / KW_LEADERS, KW_MOST_LAPS);
    if (!job->opens || job->mask || sketch->book.fold != KW_FOLD_PRODUCT || laps == 0 ||
        wanted > MOST_WANTED)
        return 0;

    const int64_t queries = screen->exact->results->queries.count;
    for (int32_t query = 0; query < queries; query++) {
        screen->active[query] = query;
        screen->tests[query] = (kw_test){.gain = screen->codes[sketch->form].terms[query].step,
                                         .tilt = job->metric == KW_DOT ? 0 : -1};
    }
    for (int64_t i = 0; i < queries * KW_LEADERS; i++)
        screen->leaders[i] = -INFINITY; /* of lap 0 */
    kw_nest nest = screen->nest;
    nest.finish = note_leaders;
    screen->block = (kw_range){positions.first, laps * KW_LEADERS};
    kw_nest_run(&nest, screen, (kw_range){0, queries}, screen->block, screen->scratch);
    for (int32_t query = 0; query < queries; query++)
        bound_by_leaders(screen, query, wanted);
    return screen->block.count;
}
