#include "ops/search/sweep.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "ops/search/formula.h"
#include "runtime/options.h"
#include "runtime/streamer.h"

static const kw_search_options default_options = {
    .size = sizeof default_options, .max_distance = NAN, .limit = INT64_MAX};

void kw_search_options_init(kw_search_options *options, int64_t size) {
    kw_options_init(options, size, &default_options);
}

static kw_status check_queries(const kw_index *index, const kw_array *queries, kw_error *error) {
    if (kw_check_points(index->context, queries, "queries", error)) return KW_INVALID;
    const int64_t columns = queries->buffer.view.shape[1];
    if (columns == index->columns) return KW_OK;
    return kw_fail(error, KW_INVALID,
                   "the queries have %" PRId64 " columns, but the base has %" PRId64, columns,
                   index->columns);
}

static kw_status check_mask(const kw_sweep *sweep, kw_error *error) {
    const kw_array *mask = sweep->options.mask;
    if (kw_array_check_input(sweep->index->context, mask, "mask", error)) return KW_INVALID;
    const kw_view *view = &mask->buffer.view;
    if (view->type == KW_U8 && view->rank == 1 && view->shape[0] == sweep->point_count)
        return KW_OK;
    return kw_fail(error, KW_INVALID,
                   "mask is %s, but must be u8 (%" PRId64 "), one for each point",
                   kw_form_of(view).text, sweep->point_count);
}

kw_status kw_sweep_init(kw_sweep *sweep, kw_index *index, const kw_array *queries,
                        const kw_search_options *options, kw_error *error) {
    *sweep = (kw_sweep){index, queries, default_options, .point_count = index->count};
    if (kw_options_read(&sweep->options, options, "kw_search_options", error)) return KW_INVALID;
    if (queries && check_queries(index, queries, error)) return KW_INVALID;
    if (sweep->options.mask && check_mask(sweep, error)) return KW_INVALID;
    sweep->query_count = queries ? queries->buffer.view.shape[0] : sweep->point_count;
    return KW_OK;
}

void kw_sweep_use(kw_task *task, const kw_sweep *sweep) {
    kw_index_use(task, sweep->index);
    if (sweep->queries) kw_task_use(task, kw_array_resource(sweep->queries), KW_READS);
    if (sweep->options.mask) kw_task_use(task, kw_array_resource(sweep->options.mask), KW_READS);
}

/* Even blocks of up to `most` rows. */
static int64_t even_rows(int64_t rows, int64_t most) {
    return kw_max(1, kw_ceil_div(rows, kw_max(1, kw_ceil_div(rows, kw_max(1, most)))));
}

/* The rest of the room is left to the device's working memory. */
static int64_t points_per_block(const kw_index *index, const kw_view *points) {
    const kw_device *device = index->context->device;
    const kw_view point = kw_view_slice(points, 0, 1);
    const int64_t sketch = index->method == KW_METHOD_AUTO ? 2 * index->columns : 0;
    const int64_t staged = kw_stream_weight(device, &point, KW_ADJACENT_COLUMNS);
    int64_t most = kw_part_rows(index->columns);
    if (device->table->search->likes_large_parts) {
        /* The bound on memory has room for one copy of the points: their padded codes, their boxes,
         * or else the staged block. Beside that, boxes of f64 need a smaller one. */
        if (staged == 0 && 2 * kw_round_up(index->columns, 8) <= kw_view_bytes(&point))
            most = kw_large_part_rows(index->columns);
        if (staged > 0 && points->type == KW_F64) most = kw_part_rows(2 * index->columns);
    }
    return even_rows(points->shape[0], kw_min(most, kw_stream_room(device) / 4 * 3 /
                                                        kw_size_sum(staged, sketch + 32)));
}

/* `source` is the part's points, or a copy of them. A part with a sketch is one block. */
static kw_status search_part(const kw_sweep *sweep, kw_search_job job, const kw_part *part,
                             const kw_view *source, kw_error *error) {
    const kw_index *index = sweep->index;
    kw_device *device = index->context->device;
    const kw_array *mask = sweep->options.mask;
    kw_lane lanes[] = {{*source, .layout = KW_ADJACENT_COLUMNS}, {.layout = KW_DENSE}};
    if (mask) lanes[1].whole = kw_view_slice(&mask->buffer.view, part->first, source->shape[0]);
    lanes[0].whole.mapped &= !part->sketch; /* few of its pages are read */
    kw_streamer streamer =
        kw_streamer_by_rows(device, lanes, mask ? 2 : 1,
                            part->sketch ? source->shape[0] : points_per_block(index, source));
    const bool closes = job.closes;
    job.sketch = part->sketch;
    job.first_index += part->first;
    kw_sketch *memo = NULL;
    if (streamer.blocks > 1 && streamer.rows < kw_part_rows(index->columns) / 4) {
        job.all_rows = source->shape[0];
        job.memo = &memo;
    }
    kw_status status = KW_OK;
    for (int64_t block = 0; block < streamer.blocks && !status; block++) {
        if ((status = kw_streamer_take(&streamer, block, error))) break;
        job.base = kw_view_matrix(&lanes[0].ready);
        job.mask = (const uint8_t *)lanes[1].ready.data;
        job.closes = closes && block == streamer.blocks - 1;
        status = index->formula ? kw_formula_search(index->context, index->formula, &job, error)
                                : device->table->search->search(device, &job, error);
        job.first_index += job.base.rows;
        job.opens = false;
    }
    device->table->search->discard(device, memo);
    kw_streamer_close(&streamer);
    return status;
}

static kw_place place_of_results(const kw_sweep *sweep) {
    return sweep->index->formula ? KW_ON_HOST : KW_ON_DEVICE;
}

/* `results` are those of the queries in hand, or NULL. */
static kw_status answer_block(const kw_sweep *sweep, kw_search_job job, const kw_lane *queries,
                              const kw_view *results, kw_error *error) {
    const kw_index *index = sweep->index;
    kw_device *device = index->context->device;
    kw_buffer staged[KW_RESULTS] = {0};
    kw_status status = KW_OK;
    for (int i = 0; results && i < KW_RESULTS && !status; i++)
        status = kw_stage_output(device, place_of_results(sweep), &results[i], &staged[i], error);
    job.queries = kw_view_matrix(&queries->ready);
    job.distances = (double *)staged[KW_DISTANCES].view.data;
    job.indices = (int64_t *)staged[KW_NEIGHBOURS].view.data;
    for (int64_t i = 0; i < index->part_count && !status; i++) {
        job.opens = i == 0;
        job.closes = i == index->part_count - 1;
        const kw_view *points = &index->parts[i].points.view;
        if (points->data == queries->block.data && kw_views_are_alike(points, &queries->block))
            points = &queries->ready; /* a self-search stages them once */
        status = search_part(sweep, job, &index->parts[i], points, error);
    }
    for (int i = 0; results && i < KW_RESULTS; i++) {
        if (!status) status = kw_stage_deliver(device, &results[i], &staged[i], error);
        kw_buffer_destroy(device, &staged[i]);
        kw_stream_let_go(device, &results[i]);
    }
    return status;
}

/* The base is read again for each block of queries, so these get a quarter of the room. */
static int64_t queries_per_block(const kw_sweep *sweep, const kw_view *queries,
                                 const kw_view *results) {
    const kw_device *device = sweep->index->context->device;
    const kw_view query = kw_view_slice(queries, 0, 1);
    int64_t bytes = kw_stream_weight(device, &query, KW_ADJACENT_COLUMNS);
    for (int i = 0; results && i < KW_RESULTS; i++) {
        const kw_view result = kw_view_slice(&results[i], 0, 1);
        bytes = kw_size_sum(bytes, kw_stream_weight(device, &result, KW_DENSE));
    }
    return even_rows(queries->shape[0], bytes ? kw_stream_room(device) / 4 / bytes : INT64_MAX);
}

kw_status kw_sweep_answer(const kw_sweep *sweep, kw_search_job job, const kw_view *queries,
                          const kw_view *results, kw_error *error) {
    if (queries->shape[0] == 0) return KW_OK;
    kw_lane lane = {*queries, .layout = KW_ADJACENT_COLUMNS};
    kw_streamer streamer = kw_streamer_by_rows(sweep->index->context->device, &lane, 1,
                                               queries_per_block(sweep, queries, results));
    kw_status status = KW_OK;
    for (int64_t block = 0; block < streamer.blocks && !status; block++) {
        if ((status = kw_streamer_take(&streamer, block, error))) break;
        kw_view own[KW_RESULTS];
        for (int i = 0; results && i < KW_RESULTS; i++)
            own[i] = kw_view_slice(&results[i], block * streamer.rows, lane.block.shape[0]);
        status = answer_block(sweep, job, &lane, results ? own : NULL, error);
        job.first_query += streamer.rows;
    }
    kw_streamer_close(&streamer);
    return status;
}

enum { PAIRS, COLUMNS, COMPONENTS, RERANKED, PLAIN }; /* among a search's facts */

static void explain_unscreened(const kw_facts *facts, const kw_device *device,
                               char text[KW_MESSAGE_SIZE]) {
    (void)snprintf(text, KW_MESSAGE_SIZE, "search on %s: %" PRId64 " pairs %s", device->name,
                   facts->numbers[PAIRS], facts->word);
}

static void explain_screened(const kw_facts *facts, const kw_device *device,
                             char text[KW_MESSAGE_SIZE]) {
    const int64_t *count = facts->numbers;
    (void)snprintf(text, KW_MESSAGE_SIZE,
                   "search on %s: %s screen on %" PRId64 " of %" PRId64 " columns; of %" PRId64
                   " pairs, %" PRId64 " re-ranked and %" PRId64 " in plain f64 tiles",
                   device->name, facts->word, count[COMPONENTS], count[COLUMNS], count[PAIRS],
                   count[RERANKED], count[PLAIN]);
}

void kw_sweep_explain(const kw_sweep *sweep, const kw_search_tally *tally) {
    const kw_index *index = sweep->index;
    const char *way =
        index->method == KW_METHOD_REFERENCE ? "by the reference" : "in plain f64 tiles";
    kw_context_set_facts(index->context,
                         &(kw_facts){tally->screen ? explain_screened : explain_unscreened,
                                     tally->screen ? tally->screen : way,
                                     {[PAIRS] = index->context->progress.total,
                                      [COLUMNS] = index->columns,
                                      [COMPONENTS] = tally->components,
                                      [RERANKED] = tally->reranked,
                                      [PLAIN] = tally->plain}});
}

kw_status kw_sweep_begin(const kw_sweep *sweep, int64_t queries, kw_search_job *job,
                         kw_search_tally *tally, kw_error *error) {
    const kw_index *index = sweep->index;
    if (index->count != sweep->point_count && (sweep->options.mask || !sweep->queries))
        return kw_fail(error, KW_INVALID,
                       "another thread grew the index from %" PRId64 " to %" PRId64
                       " points, so the mask or the results no longer fit",
                       sweep->point_count, (int64_t)index->count);
    job->metric = index->metric;
    job->method = index->method;
    job->tally = tally;
    if (!sweep->queries)
        job->skip = sweep->options.pairs_once ? KW_SKIP_SELF_AND_LOWER : KW_SKIP_SELF;
    kw_progress_start(&index->context->progress, kw_size_product(queries, index->count));
    return KW_OK;
}

kw_status kw_sweep_run(const kw_sweep *sweep, const kw_search_job *goal, const kw_view *results,
                       kw_error *error) {
    const kw_index *index = sweep->index;
    kw_search_tally tally = {0};
    kw_search_job job = *goal;
    if (kw_sweep_begin(sweep, sweep->query_count, &job, &tally, error)) return error->status;
    kw_status status = KW_OK;
    if (sweep->queries)
        status = kw_sweep_answer(sweep, job, &sweep->queries->buffer.view, results, error);
    for (int64_t i = 0; !sweep->queries && i < index->part_count && !status; i++) {
        const kw_view *points = &index->parts[i].points.view;
        job.first_query = index->parts[i].first;
        kw_view own[KW_RESULTS];
        for (int r = 0; results && r < KW_RESULTS; r++)
            own[r] = kw_view_slice(&results[r], job.first_query, points->shape[0]);
        status = kw_sweep_answer(sweep, job, points, results ? own : NULL, error);
    }
    kw_sweep_explain(sweep, &tally);
    return status;
}
