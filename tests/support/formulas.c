#include "support/formulas.h"

kw_formula *parsed(const char *text) {
    char message[KW_MESSAGE_SIZE];
    kw_formula *formula = NULL;
    if (kw_formula_parse(text, &formula, message, sizeof message)) fail_msg("%s", message);
    return formula;
}

static kw_plan *plan_of(kw_context *context, const char *text, kw_reduction reduction,
                        bool pairwise) {
    kw_formula *formula = parsed(text);
    kw_plan *plan = NULL;
    expect_ok(context, (pairwise ? kw_pairwise_create : kw_map_create)(context, formula, reduction,
                                                                       NULL, &plan));
    kw_formula_destroy(formula);
    return plan;
}

kw_plan *map_of(kw_context *context, const char *text, kw_reduction reduction) {
    return plan_of(context, text, reduction, false);
}

kw_plan *pairwise_of(kw_context *context, const char *text, kw_reduction reduction) {
    return plan_of(context, text, reduction, true);
}

void bind_matrix(kw_context *context, kw_plan *plan, const char *name, kw_role role, kw_type type,
                 int64_t rows, int64_t columns, const double *values) {
    kw_array *array = matrix_of(context, type, rows, columns, values);
    expect_ok(context, kw_plan_bind(plan, name, role, array, NULL));
    kw_array_destroy(array);
}

kw_status run_plan(kw_context *context, kw_plan *plan, double *values, int64_t count) {
    kw_type type = KW_F64;
    int32_t rank = 0;
    int64_t shape[KW_MAX_RANK];
    kw_array *array = NULL;
    kw_status status = kw_plan_result(plan, &type, &rank, shape);
    if (!status) status = kw_array_create(context, type, rank, shape, &array);
    if (!status) status = kw_plan_run(plan, array, NULL);
    if (!status) status = kw_array_read(array, KW_F64, values, count);
    kw_array_destroy(array);
    return status;
}
