#include "ops/search/sweep.h"

#include <inttypes.h>
#include <math.h>

#include "ops/search/formula.h"
#include "runtime/options.h"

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

/* `source` is the part's points, or a copy of them. */
static kw_status search_part(const kw_sweep *sweep, kw_search_job job, const kw_part *part,
                             const kw_view *source, kw_error *error) {
    kw_device *device = sweep->index->context->device;
    kw_buffer points = {0};
    kw_buffer mask = {0};
    kw_status status = kw_progress_check(device->host.progress, error);
    if (!status) status = kw_stage_input(device, source, KW_ADJACENT_COLUMNS, &points, error);
    if (!status && sweep->options.mask) {
        const kw_view slice =
            kw_view_slice(&sweep->options.mask->buffer.view, part->first, points.view.shape[0]);
        status = kw_stage_input(device, &slice, KW_DENSE, &mask, error);
    }
    if (!status) {
        job.base = kw_view_matrix(&points.view);
        job.sketch = part->sketch;
        job.mask = (const uint8_t *)mask.view.data;
        job.first_index = part->first;
        const kw_formula *formula = sweep->index->formula;
        status = formula ? kw_formula_search(sweep->index->context, formula, &job, error)
                         : device->table->search->search(device, &job, error);
    }
    kw_buffer_destroy(device, &mask);
    kw_buffer_destroy(device, &points);
    return status;
}

/* Answers `queries`, which are numbered from `first`. */
static kw_status answer(const kw_sweep *sweep, kw_search_job job, const kw_view *queries,
                        int64_t first, kw_error *error) {
    if (queries->shape[0] == 0) return KW_OK;
    const kw_index *index = sweep->index;
    kw_device *device = index->context->device;
    kw_buffer staged;
    kw_status status = kw_stage_input(device, queries, KW_ADJACENT_COLUMNS, &staged, error);
    job.queries = kw_view_matrix(&staged.view);
    job.first_query = first;
    if (job.k > 0) {
        job.distances += first * job.k;
        job.indices += first * job.k;
    }
    for (int64_t i = 0; i < index->part_count && !status; i++) {
        job.opens = i == 0;
        job.closes = i == index->part_count - 1;
        const kw_view *points = &index->parts[i].points.view;
        if (points == queries) points = &staged.view; /* a self-search stages them once */
        status = search_part(sweep, job, &index->parts[i], points, error);
    }
    kw_buffer_destroy(device, &staged);
    return status;
}

static void explain(const kw_sweep *sweep, const kw_search_tally *tally, int64_t pairs) {
    const kw_index *index = sweep->index;
    kw_context *context = index->context;
    if (!tally->screen) {
        kw_context_set_explanation(
            context, "search on %s: %" PRId64 " pairs %s", context->device->name, pairs,
            index->method == KW_METHOD_REFERENCE ? "by the reference" : "in plain f64 tiles");
        return;
    }
    kw_context_set_explanation(context,
                               "search on %s: %s screen on %" PRId64 " of %" PRId64
                               " columns; of %" PRId64 " pairs, %" PRId64 " re-ranked and %" PRId64
                               " in plain f64 tiles",
                               context->device->name, tally->screen, tally->components,
                               index->columns, pairs, tally->reranked, tally->plain);
}

kw_status kw_sweep_run(const kw_sweep *sweep, const kw_search_job *goal, kw_error *error) {
    const kw_index *index = sweep->index;
    if (index->count != sweep->point_count && (sweep->options.mask || !sweep->queries))
        return kw_fail(error, KW_INVALID,
                       "another thread grew the index from %" PRId64 " to %" PRId64
                       " points, so the mask or the results no longer fit",
                       sweep->point_count, (int64_t)index->count);
    kw_search_tally tally = {0};
    kw_search_job job = *goal;
    job.metric = index->metric;
    job.method = index->method;
    job.tally = &tally;
    const int64_t pairs = kw_size_product(sweep->query_count, index->count);
    kw_progress_start(&index->context->progress, pairs);

    kw_status status = KW_OK;
    if (sweep->queries) {
        status = answer(sweep, job, &sweep->queries->buffer.view, 0, error);
    } else {
        job.skip = sweep->options.pairs_once ? KW_SKIP_SELF_AND_LOWER : KW_SKIP_SELF;
        for (int64_t i = 0; i < index->part_count && !status; i++)
            status = answer(sweep, job, &index->parts[i].points.view, index->parts[i].first, error);
    }
    explain(sweep, &tally, pairs);
    return status;
}
