#include <stdlib.h>
#include <string.h>

#include "support/points.h"
#include "support/search.h"

static void expect_no_context(const char *device, const kw_context_options *options,
                              kw_status expected, const char *words) {
    char message[KW_MESSAGE_SIZE];
    kw_context *context = (kw_context *)message;
    assert_int_equal(kw_context_create(device, options, &context, message, sizeof message),
                     expected);
    assert_null(context);
    if (!strstr(message, words)) fail_msg("\"%s\" lacks \"%s\"", message, words);
}

static void unknown_devices_are_named(void **state) {
    (void)state;
    expect_no_context("tpu", NULL, KW_INVALID, "unknown device \"tpu\"");
    expect_no_context("", NULL, KW_INVALID, "unknown device \"\"");
    expect_no_context("cpu:mmx", NULL, KW_INVALID, "\"cpu:mmx\"");
}

static void variable_overrides_auto_alone(void **state) {
    (void)state;
    setenv("KERNWELD_DEVICE", "abacus", 1);
    expect_no_context("auto", NULL, KW_INVALID, "KERNWELD_DEVICE: unknown device \"abacus\"");
    kw_context_destroy(open_cpu(1));
    setenv("KERNWELD_DEVICE", "cpu:portable", 1);
    kw_context *context = NULL;
    assert_int_equal(kw_context_create(NULL, NULL, &context, NULL, 0), KW_OK);
    char name[32];
    kw_context_device(context, name, sizeof name, NULL, 0);
    assert_string_equal(name, "cpu:portable");
    kw_context_destroy(context);
    unsetenv("KERNWELD_DEVICE");
}

static void listed_devices_open_or_say_why_not(void **state) {
    (void)state;
    char name[32];
    char description[KW_MESSAGE_SIZE];
    int32_t position = 0;
    for (kw_status listed; (listed = kw_device_describe(position, name, sizeof name, description,
                                                        sizeof description)) != KW_LIMIT;
         position++) {
        kw_context *context = NULL;
        const bool is_limited = strstr(description, "runs only compiled kernels");
        assert_int_equal(kw_context_create(name, NULL, &context, NULL, 0),
                         is_limited ? KW_OK : listed);
        assert_true(description[0] != '\0');
        kw_context_destroy(context);
    }
    assert_true(position >= 1);
}

static void options_are_checked(void **state) {
    (void)state;
    kw_context_options options = {0};
    expect_no_context("cpu", &options, KW_INVALID, "kw_context_options_init");
    kw_context_options_init(&options, sizeof options);
    options.threads = -1;
    expect_no_context("cpu", &options, KW_INVALID, "threads is -1");
    options.threads = 0;
    options.adopt_stream = 1;
    expect_no_context("cpu", &options, KW_UNSUPPORTED, "no streams");
}

static void shorter_options_get_defaults_for_the_rest(void **state) {
    (void)state;
    kw_context_options options = {.threads = -1};
    kw_context_options_init(&options, offsetof(kw_context_options, threads));
    assert_int_equal(options.threads, -1);
    kw_context *context = NULL;
    assert_int_equal(kw_context_create("cpu", &options, &context, NULL, 0), KW_OK);
    kw_context_destroy(context);
}

static void messages_are_cut_between_characters(void **state) {
    (void)state;
    kw_context *context = NULL;
    char message[sizeof "unknown device \"" + 3];
    kw_context_create("\xC3\xA9\xC3\xA9", NULL, &context, message, sizeof message);
    assert_string_equal(message, "unknown device \"\xC3\xA9");
}

static void null_handles_are_harmless(void **state) {
    (void)state;
    kw_context_destroy(NULL);
    kw_context_cancel(NULL);
    kw_array_destroy(NULL);
    kw_future_destroy(NULL);
    kw_index_destroy(NULL);
    assert_int_equal(kw_context_wait(NULL), KW_INVALID);
    assert_int_equal(kw_future_wait(NULL, 0), KW_INVALID);
    assert_int_equal(kw_array_read(NULL, KW_F64, NULL, 0), KW_INVALID);
    assert_int_equal(kw_index_search(NULL, NULL, 1, NULL, NULL, NULL), KW_INVALID);
    assert_int_equal(kw_radius(NULL, NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL), KW_INVALID);
}

/* As the limit rises, ever later allocations are the ones refused. */
static void memory_limit_holds_and_nothing_leaks(void **state) {
    (void)state;
    enum { POINTS = 4200, COLUMNS = 128 };
    double *points = make_points(&(random_state){1}, FEW_DIRECTIONS, POINTS, COLUMNS, 1);
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    kw_status status = KW_NO_MEMORY;
    int rounds = 0;
    for (options.memory_limit = 4096; status; options.memory_limit += options.memory_limit / 4) {
        kw_context *context = NULL;
        options.threads = 2;
        assert_int_equal(kw_context_create("cpu", &options, &context, NULL, 0), KW_OK);
        int64_t before = 0;
        kw_context_memory(context, &before, NULL);
        kw_array *base = NULL;
        kw_index *index = NULL;
        kw_array *out[3] = {0};
        status =
            kw_array_wrap(context, KW_F64, 2, (int64_t[]){POINTS, COLUMNS}, NULL, points, 0, &base);
        if (!status) status = kw_index_create(context, base, NULL, &index);
        if (!status) status = kw_index_radius(index, NULL, 5, NULL, out, out + 1, out + 2);
        if (status) expect_failure(context, status, KW_NO_MEMORY, "memory limit");
        for (int i = 0; i < 3; i++)
            kw_array_destroy(out[i]);
        kw_index_destroy(index);
        kw_array_destroy(base);
        expect_ok(context, kw_context_wait(context));
        int64_t after = 0;
        int64_t peak = 0;
        kw_context_memory(context, &after, &peak);
        assert_int_equal(after, before);
        assert_in_range(peak, before, options.memory_limit);
        kw_context_destroy(context);
        rounds++;
    }
    assert_true(rounds > 10);
    free(points);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_devices_are_named),
        cmocka_unit_test(variable_overrides_auto_alone),
        cmocka_unit_test(listed_devices_open_or_say_why_not),
        cmocka_unit_test(options_are_checked),
        cmocka_unit_test(shorter_options_get_defaults_for_the_rest),
        cmocka_unit_test(messages_are_cut_between_characters),
        cmocka_unit_test(null_handles_are_harmless),
        cmocka_unit_test(memory_limit_holds_and_nothing_leaks),
    };
    return cmocka_run_group_tests_name("context", tests, NULL, NULL);
}
