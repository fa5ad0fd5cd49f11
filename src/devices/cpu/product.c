#include "devices/cpu/product.h"

typedef struct product {
    const kw_packed *packed;
    const float *rows;
    float *out;
    int64_t row_stride, out_stride;
} product;

void kw_packed_fill(const kw_packed *packed, const float *from, int64_t column_stride,
                    int64_t depth_stride) {
    const int64_t width = packed->tile->columns;
    float *to = packed->panels;
    for (int64_t first = 0; first < packed->columns; first += width)
        for (int64_t c = 0; c < packed->depth; c++)
            for (int64_t j = first; j < first + width; j++)
                *to++ = j < packed->columns ? from[j * column_stride + c * depth_stride] : 0;
}

static kw_rows rows_in_place(void *operation, kw_range rows, kw_range cells, char *buffer) {
    (void)buffer;
    const product *self = operation;
    return (kw_rows){(const char *)(self->rows + rows.first * self->row_stride + cells.first),
                     self->row_stride * KW_SIZE_OF(float)};
}

static const char *panel_in_place(void *operation, kw_range columns, kw_range cells, char *buffer) {
    (void)buffer;
    const kw_packed *packed = ((const product *)operation)->packed;
    return (const char *)(packed->panels + columns.first * packed->depth +
                          cells.first * packed->tile->columns);
}

static void store(void *operation, kw_range rows, kw_range columns, const char *sums) {
    const product *self = operation;
    for (int64_t i = 0; i < rows.count; i++)
        memcpy(self->out + (rows.first + i) * self->out_stride + columns.first,
               (const float *)sums + i * self->packed->tile->columns,
               (size_t)columns.count * sizeof(float));
}

static kw_nest nest_of(const kw_packed *packed) {
    return (kw_nest){packed->tile, packed->depth, rows_in_place, panel_in_place, store};
}

int64_t kw_product_scratch(const kw_packed *packed, int64_t rows) {
    const kw_nest nest = nest_of(packed);
    return kw_nest_scratch(&nest, rows);
}

void kw_product(const kw_packed *packed, const float *rows, int64_t row_stride, int64_t count,
                float *out, int64_t out_stride, char *scratch) {
    const kw_nest nest = nest_of(packed);
    product self = {packed, rows, out, row_stride, out_stride};
    kw_nest_run(&nest, &self, (kw_range){0, count}, (kw_range){0, packed->columns}, scratch);
}
