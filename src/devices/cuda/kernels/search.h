/* The arguments of the search kernels. Valid in C and in CUDA; docs/cuda.md describes the method.
 *
 * A "row" numbers a point within its part, and a "position" within the part's shuffled order. Both
 * are under 2^KW_POSITION_BITS. */
#ifndef KW_DEVICES_CUDA_KERNELS_SEARCH_H
#define KW_DEVICES_CUDA_KERNELS_SEARCH_H

#include <stdalign.h>

#include "base/view.h"
#include "devices/common/frame.h"
#include "devices/common/shuffle.h"
#include "devices/cuda/kernels/shapes.h"

enum {
    KW_POSITION_BITS = 24,
    /* Multiplies the frame's scale, which puts typical values 2^11 under f16's largest and 2^19
     * over its least normal one. */
    KW_CODE_GAIN = 32,
    KW_FIT_THREADS = 512,
    KW_SHORT_POINTS = 1024, /* the most in a short base */
    KW_SHORT_THREADS = 512,
    KW_SCOUT_GROUP = 8, /* the fewest positions that share a slot of the scout */
    /* kw_settle mostly waits on loads, so it keeps to the registers that let a multiprocessor hold
     * this many of its threads. */
    KW_SETTLE_THREADS = 640,
    KW_KEYED_BYTES = 12,  /* of a key and a row */
    KW_SETTLE_BYTES = 20, /* of shared memory, for each entry of its room: those and a rank */
    KW_SETTLE_STATIC_BYTES = 1280,
    KW_RELAY_BYTES = 5120, /* of shared memory, for each warp; in kw_settle, over the ranks */
    KW_RELAY_THREADS = 64
};

KW_SHARED int32_t kw_keyed_bytes(int32_t entries) {
    return (int32_t)kw_round_up((int64_t)entries * KW_KEYED_BYTES, KW_CHUNK_BYTES);
}

/* The chunks in a row of codes. */
KW_SHARED int32_t kw_code_chunks(int64_t columns) {
    return (int32_t)kw_ceil_div(columns, KW_TENSOR_CHUNK);
}

KW_SHARED int64_t kw_code_bytes(int64_t columns) {
    return 2 * kw_round_up(columns, KW_TENSOR_CHUNK);
}

/* What the screen knows of a query, beside its codes q'. */
typedef struct kw_coded_query {
    double squares; /* |q'|^2 */
    double error;   /* at least the distance from q' to the query as the frame sees it */
    kw_dot_query dot;
} kw_coded_query;

/* The same of a point or a centre in k-means. */
typedef struct kw_code_size {
    alignas(8) float squares; /* rounded to nearest */
    float error;
} kw_code_size;

typedef struct kw_frame_scales {
    double scale;
    float gain; /* what the raw screen multiplies by: the scale, except under KW_COSINE */
} kw_frame_scales;

/* A frame, in the GPU's memory. Its centres are padded with zeros to whole chunks. */
typedef struct kw_gpu_frame {
    double *centre;
    float *narrow_centre; /* the same values, if it was fitted for the raw screen */
    kw_frame_scales *scales;
} kw_gpu_frame;

typedef struct kw_fit_arguments {
    kw_matrix points;
    kw_shuffle order;
    kw_metric metric;
    bool is_narrow; /* for the raw screen, which works in f32 and does not centre unit vectors */
    kw_gpu_frame frame;
} kw_fit_arguments;

typedef struct kw_encode_arguments {
    kw_matrix points;
    kw_shuffle order;
    const int32_t *chosen; /* each position's row, in place of `order`; or NULL */
    kw_metric metric;
    int32_t lanes; /* that share a row: a power of two, up to a warp */
    kw_gpu_frame frame;
    void *codes;             /* (positions, chunks) */
    float *biases;           /* for a base, padded to whole tiles; or NULL */
    kw_coded_query *queries; /* for queries, or NULL */
    kw_code_size *sizes;     /* for k-means, or NULL */
} kw_encode_arguments;

typedef struct kw_mask_arguments {
    kw_shuffle order;
    const uint8_t *mask;
    const float *biases;
    float *masked;
} kw_mask_arguments;

/* The running results, (queries, k): keys and indices, best first, padded with (bound, -1). */
typedef struct kw_results_arguments {
    kw_metric metric;
    double bound;
    int64_t count;
    double *keys;
    int64_t *indices;
} kw_results_arguments;

/* A pair that passed the screen. */
typedef struct kw_candidate {
    alignas(8) float score;
    uint32_t position;
} kw_candidate;

/* A pair that a radius search found. */
typedef struct kw_found {
    double key;
    int32_t query, row;
} kw_found;

/* What a round tells the host. It starts as zeros. */
typedef struct kw_round_report {
    int32_t deferred; /* queries that took nothing from the slice, and must do it another way */
    int32_t hopeless; /* those of them that the scout kept from the screen */
    int32_t found;
    int32_t reranked;
} kw_round_report;

/* A round folds a slice of positions into the results of a block of queries. The screen or a plain
 * kernel lists each query's candidates, and kw_settle empties the lists. A "place" numbers a query
 * among those that take part. */
typedef struct kw_round_arguments {
    kw_metric metric;
    kw_matrix queries, base;
    kw_shuffle order;
    const uint8_t *mask;
    int64_t first_query, first_index;
    int64_t least_skipped; /* a pair is left out if least_skipped <= index - query <= 0 */
    double bound;
    const double *bounds; /* a radius search's for each query, in place of `bound`; or NULL */
    int64_t k;            /* 0 in a radius search */
    double *keys;
    int64_t *indices;

    kw_gpu_frame frame;
    void *query_codes; /* these three by place */
    kw_coded_query *coded_queries;
    float *thresholds;
    const void *base_codes; /* NULL for the raw screen, which makes codes and biases as it reads */
    const float *biases;    /* with the mask applied */

    /* (places, slot_count), zero between rounds. The scout leaves in each the best score of some
     * positions, and kw_aim guesses a threshold from the `guess_rank`th best, unless that is 0. */
    uint32_t *slots;
    int32_t slot_count; /* a power of two */
    int32_t guess_rank;
    int32_t hopeless_slots; /* if so many reach the threshold, no list would hold all that do */

    /* (places, capacity). The screen lists candidates, and a plain kernel keys and rows. A count
     * past the capacity means that some were lost. */
    int32_t capacity;
    int32_t room; /* for the keys that kw_settle holds at once */
    int32_t *list_counts;
    kw_candidate *candidates;
    double *list_keys;
    uint32_t *list_rows;

    int32_t first, end;    /* the slice */
    int32_t span;          /* positions for each block along the grid's second axis */
    const int32_t *chosen; /* the queries that take part; NULL for all */
    int32_t chosen_count;
    bool screened;
    bool reads_ahead;     /* of its relays: that hides latency, but slows a full GPU */
    int32_t rerank_limit; /* doubtful candidates past which plain tiles are quicker */

    kw_round_report *report;
    int32_t *deferred;
    kw_found *found;
} kw_round_arguments;

/* Whether exact keys are computed through relay.cuh. */
KW_SHARED bool kw_round_relays(const kw_round_arguments *round) {
    return round->queries.type == KW_F32 && round->base.type == KW_F32 &&
           round->base.columns > KW_WARP && round->base.columns <= INT32_MAX / 2;
}

typedef struct kw_short_arguments {
    kw_round_arguments round;
    int32_t queries_per_block;
    int32_t sampled; /* the points against which every pair is ranked first */
} kw_short_arguments;

typedef struct kw_hopper_round {
    kw_tensor_map query_codes, base_codes;
    kw_round_arguments round;
} kw_hopper_round;

#endif
