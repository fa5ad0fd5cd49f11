/* One thread's results for a block of queries, which it numbers from 0. */
#ifndef KW_DEVICES_CPU_SEARCH_RESULTS_H
#define KW_DEVICES_CPU_SEARCH_RESULTS_H

#include "devices/common/heap.h"
#include "devices/cpu/nest.h"
#include "devices/cpu/prefetch.h"
#include "devices/search.h"

typedef struct kw_results {
    const kw_search_job *job;
    kw_range queries; /* rows of job->queries */
    kw_heap heaps;    /* query 0's; the others follow it */
    kw_match matches[128];
    int64_t match_count;
} kw_results;

static inline const char *kw_results_query(const kw_results *results, int64_t query) {
    return kw_matrix_row(&results->job->queries, results->queries.first + query);
}

/* The heap `query` places after `first`. */
static inline kw_heap kw_heap_at(kw_heap first, int64_t query) {
    return (kw_heap){first.keys + query * first.size, first.indices + query * first.size,
                     first.size};
}

/* A short heap is kept sorted, worst first. Moving half of it along mispredicts one branch, where
 * sinking would mispredict one at most levels. */
static inline bool kw_best_is_sorted(kw_heap heap) {
    return heap.size <= 64;
}

/* Empties it, to take keys up to `bound`. */
static inline void kw_best_open(kw_heap heap, double bound) {
    for (int64_t i = 0; i < heap.size; i++) {
        heap.keys[i] = bound;
        heap.indices[i] = -1;
    }
}

static inline void kw_best_prefetch(kw_heap heap) {
    const int64_t bytes = kw_min(heap.size, 32) * KW_SIZE_OF(double);
    kw_prefetch((const char *)heap.keys, bytes);
    kw_prefetch((const char *)heap.indices, bytes);
}

static inline void kw_best_offer(kw_heap heap, double key, int64_t index) {
    if (!kw_precedes(key, index, heap.keys[0], heap.indices[0])) return;
    if (!kw_best_is_sorted(heap)) {
        kw_heap_sink(heap, 0, key, index);
        return;
    }
    int64_t next = 1;
    for (; next < heap.size && kw_precedes(key, index, heap.keys[next], heap.indices[next]);
         next++) {
        heap.keys[next - 1] = heap.keys[next];
        heap.indices[next - 1] = heap.indices[next];
    }
    heap.keys[next - 1] = key;
    heap.indices[next - 1] = index;
}

/* As kw_heap_close. */
static inline void kw_best_close(kw_heap heap, kw_metric metric) {
    if (!kw_best_is_sorted(heap)) {
        kw_heap_close(heap, metric);
        return;
    }
    for (int64_t low = 0, high = heap.size - 1; low < high; low++, high--) {
        const double key = heap.keys[low];
        const int64_t index = heap.indices[low];
        heap.keys[low] = heap.keys[high];
        heap.indices[low] = heap.indices[high];
        heap.keys[high] = key;
        heap.indices[high] = index;
    }
    for (int64_t i = 0; i < heap.size; i++)
        heap.keys[i] = kw_metric_flip(metric, heap.indices[i] < 0 ? INFINITY : heap.keys[i]);
}

/* The greatest key that the query may still take. */
static inline double kw_results_bound(const kw_results *results, int64_t query) {
    const kw_search_job *job = results->job;
    if (!job->matches) return kw_heap_at(results->heaps, query).keys[0];
    return job->bounds ? job->bounds[results->queries.first + query] : job->bound;
}

/* The greatest sum, negated for KW_DOT, that can give a key within the bound. Not for KW_COSINE. */
static inline double kw_sum_limit(kw_metric metric, double bound) {
    return metric == KW_EUCLIDEAN ? bound * bound * (1 + 0x1p-50) + 0x1p-1022 : bound;
}

/* Hands the matches held here to the job's sink. */
static inline void kw_results_flush(kw_results *results) {
    kw_match_sink *sink = results->job->matches;
    if (results->match_count > 0) sink->add(sink, results->matches, results->match_count);
    results->match_count = 0;
}

/* `row` is a row of the part that the mask allows. */
static inline void kw_results_offer(kw_results *results, int64_t query, int64_t row, double key) {
    const kw_search_job *job = results->job;
    const kw_match match = {job->first_query + results->queries.first + query,
                            job->first_index + row, key};
    if (job->skip == KW_SKIP_SELF && match.index == match.query) return;
    if (job->skip == KW_SKIP_SELF_AND_LOWER && match.index <= match.query) return;
    if (!job->matches) {
        kw_best_offer(kw_heap_at(results->heaps, query), key, match.index);
    } else if (key <= kw_results_bound(results, query)) {
        results->matches[results->match_count++] = match;
        if (results->match_count == KW_COUNT_OF(results->matches)) kw_results_flush(results);
    }
}

#endif
