/* Jobs that must be cut: into dispatches, rounds, slabs and runs. Too long for a simulator. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "conformance/suite.h"
#include "support/formulas.h"
#include "support/points.h"
#include "support/search.h"

/* Past f32's last whole number, and past Direct3D's 65,535 groups. */
static const int64_t MANY = (1 << 24) + 1024;

static kw_array *many_ones(kw_context *context) {
    kw_array *ones = NULL;
    kw_plan *plan = map_of(context, "x + 1", KW_REDUCE_NONE);
    expect_ok(context, kw_array_create(context, KW_F32, 1, &MANY, &ones));
    expect_ok(context, kw_plan_bind(plan, "x", KW_ROLE_PARAMETER, ones, NULL));
    expect_ok(context, kw_plan_run(plan, ones, NULL));
    kw_plan_destroy(plan);
    return ones;
}

static void long_sums_do_not_stall(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    kw_array *ones = many_ones(context), *product = NULL;
    double sum = 0;
    kw_plan *plan = map_of(context, "x", KW_REDUCE_SUM);
    expect_ok(context, kw_plan_bind(plan, "x", KW_ROLE_PARAMETER, ones, NULL));
    expect_ok(context, run_plan(context, plan, &sum, 1));
    assert_true(sum == (double)MANY);
    kw_plan_destroy(plan);

    expect_ok(context, kw_array_create(context, KW_F32, 0, NULL, &product));
    expect_ok(context, kw_gemm(context, ones, ones, NULL, product));
    expect_ok(context, kw_array_read(product, KW_F64, &sum, 1));
    assert_true(sum == (double)MANY);

    plan = pairwise_of(context, "x * y", KW_REDUCE_SUM);
    bind_matrix(context, plan, "x", KW_ROLE_I, KW_F32, 1, 1, (double[]){1});
    expect_ok(context, kw_plan_bind(plan, "y", KW_ROLE_J, ones, NULL));
    expect_ok(context, run_plan(context, plan, &sum, 1));
    assert_true(sum == (double)MANY);
    kw_plan_destroy(plan);
    kw_array_destroy(product);
    kw_array_destroy(ones);
    kw_context_destroy(context);
}

static void converted_arrays_cross_in_pieces(void **state) {
    (void)state;
    const int64_t shape[] = {3, 1500001}, count = shape[0] * shape[1];
    kw_context *context = open_subject(0);
    kw_array *array = NULL;
    double *values = malloc((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)i;
    expect_ok(context, kw_array_create(context, KW_F32, 2, shape, &array));
    expect_ok(context, kw_array_write(array, KW_F64, values, count));
    memset(values, 0, (size_t)count * sizeof *values);
    expect_ok(context, kw_array_read(array, KW_F64, values, count));
    int64_t right = 0;
    for (int64_t i = 0; i < count; i++)
        right += values[i] == (double)i;
    assert_int_equal(right, count);
    free(values);
    kw_array_destroy(array);
    kw_context_destroy(context);
}

static void multiply_deep(kw_context *context, const void *details, outcome *found) {
    (void)details;
    kw_array *a = whole_numbers(context, KW_F32, 2, (int64_t[]){40, 70000}, 2, 1);
    kw_array *c = matrix_of(context, KW_F32, 40, 40, NULL);
    kw_gemm_options options;
    kw_gemm_options_init(&options, sizeof options);
    options.transpose_b = 1;
    expect_ok(context, kw_gemm(context, a, a, &options, c));
    note_array(context, found, c);
    kw_array_destroy(a);
    kw_array_destroy(c);
}

/* Deeper than the 65,535 laps after which lavapipe ends a loop. */
static void deep_products_are_whole(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    expect_agreement(context, multiply_deep, NULL, 1e-30, "a deep product");
    kw_context_destroy(context);
}

/* Returns the share of pairs that were computed in f64. */
static double check_search(kw_context *context, search_case search, spread kind) {
    random_state random = {7};
    double *points = make_points(&random, kind, search.n + search.m, search.d, 1);
    search.base = points;
    search.queries = points + search.n * search.d;
    search.base_type = search.query_type = KW_F32;
    search.metric = KW_SQEUCLIDEAN;
    answer expected = run_reference(&search);
    expect_answer(run_search(context, &search), &expected, "a large search");
    free_answer(&expected);
    free(points);
    return share_computed(context);
}

static void ordinary_data_is_screened(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    const search_case search = {.n = 9000, .m = 300, .d = 12, .k = 3, .indexed = true};
    assert_true(check_search(context, search, OFFSET) < 0.2);
    /* On the CPU, each block with a nearer run of the base goes to plain tiles. It takes a few
     * dozen blocks for those to be the exception. */
    const search_case longer = {.n = 36000, .m = 100, .d = 12, .k = 3, .indexed = true};
    assert_true(check_search(context, longer, SORTED) < 0.2);
    check_search(context, (search_case){.n = 20, .m = 2, .d = 70000, .k = 3}, GAUSSIAN);
    kw_context_destroy(context);
}

static void searches_keep_to_a_memory_limit(void **state) {
    (void)state;
    kw_context *context = open_subject(3 << 20);
    const search_case search = {.n = 3000, .m = 700, .d = 8, .k = 10};
    check_search(context, search, DUPLICATES);
    check_search(context, search, CLUSTERS);
    kw_context_destroy(context);
}

static void long_work_can_be_cancelled(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    kw_plan *plan = pairwise_of(context, "x * y", KW_REDUCE_SUM);
    bind_matrix(context, plan, "x", KW_ROLE_I, KW_F32, 1 << 23, 1, NULL);
    bind_matrix(context, plan, "y", KW_ROLE_J, KW_F32, 1 << 23, 1, NULL);
    kw_array *sums = NULL;
    kw_future *future = NULL;
    expect_ok(context, kw_array_create(context, KW_F32, 1, (int64_t[]){1 << 23}, &sums));
    expect_ok(context, kw_plan_run(plan, sums, NULL));
    expect_ok(context, kw_future_create(context, &future));
    do
        assert_int_equal(kw_future_wait(future, 100), KW_PENDING);
    while (kw_context_progress(context) == 0 || kw_context_progress(context) == 1);
    kw_context_cancel(context);
    assert_int_equal(kw_future_wait(future, -1), KW_CANCELLED);
    kw_future_destroy(future);
    kw_array_destroy(sums);
    kw_plan_destroy(plan);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(long_sums_do_not_stall),
                                       cmocka_unit_test(converted_arrays_cross_in_pieces),
                                       cmocka_unit_test(deep_products_are_whole),
                                       cmocka_unit_test(ordinary_data_is_screened),
                                       cmocka_unit_test(searches_keep_to_a_memory_limit),
                                       cmocka_unit_test(long_work_can_be_cancelled)};
    return run_on_each_kind("conformance/sizes", tests, COUNT_OF(tests));
}
