/* One thread's results for a block of queries, which it numbers from 0. */
#ifndef KW_DEVICES_CPU_SEARCH_RESULTS_H
#define KW_DEVICES_CPU_SEARCH_RESULTS_H

#include "base/memory.h"
#include "devices/cpu/nest.h"
#include "devices/cpu/search/best.h"
#include "devices/search.h"

/* All the memory of a job, with its sketch: 256 MiB, less a radius search's matches. */
enum { KW_SEARCH_JOB_BYTES = 216 << 20 };

/* Entries that wait to be merged into long lists. Meanwhile the bounds are merely looser. */
typedef struct kw_backlog {
    int64_t capacity;              /* for each query; 0 if the lists are short */
    kw_neighbour *entries, *spare; /* (queries, capacity) and (capacity) */
    int32_t *counts;
} kw_backlog;

enum { KW_MOST_BACKLOG = 1 << 18 };

static inline kw_backlog kw_backlog_take(kw_arena *arena, int64_t queries, int64_t capacity) {
    if (capacity == 0) return (kw_backlog){0};
    kw_backlog backlog = {.capacity = capacity};
    backlog.entries = kw_arena_take(arena, queries * capacity, sizeof(kw_neighbour));
    backlog.spare = kw_arena_take(arena, capacity, sizeof(kw_neighbour));
    backlog.counts = kw_arena_take(arena, queries, sizeof *backlog.counts);
    if (arena->base) memset(backlog.counts, 0, (size_t)queries * sizeof *backlog.counts);
    return backlog;
}

typedef struct kw_results {
    const kw_search_job *job;
    kw_range queries; /* rows of job->queries */
    kw_heap heaps;    /* query 0's; the others follow it */
    kw_backlog backlog;
    kw_match matches[128];
    int64_t match_count;
} kw_results;

static inline const char *kw_results_query(const kw_results *results, int64_t query) {
    return kw_matrix_row(&results->job->queries, results->queries.first + query);
}

/* Merges the query's backlog into its list. */
static inline void kw_results_settle(const kw_results *results, int64_t query) {
    const kw_backlog *backlog = &results->backlog;
    if (backlog->capacity == 0 || backlog->counts[query] == 0) return;
    kw_best_merge(kw_heap_at(results->heaps, query), backlog->entries + query * backlog->capacity,
                  backlog->spare, backlog->counts[query]);
    backlog->counts[query] = 0;
}

/* `index` is in the caller's numbering. */
static inline void kw_results_enter(const kw_results *results, int64_t query, double key,
                                    int64_t index) {
    const kw_heap heap = kw_heap_at(results->heaps, query);
    const kw_backlog *backlog = &results->backlog;
    if (!kw_precedes(key, index, heap.keys[0], heap.indices[0])) return;
    if (backlog->capacity == 0) {
        kw_best_insert(heap, key, index);
        return;
    }
    backlog->entries[query * backlog->capacity + backlog->counts[query]++] =
        (kw_neighbour){key, index};
    if (backlog->counts[query] == backlog->capacity) kw_results_settle(results, query);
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
        kw_results_enter(results, query, key, match.index);
    } else if (key <= kw_results_bound(results, query)) {
        results->matches[results->match_count++] = match;
        if (results->match_count == KW_COUNT_OF(results->matches)) kw_results_flush(results);
    }
}

#endif
