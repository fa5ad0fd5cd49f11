/* The arguments of the k-means kernels. Valid in C and in CUDA; docs/kmeans.md describes the
 * method. */
#ifndef KW_DEVICES_CUDA_KERNELS_KMEANS_H
#define KW_DEVICES_CUDA_KERNELS_KMEANS_H

#include "devices/common/means.h"
#include "devices/cuda/kernels/search.h"

/* ---- kmeans_assign.cu and kmeans_rank.cu ---- */

/* A point's two best scores. If they are equal, `leader` means nothing. */
typedef struct kw_ranking {
    alignas(16) float best;
    float second;
    int32_t leader, unused;
} kw_ranking;

/* A point whose leader has rivals. */
typedef struct kw_doubt {
    int32_t row;
    float threshold; /* the score that a centre needs, to be a candidate */
    int32_t candidates;
} kw_doubt;

enum {
    KW_MOST_CANDIDATES = 32,
    KW_ELECTORS = 4 /* threads that share one point's candidates */
};

/* What a block of points tells the next kernel, and the host. It starts as zeros. */
typedef struct kw_assign_report {
    int32_t visited, doubtful, plain; /* the lengths of the lists */
    int32_t changed;
    kw_code_size largest; /* of any centre */
} kw_assign_report;

/* One block of points against the centres; rows count from the block's first. The kernels run in
 * this order, or without a screen, only the first and the last:
 *     carry      lists the points whose bounds no longer prove their labels
 *     bias       prepares the centres
 *     rank       finds each listed point's two best scores
 *     judge      labels those with a clear leader, and lists the rest as doubts
 *     shortlist  lists each doubt's candidates
 *     elect      computes them as the reference does; with too many, it lists the point again
 *     plain      labels the listed points in f64 tiles
 * The host does not know the lists' lengths, so every grid has room for the whole block. */
typedef struct kw_assign_arguments {
    kw_metric metric;
    kw_matrix points, centres;
    kw_ruler ruler;
    int64_t *labels;
    uint8_t *stirred; /* for each cluster: its members have changed */

    /* For each point, or NULL: by how much the other centres are beyond the reach of its own. */
    float *clearances;
    const double *shifts; /* of the centres since then; NULL if the clearances are unset */
    double largest_shift;

    const void *point_codes, *centre_codes; /* NULL without a screen */
    const kw_code_size *point_sizes, *centre_sizes;
    float *biases; /* padded to whole tiles */

    int32_t *listed;
    kw_ranking *rankings; /* of the listed points; then the doubts share them out for candidates */
    kw_doubt *doubts;
    kw_assign_report *report;
} kw_assign_arguments;

/* ---- kmeans_group.cu ---- */

enum { KW_DIGIT_BITS = 11, KW_MOST_SEGMENTS = 1024, KW_SCAN_THREADS = 1024 };

/* One pass of a stable radix sort of the rows by label, where non-members count as label k. */
typedef struct kw_group_arguments {
    kw_points points;
    const double *weights;
    const int64_t *labels;
    int32_t k;
    int32_t shift, bits, digits; /* a digit is label >> shift, cut to `bits`, and below `digits` */
    int32_t segments, segment_rows;
    const int32_t *from; /* NULL: the rows in order */
    int32_t *to;
    int32_t *counts; /* (segments + 1, digits); the scan leaves the totals in the last row */
    int32_t *starts; /* (k + 1), for after the last pass */
} kw_group_arguments;

/* ---- kmeans_means.cu ---- */

enum { KW_MEAN_COLUMNS = 4 /* that a thread sums */ };

/* The threads that share a gap: lanes without a column would only add zeros. */
KW_SHARED int32_t kw_gap_threads(int64_t columns) {
    int32_t threads = 1;
    while (threads < KW_GAP_LANES && threads < columns)
        threads *= 2;
    return threads;
}

typedef struct kw_survey_arguments {
    kw_points points;
    kw_survey *survey;
} kw_survey_arguments;

typedef struct kw_gather_arguments {
    kw_points points;
    const int64_t *list;
    int64_t count;
    double *to;
} kw_gather_arguments;

typedef struct kw_cost_arguments {
    kw_points points;
    const double *weights, *centres;
    const int64_t *labels;
    bool only_lowers;
    double *costs, *totals;
} kw_cost_arguments;

typedef struct kw_move_arguments {
    kw_points points;
    const double *weights;
    const int64_t *labels;
    const int32_t *members, *starts;
    int64_t k;
    const uint8_t *stirred; /* the clusters whose members have changed; NULL for all */
    double *run_sums;       /* (windows, columns + 1): the last is the sum of weights */
    double *centres, *shifts;
    bool by_direction; /* the centres are unit vectors */
} kw_move_arguments;

#endif
