/* The picture of a k-means: its centres if the points are images, and otherwise a scatter plot. */
#ifndef KW_CLI_KMEANS_PLOT_H
#define KW_CLI_KMEANS_PLOT_H

#include "input.h"
#include "output.h"

/* A result, on the host. */
typedef struct clustering {
    int64_t k;
    double *centres;
    int64_t *labels;
    bool by_direction; /* the centres are unit vectors */
} clustering;

outcome plot_clustering(kw_context *context, const input *points, const clustering *found,
                        kw_output *file);

#endif
