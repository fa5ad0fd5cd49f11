/* The sums of k-means, in the order of devices/common/means.h, on widened points. */
#ifndef KW_DEVICES_CPU_KERNELS_MEANS_H
#define KW_DEVICES_CPU_KERNELS_MEANS_H

#include "devices/common/means.h"

typedef struct kw_mean_kernels {
    /* The gap between x * factor and `centre`. */
    double (*gap)(const double *x, double factor, const double *centre, int64_t count);

    /* kw_mean_step on each column. */
    void (*add)(double *sums, double weight, const double *x, double factor, const double *anchor,
                int64_t count);

    /* The total of one run. NULL weights are ones. */
    double (*total)(const double *weights, const double *costs, int64_t count);
} kw_mean_kernels;

extern const kw_mean_kernels kw_mean_kernels_portable, kw_mean_kernels_avx2, kw_mean_kernels_avx512,
    kw_mean_kernels_neon;

#endif
