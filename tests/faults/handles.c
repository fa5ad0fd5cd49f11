#include "faults/handles.h"

enum { SIDE = 32, COUNT = SIDE * SIDE };

static void KW_CALL mark(void *const *arguments, const int64_t *first, const int64_t *end) {
    for (int64_t i = first[0]; i < end[0]; i++)
        ((double *)arguments[0])[i] = *(const double *)arguments[1];
}

handles open_handles(int32_t threads) {
    handles made = {.context = open_cpu(threads)};
    kw_context *context = made.context;
    double values[COUNT];
    random_state random = {1};
    for (int i = 0; i < COUNT; i++)
        values[i] = random_uniform(&random);
    made.points = matrix_of(context, KW_F64, SIDE, SIDE, values);
    made.cells = matrix_of(context, KW_F64, SIDE, SIDE, NULL);
    assert_int_equal(kw_formula_parse("exp(x) * s", &made.formula, NULL, 0), KW_OK);
    expect_ok(context, kw_index_create(context, made.points, NULL, &made.index));
    expect_ok(context, kw_map_create(context, made.formula, KW_REDUCE_NONE, NULL, &made.plan));
    expect_ok(context, kw_plan_bind(made.plan, "x", KW_ROLE_PARAMETER, made.points, NULL));
    expect_ok(context, kw_plan_set(made.plan, "s", 2));
    expect_ok(context,
              kw_net_create(context, "dense 32 sin", 1, (int64_t[]){SIDE}, NULL, &made.net));
    const kw_c_function function = mark;
    expect_ok(context, kw_kernel_create(context, KW_C_FUNCTION, &function, sizeof function, "",
                                        NULL, &made.kernel));
    expect_ok(context, kw_kernel_bind(made.kernel, 0, made.cells, KW_KERNEL_WRITES));
    expect_ok(context, kw_context_wait(context));
    return made;
}

void close_handles(handles *shared) {
    kw_context_destroy(shared->context);
    kw_array_destroy(shared->points);
    kw_array_destroy(shared->cells);
    kw_formula_destroy(shared->formula);
    kw_index_destroy(shared->index);
    kw_plan_destroy(shared->plan);
    kw_net_destroy(shared->net);
    kw_kernel_destroy(shared->kernel);
}

static kw_status search(const handles *shared, kw_array *distances) {
    kw_array *indices = NULL;
    kw_status status =
        kw_array_create(shared->context, KW_I64, 2, (int64_t[]){SIDE, SIDE}, &indices);
    if (!status)
        status = kw_index_search(shared->index, shared->points, SIDE, NULL, distances, indices);
    kw_array_destroy(indices);
    return status;
}

static kw_status change_plan(const handles *shared) {
    kw_plan *gradient = NULL;
    kw_status status = kw_plan_set(shared->plan, "s", 2);
    if (!status) status = kw_plan_bind(shared->plan, "x", KW_ROLE_PARAMETER, shared->points, NULL);
    if (!status) status = kw_plan_result(shared->plan, NULL, NULL, NULL);
    if (!status) status = kw_plan_gradient(shared->plan, "x", "c", &gradient);
    kw_plan_destroy(gradient);
    return status;
}

static kw_status launch(const handles *shared) {
    const kw_status status = kw_kernel_set(shared->kernel, 1, &(double){3}, sizeof(double));
    return status ? status : kw_kernel_launch(shared->kernel, 1, (int64_t[]){COUNT}, NULL, NULL);
}

static kw_status begin(const handles *shared, usage how, kw_array *out) {
    switch (how) {
    case USE_INDEX: return search(shared, out);
    case USE_PLAN: return kw_plan_run(shared->plan, out, NULL);
    case CHANGE_PLAN: return change_plan(shared);
    case USE_NET: return kw_net_predict(shared->net, shared->points, NULL, out);
    case USE_KERNEL: return launch(shared);
    default: return kw_gemm(shared->context, shared->points, shared->points, NULL, out);
    }
}

kw_status use_handles(const handles *shared, usage how, double *sum) {
    double values[COUNT] = {0};
    kw_array *out = NULL;
    kw_status status =
        kw_array_wrap(shared->context, KW_F64, 2, (int64_t[]){SIDE, SIDE}, NULL, values, 0, &out);
    if (!status) status = begin(shared, how, out);
    if (!status)
        status = kw_array_read(how == USE_KERNEL ? shared->cells : out, KW_F64, values, COUNT);
    kw_array_destroy(out);
    *sum = 0;
    for (int i = 0; i < COUNT; i++)
        *sum += values[i];
    return status;
}
