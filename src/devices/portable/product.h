/* Products of any kind: see kernels/product.cl. */
#ifndef KW_DEVICES_PORTABLE_PRODUCT_H
#define KW_DEVICES_PORTABLE_PRODUCT_H

#include "devices/conv.h"
#include "devices/portable/portable.h"

typedef enum {
    KW_TERMS_PLAIN,
    KW_TERMS_BLOCKS,       /* a step of Strassen's method */
    KW_TERMS_OF_SQUARES,   /* a's own, for n = 1 */
    KW_TERMS_PATCHES_AS_A, /* c has a row for each window, at `out_strides` */
    KW_TERMS_PATCHES_AS_B
} kw_terms_kind;

/* The operand that is patches gives only the images' address and type. */
typedef struct kw_portable_product {
    kw_gemm_job job;
    kw_terms_kind terms;
    const kw_patches *patches;
    kw_pixel out_strides;
} kw_portable_product;

/* Takes no list of addresses. */
kw_status kw_portable_multiply(kw_portable *self, const kw_portable_product *product,
                               kw_error *error);

#endif
