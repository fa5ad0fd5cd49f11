/* A libFuzzer target for formula text. What parses is also differentiated, planned and run on a few
 * points, where it may be refused but must not crash. docs/files.md has the commands. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "kernweld.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { SIDE = 3 };

static void run(kw_context *context, kw_plan *plan) {
    kw_type type = KW_F32;
    int32_t rank = 0;
    int64_t shape[KW_MAX_RANK];
    kw_array *values = NULL;
    if (!kw_plan_result(plan, &type, &rank, shape) &&
        !kw_array_create(context, type, rank, shape, &values) && !kw_plan_run(plan, values, NULL))
        (void)kw_context_wait(context);
    kw_array_destroy(values);
}

static void try_plan(kw_context *context, const kw_formula *formula, int pairwise,
                     kw_reduction reduction) {
    float cells[SIDE * SIDE] = {0, 1, 2, 0.5F, -1, 2, 1e30F, 1, 0};
    kw_array *points = NULL;
    kw_plan *plan = NULL, *gradient = NULL;
    if (kw_array_wrap(context, KW_F32, 2, (int64_t[]){SIDE, SIDE}, NULL, cells, 0, &points) ||
        (pairwise ? kw_pairwise_create : kw_map_create)(context, formula, reduction, NULL, &plan) ||
        kw_plan_bind(plan, "x", pairwise ? KW_ROLE_I : KW_ROLE_PARAMETER, points, NULL) ||
        kw_plan_bind(plan, "y", pairwise ? KW_ROLE_J : KW_ROLE_PARAMETER, points, NULL) ||
        kw_plan_set(plan, "s", 2))
        abort();
    run(context, plan);
    if (!kw_plan_gradient(plan, "x", "a cotangent", &gradient) &&
        !kw_plan_set(gradient, "a cotangent", 1))
        run(context, gradient);
    kw_plan_destroy(gradient);
    kw_plan_destroy(plan);
    kw_array_destroy(points);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = calloc(size + 1, 1);
    if (!text) return 0;
    memcpy(text, data, size);
    char message[KW_MESSAGE_SIZE] = "";
    kw_formula *formula = NULL, *slope = NULL;
    const kw_status status = kw_formula_parse(text, &formula, message, sizeof message);
    free(text);
    if (status) {
        if (formula || !*message) abort();
        return 0;
    }
    (void)kw_formula_derivative(formula, "x", &slope, NULL, 0);
    kw_formula_destroy(slope);
    kw_context *context = NULL;
    if (kw_context_create("cpu", NULL, &context, NULL, 0)) abort();
    try_plan(context, formula, 0, (kw_reduction)(size % (KW_REDUCE_MAX + 1)));
    try_plan(context, formula, 1, (kw_reduction)(size % (KW_REDUCE_KMAX + 1)));
    kw_context_destroy(context);
    kw_formula_destroy(formula);
    return 0;
}
