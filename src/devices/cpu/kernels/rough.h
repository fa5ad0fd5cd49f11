/* Kernels of the f32 screen. They read points where they lie, a vector of columns at a time. */
#ifndef KW_DEVICES_CPU_KERNELS_ROUGH_H
#define KW_DEVICES_CPU_KERNELS_ROUGH_H

#include "devices/common/metric.h"
#include "devices/cpu/nest.h"

enum { KW_ROUGH_ROWS = 4, KW_SIFTED_TOGETHER = 64 };

/* Some columns of some queries and some rows. */
typedef struct kw_rough_slab {
    kw_rows queries; /* from the first of `cells` on */
    const char *const *rows;
    int64_t query_count, row_count; /* the second is a multiple of KW_ROUGH_ROWS */
    kw_range cells;
    int64_t ahead; /* bytes from a row to one that will soon be wanted */
    float *sums;   /* (queries, pitch) */
    int64_t pitch;
    float *squares; /* for each row's fold with itself, under KW_FOLD_PRODUCT alone */
} kw_rough_slab;

/* Adds each pair's fold to its sum. A term is rounded at most cells / lanes + 12 times on its way
 * there. */
typedef void kw_rough_kernel(const kw_rough_slab *slab);

/* For each column of a tile, its two least scores so far, and the row of the first. */
typedef struct kw_podium {
    float firsts[KW_MOST_TILE_COLUMNS], seconds[KW_MOST_TILE_COLUMNS];
    int32_t winners[KW_MOST_TILE_COLUMNS];
} kw_podium;

typedef struct kw_rough_kernels {
    /* By the queries' type and the rows', for KW_F64 to KW_F16. Many are NULL. */
    kw_rough_kernel *fold[KW_F16 + 1][KW_F16 + 1][KW_FOLD_COUNT];
    /* Sets a bit for each score that is not above the limit, and returns how many. `count` is a
     * multiple of KW_SIFTED_TOGETHER. */
    int64_t (*sift)(uint64_t *masks, const float *scores, int64_t count, float limit);
    /* Takes the root of each value between `least` and `most`. The others become NaN. */
    void (*take_roots)(float *values, int64_t count, float least, float most);
    /* Enters the scores, halves[row] - product, of the widest tile of f32 products. */
    void (*keep_two)(kw_podium *podium, const float *products, kw_range rows, const float *halves);
    int64_t lanes; /* of f32 */
} kw_rough_kernels;

extern const kw_rough_kernels kw_rough_kernels_portable, kw_rough_kernels_avx2,
    kw_rough_kernels_avx512, kw_rough_kernels_neon;

#endif
