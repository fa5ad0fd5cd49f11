#include "devices/cpu/kmeans/plain.h"

#include "devices/cpu/search/reference.h"
#include "devices/cpu/search/walk.h"

enum { KEPT = 2 /* the nearest centre, and the next, for its bound */ };

void kw_plain_init(kw_plain *plain, const kw_clustering *clustering, kw_arena *arena) {
    const int64_t points = clustering->block_points;
    const kw_kmeans_job *job = clustering->job;
    plain->clustering = clustering;
    plain->results.heaps =
        (kw_heap){NULL, kw_arena_take(arena, KEPT * points, sizeof(int64_t)), KEPT};
    plain->results.heaps.keys = kw_arena_take(arena, KEPT * points, sizeof(double));
    plain->queries = kw_arena_take(arena, points, sizeof *plain->queries);
    if (clustering->climbs) {
        const kw_matrix centres = {.rows = job->k, .columns = clustering->d, .type = KW_F64};
        kw_ladders_init(&plain->ladders, clustering->cpu->isa, job->metric, &job->points.rows,
                        &centres, KEPT, points, arena);
        return;
    }
    kw_matrix copies = job->points.rows;
    copies.pitch = copies.columns * kw_type_size(copies.type);
    copies.data = plain->copies = kw_arena_take(arena, points, copies.pitch);
    plain->job =
        (kw_search_job){.metric = job->metric, .queries = copies, .base.columns = copies.columns};
    plain->results.job = &plain->job;
    plain->centres = kw_arena_take(arena, KW_BLOCK_ROWS, sizeof *plain->centres);
    kw_exact_init(&plain->exact, clustering->cpu->isa, &plain->results, points, arena);
    for (int32_t i = 0; arena->base && i < points; i++)
        plain->queries[i] = i;
}

void kw_plain_begin(kw_plain *plain, const kw_matrix *centres) {
    plain->job.base = *centres;
    if (plain->clustering->climbs) kw_ladders_begin(&plain->ladders, centres);
}

const int64_t *kw_plain_label(kw_plain *plain, kw_range rows) {
    for (int32_t i = 0; i < rows.count; i++)
        plain->queries[i] = (int32_t)rows.first + i;
    const kw_heap nearest = {plain->results.heaps.keys, plain->results.heaps.indices, 1};
    kw_ladders_run(&plain->ladders, plain->queries, rows.count, INFINITY, nearest);
    return nearest.indices;
}

/* Undoes kw_gap_of_key. */
static double key_of_gap(kw_metric metric, double gap) {
    return metric == KW_EUCLIDEAN ? sqrt(gap) : metric == KW_COSINE ? gap / 2 : gap;
}

/* The search looks only as far as can matter: to the leader, and half as far again for a bound. */
static void take_up(kw_plain *plain, const kw_visit *visit) {
    const kw_clustering *self = plain->clustering;
    const int64_t query = plain->results.queries.count++;
    if (self->climbs) {
        plain->queries[query] = (int32_t)visit->row;
        return;
    }
    const int64_t bytes = plain->job.queries.pitch;
    memcpy(plain->copies + query * bytes, kw_matrix_row(&self->job->points.rows, visit->row),
           (size_t)bytes);
    const double reach = kw_beyond(&self->ruler, visit->span.high * (visit->leader < 0 ? 1 : 1.5)) /
                         self->ruler.scale;
    kw_best_open(kw_heap_at(plain->results.heaps, query),
                 key_of_gap(plain->job.metric, reach * reach));
}

static void search(kw_plain *plain) {
    const kw_clustering *self = plain->clustering;
    const int64_t k = plain->job.base.rows;
    if (self->climbs) {
        kw_ladders_run(&plain->ladders, plain->queries, plain->results.queries.count, INFINITY,
                       plain->results.heaps);
        return;
    }
    if (self->tree) {
        for (int64_t query = 0; query < plain->results.queries.count; query++)
            kw_walk(self->cpu->isa, self->tree, &plain->results, query);
        return;
    }
    kw_exact_begin(&plain->exact);
    for (int64_t first = 0; first < k; first += KW_BLOCK_ROWS) {
        if (kw_progress_cancelled(self->cpu->device.host.progress)) return;
        const int64_t count = kw_min(KW_BLOCK_ROWS, k - first);
        for (int64_t j = 0; j < count; j++)
            plain->centres[j] = (int32_t)(first + j);
        if (self->job->method == KW_METHOD_REFERENCE)
            kw_reference_search(&plain->results, plain->centres, count);
        else
            kw_exact_run(&plain->exact, plain->queries, plain->results.queries.count,
                         plain->centres, count);
    }
}

int64_t kw_plain_settle(kw_plain *plain, kw_visit *visits, int64_t count) {
    const kw_clustering *self = plain->clustering;
    plain->results.queries = (kw_range){0, 0};
    for (int64_t i = 0; i < count; i++)
        if (visits[i].unsettled) take_up(plain, &visits[i]);
    if (plain->results.queries.count > 0) search(plain);

    const kw_metric metric = self->job->metric;
    const int best = self->climbs ? 0 : 1; /* a search's list has the worse first */
    for (int64_t i = 0, query = 0; i < count; i++) {
        if (!visits[i].unsettled) continue;
        const kw_heap heap = kw_heap_at(plain->results.heaps, query++);
        if (heap.indices[best] < 0) continue;
        visits[i].leader = heap.indices[best];
        visits[i].gap = NAN;
        visits[i].span = kw_span_of_gap(&self->ruler, kw_gap_of_key(metric, heap.keys[best]));
        visits[i].others =
            kw_span_of_gap(&self->ruler, kw_gap_of_key(metric, heap.keys[!best])).low;
    }
    return plain->results.queries.count;
}
