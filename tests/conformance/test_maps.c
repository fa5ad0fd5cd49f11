#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "conformance/suite.h"
#include "support/formulas.h"

static kw_plan *map_in(kw_context *context, const char *text, kw_reduction reduction,
                       int64_t precision) {
    kw_plan_options options;
    kw_plan_options_init(&options, sizeof options);
    options.precision = precision;
    kw_formula *formula = parsed(text);
    kw_plan *plan = NULL;
    expect_ok(context, kw_map_create(context, formula, reduction, &options, &plan));
    kw_formula_destroy(formula);
    return plan;
}

static void bind_and_drop(kw_context *context, kw_plan *plan, const char *name, kw_array *array) {
    expect_ok(context, kw_plan_bind(plan, name, KW_ROLE_PARAMETER, array, NULL));
    kw_array_destroy(array);
}

static void note_result(kw_context *context, kw_plan *plan, kw_type type, outcome *found) {
    int32_t rank = 0;
    int64_t shape[KW_MAX_RANK];
    kw_array *result = NULL;
    expect_ok(context, kw_plan_result(plan, NULL, &rank, shape));
    expect_ok(context, kw_array_create(context, type, rank, shape, &result));
    expect_ok(context, kw_plan_run(plan, result, NULL));
    note_array(context, found, result);
    kw_array_destroy(result);
}

/* ---- Arrays ---- */

/* Writes and reads through a view that is turned, reversed and has gaps. */
static void rearrange(kw_context *context, const void *details, outcome *found) {
    const kw_type type = *(const kw_type *)details;
    const int64_t sizes[] = {[KW_F16] = 2, [KW_I8] = 1, [KW_I32] = 4, [KW_I64] = 8};
    kw_array *whole = whole_numbers(context, type, 2, (int64_t[]){23, 31}, 100, 1), *view = NULL;
    char *corner = (char *)kw_array_data(whole) + (21 * 31 + 1) * sizes[type];
    expect_ok(context, kw_array_wrap(context, type, 2, (int64_t[]){29, 11}, (int64_t[]){1, -62},
                                     corner, KW_WRAP_DEVICE, &view));
    note_array(context, found, view);
    for (int64_t i = 0; i < found->count; i++)
        found->values[i] = (double)(i % 101);
    expect_ok(context, kw_array_write(view, KW_F64, found->values, found->count));
    note_array(context, found, whole);
    kw_array_destroy(view);
    kw_array_destroy(whole);
}

static void views_have_any_strides(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    const kw_type types[] = {KW_F16, KW_I8, KW_I32, KW_I64};
    for (int i = 0; i < COUNT_OF(types); i++)
        expect_agreement(context, rearrange, &types[i], 0, "a view");
    kw_context_destroy(context);
}

static void new_arrays_are_zero_even_in_used_memory(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    kw_array_destroy(whole_numbers(context, KW_I8, 1, (int64_t[]){1001}, 100, 1));
    kw_array *fresh = matrix_of(context, KW_I8, 1001, 1, NULL);
    char bytes[1001];
    expect_ok(context, kw_array_read(fresh, KW_I8, bytes, sizeof bytes));
    assert_memory_equal(bytes, (char[1001]){0}, sizeof bytes);
    kw_array_destroy(fresh);
    kw_context_destroy(context);
}

/* Values at the edges of rounding, from each type through f32 to each type of result. */
static void convert(kw_context *context, const void *details, outcome *found) {
    (void)details;
    const double edges[] = {0,
                            1,
                            0x1.002p0,
                            0x1.006p0,
                            0x1.002002p0,
                            65504,
                            65519.99,
                            65520,
                            0x1p-14,
                            0x1p-24,
                            0x1p-25,
                            0x1.8p-24,
                            0x1.000002p-25,
                            0x1.000001p0,
                            0x1.000003p0,
                            0x1.0000010000001p0,
                            FLT_MAX,
                            0x1.ffffffp127,
                            1e300,
                            0x1p-126,
                            0x1p-149,
                            0x1p-150,
                            0x1.8p-149,
                            0x1.0000000001p-150,
                            1e-300,
                            127,
                            255,
                            16777217,
                            16777219,
                            0x1p31,
                            0x1.000001p40,
                            0x1.0000010001p40,
                            0x1.000003p62,
                            0x1p63,
                            INFINITY,
                            NAN};
    double values[2 * COUNT_OF(edges)];
    for (int64_t i = 0; i < COUNT_OF(values); i++)
        values[i] = i % 2 ? -edges[i / 2] : edges[i / 2];
    kw_plan *plan = map_in(context,
                           "a if t == 0 else b if t == 1 else c if t == 2 else d if t == 3 else "
                           "e if t == 4 else f if t == 5 else g",
                           KW_REDUCE_NONE, 32);
    for (kw_type type = KW_F64; type <= KW_I64; type++)
        bind_matrix(context, plan, (char[]){(char)('a' + type), 0}, KW_ROLE_PARAMETER, type, 1,
                    COUNT_OF(values), values);
    bind_matrix(context, plan, "t", KW_ROLE_PARAMETER, KW_F32, 7, 1,
                (double[]){0, 1, 2, 3, 4, 5, 6});
    for (kw_type type = KW_F64; type <= KW_F16; type++)
        note_result(context, plan, type, found);
    kw_plan_destroy(plan);
}

static void every_type_rounds_as_on_the_cpu(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    expect_agreement(context, convert, NULL, 0, "a conversion");
    kw_context_destroy(context);
}

/* ---- Maths ---- */

typedef struct functions {
    const char *text; /* of x and y; k picks one of up to 8 */
    kw_type type;
    bool without_subnormals; /* which Direct3D may take as zeros */
} functions;

static void compute_functions(kw_context *context, const void *details, outcome *found) {
    const functions *some = details;
    const double special[] = {0, -0.0, 1,        -1,        0.5, 2.5,  3,
                              6, 1e30, INFINITY, -INFINITY, NAN, 1e-42};
    enum { COUNT = 96 };
    double x[COUNT], y[COUNT];
    random_state random = {5};
    for (int64_t i = 0; i < COUNT; i++) {
        const bool is_special = i < COUNT_OF(special) - some->without_subnormals;
        x[i] = is_special ? special[i] : random_normal(&random) * pow(3, (double)(i % 6 - 3));
        y[i] = i % 2 ? 3 : random_normal(&random);
    }
    kw_plan *plan = map_of(context, some->text, KW_REDUCE_NONE);
    bind_matrix(context, plan, "x", KW_ROLE_PARAMETER, some->type, 1, COUNT, x);
    bind_matrix(context, plan, "y", KW_ROLE_PARAMETER, some->type, 1, COUNT, y);
    bind_matrix(context, plan, "k", KW_ROLE_PARAMETER, some->type, 8, 1,
                (double[]){0, 1, 2, 3, 4, 5, 6, 7});
    note_result(context, plan, some->type, found);
    kw_plan_destroy(plan);
}

static void functions_give_the_bits_of_the_cpu(void **state) {
    (void)state;
    static const char *const texts[] = {
        "x / y if k == 0 else sqrt(x) if k == 1 else round(x) if k == 2 else floor(x) if k == 3 "
        "else min(x, y) if k == 4 else max(x, 1) if k == 5 else (x + 12582912) - 12582912 if k == "
        "6 "
        "else x * 0 + (x != x or x <= y)",
        "exp(x) if k == 0 else log(x) if k == 1 else sin(x) if k == 2 else tanh(x) if k == 3 "
        "else atan2(x, y) if k == 4 else abs(x) ** y if k == 5 else erf(x)"};
    kw_context *context = open_subject(0);
    for (int i = 0; i < COUNT_OF(texts); i++)
        for (kw_type type = has_f64(context) ? KW_F64 : KW_F32; type <= KW_F32; type++)
            expect_agreement(context, compute_functions,
                             &(functions){texts[i], type, is_kind(context, "d3d12")}, 0, texts[i]);
    kw_context_destroy(context);
}

static void f64_is_computed_or_declined_with_the_reason(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    kw_plan *plan = map_of(context, "x + 1", KW_REDUCE_NONE);
    double result = 0;
    bind_matrix(context, plan, "x", KW_ROLE_PARAMETER, KW_F64, 1, 1, (double[]){0x1p-50});
    const kw_status status = run_plan(context, plan, &result, 1);
    if (has_f64(context))
        assert_true(status == KW_OK && result == 1 + 0x1p-50);
    else
        expect_failure(context, status, KW_UNSUPPORTED, "has no f64 arithmetic");
    kw_plan_destroy(plan);
    kw_context_destroy(context);
}

/* ---- Shapes ---- */

/* More arrays than a dispatch has buffers, and more fields than OpenCL's parameters hold. */
static void add_many(kw_context *context, const void *details, outcome *found) {
    (void)details;
    enum { ARRAYS = 70 };
    char text[16 * ARRAYS] = "t[abs(a0)] + u[abs(a1)]";
    for (int i = 0; i < ARRAYS; i++)
        (void)snprintf(text + strlen(text), 16, " + %d * a%d", i, i);
    kw_plan *plan = map_of(context, text, KW_REDUCE_NONE);
    for (int i = 0; i < ARRAYS; i++) {
        (void)snprintf(text, sizeof text, "a%d", i);
        const int64_t shape[] = {i % 2 ? 3 : 1, 5};
        bind_and_drop(context, plan, text,
                      whole_numbers(context, i % 3 ? KW_F32 : KW_I8, 2, shape, 9, (uint64_t)i));
    }
    bind_and_drop(context, plan, "t", whole_numbers(context, KW_F32, 1, (int64_t[]){10}, 99, 1));
    bind_and_drop(context, plan, "u", whole_numbers(context, KW_F32, 1, (int64_t[]){12}, 99, 2));
    note_result(context, plan, KW_F32, found);
    kw_plan_destroy(plan);
}

static void a_map_takes_many_arrays_and_tables(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    expect_agreement(context, add_many, NULL, 0, "70 arrays");
    kw_context_destroy(context);
}

static void reduce(kw_context *context, const void *details, outcome *found) {
    const kw_reduction reduction = *(const kw_reduction *)details;
    kw_plan *plan = map_of(context, "a * b + s", reduction);
    bind_and_drop(context, plan, "a",
                  whole_numbers(context, KW_F32, 2, (int64_t[]){37, 451}, 20, 1));
    bind_and_drop(context, plan, "b", whole_numbers(context, KW_F32, 1, (int64_t[]){451}, 20, 2));
    expect_ok(context, kw_plan_set(plan, "s", 3));
    note_result(context, plan, KW_F32, found);
    if (reduction == KW_REDUCE_SUM) { /* its gradient sums over one axis, and keeps the other */
        kw_plan *gradient = NULL;
        expect_ok(context, kw_plan_gradient(plan, "b", "g", &gradient));
        expect_ok(context, kw_plan_set(gradient, "g", 2));
        note_result(context, gradient, KW_F32, found);
        kw_plan_destroy(gradient);
    }
    kw_plan_destroy(plan);
}

static void maps_reduce(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    for (kw_reduction reduction = KW_REDUCE_NONE; reduction <= KW_REDUCE_MAX; reduction++)
        expect_agreement(context, reduce, &reduction, 0, "a reduction");
    kw_context_destroy(context);
}

static void a_bad_index_fails_the_work(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    kw_plan *plan = map_of(context, "t[e]", KW_REDUCE_NONE);
    double results[2];
    bind_matrix(context, plan, "t", KW_ROLE_PARAMETER, KW_F32, 1, 3, NULL);
    bind_matrix(context, plan, "e", KW_ROLE_PARAMETER, KW_F32, 1, 2, (double[]){2, 3});
    expect_failure(context, run_plan(context, plan, results, 2), KW_INVALID, ": 3");
    kw_plan_destroy(plan);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_have_any_strides),
        cmocka_unit_test(new_arrays_are_zero_even_in_used_memory),
        cmocka_unit_test(every_type_rounds_as_on_the_cpu),
        cmocka_unit_test(functions_give_the_bits_of_the_cpu),
        cmocka_unit_test(f64_is_computed_or_declined_with_the_reason),
        cmocka_unit_test(a_map_takes_many_arrays_and_tables),
        cmocka_unit_test(maps_reduce),
        cmocka_unit_test(a_bad_index_fails_the_work)};
    return run_on_each_kind("conformance/maps", tests, COUNT_OF(tests));
}
