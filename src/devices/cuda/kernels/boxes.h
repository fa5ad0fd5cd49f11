/* Points of few columns in spatial order, under a tree of bounding boxes, and the arguments of the
 * kernels that build it (boxes_build.cu) and walk it (boxes_walk.cu). Valid in C and in CUDA.
 *
 * Level 0 is the points. Entry e of each higher level is the box round *group* e of the level
 * below: a warp's worth of entries. Under KW_COSINE the points are unit vectors, or zero. */
#ifndef KW_DEVICES_CUDA_KERNELS_BOXES_H
#define KW_DEVICES_CUDA_KERNELS_BOXES_H

#include <stdalign.h>

#include "base/view.h"
#include "devices/cuda/kernels/shapes.h"

enum {
    KW_BOX_MOST_COLUMNS = 16,
    KW_BOX_ROW_BITS = 22, /* as many as a part has, in few dimensions */
    KW_BOX_LEVELS = 5,
    KW_NO_ROW = INT32_MAX,

    KW_BOX_THREADS = 256, /* of a block that orders points; also the bins of a segment */
    KW_BOX_TILE = 4096,   /* points that such a block puts in bins */
    KW_BOX_CHUNK = 1024,  /* points that it orders to the end */

    KW_LARGEST_TEAM = 32
};

typedef struct kw_box_level {
    void *values;  /* points: (groups, columns, KW_WARP); boxes: (groups, columns, 2, KW_WARP) */
    int32_t *rows; /* the least row under each entry; KW_NO_ROW if none can be a neighbour */
    int32_t groups;
} kw_box_level;

typedef struct kw_box_tree {
    kw_type type; /* KW_F64 or KW_F32 */
    int32_t columns;
    int32_t top; /* the level that is one group */
    kw_box_level levels[KW_BOX_LEVELS];
} kw_box_tree;

/* One stage of the order, which sorts each segment roughly along its widest column. */
typedef struct kw_order_arguments {
    kw_matrix points;
    bool by_direction;
    int32_t segment;     /* positions: a multiple of KW_BOX_TILE */
    const int32_t *from; /* the row at each position; NULL before the first stage */
    int32_t *to;
    int32_t *counts;   /* (segments, KW_BOX_THREADS): of each bin; they start as zeros */
    uint32_t *tickets; /* each position's bin, and its place in that bin */
    kw_box_tree tree;  /* whose points the last stage fills */
} kw_order_arguments;

typedef struct kw_box_fit_arguments {
    kw_box_tree tree;
    int32_t level;
    const uint8_t *mask; /* or NULL */
} kw_box_fit_arguments;

typedef struct kw_neighbour {
    alignas(16) double key;
    int64_t index;
} kw_neighbour;

/* Laid out as kw_match. */
typedef struct kw_box_match {
    int64_t query, index;
    double key;
} kw_box_match;

/* What a launch tells the host. It starts as zeros. */
typedef struct kw_walk_report {
    unsigned long long opened, found; /* groups, and a radius search's matches */
    int32_t longest;                  /* in a trial, the most groups that one query opened */
    int32_t deferred;                 /* queries that gave up */
} kw_walk_report;

typedef struct kw_walk_arguments {
    kw_box_tree tree;
    kw_metric metric;
    kw_matrix queries, base;
    const uint8_t *mask;
    int64_t first_query, first_index;
    bool skips_self, skips_lower;
    double bound;
    const double *bounds;
    int32_t k;    /* 0 in a radius search */
    double *keys; /* the running results; a trial may do without */
    int64_t *indices;
    kw_box_match *matches; /* those past the capacity are only counted */
    int64_t capacity;

    /* Turn t is that of query first + order[t], or without an order, first + t * stride. */
    int64_t first, stride;
    const int32_t *order;
    int32_t turns, turns_per_warp;
    int32_t team;      /* warps that share a query: 1, or a block of a power of two */
    bool is_trial;     /* which stores nothing */
    int32_t budget;    /* groups after which a query gives up, and stores nothing */
    int32_t *deferred; /* the order in which to take those again */
    kw_walk_report *report;
} kw_walk_arguments;

/* The shared memory of one warp of a walk: the query, a group of candidates, and the k best. */
KW_SHARED int64_t kw_walk_bytes(int64_t k) {
    return KW_BOX_MOST_COLUMNS * KW_SIZE_OF(double) + (KW_WARP + k) * KW_SIZE_OF(kw_neighbour);
}

#endif
