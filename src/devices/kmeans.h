/* What a device does for k-means. src/ops/kmeans runs the iterations, and decides on seeds, empty
 * clusters and stopping; the device makes the passes over the points. devices/common/means.h fixes
 * their arithmetic. */
#ifndef KW_DEVICES_KMEANS_H
#define KW_DEVICES_KMEANS_H

#include "devices/common/means.h"
#include "runtime/device.h"

/* A device's working memory for one job, and what it remembers from pass to pass. */
typedef struct kw_clustering kw_clustering;

/* How the points found their centres, for kw_context_explain. Devices add to the counts. */
typedef struct kw_kmeans_tally {
    int64_t visits;     /* of a point, in an assignment */
    int64_t bounded;    /* visits that bounds from earlier ones settled */
    int64_t doubtful;   /* visits that the screen left to f64 */
    int64_t plain;      /* visits that took plain tiles */
    const char *screen; /* the screen's name, a literal; left alone if none ran */
    int64_t components; /* the columns that its tiles worked on */
} kw_kmeans_tally;

/* All addresses are the device's, except `tally`. */
typedef struct kw_kmeans_job {
    kw_metric metric; /* KW_EUCLIDEAN, KW_SQEUCLIDEAN or KW_COSINE */
    kw_method method;
    kw_points points;      /* n, from k to INT32_MAX */
    const double *weights; /* (n), or NULL for ones */
    int64_t k;
    double *centres; /* (k, columns) */
    int64_t *labels; /* (n), always below k */
    double *costs;   /* (n): each point's gap to a centre */
    int64_t budget;  /* bytes past which the device takes nothing that only saves time */
    kw_kmeans_tally *tally;
} kw_kmeans_job;

/* Iterations that a device takes on its own. */
typedef struct kw_stretch {
    int64_t most;
    double least_shift;

    int64_t taken; /* 0 at first. Unless it stays so, the rest are the last one's */
    bool changed;
    bool is_unsettled; /* its shifts surely add up to more than the least, and are not given */
    double *shifts;
} kw_stretch;

/* Solves one problem of a batch on `device`. */
typedef kw_status kw_solver(void *batch, int64_t problem, kw_device *device, kw_error *error);

/* Results that are not the job's go to host memory. */
typedef struct kw_kmeans_table {
    /* Checks the rows, and fills their factors. */
    kw_status (*survey)(kw_device *device, const kw_points *points, kw_survey *survey,
                        kw_error *error);
    /* Fills `to`, (count, columns), with the points that `list` names, or if that is NULL, the
     * first ones. A row with a factor of 0 becomes the first axis. */
    kw_status (*gather)(kw_device *device, const kw_points *points, const int64_t *list,
                        int64_t count, double *to, kw_error *error);

    /* `job` outlives the clustering. On failure, `*clustering` may be left for `close`. */
    kw_status (*open)(kw_device *device, const kw_kmeans_job *job, kw_clustering **clustering,
                      kw_error *error);
    void (*close)(kw_clustering *clustering);

    /* Finds each point's nearest among `count` centres from `first`, and makes the gap to it the
     * point's cost if that is lower, or if `first` is 0. Labels are left as hints of the device's.
     */
    kw_status (*approach)(kw_clustering *clustering, int64_t first, int64_t count, kw_error *error);
    /* Labels each point with its nearest centre, and says whether any label changed. */
    kw_status (*assign)(kw_clustering *clustering, bool *changed, kw_error *error);
    /* Lists each cluster's members: its points whose weight and factor are not 0. Cluster j has
     * starts[j + 1] - starts[j] of them. The lists take the place of the costs, until
     * the next `measure`. */
    kw_status (*group)(kw_clustering *clustering, int32_t *starts, kw_error *error);
    /* Moves each centre to the mean of the members just listed, and gives its gap to where it was.
     * A centre stays if it has no members, or under KW_COSINE, if their mean has no direction.
     * An `assign` or a `forget` comes between any two moves. A job that only groups and moves may
     * have factors under another metric, and its means are then not made unit vectors. */
    kw_status (*move)(kw_clustering *clustering, double *shifts, kw_error *error);
    /* Sets each point's cost by its label, and gives the total of each KW_TOTAL_RUN rows. */
    kw_status (*measure)(kw_clustering *clustering, double *totals, kw_error *error);
    /* Says that labels or centres have changed, other than by `assign` and `move`. NULL if the
     * device remembers nothing of them. */
    void (*forget)(kw_clustering *clustering);

    /* Solves small problems side by side, and returns the failure of the first that fails. NULL:
     * they take turns. */
    kw_status (*solve_together)(kw_device *device, int64_t problems, kw_solver *solve, void *batch,
                                kw_error *error);

    /* Says that the centres have moved by these gaps, other than by `move`, which is not called on
     * this clustering again. NULL: `forget` is called instead. */
    void (*drift)(kw_clustering *clustering, const double *shifts);

    /* After an `assign`, repeats `group`, `move` and `assign` without waiting for each. It may stop
     * after any number of these iterations. It starts none with an empty cluster, and none after
     * one that changed no label, or whose shifts add up to no more than `least_shift`. May be NULL.
     */
    kw_status (*advance)(kw_clustering *clustering, kw_stretch *stretch, kw_error *error);
} kw_kmeans_table;

#endif
