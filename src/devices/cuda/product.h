/* Plans and launches the products of gemm.c and conv.c. */
#ifndef KW_DEVICES_CUDA_PRODUCT_H
#define KW_DEVICES_CUDA_PRODUCT_H

#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/products.h"

/* Up to this many rows or columns, a product takes no tiles. */
enum { KW_THIN = KW_DOT_ROWS };

extern const kw_gemm_table kw_cuda_gemm;
extern const kw_conv_table kw_cuda_conv;

static inline kw_panel kw_whole_panel(kw_operand operand, int64_t rows, int64_t columns) {
    return (kw_panel){operand, kw_whole_block(rows, columns)};
}

static inline kw_panel kw_dense_panel(const void *data, kw_type type, int64_t rows,
                                      int64_t columns) {
    const kw_operand operand = {(char *)data, NULL, rows * columns, columns, 1, type};
    return kw_whole_panel(operand, rows, columns);
}

kw_panel kw_panel_transposed(kw_panel panel);

/* The core that multiplies such operands, which is named by the type in its slabs. */
static inline kw_type kw_core_type(kw_type operands, kw_type sums) {
    return sums == KW_F64 ? KW_F64 : operands;
}

/* Launches a block for each tile. `f16_kernel` is followed by those of the f32 and f64 cores. */
kw_status kw_gpu_launch_tiles(kw_gpu *gpu, kw_gpu_kernel f16_kernel, kw_type core, int64_t tiles,
                              void *arguments, kw_error *error);

/* Sets the product's runs and lanes, from its shape and strides alone so that its bits repeat, and
 * launches it. The product is used up. */
kw_status kw_gpu_run_product(kw_gpu *gpu, kw_gpu_product *product, kw_error *error);

#endif
