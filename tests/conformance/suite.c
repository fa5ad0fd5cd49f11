#include "conformance/suite.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "devices/portable/portable.h"
#include "runtime/context.h"

kw_context *open_subject(int64_t memory_limit) {
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    if (memory_limit) options.memory_limit = memory_limit;
    kw_context *context = open_device(&options);
    const char *role = getenv("KERNWELD_TEST_AS");
    if (!role || !is_portable(context)) return context;
    kw_backend *backend = kw_portable_of(context->device)->backend;
    backend->is_gpu |= strstr(role, "gpu") != NULL;
    backend->has_f64 &= !strstr(role, "f32");
    context->device->lacks_f64 = !backend->has_f64;
    return context;
}

bool has_f64(const kw_context *context) {
    return !context->device->lacks_f64;
}

void note_array(kw_context *context, outcome *found, kw_array *array) {
    int64_t count = 1;
    for (int32_t axis = 0; axis < kw_array_rank(array); axis++)
        count *= kw_array_shape(array, axis);
    double *values = allocate(found->count + count, sizeof *values);
    if (found->values) memcpy(values, found->values, (size_t)found->count * sizeof *values);
    expect_ok(context, kw_array_read(array, KW_F64, values + found->count, count));
    free(found->values);
    *found = (outcome){values, found->count + count};
}

static bool agree(double got, double wanted, double allowed) {
    if (isnan(got) || isnan(wanted)) return isnan(got) && isnan(wanted);
    if (got == wanted) return allowed > 0 || !signbit(got) == !signbit(wanted);
    return fabs(got - wanted) <= allowed;
}

void expect_agreement(kw_context *subject, scenario *run, const void *details, double tolerance,
                      const char *label) {
    kw_context *oracle = NULL;
    assert_int_equal(kw_context_create("cpu:portable", NULL, &oracle, NULL, 0), KW_OK);
    outcome wanted = {0}, got = {0};
    run(oracle, details, &wanted);
    run(subject, details, &got);
    assert_true(wanted.count > 0);
    assert_int_equal(got.count, wanted.count);
    double largest = 0;
    for (int64_t i = 0; i < wanted.count; i++)
        if (isfinite(wanted.values[i])) largest = fmax(largest, fabs(wanted.values[i]));
    for (int64_t i = 0; i < wanted.count; i++)
        if (!agree(got.values[i], wanted.values[i], tolerance * largest))
            fail_msg("%s: value %" PRId64 " of %" PRId64 " is %a, not %a", label, i, wanted.count,
                     got.values[i], wanted.values[i]);
    free(got.values);
    free(wanted.values);
    kw_context_destroy(oracle);
}

kw_array *whole_numbers(kw_context *context, kw_type type, int32_t rank, const int64_t *shape,
                        int64_t reach, uint64_t seed) {
    int64_t count = 1;
    for (int32_t axis = 0; axis < rank; axis++)
        count *= shape[axis];
    random_state random = {seed};
    double *values = allocate(count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)(random_below(&random, 2 * reach + 1) - reach);
    kw_array *array = NULL;
    expect_ok(context, kw_array_create(context, type, rank, shape, &array));
    expect_ok(context, kw_array_write(array, KW_F64, values, count));
    free(values);
    return array;
}
