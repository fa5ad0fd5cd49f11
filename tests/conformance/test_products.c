#include <stdlib.h>

#include "conformance/suite.h"
#include "support/tensor.h"

typedef struct product {
    const char *name;
    kw_type type;
    layout a_order, b_order, c_order;
    int64_t items, m, n, k;
    int32_t strassen;
    bool finished; /* with alpha, beta, a bias and ReLU */
} product;

static const product products[] = {
    {"small", KW_F32, SCATTERED, SCATTERED, SCATTERED, 3, 5, 7, 9, 0, true},
    {"a long dot product", KW_F32, DENSE, DENSE, DENSE, ABSENT, 1, 1, 5000, 0, false},
    {"no terms", KW_F32, DENSE, DENSE, PADDED, ABSENT, 3, 4, 0, 0, true},
    {"aligned tiles", KW_F32, DENSE, DENSE, DENSE, ABSENT, 132, 68, 12, 0, false},
    {"ragged tiles", KW_F16, COLUMNS, COLUMNS, PADDED, 2, 65, 33, 37, 0, true},
    {"deep tiles", KW_F64, ON_HOST, PADDED, COLUMNS, ABSENT, 24, 24, 530, 0, true},
    {"Strassen", KW_F32, PADDED, DENSE, DENSE, ABSENT, 9, 11, 13, 1, true}};

static void multiply(kw_context *context, const void *details, outcome *found) {
    const product *p = details;
    random_state random = {3};
    tensor a = make_tensor(context, &random, p->type, p->a_order, INTEGERS,
                           (int64_t[]){ABSENT, p->items, p->m, p->k});
    tensor b = make_tensor(context, &random, p->type, p->b_order, INTEGERS,
                           (int64_t[]){ABSENT, ABSENT, p->k, p->n});
    tensor c = make_tensor(context, &random, p->type, p->c_order, p->finished ? INTEGERS : NANS,
                           (int64_t[]){ABSENT, p->items, p->m, p->n});
    kw_array *bias = whole_numbers(context, p->type, 1, &p->n, 5, 4);
    kw_gemm_options options;
    kw_gemm_options_init(&options, sizeof options);
    options.strassen = p->strassen;
    if (p->finished) {
        options.alpha = 2;
        options.beta = -1;
        options.bias = bias;
        options.relu = 1;
    }
    expect_ok(context, kw_gemm(context, a.array, b.array, &options, c.array));
    expect_ok(context, kw_context_wait(context));
    note_array(context, found, c.storage); /* with its gaps */
    kw_array_destroy(bias);
    free_tensor(&a);
    free_tensor(&b);
    free_tensor(&c);
}

/* Whole numbers agree exactly, and so small a tolerance only lets the signs of zeros differ. */
static const double EXACT = 1e-30;

static void products_agree(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    for (int i = 0; i < COUNT_OF(products); i++) {
        product taken = products[i];
        if (taken.type == KW_F64 && !has_f64(context)) taken.type = KW_F32;
        expect_agreement(context, multiply, &taken, EXACT, taken.name);
    }
    kw_context_destroy(context);
}

/* The squared norms of a batch whose items lie backwards, at listed addresses. */
static void measure_scattered(kw_context *context, const void *details, outcome *found) {
    (void)details;
    kw_array *all = whole_numbers(context, KW_F32, 3, (int64_t[]){3, 4, 10}, 9, 1);
    kw_array *item = matrix_of(context, KW_F32, 4, 10, NULL), *list = NULL;
    kw_array *norms = matrix_of(context, KW_F32, 3, 4, NULL);
    const int64_t first = (int64_t)(intptr_t)kw_array_data(all);
    expect_ok(context, kw_array_create(context, KW_I64, 1, (int64_t[]){3}, &list));
    expect_ok(context,
              kw_array_write(list, KW_I64, (int64_t[]){first + 320, first + 160, first}, 3));
    kw_norms_options options;
    kw_norms_options_init(&options, sizeof options);
    options.x_addresses = list;
    expect_ok(context, kw_squared_norms(context, item, &options, norms));
    note_array(context, found, norms);
    kw_array *arrays[] = {all, item, list, norms};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        kw_array_destroy(arrays[i]);
}

static void batches_may_be_scattered(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    expect_agreement(context, measure_scattered, NULL, 0, "scattered norms");
    kw_context_destroy(context);
}

static void f64_products_are_computed_or_declined_with_the_reason(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    kw_array *a = matrix_of(context, KW_F64, 1, 1, (double[]){1 + 0x1p-26});
    kw_array *c = matrix_of(context, KW_F64, 1, 1, NULL);
    double result = 0;
    expect_ok(context, kw_gemm(context, a, a, NULL, c));
    const kw_status status = kw_array_read(c, KW_F64, &result, 1);
    if (has_f64(context))
        assert_true(status == KW_OK && result == 1 + 0x1p-25 + 0x1p-52);
    else
        expect_failure(context, status, KW_UNSUPPORTED, "has no f64 arithmetic");
    kw_array_destroy(a);
    kw_array_destroy(c);
    kw_context_destroy(context);
}

typedef struct convolution {
    int64_t side, channels, filters, stride, pool;
} convolution;

/* 3 x 3 with a padding of 1, on two images; and without pooling, its gradients too. */
static void convolve(kw_context *context, const void *details, outcome *found) {
    const convolution *c = details;
    const int64_t out_side = ((c->side - 1) / c->stride + 1) / c->pool;
    enum { IMAGES, FILTERS, OUT, BIAS, COUNT };
    kw_array *arrays[COUNT] = {
        whole_numbers(context, KW_F32, 4, (int64_t[]){2, c->side, c->side, c->channels}, 2, 1),
        whole_numbers(context, KW_F32, 4, (int64_t[]){c->filters, 3, 3, c->channels}, 2, 2),
        whole_numbers(context, KW_F32, 4, (int64_t[]){2, out_side, out_side, c->filters}, 2, 3),
        whole_numbers(context, KW_F32, 1, &c->filters, 9, 4)};
    kw_conv2d_options options;
    kw_conv2d_options_init(&options, sizeof options);
    options.stride_y = options.stride_x = c->stride;
    options.padding_y = options.padding_x = 1;
    if (c->pool == 1) {
        expect_ok(context, kw_conv2d_filter_gradient(context, arrays[OUT], arrays[IMAGES], &options,
                                                     arrays[FILTERS]));
        expect_ok(context, kw_conv2d_image_gradient(context, arrays[OUT], arrays[FILTERS], &options,
                                                    arrays[IMAGES]));
    }
    options.bias = arrays[BIAS];
    options.relu = 1;
    options.pool_y = options.pool_x = c->pool;
    expect_ok(context, kw_conv2d(context, arrays[IMAGES], arrays[FILTERS], &options, arrays[OUT]));
    for (int i = 0; i < COUNT; i++) {
        note_array(context, found, arrays[i]);
        kw_array_destroy(arrays[i]);
    }
}

static void convolutions_agree(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    expect_agreement(context, convolve, &(convolution){5, 3, 2, 2, 1}, EXACT, "strided");
    expect_agreement(context, convolve, &(convolution){7, 4, 20, 1, 1}, EXACT, "in tiles");
    expect_agreement(context, convolve, &(convolution){9, 5, 17, 1, 2}, EXACT, "pooled");
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_agree), cmocka_unit_test(batches_may_be_scattered),
        cmocka_unit_test(f64_products_are_computed_or_declined_with_the_reason),
        cmocka_unit_test(convolutions_agree)};
    return run_on_each_kind("conformance/products", tests, COUNT_OF(tests));
}
