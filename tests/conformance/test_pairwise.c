#include <string.h>

#include "conformance/suite.h"
#include "support/formulas.h"

/* Of x (batches, m, d), y (n, d) and w (n, width). */
typedef struct pairs {
    const char *text;
    kw_reduction reduction;
    kw_type type;
    int64_t batches, m, n, d, width, k;
    double tolerance;
} pairs;

static const pairs cases[] = {
    {"exp(-sqdist(x, y) / 50) * w", KW_REDUCE_SUM, KW_F32, 1, 300, 270, 3, 1, 1, 1e-6},
    {"sqdist(x, y) * w", KW_REDUCE_SUM, KW_F32, 3, 5, 700, 2, 3, 1, 0},
    {"sqdist(x, y) + w", KW_REDUCE_MIN, KW_F64, 2, 4100, 3, 2, 1, 1, 0},
    {"dot(x, y) + w", KW_REDUCE_NONE, KW_F32, 2, 17, 35, 3, 1, 1, 0},
    {"sqdist(x, y) if w != 0 else nan", KW_REDUCE_KMIN, KW_F32, 1, 9, 600, 2, 1, 5, 0},
    {"sqdist(x, y) * w", KW_REDUCE_SUM, KW_F32, 2, 65, 70, 19, 1, 1, 0},
    {"min(x + y)", KW_REDUCE_NONE, KW_F32, 1, 30, 67, 17, 1, 1, 0},
    {"dot(x, y)", KW_REDUCE_KMAX, KW_F32, 1, 7, 40, 9, 1, 43, 0},
    {"sum(abs(x - y))", KW_REDUCE_MIN, KW_F64, 1, 20, 130, 33, 1, 1, 0}};

static void bind_side(kw_context *context, kw_plan *plan, const char *name, kw_type type,
                      int32_t rank, const int64_t *shape) {
    kw_array *array = whole_numbers(context, type, rank, shape, 6, (uint64_t)name[0]);
    expect_ok(context,
              kw_plan_bind(plan, name, name[0] == 'x' ? KW_ROLE_I : KW_ROLE_J, array, NULL));
    kw_array_destroy(array);
}

static void reduce_pairs(kw_context *context, const void *details, outcome *found) {
    const pairs *some = details;
    kw_plan_options options;
    kw_plan_options_init(&options, sizeof options);
    options.k = some->k;
    kw_formula *formula = parsed(some->text);
    kw_plan *plan = NULL;
    expect_ok(context, kw_pairwise_create(context, formula, some->reduction, &options, &plan));
    bind_side(context, plan, "x", some->type, 3, (int64_t[]){some->batches, some->m, some->d});
    bind_side(context, plan, "y", some->type, 2, (int64_t[]){some->n, some->d});
    if (strchr(some->text, 'w'))
        bind_side(context, plan, "w", some->type, 2, (int64_t[]){some->n, some->width});

    int32_t rank = 0;
    int64_t shape[KW_MAX_RANK];
    kw_array *values = NULL, *indices = NULL;
    expect_ok(context, kw_plan_result(plan, NULL, &rank, shape));
    expect_ok(context, kw_array_create(context, some->type, rank, shape, &values));
    if (some->reduction >= KW_REDUCE_ARGMIN)
        expect_ok(context, kw_array_create(context, KW_I64, rank, shape, &indices));
    expect_ok(context, kw_plan_run(plan, values, indices));
    note_array(context, found, values);
    if (indices) note_array(context, found, indices);
    for (int64_t i = 0; i < found->count; i++)
        found->values[i] += 0; /* the sign of a zero sum depends on its order */
    kw_array_destroy(indices);
    kw_array_destroy(values);
    kw_plan_destroy(plan);
    kw_formula_destroy(formula);
}

static void pairs_reduce(void **state) {
    const pairs *some = *state;
    kw_context *context = open_subject(0);
    pairs taken = *some;
    if (!has_f64(context)) taken.type = KW_F32;
    /* CUDA centres long points for its tensor cores, after which they are not whole numbers. The
     * manual allows such distances to lose two bits. */
    const bool is_centred =
        !is_cpu(context) && !is_portable(context) && strstr(some->text, "sqdist") && some->d > 16;
    expect_agreement(context, reduce_pairs, &taken, is_centred ? 0x1p-21 : some->tolerance,
                     some->text);
    kw_context_destroy(context);
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (int i = 0; i < COUNT_OF(cases); i++)
        tests[i] =
            (struct CMUnitTest){cases[i].text, pairs_reduce, .initial_state = (void *)&cases[i]};
    return run_on_each_kind("conformance/pairwise", tests, COUNT_OF(tests));
}
