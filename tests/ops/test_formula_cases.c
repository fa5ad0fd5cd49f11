/* Maps and pairwise reductions with known answers, and how their plans behave. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/formulas.h"

#define VALUES(...) ((double[]){__VA_ARGS__})

static void expect_values(kw_context *context, kw_plan *plan, int64_t count, const double *right,
                          double tolerance) {
    double found[16];
    expect_ok(context, run_plan(context, plan, found, count));
    for (int i = 0; i < count; i++)
        if (!(fabs(found[i] - right[i]) <= tolerance))
            fail_msg("value %d is %.17g, but must be %.17g", i, found[i], right[i]);
}

static void sizes_are_not_multiplied_in_32_bits(void **state) {
    (void)state;
    enum { POINTS = 50000 };
    kw_context *context = open_device(NULL);
    kw_plan *plan = pairwise_of(context, "exp(-sqdist(x, y))", KW_REDUCE_SUM);
    bind_matrix(context, plan, "x", KW_ROLE_I, KW_F32, POINTS, 1, NULL);
    bind_matrix(context, plan, "y", KW_ROLE_J, KW_F32, POINTS, 1, NULL);
    double *sums = allocate(POINTS, sizeof *sums);
    expect_ok(context, run_plan(context, plan, sums, POINTS));
    for (int i = 0; i < POINTS; i++)
        assert_true(sums[i] == POINTS);
    free(sums);
    kw_plan_destroy(plan);
    kw_context_destroy(context);
}

static void long_sums_do_not_stall(void **state) {
    (void)state;
    enum { ONES = (1 << 24) + 1024 };
    kw_context *context = open_device(NULL);
    kw_plan *plans[] = {map_of(context, "x + y + 1", KW_REDUCE_SUM),
                        pairwise_of(context, "x + y + 1", KW_REDUCE_SUM),
                        pairwise_of(context, "sum(x + y + 1)", KW_REDUCE_MIN)};
    for (int i = 0; i < COUNT_OF(plans); i++) {
        const int64_t columns = i == 2 ? ONES : 1, sides = i == 2 ? 2 : 1;
        bind_matrix(context, plans[i], "x", i ? KW_ROLE_I : KW_ROLE_PARAMETER, KW_U8, sides,
                    columns, NULL);
        bind_matrix(context, plans[i], "y", i ? KW_ROLE_J : KW_ROLE_PARAMETER, KW_U8,
                    sides * ONES / columns, columns, NULL);
        expect_values(context, plans[i], sides, VALUES(ONES, ONES), 0);
        kw_plan_destroy(plans[i]);
    }
    kw_context_destroy(context);
}

static void integers_take_negative_powers(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    kw_plan *plan = map_of(context, "a**-3.0", KW_REDUCE_NONE);
    const kw_type types[] = {KW_I32, KW_I64, KW_U8};
    for (int i = 0; i < COUNT_OF(types); i++) {
        bind_matrix(context, plan, "a", KW_ROLE_PARAMETER, types[i], 1, 2, VALUES(4, 8));
        expect_values(context, plan, 2, VALUES(0.015625, 0.001953125), 0);
    }
    kw_plan_destroy(plan);
    kw_context_destroy(context);
}

static void a_distance_is_flat_where_points_coincide(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const char *texts[] = {"norm(x - y)", "sqrt(sqdist(x, y))", "sqdist(x, y) ** 0.5"};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        kw_plan *plan = pairwise_of(context, texts[i], KW_REDUCE_SUM), *gradient = NULL;
        bind_matrix(context, plan, "x", KW_ROLE_I, KW_F32, 1, 2, NULL);
        bind_matrix(context, plan, "y", KW_ROLE_J, KW_F32, 2, 2, VALUES(0, 0, 3, 4));
        expect_ok(context, kw_plan_gradient(plan, "x", "g", &gradient));
        kw_plan_destroy(plan);
        expect_ok(context, kw_plan_set(gradient, "g", 1));
        expect_values(context, gradient, 2, VALUES(-0.6, -0.8), 0x1p-22);
        kw_plan_destroy(gradient);
    }
    kw_context_destroy(context);
}

static void a_failure_reaches_what_depends_on_it(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    kw_plan *look_up = map_of(context, "t[e]", KW_REDUCE_NONE);
    kw_plan *total = map_of(context, "2 * v", KW_REDUCE_SUM);
    kw_array *between = matrix_of(context, KW_F64, 1, 2, NULL);
    bind_matrix(context, look_up, "t", KW_ROLE_PARAMETER, KW_F64, 1, 3, VALUES(10, 20, 30));
    expect_ok(context, kw_plan_bind(total, "v", KW_ROLE_PARAMETER, between, NULL));
    const double bad[] = {3, -1, NAN, 1e300};
    for (int i = 0; i < COUNT_OF(bad); i++) {
        bind_matrix(context, look_up, "e", KW_ROLE_PARAMETER, KW_F64, 1, 2, VALUES(0, bad[i]));
        expect_ok(context, kw_plan_run(look_up, between, NULL));
        kw_future *future = NULL;
        expect_ok(context, kw_future_create(context, &future));
        double sum = 0;
        expect_failure(context, kw_future_wait(future, -1), KW_INVALID, "index");
        expect_failure(context, run_plan(context, total, &sum, 1), KW_INVALID, "index");
        kw_future_destroy(future);
    }
    bind_matrix(context, look_up, "e", KW_ROLE_PARAMETER, KW_F64, 1, 2, VALUES(0, 2));
    expect_ok(context, kw_plan_run(look_up, between, NULL));
    expect_values(context, total, 1, VALUES(80), 0);
    kw_array_destroy(between);
    kw_plan_destroy(look_up);
    kw_plan_destroy(total);
    kw_context_destroy(context);
}

static void queued_runs_keep_their_own_numbers(void **state) {
    (void)state;
    enum { COUNT = 1 << 20 };
    kw_context *context = open_device(NULL);
    kw_array *x = matrix_of(context, KW_F32, 1, COUNT, NULL);
    kw_plan *step = map_of(context, "10 * x + digit", KW_REDUCE_NONE);
    kw_plan *least = map_of(context, "x", KW_REDUCE_MIN);
    expect_ok(context, kw_plan_bind(step, "x", KW_ROLE_PARAMETER, x, NULL));
    expect_ok(context, kw_plan_bind(least, "x", KW_ROLE_PARAMETER, x, NULL));
    for (int digit = 1; digit <= 6; digit++) {
        expect_ok(context, kw_plan_set(step, "digit", digit));
        expect_ok(context, kw_plan_run(step, x, NULL));
    }
    kw_plan_destroy(step);
    kw_array_destroy(x);
    expect_values(context, least, 1, VALUES(123456), 0);
    kw_plan_destroy(least);
    kw_context_destroy(context);
}

/* The process's executable memory that no file backs. */
static int64_t generated_code_bytes(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    int64_t bytes = 0;
    for (char line[4096], *at; fgets(line, sizeof line, maps);) {
        const uint64_t start = strtoull(line, &at, 16), end = strtoull(at + 1, &at, 16);
        if (at[3] == 'x' && !strpbrk(at, "/[")) bytes += (int64_t)(end - start);
    }
    assert_int_equal(fclose(maps), 0);
    return bytes;
}

static void the_cache_of_kernels_is_bounded(void **state) {
    (void)state;
    enum { FORMULAS = 300 }; /* more than it holds */
    kw_context *context = open_cpu(1);
    kw_plan *first = map_of(context, "x - 1", KW_REDUCE_NONE);
    bind_matrix(context, first, "x", KW_ROLE_PARAMETER, KW_F32, 1, 1, NULL);
    int64_t used[2] = {0};
    for (int i = 0; i < 2 * FORMULAS; i++) {
        if (i % FORMULAS == 0) expect_values(context, first, 1, VALUES(-1), 0);
        char text[32];
        (void)snprintf(text, sizeof text, "x + %d", i + 2);
        kw_plan *plan = map_of(context, text, KW_REDUCE_NONE);
        bind_matrix(context, plan, "x", KW_ROLE_PARAMETER, KW_F32, 1, 1, NULL);
        expect_values(context, plan, 1, VALUES(i + 2), 0);
        kw_plan_destroy(plan);
        if (i % FORMULAS == FORMULAS - 1) used[i / FORMULAS] = generated_code_bytes();
    }
    assert_int_equal(used[1], used[0]);
    const bool generates = used[0] > 0;
    kw_plan_destroy(first);
    kw_context_destroy(context);
    if (!generates) skip();
}

static void a_long_reduction_can_be_cancelled(void **state) {
    (void)state;
    enum { POINTS = 1 << 23 };
    kw_context *context = open_device(NULL);
    kw_plan *plan = pairwise_of(context, "sin(x + y)", KW_REDUCE_SUM);
    kw_array *sums = NULL;
    expect_ok(context, kw_array_create(context, KW_F32, 1, (int64_t[]){POINTS}, &sums));
    bind_matrix(context, plan, "x", KW_ROLE_I, KW_F32, POINTS, 1, NULL);
    bind_matrix(context, plan, "y", KW_ROLE_J, KW_F32, POINTS, 1, NULL);
    expect_ok(context, kw_context_wait(context)); /* or zeroing y may be cancelled too */
    expect_ok(context, kw_plan_run(plan, sums, NULL));
    kw_future *future = NULL;
    expect_ok(context, kw_future_create(context, &future));
    assert_int_equal(kw_future_wait(future, 100), KW_PENDING);
    kw_context_cancel(context);
    assert_int_equal(kw_future_wait(future, -1), KW_CANCELLED);

    bind_matrix(context, plan, "x", KW_ROLE_I, KW_F32, 1, 1, NULL);
    expect_values(context, plan, 1, VALUES(0), 0);
    kw_future_destroy(future);
    kw_array_destroy(sums);
    kw_plan_destroy(plan);
    kw_context_destroy(context);
}

static void shapes_that_do_not_fit_are_named(void **state) {
    (void)state;
    static const struct {
        const char *text;
        kw_reduction reduction;
        const char *words;
    } cases[] = {{"sum(x + y)", KW_REDUCE_SUM, "2 components with one of 3"},
                 {"x[2] + y[0]", KW_REDUCE_SUM, "index"},
                 {"x + z", KW_REDUCE_SUM, "uses z"},
                 {"x + sum(y)", KW_REDUCE_KMIN, "need a scalar"}};
    kw_context *context = open_device(NULL);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        kw_plan *plan = pairwise_of(context, cases[i].text, cases[i].reduction);
        bind_matrix(context, plan, "x", KW_ROLE_I, KW_F32, 4, 2, NULL);
        bind_matrix(context, plan, "y", KW_ROLE_J, KW_F32, 5, 3, NULL);
        double sums[4];
        expect_failure(context, run_plan(context, plan, sums, 4), KW_INVALID, cases[i].words);
        kw_plan_destroy(plan);
    }
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_take_negative_powers),
        cmocka_unit_test(a_distance_is_flat_where_points_coincide),
        cmocka_unit_test(a_failure_reaches_what_depends_on_it),
        cmocka_unit_test(queued_runs_keep_their_own_numbers),
        cmocka_unit_test(shapes_that_do_not_fit_are_named),
    };
    const struct CMUnitTest slow[] = {
        cmocka_unit_test(sizes_are_not_multiplied_in_32_bits),
        cmocka_unit_test(long_sums_do_not_stall),
        cmocka_unit_test(a_long_reduction_can_be_cancelled),
    };
    const struct CMUnitTest once[] = {cmocka_unit_test(the_cache_of_kernels_is_bounded)};
    return run_on_each_device("formula cases", tests, COUNT_OF(tests)) |
           run_on_each_kind("long formulas", slow, COUNT_OF(slow)) |
           cmocka_run_group_tests(once, NULL, NULL);
}
