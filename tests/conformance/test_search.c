#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "conformance/suite.h"
#include "support/kmeans.h"
#include "support/points.h"
#include "support/search.h"

/* As given, and then within a radius that one pair meets exactly. */
static void check(kw_context *context, search_case search, spread kind, double scale) {
    char label[64];
    (void)snprintf(label, sizeof label, "metric %d on data %d", search.metric, kind);
    random_state random = {(uint64_t)kind};
    double *points = make_points(&random, kind, search.n + search.m, search.d, scale);
    search.base = points;
    search.queries = search.m ? points + search.n * search.d : NULL;
    answer expected = run_reference(&search);
    expect_answer(run_search(context, &search), &expected, label);

    const double radius = expected.distances[search.k - 1];
    free_answer(&expected);
    search.bound = &radius;
    search.k = 0;
    search.pairs_once = !search.queries;
    expected = run_reference(&search);
    expect_answer(run_search(context, &search), &expected, label);
    free_answer(&expected);
    free(points);
}

static void every_metric_gives_the_reference(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    search_case search = {.n = 60, .m = 9, .d = 6, .k = 3};
    for (search.metric = KW_EUCLIDEAN; search.metric <= KW_DOT; search.metric++) {
        search.base_type = search.query_type = search.metric % 2 ? KW_F32 : KW_F64;
        check(context, search, OFFSET, 1);
        check(context, search, NON_FINITE, search.metric % 2 ? 1e-20 : 1e-160);
    }
    kw_context_destroy(context);
}

static void hard_data_gives_the_reference(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    const search_case search = {
        .n = 50, .m = 6, .d = 4, .k = 7, .base_type = KW_F64, .query_type = KW_F64};
    for (spread kind = GAUSSIAN; kind < SPREAD_COUNT; kind++)
        check(context, search, kind, kind % 2 ? 1e153 : 1);
    kw_context_destroy(context);
}

static void narrow_types_masks_and_self_searches_give_the_reference(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    uint8_t mask[70];
    for (int i = 0; i < COUNT_OF(mask); i++)
        mask[i] = i % 3;
    check(context,
          (search_case){.n = 70, .d = 8, .k = 2, .base_type = KW_U8, .mask = mask, .indexed = true},
          GAUSSIAN, 9);
    check(context,
          (search_case){.n = 5, .m = 3, .d = 17, .k = 8, .base_type = KW_F16, .query_type = KW_I8},
          GAUSSIAN, 9);
    kw_context_destroy(context);
}

static void the_plain_method_runs_or_is_declined_with_the_reason(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    if (has_f64(context)) {
        const search_case search = {.n = 33,
                                    .m = 18,
                                    .d = 5,
                                    .k = 2,
                                    .base_type = KW_F64,
                                    .query_type = KW_F64,
                                    .method = KW_METHOD_PLAIN};
        check(context, search, DUPLICATES, 1);
    } else {
        kw_index_options options;
        kw_index_options_init(&options, sizeof options);
        options.method = KW_METHOD_PLAIN;
        kw_array *points = matrix_of(context, KW_F32, 2, 1, NULL), *lists[3];
        expect_failure(
            context,
            kw_radius(context, points, NULL, 1, &options, NULL, &lists[0], &lists[1], &lists[2]),
            KW_UNSUPPORTED, "has no f64 arithmetic");
        kw_array_destroy(points);
    }
    kw_context_destroy(context);
}

static void kmeans_gives_the_bits_of_the_cpu(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    enum { N = 40, D = 5 };
    random_state random = {1};
    double *points = make_points(&random, GAUSSIAN, N, D, 1), weights[N];
    for (int i = 0; i < N; i++)
        weights[i] = i % 4;
    for (int cosine = 0; cosine < 2; cosine++) {
        kmeans_case problem = kmeans_of(points, N, D, 3);
        problem.options.max_iterations = 3;
        problem.options.metric = cosine ? KW_COSINE : KW_EUCLIDEAN;
        problem.options.seeding = cosine ? KW_SEED_RANDOM : KW_SEED_PLUS_PLUS;
        problem.weights = cosine ? weights : NULL;
        clusters expected = run_kmeans_reference(&problem);
        expect_clusters(&problem, run_kmeans(context, &problem), &expected, "k-means");
        free_clusters(&expected);
    }
    free(points);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_metric_gives_the_reference),
        cmocka_unit_test(hard_data_gives_the_reference),
        cmocka_unit_test(narrow_types_masks_and_self_searches_give_the_reference),
        cmocka_unit_test(the_plain_method_runs_or_is_declined_with_the_reason),
        cmocka_unit_test(kmeans_gives_the_bits_of_the_cpu)};
    return run_on_each_kind("conformance/search", tests, COUNT_OF(tests));
}
