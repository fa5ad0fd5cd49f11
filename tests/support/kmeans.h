/* Runs a k-means that is described by plain data, and checks what comes of it. */
#ifndef KW_TESTS_SUPPORT_KMEANS_H
#define KW_TESTS_SUPPORT_KMEANS_H

#include "support/harness.h"

typedef struct kmeans_case {
    const double *points, *start, *weights; /* the last two may be NULL */
    int64_t n, d, k;
    int64_t batch; /* 0: no batch axis */
    kw_type type;
    kw_kmeans_options options;
} kmeans_case;

typedef struct clusters {
    kw_status status;
    double *centres, *inertia;
    int64_t *labels, *iterations;
} clusters;

/* f64 points, with the default options. */
kmeans_case kmeans_of(const double *points, int64_t n, int64_t d, int64_t k);

/* The status is that of the call, or else of its work. */
clusters try_kmeans(kw_context *context, const kmeans_case *problem);
clusters run_kmeans(kw_context *context, const kmeans_case *problem);

/* The same by the reference method, on one thread of a CPU. */
clusters run_kmeans_reference(const kmeans_case *problem);

void free_clusters(clusters *found);

/* Bit for bit. Frees `found`. */
void expect_clusters(const kmeans_case *problem, clusters found, const clusters *expected,
                     const char *label);

#endif
