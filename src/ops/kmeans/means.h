/* The arithmetic of devices/common/means.h on the host, for points that no one device holds. */
#ifndef KW_OPS_KMEANS_MEANS_H
#define KW_OPS_KMEANS_MEANS_H

#include "ops/kmeans/problem.h"

/* Each cluster's members so far, in the order of their rows. A row of d + 1 ends in the weight. */
typedef struct kw_sums {
    const kw_problem *problem;
    int64_t *sizes;
    double *anchors, *runs, *totals; /* (k, d + 1) */
    double *scratch;                 /* a row for each worker */
    char *memory;                    /* for the caller to free */
} kw_sums;

kw_status kw_sums_create(const kw_problem *problem, kw_sums *self, kw_error *error);
void kw_sums_clear(const kw_sums *self);

/* Adds the next points, on the host, which are this rank's from `first`. */
void kw_sums_add(const kw_sums *self, const kw_points *points, const int64_t *labels,
                 int64_t first);

/* Ends the sums, and returns the means and their weights: (k, d + 1). */
double *kw_sums_close(const kw_sums *self);

/* Merges such means with the other ranks', and moves the centres there. */
kw_status kw_move_to_means(kw_problem *problem, double *means, double *shifts, kw_error *error);

/* Multiplies a point by its factor under KW_COSINE, as a device's `gather` does. */
void kw_take_direction(double *point, int64_t columns);

#endif
