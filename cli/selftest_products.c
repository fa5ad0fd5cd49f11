/* Products and convolution of small integers, whose sums are exact in every type and order. */
#include <stdlib.h>

#include "selftest.h"

/* A convolution of one image with square filters is, at a filter side of 1, a matrix product. */
typedef struct product_case {
    const char *name;
    int64_t side, channels, filters, filter_side;
    int32_t strassen;
} product_case;

static const product_case cases[] = {
    {"a small product", 3, 7, 5, 1, 0},
    {"a product in tiles", 15, 168, 136, 1, 0},
    {"a product in uneven tiles", 15, 165, 131, 1, 0},
    {"a matrix times a vector", 15, 165, 1, 1, 0},
    {"Strassen's method", 15, 165, 131, 1, 1},
    {"a convolution", 14, 16, 40, 3, 0},
};

static const kw_type types[] = {KW_F64, KW_F32, KW_F16};
static const char *const type_names[] = {"f64", "f32", "f16"};

enum { IMAGE, FILTERS, OUT, ARRAYS };

/* -1 to 2, with no period that a tile could share. */
static double cell(int array, int64_t position) {
    const uint64_t scrambled = (uint64_t)(2 * position + array) * 0x9E3779B97F4A7C15U;
    return (double)((scrambled ^ scrambled >> 29) * 0x9E3779B97F4A7C15U >> 62) - 1;
}

static bool is_right(const product_case *test, const double *found) {
    const int64_t out_side = test->side - test->filter_side + 1;
    const int64_t run = test->filter_side * test->channels;
    for (int64_t at = 0; at < out_side * out_side * test->filters; at++) {
        const int64_t f = at % test->filters;
        const int64_t y = at / test->filters / out_side, x = at / test->filters % out_side;
        double sum = 0;
        for (int64_t v = 0; v < test->filter_side; v++)
            for (int64_t p = 0; p < run; p++)
                sum += cell(IMAGE, ((y + v) * test->side + x) * test->channels + p) *
                       cell(FILTERS, (f * test->filter_side + v) * run + p);
        if (found[at] != sum) return false;
    }
    return true;
}

/* `values` has room for any of the arrays, and ends up holding the result. */
static kw_status compute(kw_context *context, const product_case *test, kw_type type,
                         double *values) {
    const bool is_product = test->filter_side == 1;
    const int64_t out_side = test->side - test->filter_side + 1;
    const int64_t shapes[ARRAYS][4] = {
        {1, test->side, test->side, test->channels},
        {test->filters, test->filter_side, test->filter_side, test->channels},
        {1, out_side, out_side, test->filters}};
    kw_array *arrays[ARRAYS] = {0};
    kw_status status = KW_OK;
    int64_t count = 0;
    for (int a = 0; a < ARRAYS && !status; a++) {
        const int64_t *shape = shapes[a];
        const int64_t matrix[] = {shape[0] * shape[1] * shape[2], shape[3]};
        count = matrix[0] * matrix[1];
        for (int64_t i = 0; i < count; i++)
            values[i] = cell(a, i);
        status = kw_array_create(context, type, is_product ? 2 : 4, is_product ? matrix : shape,
                                 &arrays[a]);
        if (!status) status = kw_array_write(arrays[a], KW_F64, values, count);
    }
    kw_gemm_options options;
    kw_gemm_options_init(&options, sizeof options);
    options.transpose_b = 1;
    options.strassen = test->strassen;
    if (!status)
        status = is_product
                     ? kw_gemm(context, arrays[IMAGE], arrays[FILTERS], &options, arrays[OUT])
                     : kw_conv2d(context, arrays[IMAGE], arrays[FILTERS], NULL, arrays[OUT]);
    if (!status) status = kw_array_read(arrays[OUT], KW_F64, values, count);
    for (int a = 0; a < ARRAYS; a++)
        kw_array_destroy(arrays[a]);
    return status;
}

outcome examine_products(subject *device) {
    double *values = allocate(256, 256, sizeof *values);
    if (!values) return FAILURE;
    for (const product_case *test = cases; test < cases + COUNT_OF(cases); test++) {
        for (int t = 0; t < COUNT_OF(types); t++) {
            if (test->strassen && types[t] == KW_F16) continue;
            if (device->lacks_f64 && types[t] == KW_F64) continue;
            const outcome result =
                check(device->context, compute(device->context, test, types[t], values));
            record(device, test->name, type_names[t], result, !result && is_right(test, values));
        }
    }
    free(values);
    return SUCCESS;
}
