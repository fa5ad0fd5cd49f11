/* The cooperative-vector calls, on small values that f16 holds exactly. */
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "kernweld_coop.h"
#include "support/harness.h"

#define VALUES(...) ((double[]){__VA_ARGS__})

/* A context, and the arrays to destroy with it. */
typedef struct fixture {
    kw_context *context;
    kw_array *arrays[24];
    int count;
} fixture;

static void close_fixture(fixture *self) {
    while (self->count > 0)
        kw_array_destroy(self->arrays[--self->count]);
    kw_context_destroy(self->context);
}

/* With no rows, a vector. */
static kw_array *halves(fixture *self, int64_t rows, int64_t columns, const double *values) {
    kw_array **array = &self->arrays[self->count++];
    const int64_t shape[] = {rows, columns};
    expect_ok(self->context,
              kw_array_create(self->context, KW_F16, rows ? 2 : 1, shape + !rows, array));
    if (values)
        expect_ok(self->context,
                  kw_array_write(*array, KW_F64, values, (rows ? rows : 1) * columns));
    return *array;
}

static void expect_values(const fixture *self, kw_array *array, int count, const double *right) {
    double found[8];
    expect_ok(self->context, kw_array_read(array, KW_F64, found, count));
    for (int i = 0; i < count; i++)
        if (found[i] != right[i] && !(isnan(found[i]) && isnan(right[i])))
            fail_msg("value %d is %.10g, but must be %.10g", i, found[i], right[i]);
}

static void halves_round_to_nearest_even(void **state) {
    (void)state;
    const float floats[] = {1,        1 + 0x1p-11F, 1 + 0x3p-11F, -0x1p-24F,
                            0x1p-25F, 65519,        65520,        -INFINITY};
    const uint16_t right[] = {0x3C00, 0x3C00, 0x3C02, 0x8001, 0, 0x7BFF, 0x7C00, 0xFC00};
    uint16_t found[COUNT_OF(right)];
    kw_floats_to_halves(floats, found, COUNT_OF(floats));
    assert_memory_equal(found, right, sizeof right);
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        float wide = 0;
        kw_halves_to_floats(&(uint16_t){(uint16_t)bits}, &wide, 1);
        kw_floats_to_halves(&wide, found, 1);
        assert_true((bits & 0x7FFF) > 0x7C00 ? isnan(wide) && (*found & 0x7FFF) > 0x7C00
                                             : *found == bits);
    }
}

static void storage_is_planned_as_in_the_example(void **state) {
    (void)state;
    kw_coop_places places[2];
    const kw_coop_places right[] = {{0, 128, 384, 512, 768}, {192, 320, 576, 704, 896}};
    assert_int_equal(kw_coop_plan(2, (int64_t[]){4, 16, 4}, places), 1024);
    assert_memory_equal(places, right, sizeof right);
    assert_int_equal(kw_coop_plan(2, (int64_t[]){4, 0, 4}, places), -1);
    assert_int_equal(kw_coop_plan(2, (int64_t[]){4, INT64_MAX, 4}, places), -1);
    assert_int_equal(kw_coop_size(3, 5, KW_COOP_ROW_MAJOR, 16), 42);
    assert_int_equal(kw_coop_size(3, 5, KW_COOP_COLUMN_MAJOR, 0), 30);
    assert_int_equal(kw_coop_size(3, 5, KW_COOP_ROW_MAJOR, 8), -1);
    assert_int_equal(kw_coop_size(3, 5, KW_COOP_ROW_MAJOR, 11), -1);
}

static void products_read_any_layout(void **state) {
    (void)state;
    fixture f = {.context = open_device(NULL)};
    kw_array *rows = halves(&f, 2, 3, VALUES(1, 2, 3, 4, 5, 6));
    kw_array *x = halves(&f, 0, 3, VALUES(1, 0, -2)), *y = halves(&f, 0, 2, NULL);
    kw_array *bias = halves(&f, 0, 2, VALUES(10, 20));
    uint16_t storage[3][12] = {{0}};
    for (kw_coop_layout layout = 0; layout < 3; layout++) {
        kw_array **matrix = &f.arrays[f.count++];
        expect_ok(f.context, kw_coop_wrap(f.context, 2, 3, layout, 8, storage[layout], 0, matrix));
        expect_ok(f.context, kw_coop_convert(f.context, rows, *matrix));
        expect_ok(f.context, kw_coop_multiply(f.context, *matrix, x, layout ? bias : NULL, y));
        expect_values(&f, y, 2, layout ? VALUES(5, 12) : VALUES(-5, -8));
        expect_ok(f.context, kw_coop_add_outer(f.context, bias, x, *matrix));
        expect_values(&f, *matrix, 6, VALUES(11, 2, -17, 24, 5, -34));
    }
    assert_int_equal(storage[KW_COOP_ROW_MAJOR][4], 0x4E00);    /* 24 */
    assert_int_equal(storage[KW_COOP_COLUMN_MAJOR][4], 0x4000); /* 2 */
    close_fixture(&f);
}

static void vectors_combine(void **state) {
    (void)state;
    fixture f = {.context = open_device(NULL)};
    kw_array *a = halves(&f, 2, 2, VALUES(1, -2, 2048, 1)),
             *b = halves(&f, 2, 2, VALUES(0, 3, 1, -1));
    kw_array *sum = halves(&f, 0, 2, VALUES(1, 1));
    expect_ok(f.context, kw_coop_add_vector(f.context, a, sum));
    expect_values(&f, sum, 2, VALUES(2050, 0)); /* rounded once */
    expect_ok(f.context, kw_coop_max(f.context, a, b, a));
    expect_ok(f.context, kw_coop_scale(f.context, a, 0.5, a));
    expect_ok(f.context, kw_coop_add(f.context, a, b, b));
    expect_values(&f, b, 4, VALUES(0.5, 4.5, 1025, -0.5));

    kw_array **largest = &f.arrays[f.count++];
    expect_ok(f.context, kw_array_create(f.context, KW_F32, 0, NULL, largest));
    kw_array *gradient = halves(&f, 2, 2, NULL);
    expect_ok(f.context, kw_coop_squared_error(f.context, a, b, gradient, *largest));
    expect_values(&f, gradient, 4, VALUES(0, -6, -2, 2));
    expect_values(&f, *largest, 1, VALUES(9));
    expect_ok(f.context, kw_coop_squared_error(f.context, a, halves(&f, 2, 2, VALUES(0, 0, NAN, 0)),
                                               NULL, *largest));
    expect_values(&f, *largest, 1, VALUES(NAN));
    close_fixture(&f);
}

static kw_coop_layer layer_of(fixture *f) {
    kw_coop_layer layer;
    kw_coop_layer_init(&layer, sizeof layer);
    layer.weights = halves(f, 2, 2, VALUES(1, 2, -3, 1));
    layer.biases = halves(f, 0, 2, VALUES(1, -2));
    layer.weight_gradient = halves(f, 2, 2, NULL);
    layer.bias_gradient = halves(f, 0, 2, NULL);
    layer.slope = 0.25;
    return layer;
}

static void a_layer_uses_its_slopes(void **state) {
    (void)state;
    fixture f = {.context = open_device(NULL)};
    kw_coop_layer layer = layer_of(&f);
    kw_array *x = halves(&f, 0, 2, VALUES(1, 1)), *out = halves(&f, 0, 2, NULL);
    kw_array *gradient = halves(&f, 0, 2, VALUES(2, 8));
    expect_ok(f.context, kw_coop_eval(f.context, &layer, x, out));
    expect_values(&f, out, 2, VALUES(4, -1));
    expect_ok(f.context, kw_coop_eval_backward(f.context, &layer, x, gradient, out));
    expect_values(&f, out, 2, VALUES(-4, 6));
    expect_values(&f, layer.bias_gradient, 2, VALUES(2, 2));

    layer.backward_slope = 0.5;
    expect_ok(f.context,
              kw_coop_eval_backward(f.context, &layer, halves(&f, 2, 2, VALUES(1, 1, -1, 0)),
                                    halves(&f, 2, 2, VALUES(2, 8, 1, 1)), NULL));
    /* The second sample's outputs are 0 and 1, and neither counts as negative. */
    expect_values(&f, layer.weight_gradient, 4, VALUES(3, 4, 5, 6));
    expect_values(&f, layer.bias_gradient, 2, VALUES(5, 7));
    close_fixture(&f);
}

typedef struct sampler {
    kw_context *context;
    const kw_coop_layer *layer;
    const kw_array *ones;
} sampler;

enum { THREADS = 4, SAMPLES_EACH = 50 };

static void *add_samples(void *argument) {
    const sampler *self = argument;
    for (int i = 0; i < SAMPLES_EACH; i++)
        if (kw_coop_eval_backward(self->context, self->layer, self->ones, self->ones, NULL))
            return argument;
    return NULL;
}

static void concurrent_samples_lose_no_updates(void **state) {
    (void)state;
    fixture f = {.context = open_device(NULL)};
    const kw_coop_layer layer = layer_of(&f);
    sampler shared = {f.context, &layer, halves(&f, 0, 2, VALUES(1, 1))};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, add_samples, &shared), 0);
    for (int i = 0; i < THREADS; i++) {
        void *failure = NULL;
        assert_int_equal(pthread_join(threads[i], &failure), 0);
        assert_null(failure);
    }
    const double all = THREADS * SAMPLES_EACH;
    expect_values(&f, layer.weight_gradient, 4, VALUES(all, all, all / 4, all / 4));
    close_fixture(&f);
}

static void adam_keeps_its_rules(void **state) {
    (void)state;
    fixture f = {.context = open_device(NULL)};
    struct {
        uint16_t m, v;
        int32_t t;
    } slots[4] = {{0}};
    kw_array **adam = &f.arrays[f.count++];
    int64_t words[4] = {0};
    expect_ok(f.context, kw_array_wrap(f.context, KW_I64, 1, (int64_t[]){4}, NULL, words, 0, adam));
    kw_array *w = halves(&f, 0, 4, VALUES(1, 1, 1, 1)),
             *g = halves(&f, 0, 4, VALUES(4, NAN, -INFINITY, 0));
    kw_coop_adam_options options;
    kw_coop_adam_options_init(&options, sizeof options);
    options.learning_rate = options.beta1 = options.beta2 = 0.5;
    options.epsilon = 48;
    expect_ok(f.context, kw_coop_adam(f.context, &options, w, g, *adam));
    /* 1 - 0.5 * 4 / sqrt(16 + 48), and 1 + 0.5 * 10000 / sqrt(2 * 65504 + 48) in f16. */
    expect_values(&f, w, 4, VALUES(0.75, 1, 14.8125, 1));
    expect_values(&f, g, 4, VALUES(0, 0, 0, 0));
    memcpy(slots, words, sizeof slots);
    assert_true(slots[0].m == 0x4000 && slots[0].v == 0x4800 && slots[0].t == 1);
    assert_true(words[1] == 0 && slots[2].v == 0x7BFF && slots[3].t == 1);
    options.beta2 = 0.9999;
    expect_failure(f.context, kw_coop_adam(f.context, &options, w, g, *adam), KW_INVALID,
                   "beta2 is 1 in f16");
    close_fixture(&f);
}

static void bad_calls_name_their_fault(void **state) {
    (void)state;
    fixture f = {.context = open_cpu(1)};
    kw_context *c = f.context;
    kw_coop_layer layer = layer_of(&f);
    kw_array *two = halves(&f, 0, 2, NULL), *three = halves(&f, 0, 3, NULL), *none = NULL;
    kw_array *floats = f.arrays[f.count++] = matrix_of(c, KW_F32, 2, 2, NULL);
    expect_failure(c, kw_coop_eval(c, &layer, three, two), KW_INVALID,
                   "x is f16 (3), which does not fit weights");
    expect_failure(c, kw_coop_eval(c, &layer, halves(&f, 1, 2, NULL), two), KW_INVALID,
                   "does not fit x");
    expect_failure(c, kw_coop_eval(c, &layer, two, two), KW_INVALID, "y overlaps x");
    expect_failure(c, kw_coop_eval(c, &layer, floats, two), KW_INVALID, "must hold f16");
    expect_failure(c, kw_coop_eval(c, NULL, two, two), KW_INVALID, "the layer is NULL");
    expect_failure(c, kw_coop_add(c, two, NULL, two), KW_INVALID, "b is NULL");
    expect_failure(c, kw_coop_add_outer(c, two, two, three), KW_INVALID, "must have 2 axes");
    expect_failure(c, kw_coop_adam(c, NULL, two, three, floats), KW_INVALID, "must hold i64");
    expect_failure(c, kw_coop_wrap(c, 2, 3, KW_COOP_ROW_MAJOR, 4, c, 0, &none), KW_INVALID,
                   "the stride is 4");
    layer.slope = 2;
    expect_failure(c, kw_coop_eval(c, &layer, two, three), KW_INVALID, "slope is 2");
    close_fixture(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_read_any_layout),
        cmocka_unit_test(vectors_combine),
        cmocka_unit_test(a_layer_uses_its_slopes),
        cmocka_unit_test(concurrent_samples_lose_no_updates),
        cmocka_unit_test(adam_keeps_its_rules),
    };
    const struct CMUnitTest once[] = {
        cmocka_unit_test(halves_round_to_nearest_even),
        cmocka_unit_test(storage_is_planned_as_in_the_example),
        cmocka_unit_test(bad_calls_name_their_fault),
    };
    return run_on_each_device("cooperative vectors", tests, COUNT_OF(tests)) |
           cmocka_run_group_tests(once, NULL, NULL);
}
