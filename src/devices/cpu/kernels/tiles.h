/* The register tiles of one instruction set. */
#ifndef KW_DEVICES_CPU_KERNELS_TILES_H
#define KW_DEVICES_CPU_KERNELS_TILES_H

#include "devices/common/metric.h"
#include "devices/cpu/nest.h"

enum { KW_PRODUCT_WIDTHS = 3 };

typedef struct kw_tiles {
    kw_tile f64[KW_FOLD_COUNT]; /* kw_fold_step, bit for bit */
    /* For KW_F64 and KW_F32, widest first. A resumed fold starts from zero and is then added, so
     * that long sums do not stall. Every width gives the same bits. */
    kw_tile products[2][KW_PRODUCT_WIDTHS];
    /* Cells of byte codes; rows are unsigned. KW_FOLD_SQUARED_GAP has none.
     *   KW_FOLD_PRODUCT: four codes, signed in the panel; i32 sums.
     *   KW_FOLD_GAP:     eight codes; i64 sums.
     *   KW_FOLD_MAX_GAP: four codes; each byte of a sum keeps its own maximum. */
    kw_tile bytes[KW_FOLD_COUNT];
    int32_t largest_row_code; /* that bytes[KW_FOLD_PRODUCT] takes */
} kw_tiles;

extern const kw_tiles kw_tiles_portable, kw_tiles_avx2, kw_tiles_avx512, kw_tiles_neon;

#endif
