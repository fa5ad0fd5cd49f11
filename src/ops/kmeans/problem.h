/* One k-means problem, on its way through a device. Each file here uses only those below it:
 *
 *     kmeans     checks the arguments, and takes a batch apart
 *     lloyd      the iterations, empty clusters, and when to stop
 *     seeds      the centres to start from
 *     greedy     one round of greedy k-means++
 *     lottery    draws points by weight
 *     resident   the passes over points that fit the device at once...
 *     streamed   ...and over those that go in blocks
 *     means      sums and centres on the host
 *     problem    stages and checks the data
 *
 * With ranks, each has some of the points, and all have the centres. */
#ifndef KW_OPS_KMEANS_PROBLEM_H
#define KW_OPS_KMEANS_PROBLEM_H

#include "devices/kmeans.h"
#include "runtime/peers.h"
#include "runtime/transfer.h"

/* The caller's arrays, without a batch axis. An absent one has rank 0. */
typedef struct kw_problem_views {
    kw_view points, weights, start, centres, labels;
} kw_problem_views;

/* A vector on the device, and the host's sight of it: the same memory on a CPU, else a copy. */
typedef struct kw_mirror {
    kw_buffer far, near;
} kw_mirror;

typedef struct kw_problem kw_problem;

/* Is shown the costs of `count` rows from `first`, on the host. */
typedef struct kw_cost_reader {
    void (*read)(struct kw_cost_reader *self, int64_t first, int64_t count, const double *costs);
} kw_cost_reader;

/* The passes over this rank's points. They do as kw_kmeans_table says, and only `move` involves the
 * other ranks. */
typedef struct kw_passes {
    /* Checks the points, and leaves all labels 0. Close them even if this fails. */
    kw_status (*open)(kw_problem *problem, kw_error *error);
    void (*close)(kw_problem *problem);
    /* `rows` is on the host. */
    kw_status (*gather)(kw_problem *problem, const int64_t *rows, int64_t count, double *to,
                        kw_error *error);
    /* `*costs` is on the host, and lasts until the next pass. The labels mean nothing after it. */
    kw_status (*approach)(kw_problem *problem, int64_t first, int64_t count, const double **costs,
                          kw_error *error);
    kw_status (*assign)(kw_problem *problem, bool *changed, kw_error *error);
    kw_status (*group)(kw_problem *problem, int64_t *sizes, kw_error *error);
    kw_status (*move)(kw_problem *problem, double *shifts, kw_error *error);
    /* `reader` may be NULL. */
    kw_status (*measure)(kw_problem *problem, kw_cost_reader *reader, double *total,
                         kw_error *error);
    void (*forget)(kw_problem *problem);
    kw_status (*advance)(kw_problem *problem, kw_stretch *stretch, kw_error *error); /* or NULL */
} kw_passes;

/* Fill in the first group, and zero the rest. */
struct kw_problem {
    kw_device *device;
    kw_peers *peers; /* or NULL */
    const kw_kmeans_options *options;
    kw_problem_views views;
    int64_t number; /* in its batch; -1 without one */
    int64_t share;  /* its part of the operation's progress */

    int64_t n, d, k; /* n is this rank's, and may be 0 */
    kw_shard shard;
    kw_kmeans_tally tally;
    kw_buffer centres;
    double *pulls; /* on the host: the weights, but 0 where the factor is; NULL for ones */
    bool has_zeros;
    int64_t reported;

    /* The passes set these. */
    const kw_passes *passes;
    void *state;
    kw_mirror labels;
};

/* All but the passes. Close the problem even if this fails. */
kw_status kw_problem_open(kw_problem *problem, kw_error *error);
void kw_problem_close(kw_problem *problem);

/* For the passes' `open`: surveys the rows from `first` on, which are on the device, refuses any
 * that is flawed, and takes the pull from any that is zero. */
kw_status kw_problem_survey(kw_problem *problem, const kw_points *points, int64_t first,
                            kw_error *error);

/* After that: the sum of all ranks' pulls. It fails if that is 0. */
kw_status kw_problem_weigh(const kw_problem *problem, double *pulls, kw_error *error);

/* Copies the given start into the centres. */
kw_status kw_problem_load_start(kw_problem *problem, kw_error *error);

/* Copies points to `to`, on the device, as its `gather` does. `rows` is on the host, counts through
 * all ranks, and is the same on each. */
kw_status kw_problem_gather(kw_problem *problem, const int64_t *rows, int64_t count, double *to,
                            kw_error *error);

/* Reports that the problem has come this far, from 0 to 1, and fails if it is cancelled. */
kw_status kw_problem_reach(kw_problem *problem, double fraction, kw_error *error);

/* Brings `near` up to date. */
kw_status kw_mirror_fetch(kw_device *device, kw_mirror *mirror, kw_error *error);

kw_status kw_vector_create(kw_device *device, kw_type type, int64_t count, kw_buffer *vector,
                           kw_error *error);

/* A job on these points, with the problem's options and centres. */
kw_kmeans_job kw_problem_job(kw_problem *problem, kw_points points);

/* A view of `count` rows of f64 on the device. */
kw_view kw_problem_rows_at(const kw_problem *problem, double *data, int64_t count);

/* Whether the rule for stopping needs the points' variance. */
static inline bool kw_problem_needs_variance(const kw_problem *problem) {
    return problem->options->tolerance > 0 && problem->options->max_iterations > 1;
}

static inline double *kw_problem_centre(const kw_problem *problem, int64_t centre) {
    return (double *)problem->centres.view.data + centre * problem->d;
}

static inline double kw_problem_pull(const kw_problem *problem, int64_t row) {
    return problem->pulls ? problem->pulls[row] : 1;
}

/* This rank's number for a row that is counted through all ranks; -1 if it is another's. */
static inline int64_t kw_problem_own_row(const kw_problem *problem, int64_t row) {
    row -= problem->shard.first;
    return row >= 0 && row < problem->n ? row : -1;
}

static inline kw_view kw_vector_view(const void *data, kw_type type, int64_t count) {
    return kw_view_dense((void *)data, type, 1, &count);
}

/* Adds to `sum`, in order. */
static inline double kw_add_up(double sum, const double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

#endif
