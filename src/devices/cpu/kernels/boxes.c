#include "devices/cpu/kernels/boxes.h"

#include "devices/common/tree.h"
#include "devices/cpu/simd/simd.h"

enum { VECTORS = KW_TREE_WIDTH / LANES64 };

KW_INLINE vec step(kw_fold fold, kw_type type, bool is_box, vec sum, double query, const char *lows,
                   const char *highs) {
    const vec q = f64_set(query);
    if (fold == KW_FOLD_PRODUCT)
        return f64_fma(q, f64_load_as(type, is_box && query > 0 ? highs : lows), sum);
    vec gap = f64_sub(f64_load_as(type, lows), q);
    if (is_box) gap = f64_larger(f64_larger(gap, f64_sub(q, f64_load_as(type, highs))), vec_zero());
    if (fold == KW_FOLD_SQUARED_GAP) return f64_fma(gap, gap, sum);
    return fold == KW_FOLD_GAP ? f64_add(sum, f64_abs(gap)) : i64_max(sum, f64_abs(gap));
}

KW_INLINE uint64_t fold_group(kw_fold fold, kw_type type, bool is_box, double *sums,
                              const double *query, const char *lows, const char *highs,
                              int64_t columns, double limit) {
    vec sum[VECTORS];
    KW_UNROLL for (int64_t v = 0; v < VECTORS; v++) {
        sum[v] = vec_zero();
    }
    for (int64_t c = 0; c < columns; c++) {
        KW_UNROLL for (int64_t v = 0; v < VECTORS; v++) {
            const int64_t at = (c * KW_TREE_WIDTH + v * LANES64) * kw_type_size(type);
            sum[v] = step(fold, type, is_box, sum[v], query[c], lows + at, highs + at);
        }
    }
    uint64_t mask = 0;
    KW_UNROLL for (int64_t v = 0; v < VECTORS; v++) {
        if (fold == KW_FOLD_PRODUCT) sum[v] = f64_mul(sum[v], f64_set(-1));
        vec_store(sums + v * LANES64, sum[v]);
        mask |= f64_not_above(sum[v], f64_set(limit)) << v * LANES64;
    }
    return mask;
}

#define DEFINE_KERNEL(name, fold, type, is_box)                                                    \
    static uint64_t name(double *sums, const double *query, const char *lows, const char *highs,   \
                         int64_t columns, double limit) {                                          \
        return fold_group(fold, type, is_box, sums, query, lows, highs, columns, limit);           \
    }
#define DEFINE_FOLDS(name, type, is_box)                                                           \
    DEFINE_KERNEL(name##_product, KW_FOLD_PRODUCT, type, is_box)                                   \
    DEFINE_KERNEL(name##_squared_gap, KW_FOLD_SQUARED_GAP, type, is_box)                           \
    DEFINE_KERNEL(name##_gap, KW_FOLD_GAP, type, is_box)                                           \
    DEFINE_KERNEL(name##_max_gap, KW_FOLD_MAX_GAP, type, is_box)
#define FOLDS(name)                                                                                \
    { name##_product, name##_squared_gap, name##_gap, name##_max_gap }

DEFINE_FOLDS(f64_points, KW_F64, false)
DEFINE_FOLDS(f64_boxes, KW_F64, true)
DEFINE_FOLDS(f32_points, KW_F32, false)
DEFINE_FOLDS(f32_boxes, KW_F32, true)

const kw_box_kernels FOR_ISA(kw_box_kernels)[2] = {
    [KW_F64] = {FOLDS(f64_points), FOLDS(f64_boxes)},
    [KW_F32] = {FOLDS(f32_points), FOLDS(f32_boxes)}};
