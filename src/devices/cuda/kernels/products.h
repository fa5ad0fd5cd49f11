/* The arguments of gemm.cu, untiled.cu and conv.cu. Valid in C and in CUDA. */
#ifndef KW_DEVICES_CUDA_KERNELS_PRODUCTS_H
#define KW_DEVICES_CUDA_KERNELS_PRODUCTS_H

#include "devices/conv.h"
#include "devices/cuda/kernels/shapes.h"

enum {
    KW_LONGEST_RUN = 1 << 20,  /* depths in one running sum: f32 stalls at 2^24 */
    KW_LONGEST_SIDE = 1 << 30, /* a convolution's coordinates are summed in 32 bits */
    KW_DOT_ROWS = 4,           /* of one thread, where it takes several */
    KW_PACK_ROWS = 16          /* of one thread */
};

/* One matrix of a product: some blocks of an operand, as in kw_gemm_job. */
typedef struct kw_panel {
    kw_operand operand;
    kw_blocks blocks;
} kw_panel;

/* An element of a panel's block. */
KW_SHARED char *kw_panel_at(const kw_panel *panel, int block, int64_t item, int64_t row,
                            int64_t column) {
    const kw_block *at = &panel->blocks.at[block];
    return kw_operand_at(&panel->operand, item, at->row + row, at->column + column);
}

KW_SHARED bool kw_panel_is_sum(const kw_panel *panel) {
    return panel->blocks.count > 1 || panel->blocks.at[0].sign < 0;
}

/* Whether adjacent rows are closer in memory than adjacent columns. */
KW_SHARED bool kw_panel_is_turned(const kw_panel *panel) {
    const int64_t down = panel->operand.row_stride, across = panel->operand.column_stride;
    return kw_max(down, -down) < kw_max(across, -across);
}

/* Whether the first block's rows, or its columns if it is turned, are whole aligned chunks. It
 * starts at `first`. */
KW_SHARED bool kw_panel_is_chunked(const kw_panel *panel, const char *first) {
    const kw_operand *x = &panel->operand;
    const kw_block *block = &panel->blocks.at[0];
    const bool turned = kw_panel_is_turned(panel);
    const int64_t steps = turned ? x->column_stride | block->rows : x->row_stride | block->columns;
    return (turned ? x->row_stride : x->column_stride) == 1 &&
           ((uint64_t)(steps * kw_float_size(x->type)) | (uintptr_t)first) % KW_CHUNK_BYTES == 0;
}

/* What element (row, column) of a product sums, over the depths d. */
typedef enum {
    KW_TERMS_PRODUCTS, /* a[row, d] * b[column, d] */
    KW_TERMS_PATCHES,  /* a[row, d] * patches[d, column] */
    KW_TERMS_SQUARES,  /* a[row, d]^2 */
    KW_TERMS_RUNS      /* a[row, column] of item `item * k + d` */
} kw_summand;

typedef struct kw_gpu_product {
    int64_t items, m, n, k;
    kw_summand terms;
    kw_type sums;
    kw_panel a, b, c;
    kw_patches patches;
    kw_finish finish;

    /* The depths are cut into runs. Run r of an item becomes item `item * runs + r` of c. */
    int64_t runs;
    int32_t run_length;
    /* Without tiles, `lanes` share the sums of `rows` rows of a column. */
    int32_t lanes; /* a power of two, up to a warp */
    int32_t rows;  /* 1, or KW_DOT_ROWS unless the terms are squares */
} kw_gpu_product;

/* Writes the signed sum of the blocks of `from` as a dense (items, rows, columns) array. */
typedef struct kw_pack_arguments {
    kw_panel from;
    int64_t items, rows, columns;
    void *to;
    kw_type type; /* that of `from`, or f64 */
} kw_pack_arguments;

typedef struct kw_convolve_arguments {
    kw_conv_job job;
    kw_panel filters; /* the job's */
} kw_convolve_arguments;

/* The pooling windows that a block of a convolution takes. They fill one tile, unless one window
 * needs several. */
KW_SHARED int64_t kw_block_windows(const kw_patches *patches) {
    return kw_max(1, KW_TENSOR_TILE / (patches->pool.y * patches->pool.x));
}

#endif
