/* The k nearest neighbours. */
#include <inttypes.h>

#include "devices/common/metric.h"
#include "ops/search/sharded.h"

typedef struct nearest_task {
    kw_task task;
    kw_sweep sweep;
    int64_t k;
    const kw_view *distances, *indices;
} nearest_task;

static kw_status run(kw_task *task, kw_device *device, kw_error *error) {
    (void)device;
    const nearest_task *self = (nearest_task *)task;
    const kw_index *index = self->sweep.index;
    const double cap = self->sweep.options.max_distance;
    const kw_search_job goal = {.bound = isnan(cap) ? INFINITY : kw_metric_flip(index->metric, cap),
                                .k = self->k};
    const kw_view results[KW_RESULTS] = {*self->distances, *self->indices};
    return (kw_context_peers(index->context) ? kw_sweep_shards : kw_sweep_run)(&self->sweep, &goal,
                                                                               results, error);
}

static kw_status check_result(const kw_sweep *sweep, int64_t k, kw_type type,
                              const kw_array *result, const char *name, const kw_array *other,
                              kw_error *error) {
    const kw_view like = kw_view_dense(NULL, type, 2, (int64_t[]){sweep->query_count, k});
    if (kw_array_check_output(sweep->index->context, result, name, &like, error)) return KW_INVALID;
    const kw_array *others[] = {other, sweep->queries, sweep->options.mask, sweep->index->borrowed};
    for (int i = 0; i < KW_COUNT_OF(others); i++)
        if (others[i] && kw_views_overlap(&result->buffer.view, &others[i]->buffer.view))
            return kw_fail(error, KW_INVALID, "%s overlaps another array of this search", name);
    return KW_OK;
}

/* Whether the search takes little more time than waking the queue's thread. */
static bool is_quick(const kw_sweep *sweep, int64_t k) {
    enum { QUICK_WORK = 1 << 21, PAIR_WORK = 8, RESULT_WORK = 8 }; /* in column steps, and pairs */
    const kw_index *index = sweep->index;
    if (index->formula || kw_device_has_own_memory(index->context->device)) return false;
    const int64_t each = kw_size_sum(sweep->point_count, kw_size_product(k, RESULT_WORK));
    return kw_size_product(kw_size_product(sweep->query_count, each), index->columns + PAIR_WORK) <=
           QUICK_WORK;
}

static kw_status submit(kw_index *index, const kw_array *queries, int64_t k,
                        const kw_search_options *options, kw_array *distances, kw_array *indices,
                        kw_error *error) {
    if (k < 1) return kw_fail(error, KW_INVALID, "k is %" PRId64 ", but must be at least 1", k);
    kw_sweep sweep;
    if (kw_sweep_init(&sweep, index, queries, options, error)) return KW_INVALID;
    if (sweep.options.pairs_once || sweep.options.limit != INT64_MAX)
        return kw_fail(error, KW_INVALID, "limit and pairs_once are for radius searches only");
    if (check_result(&sweep, k, KW_F64, distances, "distances", NULL, error) ||
        check_result(&sweep, k, KW_I64, indices, "indices", distances, error))
        return KW_INVALID;

    kw_context *context = index->context;
    nearest_task *search =
        kw_task_create(&context->memory, sizeof *search, run, KW_SWEEP_USES + 2, error);
    if (!search) return KW_NO_MEMORY;
    search->sweep = sweep;
    search->k = k;
    search->distances = &distances->buffer.view;
    search->indices = &indices->buffer.view;
    kw_sweep_use(&search->task, &sweep);
    kw_task_use(&search->task, &distances->resource, KW_OVERWRITES);
    kw_task_use(&search->task, &indices->resource, KW_OVERWRITES);
    if (is_quick(&sweep, k))
        kw_free(kw_queue_submit_quick(&context->queue, &search->task));
    else
        kw_queue_submit(&context->queue, &search->task);
    return KW_OK;
}

kw_status kw_index_search(kw_index *index, const kw_array *queries, int64_t k,
                          const kw_search_options *options, kw_array *distances,
                          kw_array *indices) {
    if (!index) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(index->context, &error);
    if (!status) status = submit(index, queries, k, options, distances, indices, &error);
    return kw_context_conclude(index->context, status, &error);
}

kw_status kw_knn(kw_context *context, const kw_array *base, const kw_array *queries, int64_t k,
                 const kw_index_options *index_options, const kw_search_options *search_options,
                 kw_array *distances, kw_array *indices) {
    if (!context) return KW_INVALID;
    kw_error error;
    kw_index *index = NULL;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = kw_index_borrow(context, base, index_options, &index, &error);
    if (!status) status = submit(index, queries, k, search_options, distances, indices, &error);
    if (index) kw_resource_release(&index->resource);
    return kw_context_conclude(context, status, &error);
}
