#include <math.h>
#include <string.h>

#include "support/harness.h"

static void new_arrays_are_zero_and_know_their_form(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    for (int round = 0; round < 2; round++) { /* the second reuses the first one's memory */
        kw_array *array = NULL;
        expect_ok(context, kw_array_create(context, KW_I32, 3, (int64_t[]){2, 1, 3}, &array));
        assert_int_equal(kw_array_type(array), KW_I32);
        assert_int_equal(kw_array_rank(array), 3);
        assert_int_equal(kw_array_shape(array, 2), 3);
        assert_int_equal(kw_array_shape(array, 3), -1);
        int32_t values[6] = {1, 1, 1, 1, 1, 1};
        expect_ok(context, kw_array_read(array, KW_I32, values, 6));
        assert_memory_equal(values, (int32_t[6]){0}, sizeof values);
        expect_ok(context, kw_array_write(array, KW_I32, (int32_t[]){1, 2, 3, 4, 5, 6}, 6));
        kw_array_destroy(array);
    }
    kw_context_destroy(context);
}

static void conversions_round_and_saturate(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const double given[] = {0.5, 1.5, -300.5, 65520, 1e300, 0x3p-25};
    const double expected[][6] = {
        [KW_F64] = {0.5, 1.5, -300.5, 65520, 1e300, 0x3p-25},
        [KW_F32] = {0.5, 1.5, -300.5, 65520, INFINITY, 0x3p-25},
        [KW_F16] = {0.5, 1.5, -300.5, INFINITY, INFINITY, 0x1p-23},
        [KW_U8] = {0, 2, 0, 255, 255, 0},
        [KW_I8] = {0, 2, -128, 127, 127, 0},
        [KW_I32] = {0, 2, -300, 65520, INT32_MAX, 0},
        [KW_I64] = {0, 2, -300, 65520, 0x1p63, 0},
    };
    for (kw_type type = KW_F64; type <= KW_I64; type++) {
        kw_array *array = matrix_of(context, type, 2, 3, given);
        double values[6];
        expect_ok(context, kw_array_read(array, KW_F64, values, 6));
        assert_memory_equal(values, expected[type], sizeof values);
        expect_ok(context, kw_array_write(array, KW_F32, (float[6]){NAN}, 6));
        expect_ok(context, kw_array_read(array, KW_F64, values, 6));
        assert_true(type <= KW_F16 ? isnan(values[0]) : values[0] == 0);
        kw_array_destroy(array);
    }
    kw_context_destroy(context);
}

static void large_integers_round_once(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const int64_t given = ((int64_t)1 << 60) + ((int64_t)1 << 36) + 1;
    kw_array *scalar = NULL;
    expect_ok(context, kw_array_create(context, KW_I64, 0, NULL, &scalar));
    expect_ok(context, kw_array_write(scalar, KW_I64, &given, 1));
    int64_t same = 0;
    float rounded = 0;
    expect_ok(context, kw_array_read(scalar, KW_I64, &same, 1));
    expect_ok(context, kw_array_read(scalar, KW_F32, &rounded, 1));
    assert_int_equal(same, given);
    assert_true(rounded == 0x1p60F + 0x1p37F);
    kw_array_destroy(scalar);
    kw_context_destroy(context);
}

static void wrapped_memory_is_seen_as_it_is_now(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    float host[] = {0, 1, 2, 3, 4, 5};
    kw_array *array = NULL;
    expect_ok(context, kw_array_wrap(context, KW_F32, 2, (int64_t[]){2, 2}, (int64_t[]){-1, 3},
                                     host + 2, 0, &array));
    host[5] = 50;
    double values[4];
    expect_ok(context, kw_array_read(array, KW_F64, values, 4));
    assert_memory_equal(values, ((double[]){2, 50, 1, 4}), sizeof values);
    expect_ok(context, kw_array_write(array, KW_U8, (uint8_t[]){6, 7, 8, 9}, 4));
    assert_memory_equal(host, ((float[]){0, 8, 6, 3, 9, 7}), sizeof host);
    kw_array_destroy(array);
    kw_context_destroy(context);
}

static void device_memory_may_be_wrapped_with_strides(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    for (kw_type type = KW_F64; type <= KW_I64; type++) {
        kw_array *owner = matrix_of(context, type, 2, 3, (double[]){0, 1, 2, 3, 4, 5});
        kw_array *turned = NULL;
        expect_ok(context, kw_array_wrap(context, type, 2, (int64_t[]){2, 2}, (int64_t[]){2, 3},
                                         kw_array_data(owner), KW_WRAP_DEVICE, &turned));
        double values[6];
        expect_ok(context, kw_array_read(turned, KW_F64, values, 4));
        assert_memory_equal(values, ((double[]){0, 3, 2, 5}), 4 * sizeof *values);
        expect_ok(context, kw_array_write(turned, KW_F64, (double[]){6, 7, 8, 9}, 4));
        expect_ok(context, kw_array_read(owner, KW_F64, values, 6));
        assert_memory_equal(values, ((double[]){6, 1, 8, 7, 4, 9}), sizeof values);
        kw_array_destroy(turned);
        kw_array_destroy(owner);
    }
    kw_context_destroy(context);
}

static void bad_arrays_are_refused(void **state) {
    (void)state;
    kw_context *c = open_device(NULL);
    kw_array *array = NULL;
    const int64_t two[] = {2};
    const int64_t huge = (int64_t)1 << 40;
    double host[2] = {1, 2};
    expect_failure(c, kw_array_create(c, 7, 1, two, &array), KW_INVALID, "type is 7");
    expect_failure(c, kw_array_create(c, KW_U8, 9, two, &array), KW_INVALID, "rank is 9");
    expect_failure(c, kw_array_create(c, KW_U8, 1, (int64_t[]){-1}, &array), KW_INVALID,
                   "shape[0] is -1");
    expect_failure(c, kw_array_create(c, KW_U8, 2, (int64_t[]){huge, huge}, &array), KW_LIMIT,
                   "2^60");
    expect_failure(c, kw_array_create(c, KW_U8, 2, (int64_t[]){huge, 1 << 18}, &array),
                   KW_NO_MEMORY, "memory");
    expect_failure(c, kw_array_wrap(c, KW_F64, 1, two, NULL, NULL, 0, &array), KW_INVALID,
                   "is NULL");
    expect_failure(c, kw_array_wrap(c, KW_F32, 1, two, NULL, (char *)host + 1, 0, &array),
                   KW_INVALID, "not aligned");
    expect_failure(c, kw_array_wrap(c, KW_F64, 1, two, (int64_t[]){INT64_MIN}, host, 0, &array),
                   KW_LIMIT, "strides[0]");
    expect_failure(c, kw_array_wrap(c, KW_F64, 1, two, NULL, host, 8, &array), KW_INVALID,
                   "flags is 8");
    assert_null(array);

    expect_ok(c, kw_array_wrap(c, KW_F64, 1, two, NULL, host, KW_WRAP_READ_ONLY, &array));
    expect_failure(c, kw_array_write(array, KW_F64, (double[]){8, 9}, 2), KW_INVALID, "read-only");
    expect_failure(c, kw_array_read(array, KW_F64, (double[3]){0}, 3), KW_INVALID, "count is 3");
    assert_true(host[0] == 1 && host[1] == 2);
    kw_array_destroy(array);
    kw_context_destroy(c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_arrays_are_zero_and_know_their_form),
        cmocka_unit_test(conversions_round_and_saturate),
        cmocka_unit_test(large_integers_round_once),
        cmocka_unit_test(wrapped_memory_is_seen_as_it_is_now),
        cmocka_unit_test(device_memory_may_be_wrapped_with_strides),
        cmocka_unit_test(bad_arrays_are_refused),
    };
    return run_on_each_device("arrays", tests, COUNT_OF(tests));
}
