/* Runs a search that is described by plain data, and compares answers. */
#ifndef KW_TESTS_SUPPORT_SEARCH_H
#define KW_TESTS_SUPPORT_SEARCH_H

#include "support/harness.h"

typedef struct search_case {
    const double *base, *queries; /* no queries: a self-search */
    int64_t n, m, d;
    kw_type base_type, query_type;
    kw_metric metric;
    int64_t k;           /* 0: a radius search */
    const double *bound; /* the radius, or a distance cap; or NULL */
    const uint8_t *mask;
    bool pairs_once;
    bool indexed; /* through an index, not in one shot */
    kw_method method;
} search_case;

typedef struct answer {
    int64_t queries, count;
    int64_t *offsets; /* radius searches only */
    double *distances;
    int64_t *indices;
} answer;

answer run_search(kw_context *context, const search_case *search);

/* Searches an index that already holds the case's base. */
answer search_index(kw_context *context, kw_index *index, const search_case *search);

/* The same search by the reference, on a CPU. */
answer run_reference(const search_case *search);

void free_answer(answer *found);

/* Bit for bit. Frees `found`. */
void expect_answer(answer found, const answer *expected, const char *label);

/* The share of pairs that the latest search computed in f64, by its own account. */
double share_computed(kw_context *context);

#endif
