/* Steers products down the CUDA device's ways that need large operands. On small integers they must
 * equal the CPU's exactly. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "support/tensor.h"

typedef struct {
    kw_type type;
    int64_t items, m, n, k;
    layout layout;
    int32_t transposes; /* a bit for a, and one for b */
    int32_t strassen, f64_sums;
    filling values;
    int64_t skew; /* nonzero: a is a list of two f16 items, this many elements apart */
} scenario;

typedef struct {
    double *cells;
    int64_t count, peak;
} outcome;

static kw_context *open_gpu(int64_t memory_limit) {
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.memory_limit = memory_limit;
    kw_context *context = NULL;
    const kw_status status = kw_context_create("cuda", &options, &context, NULL, 0);
    if (status == KW_UNAVAILABLE) skip();
    assert_int_equal(status, KW_OK);
    return context;
}

/* Also destroys the tensors, of which the last is the result, and the context. */
static outcome conclude(kw_context *context, tensor tensors[3]) {
    outcome result = {.count = tensors[2].span};
    expect_ok(context, kw_context_wait(context));
    kw_context_memory(context, NULL, &result.peak);
    result.cells = read_storage(context, &tensors[2]);
    for (int i = 0; i < 3; i++)
        free_tensor(&tensors[i]);
    kw_context_destroy(context);
    return result;
}

static void expect_same(outcome got, outcome wanted) {
    for (int64_t i = 0; i < got.count; i++)
        if (got.cells[i] != wanted.cells[i] && !(isnan(got.cells[i]) && isnan(wanted.cells[i])))
            fail_msg("cell %" PRId64 " is %.17g, but must be %.17g", i, got.cells[i],
                     wanted.cells[i]);
    free(got.cells);
    free(wanted.cells);
}

static kw_array *list_items(kw_context *context, const tensor *a, int64_t skew, kw_array **item) {
    char *first = kw_array_data(a->array);
    const int64_t addresses[] = {(intptr_t)first, (intptr_t)(first + skew * 2)};
    kw_array *list = NULL;
    expect_ok(context, kw_array_create(context, KW_I64, 1, (int64_t[]){2}, &list));
    expect_ok(context, kw_array_write(list, KW_I64, addresses, 2));
    expect_ok(context,
              kw_array_wrap(context, KW_F16, 2, a->shape + 2, NULL, first, KW_WRAP_DEVICE, item));
    return list;
}

static outcome multiply(kw_context *context, scenario s) {
    kw_gemm_options options;
    kw_gemm_options_init(&options, sizeof options);
    options.beta = 1;
    options.transpose_a = s.transposes & 1;
    options.transpose_b = s.transposes >> 1;
    options.strassen = s.strassen;
    options.f64_sums = s.f64_sums;
    const int64_t shapes[3][AXES] = {
        {ABSENT, s.items, options.transpose_a ? s.k : s.m, options.transpose_a ? s.m : s.k},
        {ABSENT, s.items, options.transpose_b ? s.n : s.k, options.transpose_b ? s.k : s.n},
        {ABSENT, s.items, s.m, s.n}};
    random_state random = {1};
    tensor tensors[3];
    for (int i = 0; i < 3; i++)
        tensors[i] =
            make_tensor(context, &random, s.type, i < 2 ? s.layout : DENSE, s.values, shapes[i]);

    kw_array *item = NULL;
    kw_array *list = s.skew ? list_items(context, &tensors[0], s.skew, &item) : NULL;
    options.a_addresses = list;
    expect_ok(context, kw_gemm(context, list ? item : tensors[0].array, tensors[1].array, &options,
                               tensors[2].array));
    kw_array_destroy(list);
    kw_array_destroy(item);
    return conclude(context, tensors);
}

static void check(scenario s) {
    s.values = INTEGERS;
    const outcome got = multiply(open_gpu(INT64_MAX), s);
    expect_same(got, multiply(open_cpu(0), s));
}

static const kw_type types[] = {KW_F64, KW_F32, KW_F16};

/* The greater depth is cut into runs. */
static void tiles_take_every_layout(void **state) {
    (void)state;
    for (int i = 0; i < 3 * 4 * 2 * 2; i++)
        check((scenario){types[i % 3], 1, 264, 136, i < 24 ? 120 : 2104,
                         .layout = i / 12 % 2 ? SCATTERED : DENSE, .transposes = i / 3 % 4,
                         .f64_sums = i % 5 == 4});
}

static void listed_items_differ_in_alignment(void **state) {
    (void)state;
    for (int32_t transposes = 0; transposes < 2; transposes++)
        check((scenario){KW_F16, 2, 136, 136, 200, .transposes = transposes, .skew = 3});
}

static void thin_products_take_several_rows_a_thread(void **state) {
    (void)state;
    for (int i = 0; i < 3 * 4; i++) {
        check((scenario){types[i % 3], 1, 1500, 3, 1001, .transposes = i / 3});
        check((scenario){types[i % 3], 3000, 13, 11, 10, .transposes = i / 3});
    }
}

static void packing_ahead_changes_no_bits(void **state) {
    (void)state;
    const scenario packed[] = {{KW_F16, 2, 515, 517, 511, PADDED, .transposes = 1},
                               {KW_F32, 1, 515, 517, 1021, .f64_sums = 1},
                               {KW_F32, 1, 1031, 1029, 2041, .transposes = 3, .strassen = 1}};
    for (int i = 0; i < COUNT_OF(packed); i++) {
        check(packed[i]);
        const outcome roomy = multiply(open_gpu(INT64_MAX), packed[i]);
        expect_same(multiply(open_gpu(roomy.peak - 1), packed[i]), roomy);
    }
}

static outcome convolve(kw_context *context, int64_t channels) {
    const int64_t shapes[3][AXES] = {{1, 2, 1, channels}, {3, 1, 1, channels}, {1, 2, 1, 3}};
    random_state random = {1};
    tensor t[3];
    for (int i = 0; i < 3; i++)
        t[i] = make_tensor(context, &random, KW_F32, DENSE, INTEGERS, shapes[i]);
    expect_ok(context, kw_conv2d(context, t[0].array, t[1].array, NULL, t[2].array));
    return conclude(context, t);
}

static void a_filter_may_outgrow_a_run(void **state) {
    (void)state;
    const outcome got = convolve(open_gpu(INT64_MAX), (1 << 20) + 5);
    expect_same(got, convolve(open_cpu(0), (1 << 20) + 5));
}

static void a_huge_side_is_refused(void **state) {
    (void)state;
    kw_context *context = open_gpu(INT64_MAX);
    const int64_t shapes[3][4] = {{1, 1 << 30, 1, 0}, {1, 1, 1, 0}, {1, 1, 1, 1}};
    kw_array *arrays[3];
    for (int i = 0; i < 3; i++)
        expect_ok(context, kw_array_create(context, KW_F32, 4, shapes[i], &arrays[i]));
    kw_conv2d_options options;
    kw_conv2d_options_init(&options, sizeof options);
    options.stride_y = 1 << 30;
    expect_ok(context, kw_conv2d(context, arrays[0], arrays[1], &options, arrays[2]));
    expect_failure(context, kw_context_wait(context), KW_LIMIT, "a side of 1073741824 pixels");
    for (int i = 0; i < 3; i++)
        kw_array_destroy(arrays[i]);
    kw_context_destroy(context);
}

/* An argument picks tests by a pattern, for slow tools such as compute-sanitizer. */
int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_take_every_layout),
        cmocka_unit_test(listed_items_differ_in_alignment),
        cmocka_unit_test(thin_products_take_several_rows_a_thread),
        cmocka_unit_test(packing_ahead_changes_no_bits),
        cmocka_unit_test(a_filter_may_outgrow_a_run),
        cmocka_unit_test(a_huge_side_is_refused),
    };
    /* An open context keeps the driver's own alive between cases. */
    kw_context *held = NULL;
    (void)kw_context_create("cuda", NULL, &held, NULL, 0);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    kw_context_destroy(held);
    return failed;
}
