/* A few formulas, one for each kind of kernel that a device generates, against plain C in f64. */
#include <math.h>
#include <stdlib.h>

#include "samples.h"
#include "selftest.h"

enum { ROWS = 67, COLUMNS = 523 }; /* past the edges of tiles */

/* The formula, of two points. */
typedef double definition(const double *x, const double *y, int depth);

static double waves(const double *x, const double *y, int depth) {
    (void)depth;
    return 20 + *x * *y + sin(*y) * exp(-*x * *x) + log(1 + *y * *y);
}

static double gaussian(const double *x, const double *y, int depth) {
    double squares = 0;
    for (int c = 0; c < depth; c++)
        squares += (x[c] - y[c]) * (x[c] - y[c]);
    return exp(-squares / depth);
}

static double min_plus(const double *x, const double *y, int depth) {
    double least = INFINITY;
    for (int c = 0; c < depth; c++)
        least = fmin(least, x[c] + y[c]);
    return least;
}

static double manhattan(const double *x, const double *y, int depth) {
    double sum = 0;
    for (int c = 0; c < depth; c++)
        sum += fabs(x[c] - y[c]);
    return sum;
}

typedef struct formula_case {
    const char *name, *text;
    definition *right;
    kw_reduction reduction; /* none, a sum or a minimum */
    kw_type type;
    int depth; /* 0: a map, of a column x and a row y */
    double offset;
} formula_case;

#define WAVES "20 + x*y + sin(y)*exp(-x*x) + log(1 + y*y)"
#define GAUSSIAN "exp(-sqdist(x, y) / depth)"

static const formula_case cases[] = {
    {"map", WAVES, waves, KW_REDUCE_NONE, KW_F32, 0, 0},
    {"map, f64", WAVES, waves, KW_REDUCE_NONE, KW_F64, 0, 0},
    {"Gaussian sum, 3-D", GAUSSIAN, gaussian, KW_REDUCE_SUM, KW_F32, 3, 1000},
    {"Gaussian sum, 64-D", GAUSSIAN, gaussian, KW_REDUCE_SUM, KW_F32, 64, 1000},
    {"Gaussian sum, f64", GAUSSIAN, gaussian, KW_REDUCE_SUM, KW_F64, 20, 0},
    {"min-plus product", "min(x + y)", min_plus, KW_REDUCE_NONE, KW_F32, 37, 10},
    {"least Manhattan distance", "sum(abs(x - y))", manhattan, KW_REDUCE_MIN, KW_F32, 19, 0},
};

static int width_of(const formula_case *test) {
    return test->depth > 0 ? test->depth : 1;
}

/* Leaves in `points` the values that the plan was given, after rounding. */
static kw_status bind_points(kw_context *context, kw_plan *plan, const formula_case *test,
                             kw_role role, double *points) {
    const int64_t count = role == KW_ROLE_I ? ROWS : COLUMNS, width = width_of(test);
    for (int64_t at = 0; at < count * width; at++)
        points[at] = test->offset + sample_value(SAMPLE_CLOUD, (uint64_t)role, at, 0);
    const bool is_map = test->depth == 0;
    const int32_t rank = is_map && role == KW_ROLE_J ? 1 : 2;
    kw_array *array = NULL;
    kw_status status =
        kw_array_create(context, test->type, rank, (int64_t[]){count, width}, &array);
    if (!status) status = kw_array_write(array, KW_F64, points, count * width);
    if (!status) status = kw_array_read(array, KW_F64, points, count * width);
    if (!status)
        status = kw_plan_bind(plan, role == KW_ROLE_I ? "x" : "y",
                              is_map ? KW_ROLE_PARAMETER : role, array, NULL);
    kw_array_destroy(array);
    return status;
}

static outcome compute(kw_context *context, const formula_case *test, double *x, double *y,
                       double *found) {
    char message[KW_MESSAGE_SIZE];
    kw_formula *formula = NULL;
    if (kw_formula_parse(test->text, &formula, message, sizeof message)) return fail("%s", message);
    const bool reduced = test->reduction != KW_REDUCE_NONE;
    kw_plan *plan = NULL;
    kw_array *values = NULL;
    kw_status status = (test->depth > 0 ? kw_pairwise_create : kw_map_create)(
        context, formula, test->reduction, NULL, &plan);
    if (!status) status = bind_points(context, plan, test, KW_ROLE_I, x);
    if (!status) status = bind_points(context, plan, test, KW_ROLE_J, y);
    if (!status) status = kw_plan_set(plan, "depth", test->depth);
    if (!status)
        status = kw_array_create(context, test->type, reduced ? 1 : 2, (int64_t[]){ROWS, COLUMNS},
                                 &values);
    if (!status) status = kw_plan_run(plan, values, NULL);
    if (!status) status = kw_array_read(values, KW_F64, found, reduced ? ROWS : ROWS * COLUMNS);
    kw_array_destroy(values);
    kw_plan_destroy(plan);
    kw_formula_destroy(formula);
    return check(context, status);
}

/* No case's terms cancel, so a relative bound is fair. */
static bool is_close(const formula_case *test, double found, double right) {
    return fabs(found - right) <= (test->type == KW_F64 ? 1e-13 : 1e-5) * fabs(right);
}

static bool is_right(const formula_case *test, const double *x, const double *y,
                     const double *found) {
    const int width = width_of(test);
    for (int64_t i = 0; i < ROWS; i++) {
        double sum = 0, least = INFINITY;
        for (int64_t j = 0; j < COLUMNS; j++) {
            const double right = test->right(x + i * width, y + j * width, width);
            if (test->reduction == KW_REDUCE_NONE && !is_close(test, found[i * COLUMNS + j], right))
                return false;
            sum += right;
            least = fmin(least, right);
        }
        if (test->reduction == KW_REDUCE_SUM && !is_close(test, found[i], sum)) return false;
        if (test->reduction == KW_REDUCE_MIN && !is_close(test, found[i], least)) return false;
    }
    return true;
}

void examine_formulas(subject *device) {
    for (const formula_case *test = cases; test < cases + COUNT_OF(cases); test++) {
        if (device->lacks_f64 && test->type == KW_F64) continue;
        double *x = allocate(ROWS, width_of(test), sizeof *x);
        double *y = allocate(COLUMNS, width_of(test), sizeof *y);
        double *found = allocate(ROWS, COLUMNS, sizeof *found);
        const outcome result =
            x && y && found ? compute(device->context, test, x, y, found) : FAILURE;
        record(device, test->name, "formula", result, !result && is_right(test, x, y, found));
        free(x);
        free(y);
        free(found);
    }
}
