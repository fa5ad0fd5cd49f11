/* f32 products on the nest, against an operand that is packed once: out = rows * packed^T. */
#ifndef KW_DEVICES_CPU_PRODUCT_H
#define KW_DEVICES_CPU_PRODUCT_H

#include "devices/cpu/isa.h"

typedef struct kw_packed {
    const kw_tile *tile;
    int64_t columns, depth;
    float *panels; /* the caller's, of kw_packed_floats */
} kw_packed;

static inline kw_packed kw_packed_shape(const kw_isa *isa, int64_t columns, int64_t depth) {
    return (kw_packed){isa->tiles->products[KW_F32], columns, depth, NULL};
}

static inline int64_t kw_packed_floats(const kw_packed *packed) {
    return kw_round_up(packed->columns, packed->tile->columns) * packed->depth;
}

/* Element c of column j is from[j * column_stride + c * depth_stride]. */
void kw_packed_fill(const kw_packed *packed, const float *from, int64_t column_stride,
                    int64_t depth_stride);

int64_t kw_product_scratch(const kw_packed *packed, int64_t rows);

/* `rows` is (count, depth) and `out` is (count, columns); their strides count floats. */
void kw_product(const kw_packed *packed, const float *rows, int64_t row_stride, int64_t count,
                float *out, int64_t out_stride, char *scratch);

#endif
