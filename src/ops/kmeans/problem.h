/* One k-means problem, on its way through a device. Each file here uses only those below it:
 *
 *     kmeans     checks the arguments, and takes a batch apart
 *     lloyd      the iterations, empty clusters, and when to stop
 *     seeds      the centres to start from
 *     greedy     one round of greedy k-means++
 *     lottery    draws points by weight
 *     problem    stages and checks the data */
#ifndef KW_OPS_KMEANS_PROBLEM_H
#define KW_OPS_KMEANS_PROBLEM_H

#include "devices/kmeans.h"
#include "runtime/transfer.h"

/* The caller's arrays, without a batch axis. An absent one has rank 0. */
typedef struct kw_problem_views {
    kw_view points, weights, start, centres, labels;
} kw_problem_views;

/* A vector on the device, and the host's sight of it: the same memory on a CPU, else a copy. */
typedef struct kw_mirror {
    kw_buffer far, near;
} kw_mirror;

/* Fill in the first group, and zero the rest. */
typedef struct kw_problem {
    kw_device *device;
    const kw_kmeans_options *options;
    kw_problem_views views;
    int64_t number; /* in its batch; -1 without one */
    int64_t share;  /* its part of the operation's progress */

    const kw_kmeans_table *table;
    int64_t n, d, k;
    kw_kmeans_job job;
    kw_kmeans_tally tally;
    kw_clustering *clustering;
    kw_buffer points, factors, weights, centres;
    kw_mirror labels, costs;
    double *pulls; /* on the host: the weights, but 0 where the factor is; NULL for ones */
    int64_t reported;
} kw_problem;

/* Leaves all labels 0. Close the problem even if this fails. */
kw_status kw_problem_open(kw_problem *problem, kw_error *error);
void kw_problem_close(kw_problem *problem);

/* Copies the given start into the centres. */
kw_status kw_problem_load_start(kw_problem *problem, kw_error *error);

/* Copies the points that the host's `rows` name to `to`, on the device, as its `gather` does. */
kw_status kw_problem_gather(const kw_problem *problem, const int64_t *rows, int64_t count,
                            double *to, kw_error *error);

/* Brings `near` up to date. */
kw_status kw_mirror_fetch(kw_device *device, kw_mirror *mirror, kw_error *error);

/* Tells the device that labels or centres were changed behind its back. */
void kw_problem_forget(const kw_problem *problem);

/* Reports that the problem has come this far, from 0 to 1, and fails if it is cancelled. */
kw_status kw_problem_reach(kw_problem *problem, double fraction, kw_error *error);

static inline double kw_problem_pull(const kw_problem *problem, int64_t row) {
    return problem->pulls ? problem->pulls[row] : 1;
}

static inline kw_view kw_vector_view(const void *data, kw_type type, int64_t count) {
    return kw_view_dense((void *)data, type, 1, &count);
}

#endif
