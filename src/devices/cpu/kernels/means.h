/* The sums of k-means, in the order of devices/common/means.h. */
#ifndef KW_DEVICES_CPU_KERNELS_MEANS_H
#define KW_DEVICES_CPU_KERNELS_MEANS_H

#include "devices/common/means.h"

typedef struct kw_member {
    const char *row;
    double weight, factor;
} kw_member;

/* The first two are by the points' type. */
typedef struct kw_mean_kernels {
    /* The gap between x * factor and `centre`. */
    double (*gap[KW_I8 + 1])(const void *x, double factor, const double *centre, int64_t count);

    /* kw_mean_step on each column, for each member in turn. */
    void (*add[KW_I8 + 1])(double *sums, const kw_member *members, int64_t member_count,
                           const double *anchor, int64_t count);

    /* The total of one run. NULL weights are ones. */
    double (*total)(const double *weights, const double *costs, int64_t count);
} kw_mean_kernels;

extern const kw_mean_kernels kw_mean_kernels_portable, kw_mean_kernels_avx2, kw_mean_kernels_avx512,
    kw_mean_kernels_neon;

#endif
