/* What every C test shares: cmocka, a run on each device, and calls that must succeed. */
#ifndef KW_TESTS_SUPPORT_HARNESS_H
#define KW_TESTS_SUPPORT_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kernweld.h"

#define COUNT_OF(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))

/* Runs the tests once for each entry of the device list whose name starts with the variable
 * KERNWELD_DEVICE. If that is unset, it stops short of opencl and d3d12, where every new kernel
 * takes up to a second to compile. Returns the exit status. */
int run_on_each_device(const char *subject, const struct CMUnitTest *tests, int64_t count);

/* The same for only the first device of each kind: for slow tests that no instruction set alters.
 */
int run_on_each_kind(const char *subject, const struct CMUnitTest *tests, int64_t count);

/* The same for only the devices whose names start with `prefix`. */
int run_on_each_named(const char *subject, const struct CMUnitTest *tests, int64_t count,
                      const char *prefix);

/* Opens the device in turn, or skips the test if it is missing. `options` may be NULL. */
kw_context *open_device(const kw_context_options *options);

/* The same, with that many threads. */
kw_context *open_with_threads(int32_t threads);

/* Opens a CPU context, for the reference or for what no device changes. */
kw_context *open_cpu(int32_t threads);

bool is_kind(kw_context *context, const char *kind);
bool is_cpu(kw_context *context);

/* Whether it runs the portable kernels: opencl or d3d12. */
bool is_portable(kw_context *context);

void expect_ok(kw_context *context, kw_status status);

/* The context's message must contain `words`. */
void expect_failure(kw_context *context, kw_status status, kw_status expected, const char *words);

/* A matrix on the device, filled from doubles unless `values` is NULL. */
kw_array *matrix_of(kw_context *context, kw_type type, int64_t rows, int64_t columns,
                    const double *values);

/* Zeroed, and never NULL. */
void *allocate(int64_t count, int64_t size);

/* The variable KERNWELD_TEST_ROUNDS, which asks for more random cases; or else `usual`. */
uint64_t test_rounds(uint64_t usual);

/* A seeded generator. */
typedef struct random_state {
    uint64_t bits;
} random_state;

int64_t random_below(random_state *state, int64_t limit);
double random_uniform(random_state *state); /* in [0, 1) */
double random_normal(random_state *state);

#define RANDOM_CHOICE(state, array) ((array)[random_below(state, COUNT_OF(array))])

/* A group's set-up and tear-down. Its state is a context on cuda, or NULL if there is none; holding
 * that open spares other contexts the driver's start-up. */
int hold_gpu(void **state);
int release_gpu(void **state);

/* The latest explanation must hold these words. */
void expect_explanation(kw_context *context, const char *words);

#endif
