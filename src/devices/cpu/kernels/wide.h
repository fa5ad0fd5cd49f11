/* Kernels around the f64 tiles: they widen and pack points of any type, and sift the sums. */
#ifndef KW_DEVICES_CPU_KERNELS_WIDE_H
#define KW_DEVICES_CPU_KERNELS_WIDE_H

#include "devices/common/metric.h"
#include "devices/cpu/nest.h"

enum { KW_GAP_ROWS = 16 };

typedef struct kw_wide_kernels {
    /* kw_widen for the types that points have. */
    void (*widen)(double *to, const char *from, kw_type type, int64_t count);

    /* Widens the first `cells` elements of 1 to a tile's width of `rows` into the columns of a
     * panel. */
    void (*pack_panel)(double *panel, const char *const *rows, int64_t count, kw_type type,
                       int64_t cells);

    /* Multiplies each column of a panel by its unit, then folds it with itself into `squares`. */
    void (*scale_panel)(double *panel, int64_t cells, const double *units, double *squares);

    /* Sets bit j of masks[i] unless sums[i][j] * weights[j] > limits[i], for a tile's width of j.
     * Returns whether any bit is set. */
    bool (*select)(const double *sums, int64_t rows, const double *weights, const double *limits,
                   uint64_t *masks);

    /* The squared-gap fold of one query with each row, all of one type. Nothing is packed. */
    void (*squared_gaps)(double sums[KW_GAP_ROWS], const char *query,
                         const char *const rows[KW_GAP_ROWS], kw_type type, int64_t cells);

    /* The same for the product fold. Each row's fold with itself goes to `squares`. */
    void (*products)(double sums[KW_GAP_ROWS], double squares[KW_GAP_ROWS], const char *query,
                     const char *const rows[KW_GAP_ROWS], kw_type type, int64_t cells);

    /* A rung is a tile's width of keys, and then as many indices. These get index -1. */
    void (*clear_rungs)(char *rungs, int64_t count, double key);

    /* Enters the keys of a tile's rows, which are numbered as in `rows`, among k rungs that are
     * best first. A key passes only greater ones. The lengths, by that number, and the columns'
     * squares are read for KW_COSINE alone. */
    void (*climb)(char *rungs, int64_t k, kw_metric metric, const double *sums, kw_range rows,
                  const kw_length *lengths, const double *squares);

    /* Sums in any order. `count` is a multiple of 16. */
    double (*dot)(const double *a, const double *b, int64_t count);
} kw_wide_kernels;

extern const kw_wide_kernels kw_wide_kernels_portable, kw_wide_kernels_avx2, kw_wide_kernels_avx512,
    kw_wide_kernels_neon;

#endif
