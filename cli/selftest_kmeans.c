/* k-means on a device against the reference method on the CPU, bit for bit. */
#include <stdlib.h>
#include <string.h>

#include "samples.h"
#include "selftest.h"

typedef struct kmeans_case {
    const char *name;
    sample_kind kind;
    kw_metric metric;
    int64_t n, d, k, iterations; /* with none, the first k points are the centres */
} kmeans_case;

/* k-means has a kernel and a bound of its own, and so its own cases for the accumulation error.
 * Each is large enough to be screened. */
static const kmeans_case cases[] = {
    {"cloud", SAMPLE_CLOUD, KW_EUCLIDEAN, 1500, 33, 40, 5},
    {"cosine", SAMPLE_CLOUD, KW_COSINE, 1500, 20, 40, 3},
    {"clusters", SAMPLE_CLUSTERS, KW_SQEUCLIDEAN, 1200, 8, 130, 2},
    {"ties", SAMPLE_GRID, KW_EUCLIDEAN, 2000, 6, 50, 2},
    {"few columns", SAMPLE_GRID, KW_EUCLIDEAN, 5000, 3, 20, 3},
    {"accumulation", SAMPLE_SAME_SIGN, KW_SQEUCLIDEAN, 400, 512, 256, 0},
    {"accumulation, lopsided", SAMPLE_LOPSIDED, KW_SQEUCLIDEAN, 400, 512, 256, 0},
};

/* Fills `results` with the centres, the inertia and the labels, all of 8 bytes. */
static kw_status solve(kw_context *context, const kmeans_case *test, kw_method method,
                       double *points, double *results) {
    const int64_t point_shape[] = {test->n, test->d}, centre_shape[] = {test->k, test->d};
    double *inertia = results + test->k * test->d;
    kw_array *arrays[5] = {0};
    kw_status status = kw_array_wrap(context, KW_F64, 2, point_shape, NULL, points, 0, &arrays[0]);
    if (!status)
        status = kw_array_wrap(context, KW_F64, 2, centre_shape, NULL, points, 0, &arrays[1]);
    if (!status)
        status = kw_array_wrap(context, KW_F64, 2, centre_shape, NULL, results, 0, &arrays[2]);
    if (!status) status = kw_array_wrap(context, KW_F64, 0, NULL, NULL, inertia, 0, &arrays[3]);
    if (!status)
        status = kw_array_wrap(context, KW_I64, 1, point_shape, NULL, inertia + 1, 0, &arrays[4]);

    kw_kmeans_options options;
    kw_kmeans_options_init(&options, sizeof options);
    options.metric = test->metric;
    options.method = method;
    options.max_iterations = test->iterations;
    options.start = test->iterations == 0 ? arrays[1] : NULL;
    if (!status)
        status =
            kw_kmeans(context, arrays[0], test->k, &options, arrays[2], arrays[4], arrays[3], NULL);
    for (int i = 0; i < COUNT_OF(arrays); i++)
        kw_array_destroy(arrays[i]);
    return status ? status : kw_context_wait(context);
}

static outcome run_case(kw_context *oracle, subject *devices, int count, const kmeans_case *test) {
    const int64_t values = test->n * test->d, words = test->k * test->d + 1 + test->n;
    double *points = allocate(values + 2 * words, 1, sizeof *points);
    if (!points) return FAILURE;
    double *expected = points + values, *found = expected + words;
    for (int64_t i = 0; i < values; i++)
        points[i] = sample_value(test->kind, 1, i / test->d, i % test->d);
    const outcome result =
        check(oracle, solve(oracle, test, KW_METHOD_REFERENCE, points, expected));
    for (subject *device = devices; device < devices + count && !result; device++) {
        memset(found, 0xFF, (size_t)words * sizeof *found);
        const kw_status status = solve(device->context, test, KW_METHOD_AUTO, points, found);
        if (status == KW_UNSUPPORTED) continue;
        record(device, test->name, "k-means", check(device->context, status),
               memcmp((char *)found, (char *)expected, (size_t)words * sizeof *found) == 0);
    }
    free(points);
    return result;
}

outcome examine_kmeans(kw_context *oracle, subject *devices, int count) {
    outcome result = SUCCESS;
    for (int i = 0; i < COUNT_OF(cases) && !result; i++)
        result = run_case(oracle, devices, count, &cases[i]);
    return result;
}
