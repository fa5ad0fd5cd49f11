/* The conformance suite: every operation on one device, against the CPU's plain C. Its cases reach
 * each path of the portable kernels, and are few and small, since each kernel must be compiled and
 * a simulator must finish. */
#ifndef KW_TESTS_CONFORMANCE_SUITE_H
#define KW_TESTS_CONFORMANCE_SUITE_H

#include "support/harness.h"

/* Opens the device in turn. With KERNWELD_TEST_AS=gpu, an opencl or d3d12 device that is no GPU
 * runs the kernels that a GPU would; with KERNWELD_TEST_AS=f32, one that has f64 does without. */
kw_context *open_subject(int64_t memory_limit);

bool has_f64(const kw_context *context);

/* All the numbers that a case gives. */
typedef struct outcome {
    double *values;
    int64_t count;
} outcome;

/* Appends an array's values. */
void note_array(kw_context *context, outcome *found, kw_array *array);

typedef void scenario(kw_context *context, const void *details, outcome *found);

/* Runs a case on the subject and on cpu:portable. A tolerance of 0 asks for the same numbers and
 * signs; any other is relative to the largest of them. */
void expect_agreement(kw_context *subject, scenario *run, const void *details, double tolerance,
                      const char *label);

/* Seeded whole numbers, from -reach to reach, on which sums are exact. */
kw_array *whole_numbers(kw_context *context, kw_type type, int32_t rank, const int64_t *shape,
                        int64_t reach, uint64_t seed);

#endif
