/* Folds of one query with a group of a tree (devices/common/tree.h). */
#ifndef KW_DEVICES_CPU_KERNELS_BOXES_H
#define KW_DEVICES_CPU_KERNELS_BOXES_H

#include "devices/common/metric.h"

/* Fills KW_TREE_WIDTH sums, negated for KW_FOLD_PRODUCT. Returns a mask of those that are not above
 * the limit. */
typedef uint64_t kw_box_kernel(double *sums, const double *query, const char *lows,
                               const char *highs, int64_t columns, double limit);

typedef struct kw_box_kernels {
    kw_box_kernel *to_points[KW_FOLD_COUNT]; /* kw_fold_step, bit for bit; it reads only `lows` */
    kw_box_kernel *to_boxes[KW_FOLD_COUNT];  /* NaN, or no more than for any point inside */
} kw_box_kernels;

/* Indexed by KW_F64 or KW_F32. */
extern const kw_box_kernels kw_box_kernels_portable[2], kw_box_kernels_avx2[2],
    kw_box_kernels_avx512[2], kw_box_kernels_neon[2];

#endif
