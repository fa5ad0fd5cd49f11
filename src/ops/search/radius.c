/* Every neighbour within a radius. One sweep counts the matches and keeps them if they are few.
 * Otherwise a second sweep writes them straight to the results, so memory stays bounded. */
#include <inttypes.h>

#include "devices/common/heap.h"
#include "ops/search/sweep.h"
#include "runtime/pool.h"

enum { MOST_KEPT = 1 << 20, QUERIES_PER_SORT = 256 };
enum { OFFSETS, DISTANCES, INDICES, RESULT_COUNT };

typedef struct collector {
    kw_match_sink sink;
    kw_mutex mutex;
    kw_memory *memory;
    kw_metric metric;
    int64_t query_count, total;
    /* Entry q + 1 counts query q's matches, then says where its next one goes. */
    int64_t *offsets;
    kw_match *kept; /* NULL once they have outgrown it */
    int64_t capacity, most_kept;
    double *keys; /* the results, once they exist */
    int64_t *indices;
} collector;

static void keep(collector *self, const kw_match *matches, int64_t count) {
    if (self->kept && self->total + count > self->capacity) {
        kw_error unused; /* without the memory, we sweep twice */
        self->capacity = 2 * (self->total + count);
        kw_match *larger =
            self->capacity <= self->most_kept
                ? kw_allocate(self->memory, self->capacity * KW_SIZE_OF(kw_match), &unused)
                : NULL;
        if (larger) memcpy(larger, self->kept, (size_t)self->total * sizeof *larger);
        kw_free(self->kept);
        self->kept = larger;
    }
    if (self->kept) memcpy(self->kept + self->total, matches, (size_t)count * sizeof *matches);
}

static void count_matches(kw_match_sink *sink, const kw_match *matches, int64_t count) {
    collector *self = (collector *)sink;
    kw_mutex_lock(&self->mutex);
    keep(self, matches, count);
    self->total += count;
    for (int64_t i = 0; i < count; i++)
        self->offsets[matches[i].query + 1]++;
    kw_mutex_unlock(&self->mutex);
}

static void place_matches(kw_match_sink *sink, const kw_match *matches, int64_t count) {
    collector *self = (collector *)sink;
    kw_mutex_lock(&self->mutex);
    for (int64_t i = 0; i < count; i++) {
        int64_t *next = &self->offsets[matches[i].query + 1];
        if (*next == self->total) continue; /* only if the caller changed the points under us */
        self->keys[*next] = matches[i].key;
        self->indices[(*next)++] = matches[i].index;
    }
    kw_mutex_unlock(&self->mutex);
}

static void sort_matches(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const collector *self = argument;
    const int64_t end = kw_min((item + 1) * QUERIES_PER_SORT, self->query_count);
    for (int64_t query = item * QUERIES_PER_SORT; query < end; query++) {
        const int64_t first = self->offsets[query];
        const kw_heap heap = {self->keys + first, self->indices + first,
                              self->offsets[query + 1] - first};
        kw_heap_close(heap, self->metric);
    }
}

typedef struct radius_task {
    kw_task task;
    kw_sweep sweep;
    double radius;
    kw_array *results[RESULT_COUNT];
    kw_buffer on_host[RESULT_COUNT];
} radius_task;

static kw_status create_result(radius_task *self, int which, int64_t count, kw_error *error) {
    kw_context *context = self->sweep.index->context;
    const kw_view like = kw_view_dense(NULL, which == DISTANCES ? KW_F64 : KW_I64, 1, &count);
    const kw_status status = kw_array_allocate(context, &like, &self->results[which], error);
    return status ? status
                  : kw_stage_output(context->device, KW_ON_HOST, &self->results[which]->buffer.view,
                                    &self->on_host[which], error);
}

static kw_status collect(radius_task *self, collector *found, kw_device *device, kw_error *error) {
    const kw_search_job goal = {.bound = kw_metric_flip(found->metric, self->radius),
                                .matches = &found->sink};
    kw_status status = create_result(self, OFFSETS, found->query_count + 1, error);
    if (status) return status;
    found->offsets = (int64_t *)self->on_host[OFFSETS].view.data;
    memset(found->offsets, 0, (size_t)(found->query_count + 1) * sizeof *found->offsets);
    if ((status = kw_sweep_run(&self->sweep, &goal, NULL, error))) return status;
    if (found->total > self->sweep.options.limit)
        return kw_fail(error, KW_LIMIT,
                       "the radius holds %" PRId64 " results, more than the limit of %" PRId64,
                       found->total, self->sweep.options.limit);

    if ((status = create_result(self, DISTANCES, found->total, error))) return status;
    if ((status = create_result(self, INDICES, found->total, error))) return status;
    found->keys = (double *)self->on_host[DISTANCES].view.data;
    found->indices = (int64_t *)self->on_host[INDICES].view.data;
    for (int64_t query = 0, first = 0; query < found->query_count; query++) {
        const int64_t count = found->offsets[query + 1];
        found->offsets[query + 1] = first;
        first += count;
    }
    found->sink.add = place_matches;
    if (found->kept)
        place_matches(&found->sink, found->kept, found->total);
    else if ((status = kw_sweep_run(&self->sweep, &goal, NULL, error)))
        return status;
    kw_pool_run(device->host.pool, kw_ceil_div(found->query_count, QUERIES_PER_SORT), sort_matches,
                found);
    return KW_OK;
}

static kw_status run(kw_task *task, kw_device *device, kw_error *error) {
    radius_task *self = (radius_task *)task;
    if (isnan(self->radius))
        return kw_fail(error, KW_INVALID, "radius is NaN, but must be a number");
    if (kw_context_peers(self->sweep.index->context))
        return kw_fail(error, KW_UNSUPPORTED, "ranks find the k nearest, but not all in a radius");
    collector found = {.sink = {count_matches},
                       .memory = device->host.memory,
                       .metric = self->sweep.index->metric,
                       .query_count = self->sweep.query_count,
                       .most_kept = kw_min(MOST_KEPT, kw_memory_spare(device->host.memory) / 16 /
                                                          KW_SIZE_OF(kw_match)),
                       .kept = kw_allocate(device->host.memory, 0, error)};
    kw_mutex_init(&found.mutex);
    kw_status status = collect(self, &found, device, error);
    kw_mutex_destroy(&found.mutex);
    kw_free(found.kept);
    for (int i = 0; i < RESULT_COUNT; i++) {
        if (!status)
            status =
                kw_stage_deliver(device, &self->results[i]->buffer.view, &self->on_host[i], error);
        kw_buffer_destroy(device, &self->on_host[i]);
    }
    if (!status && device->table->synchronize) status = device->table->synchronize(device, error);
    return status;
}

static kw_status search(kw_index *index, const kw_array *queries, double radius,
                        const kw_search_options *options, kw_array **const places[RESULT_COUNT],
                        kw_error *error) {
    kw_use uses[KW_SWEEP_USES];
    radius_task self = {.task = {.body = run, .uses = uses}, .radius = radius};
    if (!places[OFFSETS] || !places[DISTANCES] || !places[INDICES])
        return kw_fail(error, KW_INVALID, "a place for the results is NULL");
    if (kw_sweep_init(&self.sweep, index, queries, options, error)) return KW_INVALID;
    const kw_search_options *chosen = &self.sweep.options;
    if (!isnan(chosen->max_distance))
        return kw_fail(error, KW_INVALID, "max_distance is not for radius searches");
    if (chosen->limit < 0)
        return kw_fail(error, KW_INVALID, "limit is %" PRId64 ", but cannot be negative",
                       chosen->limit);
    if (chosen->pairs_once && queries)
        return kw_fail(error, KW_INVALID, "pairs_once is for a self-search, but there are queries");

    kw_sweep_use(&self.task, &self.sweep);
    const kw_status status = kw_queue_run(&index->context->queue, &self.task, error);
    for (int i = 0; i < RESULT_COUNT; i++) {
        if (!self.results[i]) continue;
        kw_context_retain(index->context);
        if (status)
            kw_array_destroy(self.results[i]);
        else
            *places[i] = self.results[i];
    }
    return status;
}

static void clear(kw_array **const places[RESULT_COUNT]) {
    for (int i = 0; i < RESULT_COUNT; i++)
        if (places[i]) *places[i] = NULL;
}

kw_status kw_index_radius(kw_index *index, const kw_array *queries, double radius,
                          const kw_search_options *options, kw_array **offsets,
                          kw_array **distances, kw_array **indices) {
    kw_array **const places[] = {offsets, distances, indices};
    clear(places);
    if (!index) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(index->context, &error);
    if (!status) status = search(index, queries, radius, options, places, &error);
    return kw_context_report(index->context, status, &error);
}

kw_status kw_radius(kw_context *context, const kw_array *base, const kw_array *queries,
                    double radius, const kw_index_options *index_options,
                    const kw_search_options *search_options, kw_array **offsets,
                    kw_array **distances, kw_array **indices) {
    kw_array **const places[] = {offsets, distances, indices};
    clear(places);
    if (!context) return KW_INVALID;
    kw_error error;
    kw_index *index = NULL;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = kw_index_borrow(context, base, index_options, &index, &error);
    if (!status) status = search(index, queries, radius, search_options, places, &error);
    if (index) kw_resource_release(&index->resource);
    return kw_context_report(context, status, &error);
}
