/* The arithmetic of k-means beside its labels. Every device keeps to this order of operations, and
 * so gives the same bits. Valid in C and in CUDA.
 *
 * A point x counts as u = x * factor. The factor is 1, except under KW_COSINE, where it makes u a
 * unit vector; the centres are then unit vectors too.
 *
 * Gap.    |u - c|^2 is KW_GAP_LANES squared-gap folds, of which lane l takes columns l, l + LANES
 *         and so on. The upper half of the lanes is then added to the lower, until one is left.
 * Mean.   A cluster's members, in the order of their rows, are cut into runs of KW_MEAN_RUN. Each
 * run folds kw_mean_step from zero, and adds up its weights; the runs are then added in order. The
 * sums are taken about the first member, so that an offset costs no accuracy and the mean of equal
 * points is that point. Total.  Runs of KW_TOTAL_RUN rows fold fma(weight, cost, sum); the runs are
 * added in order. */
#ifndef KW_DEVICES_COMMON_MEANS_H
#define KW_DEVICES_COMMON_MEANS_H

#include "base/view.h"
#include "devices/common/frame.h"

enum { KW_GAP_LANES = 32, KW_MEAN_RUN = 128, KW_TOTAL_RUN = 256 };

/* Within these, no sum overflows, and no length under KW_COSINE underflows. */
#define KW_GREATEST_VALUE 1e100
#define KW_GREATEST_WEIGHT 1e50
#define KW_LEAST_SQUARES 1e-200

/* The cost of a zero point under KW_COSINE: twice its distance from everything. */
#define KW_ZERO_POINT_COST 2.0

typedef struct kw_points {
    kw_matrix rows;
    double *factors; /* one a row under KW_COSINE; else NULL */
} kw_points;

KW_SHARED double kw_point_factor(const kw_points *points, int64_t row) {
    return points->factors ? points->factors[row] : 1;
}

/* Whether a point counts toward its cluster's mean. NULL weights are ones. */
KW_SHARED bool kw_is_member(const kw_points *points, const double *weights, int64_t row) {
    return (!weights || weights[row] > 0) && kw_point_factor(points, row) != 0;
}

typedef struct kw_survey {
    /* The first row with a value that is NaN or past KW_GREATEST_VALUE, or that has a factor of 0
     * without being zero; INT64_MAX if there is none. */
    int64_t first_flawed;
    int64_t zeros; /* rows with a factor of 0 */
} kw_survey;

/* From the gap between a vector and the origin. It is 0 for a vector without a direction. */
KW_SHARED double kw_direction_factor(double squares) {
    return squares >= KW_LEAST_SQUARES ? 1 / sqrt(squares) : 0;
}

KW_SHARED double kw_mean_step(double sum, double weight, double u, double anchor) {
    return fma(weight, u - anchor, sum);
}

KW_SHARED double kw_mean_of(double anchor, double sum, double weights) {
    return anchor + sum / weights;
}

/* With all members listed cluster by cluster, every run but a cluster's first starts in a different
 * window of KW_MEAN_RUN places. So the window numbers the run's sums. This gives the start of the
 * run in `window`, for the cluster from `first` that holds the window's first place. There is no
 * such run unless it lies above `first` and before the cluster's end. */
KW_SHARED int64_t kw_run_in_window(int64_t window, int64_t first) {
    return window * KW_MEAN_RUN + first % KW_MEAN_RUN;
}

/* Turns gaps into bounds on distances in a frame. Without a screen, the frame's scale is 1. */
typedef struct kw_ruler {
    double scale, slack;
    double blur; /* what a distance may lose to underflow, or to computing a direction */
} kw_ruler;

KW_SHARED kw_ruler kw_ruler_of(kw_metric metric, int64_t columns, double scale) {
    const kw_ruler ruler = {scale, kw_fold_slack(columns),
                            2 * kw_frame_reach(metric, columns, scale, 0)};
    return ruler;
}

KW_SHARED kw_span kw_span_of_gap(const kw_ruler *ruler, double gap) {
    const double distance = sqrt(gap) * ruler->scale;
    const double doubt = distance * ruler->slack + ruler->blur;
    const kw_span span = {distance - doubt, distance + doubt};
    return span;
}

/* A centre that is farther than this loses, by the reference, to one within `distance`. */
KW_SHARED double kw_beyond(const kw_ruler *ruler, double distance) {
    return distance * (1 + 4 * ruler->slack) + 2 * ruler->blur;
}

/* To within the ruler's allowances. */
KW_SHARED double kw_gap_of_key(kw_metric metric, double key) {
    return metric == KW_EUCLIDEAN ? key * key : metric == KW_COSINE ? 2 * key : key;
}

#endif
