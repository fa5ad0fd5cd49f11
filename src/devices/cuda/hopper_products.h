/* Plans and launches f16 products and convolutions in Hopper's nest. They sum in the order of the
 * tiles of product.h, and so give the same bits. */
#ifndef KW_DEVICES_CUDA_HOPPER_PRODUCTS_H
#define KW_DEVICES_CUDA_HOPPER_PRODUCTS_H

#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/hopper_products.h"
#include "devices/cuda/kernels/products.h"

/* Whether the copy engine can take a planned product in tiles, and that is the quicker way. */
bool kw_hopper_suits_product(const kw_gpu *gpu, const kw_gpu_product *product);

kw_status kw_multiply_on_hopper(kw_gpu *gpu, const kw_gpu_product *product, kw_error *error);

/* The same for a convolution that would otherwise take so many `tiles`. If so, it sets the box. */
bool kw_hopper_suits_conv(const kw_gpu *gpu, const kw_conv_job *job, int64_t tiles, kw_extent *box);

kw_status kw_convolve_on_hopper(kw_gpu *gpu, const kw_conv_job *job, kw_extent box,
                                kw_error *error);

#endif
