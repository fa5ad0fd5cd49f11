/* What a device does for exact search. src/ops/search cuts the base into parts and hands them over
 * one at a time; the device folds each part into the running results. */
#ifndef KW_DEVICES_SEARCH_H
#define KW_DEVICES_SEARCH_H

#include "runtime/device.h"

/* A device's low-precision copy of one part, with which it rules pairs out. */
typedef struct kw_sketch kw_sketch;

/* Where a radius search puts what it finds: host memory, any order, any thread. */
typedef struct kw_match {
    int64_t query, index; /* in the caller's numbering */
    double key;
} kw_match;

typedef struct kw_match_sink {
    void (*add)(struct kw_match_sink *sink, const kw_match *matches, int64_t count);
} kw_match_sink;

/* Which pairs a search leaves out, by their numbers. */
typedef enum { KW_SKIP_NONE, KW_SKIP_SELF, KW_SKIP_SELF_AND_LOWER } kw_skip;

/* How a search went, for kw_context_explain. Devices add to the counts. */
typedef struct kw_search_tally {
    int64_t reranked;   /* pairs that passed a screen and were computed one by one */
    int64_t plain;      /* pairs computed in plain tiles */
    const char *screen; /* the screen's name, a literal; left alone if none ran */
    int64_t components; /* the columns that its tiles worked on */
} kw_search_tally;

/* All addresses are the device's, except `matches` and `tally`. Pairs rank by key, then by index
 * (devices/common/metric.h). */
typedef struct kw_search_job {
    kw_metric metric;
    kw_method method;
    kw_matrix queries; /* at least one row */
    kw_matrix base;    /* one part: up to kw_part_rows or kw_large_part_rows, and perhaps none */
    const kw_sketch *sketch; /* the part's; if NULL, the device makes its own where that pays */
    const uint8_t *mask;     /* one for each row of the part, or NULL */
    int64_t first_query, first_index; /* the caller's numbers for row 0 of each matrix */
    kw_skip skip;
    double bound; /* the greatest key wanted; never NaN */

    /* The k nearest: dense (queries.rows, k). The job that `opens` them finds them unset, and the
     * job that `closes` them leaves them as the caller gets them. In between, their layout is the
     * device's own. */
    int64_t k;
    double *distances;
    int64_t *indices;
    bool opens, closes;

    kw_match_sink *matches; /* not NULL: a radius search, with k = 0 */
    const double *bounds;   /* a radius search's for each query, in place of `bound`; or NULL */
    kw_search_tally *tally;

    /* Where parts are many and small: the rows of them all, and a place that starts as NULL, in
     * which the device may leave a sketch for the next part, no larger, to reuse. Else 0 and NULL.
     */
    int64_t all_rows;
    kw_sketch **memo;
} kw_search_job;

/* A part's sketch, at up to two bytes a column and 32 a point, fits 128 MiB. That leaves as much
 * again for the device's working memory, and keeps row numbers under 2^22. */
static inline int64_t kw_part_rows(int64_t columns) {
    return kw_max(1, 64 * KW_MIB / kw_size_sum(columns, 16));
}

/* Row numbers stay under 2^24 in these; and in few dimensions, for the boxes, under 2^22. */
static inline int64_t kw_large_part_rows(int64_t columns) {
    return kw_min(32 * kw_part_rows(columns), (columns > 32 ? 4 : 1) * kw_part_rows(1));
}

/* An index keeps a sketch only if it takes no more than this for each point. */
static inline int64_t kw_sketch_allowance(const kw_matrix *base) {
    return base->columns * kw_type_size(base->type) + 32;
}

typedef struct kw_search_table {
    /* Sketches a part that an index will search often, or leaves `*sketch` NULL. */
    kw_status (*sketch)(kw_device *device, const kw_matrix *base, kw_metric metric,
                        kw_sketch **sketch, kw_error *error);
    /* Accepts NULL. Like `release`, it may be called beside a running task. */
    void (*discard)(kw_device *device, kw_sketch *sketch);
    /* Advances the progress by queries.rows * base.rows in all. */
    kw_status (*search)(kw_device *device, const kw_search_job *job, kw_error *error);
    /* Each part costs it a wait, so points that it already holds come in large parts. */
    bool likes_large_parts;
} kw_search_table;

#endif
