/* Small products with known answers, and calls that must be refused. */
#include <math.h>
#include <stdlib.h>

#include "support/harness.h"

#define VALUES(...) ((double[]){__VA_ARGS__})
#define SHAPE(...) COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})

/* A context, default options, and the arrays to destroy with it. */
typedef struct fixture {
    kw_context *context;
    kw_gemm_options options;
    kw_array *arrays[40];
    int count;
} fixture;

static fixture open_fixture(void) {
    fixture self = {.context = open_device(NULL)};
    kw_gemm_options_init(&self.options, sizeof self.options);
    return self;
}

static void close_fixture(fixture *self) {
    for (int i = 0; i < self->count; i++)
        kw_array_destroy(self->arrays[i]);
    kw_context_destroy(self->context);
}

static int64_t elements_of(const kw_array *array) {
    int64_t count = 1;
    for (int32_t axis = 0; axis < kw_array_rank(array); axis++)
        count *= kw_array_shape(array, axis);
    return count;
}

static kw_array *array_of(fixture *self, kw_type type, int32_t rank, const int64_t *shape,
                          const double *values) {
    kw_array **array = &self->arrays[self->count++];
    expect_ok(self->context, kw_array_create(self->context, type, rank, shape, array));
    if (values)
        expect_ok(self->context, kw_array_write(*array, KW_F64, values, elements_of(*array)));
    return *array;
}

/* One f32 value, over and over. */
static kw_array *repeated(fixture *self, int32_t rank, const int64_t *shape, double value) {
    void *data = kw_array_data(array_of(self, KW_F32, SHAPE(1), &value));
    kw_array **array = &self->arrays[self->count++];
    expect_ok(self->context, kw_array_wrap(self->context, KW_F32, rank, shape, (int64_t[]){0, 0},
                                           data, KW_WRAP_DEVICE | KW_WRAP_READ_ONLY, array));
    return *array;
}

static kw_array *addresses_of(fixture *self, const kw_array *first, const kw_array *second) {
    kw_array *list = array_of(self, KW_I64, SHAPE(2), NULL);
    const int64_t addresses[] = {(intptr_t)kw_array_data(first), (intptr_t)kw_array_data(second)};
    expect_ok(self->context, kw_array_write(list, KW_I64, addresses, 2));
    return list;
}

static void expect_values(fixture *self, kw_array *array, const double *values) {
    double got[16];
    expect_ok(self->context, kw_array_read(array, KW_F64, got, elements_of(array)));
    for (int i = 0; i < elements_of(array); i++)
        if (got[i] != values[i] && !(isnan(got[i]) && isnan(values[i])))
            fail_msg("element %d is %.17g, but must be %.17g", i, got[i], values[i]);
}

static void expect_product(fixture *self, const kw_array *a, const kw_array *b, kw_array *c,
                           const double *values) {
    expect_ok(self->context, kw_gemm(self->context, a, b, &self->options, c));
    expect_values(self, c, values);
}

static void expect_refusal(fixture *self, const kw_array *a, const kw_array *b, kw_array *c,
                           const char *words) {
    expect_failure(self->context, kw_gemm(self->context, a, b, &self->options, c), KW_INVALID,
                   words);
    kw_gemm_options_init(&self->options, sizeof self->options);
}

static void long_sums_do_not_stall(void **state) {
    (void)state;
    fixture f = open_fixture();
    const int64_t k = (1 << 24) + 1024;
    const double *sums = VALUES(k, k, k, k);
    for (int64_t side = 1; side <= 2; side++)
        expect_product(&f, repeated(&f, SHAPE(side, k), 1), repeated(&f, SHAPE(k, side), 1),
                       array_of(&f, KW_F32, SHAPE(side, side), NULL), sums);
    kw_array *norms = array_of(&f, KW_F32, SHAPE(1), NULL);
    expect_ok(f.context, kw_squared_norms(f.context, repeated(&f, SHAPE(1, k), 1), NULL, norms));
    expect_values(&f, norms, sums);
    close_fixture(&f);
}

static void sums_are_as_wide_as_promised(void **state) {
    (void)state;
    fixture f = open_fixture();
    const double fine = 1 + 0x1p-23;
    kw_array *identity = array_of(&f, KW_F32, SHAPE(2, 2), VALUES(1, 0, 0, 1));
    kw_array *c = array_of(&f, KW_F32, SHAPE(2, 2), NULL);
    expect_product(&f, repeated(&f, SHAPE(2, 2), fine), identity, c,
                   VALUES(fine, fine, fine, fine));

    /* Each product overflows f16. */
    kw_array *halves = array_of(&f, KW_F16, SHAPE(2, 2), VALUES(512, 512, 512, -512));
    expect_product(&f, halves, halves, array_of(&f, KW_F16, SHAPE(2, 2), NULL),
                   VALUES(INFINITY, 0, 0, INFINITY));

    f.options.f64_sums = 1;
    kw_array *a = array_of(&f, KW_F32, SHAPE(2, 3), VALUES(0x1p30, 1, -0x1p30, 3, 0x1p40, -0x1p40));
    expect_product(&f, a, repeated(&f, SHAPE(3, 2), 1), c, VALUES(1, 1, 3, 3));
    close_fixture(&f);
}

static void non_finite_values_stay_in_their_place(void **state) {
    (void)state;
    fixture f = open_fixture();
    kw_array *a = array_of(&f, KW_F32, SHAPE(3, 1), VALUES(NAN, INFINITY, 2));
    kw_array *row = array_of(&f, KW_F32, SHAPE(1, 3), VALUES(1, -1, 0));
    kw_array *c = array_of(&f, KW_F32, SHAPE(3, 3), NULL);
    f.options.relu = 1;
    expect_product(&f, a, row, c, VALUES(NAN, NAN, NAN, INFINITY, 0, NAN, 2, 0, 0));

    f.options.alpha = 0;
    f.options.beta = 2;
    c = array_of(&f, KW_F32, SHAPE(3, 3), VALUES(1, 2, 3, 4, 5, 6, 7, 8, 9));
    expect_product(&f, a, row, c, VALUES(2, 4, 6, 8, 10, 12, 14, 16, 18));
    close_fixture(&f);
}

static void batches_may_be_lists_of_addresses(void **state) {
    (void)state;
    fixture f = open_fixture();
    kw_array *x = array_of(&f, KW_F64, SHAPE(2, 2), VALUES(1, 2, 3, 4));
    kw_array *y = array_of(&f, KW_F64, SHAPE(2, 2), VALUES(0, 1, 1, 0));
    f.options.a_addresses = addresses_of(&f, x, y);
    expect_product(&f, x, x, array_of(&f, KW_F64, SHAPE(2, 2, 2), NULL),
                   VALUES(7, 10, 15, 22, 3, 4, 1, 2));
    f.options.b_addresses = addresses_of(&f, y, x);
    for (f.options.strassen = 0; f.options.strassen <= 2; f.options.strassen++) {
        kw_array *first = array_of(&f, KW_F64, SHAPE(2, 2), NULL);
        kw_array *second = array_of(&f, KW_F64, SHAPE(2, 2), NULL);
        f.options.c_addresses = addresses_of(&f, first, second);
        expect_product(&f, x, x, first, VALUES(2, 1, 4, 3));
        expect_values(&f, second, VALUES(3, 4, 1, 2));
    }

    kw_array *norms[] = {array_of(&f, KW_F64, SHAPE(2), NULL),
                         array_of(&f, KW_F64, SHAPE(2), NULL)};
    kw_norms_options options;
    kw_norms_options_init(&options, sizeof options);
    options.x_addresses = f.options.a_addresses;
    options.norms_addresses = addresses_of(&f, norms[1], norms[0]);
    expect_ok(f.context, kw_squared_norms(f.context, x, &options, norms[0]));
    expect_values(&f, norms[1], VALUES(5, 25));
    expect_values(&f, norms[0], VALUES(1, 1));
    close_fixture(&f);
}

static void a_formula_sees_results_before_they_are_rounded(void **state) {
    (void)state;
    fixture f = open_fixture();
    kw_formula *formula = NULL;
    assert_int_equal(kw_formula_parse("sqrt(x)", &formula, NULL, 0), KW_OK);
    f.options.formula = formula;
    /* The squares of the first overflow f16. */
    kw_array *x = array_of(&f, KW_F16, SHAPE(1, 2), VALUES(3072, 4096));
    kw_array *y = array_of(&f, KW_F16, SHAPE(1, 2), VALUES(5, 12));
    kw_array *roots[] = {array_of(&f, KW_F16, SHAPE(1, 1), NULL),
                         array_of(&f, KW_F16, SHAPE(1, 1), NULL)};
    f.options.transpose_b = 1;
    f.options.a_addresses = f.options.b_addresses = addresses_of(&f, x, y);
    f.options.c_addresses = addresses_of(&f, roots[1], roots[0]);
    expect_product(&f, x, x, roots[0], VALUES(13));
    expect_values(&f, roots[1], VALUES(5120));
    kw_formula_destroy(formula);

    assert_int_equal(kw_formula_parse("x * gain", &formula, NULL, 0), KW_OK);
    f.options.formula = formula;
    expect_refusal(&f, x, x, roots[0], "uses gain, but may only use x");
    kw_formula_destroy(formula);
    close_fixture(&f);
}

static void bad_calls_name_their_fault(void **state) {
    (void)state;
    fixture f = open_fixture();
    kw_array *x = array_of(&f, KW_F32, SHAPE(2, 3), NULL);
    kw_array *y = array_of(&f, KW_F32, SHAPE(3, 2), NULL);
    kw_array *c = array_of(&f, KW_F32, SHAPE(2, 2), VALUES(1, 2, 3, 4));
    kw_array *batch = array_of(&f, KW_F32, SHAPE(5, 2, 2), NULL);
    expect_refusal(&f, NULL, y, c, "a is NULL");
    expect_refusal(&f, x, x, c, "a has 3 columns, but b has 2 rows");
    expect_refusal(&f, y, x, c, "c is f32 (2, 2), but the product is 3 x 3");
    expect_refusal(&f, x, array_of(&f, KW_F64, SHAPE(3, 2), NULL), c, "a is f32 and b is f64");
    expect_refusal(&f, array_of(&f, KW_U8, SHAPE(2, 3), NULL), y, c, "a is u8 (2, 3)");
    expect_refusal(&f, array_of(&f, KW_F32, SHAPE(4, 2, 3), NULL), y, batch,
                   "a has a batch axis of 4 where c has one of 5");
    expect_refusal(&f, batch, batch, c, "a has a batch of rank 1, but c has one of rank 0");
    expect_refusal(&f, c, c, c, "c overlaps an input");
    expect_refusal(&f, x, y, repeated(&f, SHAPE(2, 2), 0), "read-only");
    f.options.bias = x;
    expect_refusal(&f, x, y, c, "bias is f32 (2, 3), which does not broadcast");
    f.options.strassen = 3;
    expect_refusal(&f, x, y, c, "strassen is 3");
    f.options.strassen = f.options.f64_sums = 1;
    expect_refusal(&f, x, y, c, "f32 operands, f64 sums");
    f.options.a_addresses = y;
    expect_refusal(&f, x, y, c, "a_addresses is f32 (3, 2), but must be a vector of i64");
    f.options.a_addresses = addresses_of(&f, x, x);
    expect_refusal(&f, x, y, batch, "a has a batch axis of 2 where c has one of 5");
    expect_failure(f.context,
                   kw_squared_norms(f.context, y, NULL, array_of(&f, KW_F32, SHAPE(2), NULL)),
                   KW_INVALID, "norms is f32 (2), but x has 3 rows");
    expect_values(&f, c, VALUES(1, 2, 3, 4));
    close_fixture(&f);
}

static void a_long_product_can_be_cancelled(void **state) {
    (void)state;
    fixture f = {.context = open_cpu(2)};
    const int64_t k = (int64_t)1 << 36;
    for (int64_t side = 1; side <= 2; side++) {
        kw_array *c = array_of(&f, KW_F32, SHAPE(side, side), NULL);
        expect_ok(f.context, kw_gemm(f.context, repeated(&f, SHAPE(side, k), 1),
                                     repeated(&f, SHAPE(k, side), 1), NULL, c));
        kw_future *future = NULL;
        expect_ok(f.context, kw_future_create(f.context, &future));
        assert_int_equal(kw_future_wait(future, 20), KW_PENDING);
        kw_context_cancel(f.context);
        assert_int_equal(kw_future_wait(future, -1), KW_CANCELLED);
        kw_future_destroy(future);
    }
    close_fixture(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_are_as_wide_as_promised),
        cmocka_unit_test(non_finite_values_stay_in_their_place),
        cmocka_unit_test(batches_may_be_lists_of_addresses),
        cmocka_unit_test(a_formula_sees_results_before_they_are_rounded),
        cmocka_unit_test(bad_calls_name_their_fault),
    };
    const struct CMUnitTest slow[] = {cmocka_unit_test(long_sums_do_not_stall)};
    const struct CMUnitTest on_cpu[] = {cmocka_unit_test(a_long_product_can_be_cancelled)};
    return run_on_each_device("gemm cases", tests, COUNT_OF(tests)) |
           run_on_each_kind("long gemm", slow, COUNT_OF(slow)) |
           cmocka_run_group_tests(on_cpu, NULL, NULL);
}
