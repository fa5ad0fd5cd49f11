/* The CPU's kw_clustering. Distances here are in its ruler's frame. */
#ifndef KW_DEVICES_CPU_KMEANS_CLUSTERING_H
#define KW_DEVICES_CPU_KMEANS_CLUSTERING_H

#include "devices/cpu/search/sketch.h"
#include "devices/kmeans.h"

/* What a point's latest assignment left behind. */
typedef struct kw_bounds {
    float own;    /* its centre is no farther */
    float others; /* no other centre is nearer */
    float margin; /* how far past its centre the next screen should look, to raise `others` */
} kw_bounds;

struct kw_clustering {
    const kw_cpu *cpu;
    const kw_kmeans_job *job;
    int64_t n, d;
    int32_t workers;
    double *scratch; /* `scratch_count` for each worker: two rows */
    int64_t scratch_count;

    /* For labels. The sketch, codes and bounds each save time, and may be missing. */
    kw_sketch *sketch;             /* of the centres */
    bool plants_trees;             /* instead, in few dimensions */
    bool climbs;                   /* ladders, in place of plain tiles and of byte codes */
    kw_tree *tree;                 /* of the centres of the pass in hand */
    kw_codes codes[KW_FORM_COUNT]; /* of the points */
    bool *encoded; /* with those: for each block of points, whether it has them yet */
    struct kw_framed_centres *framed; /* beside the sketch, for scorers */
    kw_bounds *bounds;
    bool remembers;  /* the labels and bounds are those of the latest assignment */
    int64_t changes; /* of labels, in that one */
    kw_ruler ruler;
    double *drifts;       /* how far each centre has moved since then, at most */
    int64_t block_points; /* that a worker takes at a time */
    struct kw_assigner *assigners;

    /* For means. */
    int32_t *members, *starts;
    int64_t segments;     /* of the rows, which are counted and listed apart */
    int32_t *counts;      /* (segments, k) */
    double *run_sums;     /* (windows, d + 1): the last is the sum of weights */
    atomic_bool *stirred; /* for each cluster: its centre may not be the mean of its members */

    char *memory;
};

/* Whether byte codes may screen. Beside ladders, a sketch only gives scorers their frame. */
static inline bool kw_holds_contests(const kw_clustering *self) {
    return self->sketch && !self->climbs;
}

static inline double *kw_scratch_of(const kw_clustering *self, int32_t worker) {
    return self->scratch + worker * self->scratch_count;
}

/* A point on its way to a centre. Centres are numbered within those that the pass looks at. */
typedef struct kw_visit {
    int64_t row;
    int64_t
        leader;    /* the nearest centre so far; -1 stands for the cost to beat, if it approaches */
    kw_span span;  /* of the distance to it */
    double gap;    /* to it, if that has been measured; else NaN */
    double others; /* no other centre so far is nearer */
    double margin;
    bool unsettled; /* left to plain tiles */
} kw_visit;

#endif
