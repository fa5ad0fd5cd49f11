/* The arguments of the k-means kernels. Valid in C and in CUDA; docs/kmeans.md describes the
 * method. */
#ifndef KW_DEVICES_CUDA_KERNELS_KMEANS_H
#define KW_DEVICES_CUDA_KERNELS_KMEANS_H

#include "devices/common/means.h"
#include "devices/cuda/kernels/search.h"

/* ---- What the kernels tell each other, and the host ---- */

/* Of one block of points. */
typedef struct kw_assign_report {
    int32_t visited, doubtful, paired, plain; /* the lengths of the lists */
    kw_code_size largest;                     /* of any centre */
    float lift; /* is added to every bias, and taken from the scores again */
} kw_assign_report;

/* Of an assignment, or of several iterations that the host launches at once. It starts as zeros. */
typedef struct kw_course {
    int32_t changed;   /* a label has, in the latest assignment */
    int32_t halted;    /* the host is needed, so no further kernel changes a label or a centre */
    int32_t overdrawn; /* it halted since the ledger had too many inexact sums */
    int32_t moves;
    double total_shift;               /* of the latest move, added in any order; 0 after a halt */
    int64_t visited, doubtful, plain; /* the sums of the reports */
    int64_t resummed;                 /* columns of clusters that the ledger could not give */
    kw_assign_report reports[2];      /* blocks take turns, and each clears the next one's */
} kw_course;

/* A bit for the clusters whose members the latest assignment changed. Cluster j has bit j modulo
 * their number. */
enum { KW_STIRRED_WORDS = 128 };

/* ---- kmeans_assign.cu, kmeans_rank.cu, kmeans_judge.cu and kmeans_narrow.cu ---- */

/* A point's scores: its leader's, its runner's, and one that no other centre exceeds. A name means
 * nothing unless its score is above `rest`. */
typedef struct kw_ranking {
    alignas(16) float best;
    float runners, rest;
    int32_t leader;
} kw_ranking;

/* A point whose leader has rivals. */
typedef struct kw_doubt {
    int32_t row;
    union {
        struct {
            float threshold; /* the score that a centre needs, to be a candidate */
            int32_t candidates;
        };
        int32_t pair[2]; /* if the runner is the only one */
    };
} kw_doubt;

enum {
    KW_MOST_CANDIDATES = 32,
    KW_CARRIED_ROWS = 4, /* of a thread */
    KW_JUDGE_THREADS = 512,
    KW_ELECT_BLOCKS = 3, /* on a multiprocessor */
    KW_NARROW_COLUMNS = 4,
    KW_NARROW_ROWS = 2 /* of a thread */
};

/* On a multiprocessor. */
#define KW_JUDGE_BLOCKS(capability) ((capability) >= 80 ? 3 : 2)

typedef enum { KW_NO_SCREEN, KW_NARROW_SCREEN, KW_TENSOR_SCREEN } kw_kmeans_screen;

/* One block of points against the centres; rows count from the block's first.
 *     carry      lists the points whose bounds no longer prove their labels, and sets the biases
 *     rank       finds each listed point's best scores
 *     judge      labels those with a clear leader, and lists the rest as pairs or doubts
 *     shortlist  lists each doubt's candidates
 *     elect      decides all these in f64; with too many, it lists the point again
 *     plain      labels the listed points in f64 tiles
 * The tensor screen runs them in this order. Otherwise carry is followed by plain alone, or by
 *     narrow     screens and labels the listed points, in up to KW_NARROW_COLUMNS
 *     adopt      or takes every point's label from a search, where such centres are many
 * The host does not know the lists' lengths, so every grid has room for the whole block. */
typedef struct kw_assign_arguments {
    kw_metric metric;
    kw_kmeans_screen screen;
    kw_matrix points, centres;
    const double *factors; /* as in kw_points */
    kw_ruler ruler;
    int64_t *labels;
    uint32_t *stirred;
    uint32_t *moved;         /* or NULL: a bit for each of all points, whose label has changed */
    int64_t first, all_rows; /* the block's place among them */

    /* For each point, or NULL: by how much the other centres are beyond the reach of its own. */
    float *clearances;
    const double *shifts; /* of the centres since then; NULL if the clearances are unset */
    const double *largest_shift;

    const double *origin; /* the frame's centre */
    const void *point_codes, *centre_codes;
    const kw_code_size *point_sizes, *centre_sizes;
    float *biases; /* padded to whole tiles */
    bool lifts;    /* the biases, so that the best scores are positive */

    int32_t *listed;
    int32_t nearly_all;   /* with so many listed, every point is ranked, in order */
    kw_ranking *rankings; /* of the listed points; then the doubts share them out for candidates */
    int32_t *runners;
    kw_doubt *doubts;                /* a place for each point; the pairs take them from the end */
    int64_t *found;                  /* by a search: the indices, and then room for the distances */
    int32_t first_plain, most_plain; /* the places that one launch of plain takes */
    kw_assign_report *report, *next_report;
    kw_course *course;
} kw_assign_arguments;

typedef struct kw_hopper_assignment {
    kw_tensor_map point_codes, centre_codes;
    kw_assign_arguments job;
} kw_hopper_assignment;

/* ---- kmeans_group.cu ---- */

enum {
    KW_DIGIT_BITS = 11,
    KW_MOST_DIGITS = 1280, /* one pass takes k = 1024 and the non-members */
    KW_MOST_SEGMENTS = 512,
    KW_SORT_THREADS = 512,
    KW_SORT_ROWS = 8 * KW_SORT_THREADS, /* that a block takes at once */
    KW_SCAN_THREADS = 1024
};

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
    int32_t *starts; /* (k + 1). A sole pass sets them; otherwise a kernel after the last */
} kw_group_arguments;

/* ---- kmeans_ledger.cu ---- */

enum { KW_BOOKED_PLACES = 2048, KW_BOOKED_COLUMNS = 128 }; /* of a block */

/* Running sums of each cluster's members, which are (k, columns) and start as zeros. They follow
 * the points that change their labels. kmeans_ledger.cuh says when they are exact. */
typedef struct kw_ledger {
    double *sums, *magnitudes;
    uint32_t *grains;
} kw_ledger;

/* Books the listed members that have moved: as losses before a sort, and as gains after it. */
typedef struct kw_book_arguments {
    kw_matrix points; /* not f64; all are members */
    const int32_t *members, *starts;
    int32_t k;
    const uint32_t *moved; /* NULL: all have */
    bool are_gains;
    kw_ledger ledger;
    const kw_course *course;
} kw_book_arguments;

/* ---- kmeans_costs.cu and kmeans_means.cu ---- */

enum {
    KW_QUAD = 4, /* adjacent columns that a thread loads at once */
    KW_SUM_THREADS = 128
};

/* The threads that share a gap, each with a quad of its lanes. Lanes without a column would only
 * add zeros. */
KW_SHARED int32_t kw_gap_threads(int64_t columns) {
    int32_t threads = 1;
    while (threads * KW_QUAD < KW_GAP_LANES && threads * KW_QUAD < columns)
        threads *= 2;
    return threads;
}

/* Whether every row is whole quads, each aligned for one load. */
KW_SHARED bool kw_lies_in_quads(const kw_matrix *matrix) {
    const int64_t bytes = kw_min(KW_QUAD * kw_type_size(matrix->type), KW_CHUNK_BYTES);
    return matrix->columns % KW_QUAD == 0 &&
           (((int64_t)(uintptr_t)matrix->data | matrix->pitch) & (bytes - 1)) == 0;
}

typedef struct kw_survey_arguments {
    kw_points points;
    kw_survey *survey; /* starts as zeros, so `first_flawed` counts down from INT64_MAX */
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
    const uint32_t *stirred; /* NULL: all are */

    /* Rows of columns + 1, of which the last is the sum of weights. */
    double *run_sums;  /* for each window: of a run that is not its cluster's first */
    double *lead_sums; /* min(k, windows): of the first run of each cluster that has more */
    bool are_added;    /* those have had the further runs added */

    kw_ledger ledger; /* or NULLs. Where it is exact, no run is summed */

    double *centres, *shifts, *largest_shift;
    bool by_direction; /* the centres are unit vectors */

    /* With a course, an empty cluster halts it. If it has had a move already, so does a total shift
     * up to `least_total`, an assignment without a change, or more plain visits than these. A
     * ledger needs one. */
    kw_course *course;
    double least_total;
    int64_t most_plain;
} kw_move_arguments;

#endif
