/* The kernels of the fused MLP, for one instruction set. All values are f32.
 *
 * The product has a tile of its own, and not the nest's: a network's matrices are small and already
 * in cache, so it packs no rows, narrows to one vector, and finishes in registers. */
#ifndef KW_DEVICES_CPU_KERNELS_DENSE_H
#define KW_DEVICES_CPU_KERNELS_DENSE_H

#include "devices/mlp.h"

/* Every instruction set's vector holds a whole fraction of this many values. */
enum { KW_DENSE_PADDING = 16 };

/* Rows of adjacent values. */
typedef struct kw_sheet {
    float *data;
    int64_t pitch;
} kw_sheet;

static inline kw_sheet kw_sheet_at(kw_sheet sheet, int64_t row, int64_t column) {
    return (kw_sheet){sheet.data + row * sheet.pitch + column, sheet.pitch};
}

typedef enum {
    KW_DENSE_STORE,
    KW_DENSE_RELU,
    KW_DENSE_LEAKY,
    KW_DENSE_LEAKY_GRADIENT /* times the derivative at `y` */
} kw_dense_finish;

/* c = finish(a * b + addend). Each sum takes its terms in order. */
typedef struct kw_dense_product {
    int64_t rows, columns, depth; /* at least 1 */
    const float *a;
    int64_t a_row, a_step;
    /* Panels of the table's width start `b_panel` apart. b and y are padded to whole vectors. */
    kw_sheet b;
    int64_t b_panel;
    kw_sheet addend; /* none if its data is NULL; it may be c */
    kw_sheet c, y;
    kw_dense_finish finish;
    float slope;
} kw_dense_product;

/* Unless it says otherwise, a kernel's sheets are padded to whole vectors. */
typedef struct kw_dense_kernels {
    int64_t panel; /* columns */
    void (*multiply)(const kw_dense_product *product);

    /* Each copies from rows that need no padding, and pads with zeros. In `half` it rounds to f16,
     * and returns whether that gave an infinity. `transpose` takes up to KW_DENSE_PADDING rows, and
     * writes its columns from `first` on into panels of `columns` rows. */
    bool (*copy)(kw_sheet to, kw_sheet from, int64_t rows, int64_t columns, bool half);
    bool (*transpose)(float *panels, int64_t first, kw_sheet from, int64_t rows, int64_t columns,
                      bool half);

    /* y = activation(y), for KW_TANH and KW_SIGMOID; and delta *= the derivative at y, for any. */
    void (*activate)(const kw_mlp_layer *layer, kw_sheet y, int64_t rows);
    void (*differentiate)(const kw_mlp_layer *layer, kw_sheet delta, kw_sheet y, int64_t rows);

    /* Each returns one row's loss, and writes `scale` times its gradient. `target` has no padding.
     */
    float (*squared_error)(float *delta, const float *y, const float *target, int64_t count,
                           float scale);
    float (*cross_entropy)(float *delta, const float *y, int64_t label, int64_t count, float scale);

    /* These two need no padding. The first adds `slices` runs, `stride` apart, into the first of
     * them, and returns whether every sum is below `limit` in magnitude. */
    bool (*total)(float *sums, int64_t count, int64_t slices, int64_t stride, float limit);
    void (*update)(const kw_update_job *job, int64_t first, int64_t count);
} kw_dense_kernels;

extern const kw_dense_kernels kw_dense_kernels_portable, kw_dense_kernels_avx2,
    kw_dense_kernels_avx512, kw_dense_kernels_neon;

#endif
