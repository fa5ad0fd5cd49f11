#include "support/harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char device_in_turn[64];
static bool device_works;

/* Skips a device if its name starts as the last one's did, up to the first of `separators`. */
static int run_on_devices(const char *subject, const struct CMUnitTest *tests, int64_t count,
                          const char *separators, const char *prefix) {
    char previous[sizeof device_in_turn] = "";
    const char *only = getenv("KERNWELD_DEVICE");
    int failed = 0;
    for (int32_t position = 0;; position++) {
        const kw_status status =
            kw_device_describe(position, device_in_turn, sizeof device_in_turn, NULL, 0);
        if (status == KW_LIMIT) return failed != 0;
        if (strncmp(device_in_turn, prefix, strlen(prefix)) != 0) continue;
        if (only && strncmp(device_in_turn, only, strlen(only)) != 0) continue;
        if (!only && strncmp(device_in_turn, "opencl", 6) == 0) return failed != 0;
        if (strncmp(device_in_turn, previous, strcspn(device_in_turn, separators) + 1) == 0)
            continue;
        memcpy(previous, device_in_turn, sizeof previous);
        device_works = status == KW_OK;
        char group[128];
        (void)snprintf(group, sizeof group, "%s on %s", subject, device_in_turn);
        failed += _cmocka_run_group_tests(group, tests, (size_t)count, NULL, NULL);
    }
}

int run_on_each_device(const char *subject, const struct CMUnitTest *tests, int64_t count) {
    return run_on_devices(subject, tests, count, "", "");
}

int run_on_each_kind(const char *subject, const struct CMUnitTest *tests, int64_t count) {
    return run_on_devices(subject, tests, count, ":", "");
}

int run_on_each_named(const char *subject, const struct CMUnitTest *tests, int64_t count,
                      const char *prefix) {
    return run_on_devices(subject, tests, count, "", prefix);
}

static kw_context *open_named(const char *name, const kw_context_options *options) {
    kw_context *context = NULL;
    char message[KW_MESSAGE_SIZE];
    if (kw_context_create(name, options, &context, message, sizeof message))
        fail_msg("%s", message);
    return context;
}

kw_context *open_device(const kw_context_options *options) {
    if (!device_works) skip();
    return open_named(device_in_turn, options);
}

kw_context *open_with_threads(int32_t threads) {
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.threads = threads;
    return open_device(&options);
}

kw_context *open_cpu(int32_t threads) {
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.threads = threads;
    return open_named("cpu", &options);
}

void expect_explanation(kw_context *context, const char *words) {
    char text[KW_MESSAGE_SIZE];
    kw_context_explain(context, text, sizeof text);
    if (!strstr(text, words)) fail_msg("wanted \"%s\" in \"%s\"", words, text);
}

bool is_kind(kw_context *context, const char *kind) {
    char name[sizeof device_in_turn];
    kw_context_device(context, name, sizeof name, NULL, 0);
    return strncmp(name, kind, strlen(kind)) == 0;
}

bool is_cpu(kw_context *context) {
    return is_kind(context, "cpu");
}

bool is_portable(kw_context *context) {
    return is_kind(context, "opencl") || is_kind(context, "d3d12");
}

void expect_ok(kw_context *context, kw_status status) {
    if (status) expect_failure(context, status, KW_OK, "");
}

void expect_failure(kw_context *context, kw_status status, kw_status expected, const char *words) {
    char message[KW_MESSAGE_SIZE];
    kw_context_message(context, message, sizeof message);
    if (status != expected || !strstr(message, words))
        fail_msg("wanted status %d with \"%s\", got %d with \"%s\"", expected, words, status,
                 message);
}

kw_array *matrix_of(kw_context *context, kw_type type, int64_t rows, int64_t columns,
                    const double *values) {
    kw_array *array = NULL;
    expect_ok(context, kw_array_create(context, type, 2, (int64_t[]){rows, columns}, &array));
    if (values) expect_ok(context, kw_array_write(array, KW_F64, values, rows * columns));
    return array;
}

void *allocate(int64_t count, int64_t size) {
    void *block = calloc((size_t)count + 1, (size_t)size);
    if (!block) abort();
    return block;
}

uint64_t test_rounds(uint64_t usual) {
    const char *asked = getenv("KERNWELD_TEST_ROUNDS");
    return asked ? strtoull(asked, NULL, 10) : usual;
}

/* A counter through a multiply-and-shift mixer. */
static uint64_t random_bits(random_state *state) {
    uint64_t bits = state->bits += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93U;
    bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93U;
    return bits ^ bits >> 32;
}

int64_t random_below(random_state *state, int64_t limit) {
    return (int64_t)(random_bits(state) % (uint64_t)limit);
}

double random_uniform(random_state *state) {
    return (double)(random_bits(state) >> 11) * 0x1p-53;
}

double random_normal(random_state *state) {
    const double radius = sqrt(-2 * log(1 - random_uniform(state)));
    return radius * cos(6.283185307179586 * random_uniform(state));
}

int hold_gpu(void **state) {
    const kw_status status = kw_context_create("cuda", NULL, (kw_context **)state, NULL, 0);
    return status == KW_UNAVAILABLE ? 0 : status;
}

int release_gpu(void **state) {
    kw_context_destroy(*state);
    return 0;
}
