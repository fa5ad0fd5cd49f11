#include "support/kmeans.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

kmeans_case kmeans_of(const double *points, int64_t n, int64_t d, int64_t k) {
    kmeans_case problem = {.points = points, .n = n, .d = d, .k = k, .type = KW_F64};
    kw_kmeans_options_init(&problem.options, sizeof problem.options);
    return problem;
}

static int64_t problems_of(const kmeans_case *problem) {
    return problem->batch ? problem->batch : 1;
}

/* Of `rank` axes, (rows, d) cut short, behind the batch's. */
static kw_array *array_of(kw_context *context, const kmeans_case *problem, kw_type type,
                          int32_t rank, int64_t rows, const double *values) {
    const int64_t shape[] = {problems_of(problem), rows, rank == 2 ? problem->d : 1};
    const bool batched = problem->batch > 0;
    kw_array *array = NULL;
    expect_ok(context, kw_array_create(context, type, rank + batched, shape + !batched, &array));
    if (values)
        expect_ok(context, kw_array_write(array, KW_F64, values, shape[0] * rows * shape[2]));
    return array;
}

clusters try_kmeans(kw_context *context, const kmeans_case *problem) {
    enum { POINTS, START, WEIGHTS, CENTRES, LABELS, INERTIA, ITERATIONS, COUNT };
    const int64_t count = problems_of(problem), n = problem->n, k = problem->k;
    kw_array *arrays[COUNT] = {
        array_of(context, problem, problem->type, 2, n, problem->points),
        problem->start ? array_of(context, problem, KW_F64, 2, k, problem->start) : NULL,
        problem->weights ? array_of(context, problem, KW_F64, 1, n, problem->weights) : NULL,
        array_of(context, problem, KW_F64, 2, k, NULL),
        array_of(context, problem, KW_I64, 1, n, NULL),
        array_of(context, problem, KW_F64, 0, 1, NULL),
        array_of(context, problem, KW_I64, 0, 1, NULL)};
    kw_kmeans_options options = problem->options;
    options.start = arrays[START];
    options.weights = arrays[WEIGHTS];
    clusters found = {kw_kmeans(context, arrays[POINTS], k, &options, arrays[CENTRES],
                                arrays[LABELS], arrays[INERTIA], arrays[ITERATIONS]),
                      allocate(count * k * problem->d, 8), allocate(count, 8),
                      allocate(count * n, 8), allocate(count, 8)};
    if (!found.status) found.status = kw_context_wait(context);
    if (!found.status) {
        expect_ok(context,
                  kw_array_read(arrays[CENTRES], KW_F64, found.centres, count * k * problem->d));
        expect_ok(context, kw_array_read(arrays[LABELS], KW_I64, found.labels, count * n));
        expect_ok(context, kw_array_read(arrays[INERTIA], KW_F64, found.inertia, count));
        expect_ok(context, kw_array_read(arrays[ITERATIONS], KW_I64, found.iterations, count));
    }
    for (int i = 0; i < COUNT; i++)
        kw_array_destroy(arrays[i]);
    return found;
}

clusters run_kmeans(kw_context *context, const kmeans_case *problem) {
    const clusters found = try_kmeans(context, problem);
    expect_ok(context, found.status);
    return found;
}

clusters run_kmeans_reference(const kmeans_case *problem) {
    kw_context *context = open_cpu(1);
    kmeans_case plain = *problem;
    plain.options.method = KW_METHOD_REFERENCE;
    const clusters found = try_kmeans(context, &plain);
    kw_context_destroy(context);
    return found;
}

void free_clusters(clusters *found) {
    free(found->centres);
    free(found->inertia);
    free(found->labels);
    free(found->iterations);
}

static void expect_words(const void *found, const void *expected, int64_t count, const char *what,
                         const char *label) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t got, wanted;
        memcpy(&got, (const char *)found + 8 * i, sizeof got);
        memcpy(&wanted, (const char *)expected + 8 * i, sizeof wanted);
        if (got != wanted)
            fail_msg("%s: %s %" PRId64 " has the bits %" PRIx64 ", not %" PRIx64, label, what, i,
                     got, wanted);
    }
}

void expect_clusters(const kmeans_case *problem, clusters found, const clusters *expected,
                     const char *label) {
    const int64_t count = problems_of(problem);
    if (found.status != expected->status)
        fail_msg("%s: the status is %d, not %d", label, found.status, expected->status);
    expect_words(found.labels, expected->labels, count * problem->n, "label", label);
    expect_words(found.centres, expected->centres, count * problem->k * problem->d, "coordinate",
                 label);
    expect_words(found.iterations, expected->iterations, count, "count of iterations", label);
    expect_words(found.inertia, expected->inertia, count, "inertia", label);
    free_clusters(&found);
}
