/* Inputs on which k-means often goes wrong, the rules for seeding and stopping, and refusals. */
#include <math.h>
#include <stdlib.h>

#include "support/kmeans.h"
#include "support/points.h"

static kmeans_case on_a_line(const double *points, int64_t n, int64_t k) {
    kmeans_case problem = kmeans_of(points, n, 1, k);
    problem.type = KW_F32;
    return problem;
}

static void expect_two_centres(kw_context *context, const kmeans_case *problem, double low,
                               double high, double inertia) {
    clusters found = run_kmeans(context, problem);
    assert_true(fmin(found.centres[0], found.centres[1]) == low);
    assert_true(fmax(found.centres[0], found.centres[1]) == high);
    assert_true(*found.inertia == inertia);
    free_clusters(&found);
}

static void expect_refusal(kw_context *context, const kmeans_case *problem, const char *words) {
    clusters found = try_kmeans(context, problem);
    expect_failure(context, found.status, KW_INVALID, words);
    free_clusters(&found);
}

static void inertia_does_not_cancel(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const double points[] = {-4097, -4095, 4095, 4097};
    const kmeans_case problem = on_a_line(points, 4, 2);
    expect_two_centres(context, &problem, -4096, 4096, 4);
    kw_context_destroy(context);
}

static void an_empty_cluster_takes_the_farthest_point(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const double points[] = {2, 2, 2, 8}, start[] = {2, 2, 2};
    kmeans_case problem = on_a_line(points, 4, 2);
    problem.start = start;
    expect_two_centres(context, &problem, 2, 8, 0);

    problem.k = 3;
    for (int given = 0; given < 2; given++) {
        problem.start = given ? start : NULL;
        clusters found = run_kmeans(context, &problem);
        for (int j = 0; j < 3; j++)
            assert_true(found.centres[j] == 2 || found.centres[j] == 8);
        assert_true(*found.inertia == 0 && *found.iterations <= 3);
        free_clusters(&found);
    }
    kw_context_destroy(context);
}

static void threads_change_no_bit(void **state) {
    (void)state;
    enum { N = 4 * 4096 };
    const int32_t threads[] = {1, 2, 7};
    kw_context_destroy(open_device(NULL));
    double *points = allocate(N, sizeof *points);
    for (int64_t i = 0; i < N; i++)
        points[i] = i % 2 ? 1 : i % 4 ? -0x1p60 : 0x1p60;
    const kmeans_case problem = on_a_line(points, N, 1);
    clusters expected = run_kmeans_reference(&problem);
    for (int64_t i = 0; i < COUNT_OF(threads); i++) {
        kw_context_options options;
        kw_context_options_init(&options, sizeof options);
        options.threads = threads[i];
        kw_context *context = open_device(&options);
        expect_clusters(&problem, run_kmeans(context, &problem), &expected, "threads");
        kw_context_destroy(context);
    }
    free_clusters(&expected);
    free(points);
}

static void weights_pull_the_centres(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const double points[] = {0, 4, 1000, 100, 102}, weights[] = {3, 1, 0, 1, 1};
    kmeans_case problem = on_a_line(points, 5, 2);
    problem.weights = weights;
    for (uint64_t seed = 0; seed < 8; seed++) {
        problem.options.seed = seed;
        problem.options.seeding = (int64_t)(seed % 2);
        expect_two_centres(context, &problem, 1, 101, 14);
    }
    kw_context_destroy(context);
}

static void cosine_sees_only_directions(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const double points[] = {0, 1e9, 3, 0, 0, 0, 0, 1e-9, 5e50, 0}, start[] = {1, 7, 9, 1};
    kmeans_case problem = kmeans_of(points, 5, 2, 2);
    problem.start = start;
    problem.options.metric = KW_COSINE;
    clusters found = run_kmeans(context, &problem);
    assert_memory_equal(found.labels, ((int64_t[]){0, 1, 0, 0, 1}), 5 * sizeof(int64_t));
    for (int i = 0; i < 4; i++)
        assert_true(fabs(found.centres[i] - (i == 1 || i == 2)) <= 0x1p-52);
    assert_true(fabs(*found.inertia - 1) <= 0x1p-52); /* the zero point's distance */
    free_clusters(&found);
    kw_context_destroy(context);
}

static void iterations_stop_by_the_rules(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    /* The centres go to (0, 6), then (1, 8), then (2, 12). The variance is 20.75. */
    const double points[] = {0, 2, 4, 12}, start[] = {0, 2};
    const struct {
        int64_t most, iterations;
        double tolerance, upper;
    } runs[] = {{0, 0, 0, 2},
                {2, 2, 0, 8},
                {300, 4, 0, 12},
                {300, 2, 5.01 / 20.75, 8},
                {300, 4, 4.99 / 20.75, 12}};
    kmeans_case problem = on_a_line(points, 4, 2);
    problem.start = start;
    for (int64_t i = 0; i < COUNT_OF(runs); i++) {
        problem.options.max_iterations = runs[i].most;
        problem.options.tolerance = runs[i].tolerance;
        clusters found = run_kmeans(context, &problem);
        assert_int_equal(*found.iterations, runs[i].iterations);
        assert_true(found.centres[1] == runs[i].upper);
        free_clusters(&found);
    }
    kw_context_destroy(context);
}

/* A start that misses one of the twelve clusters has an inertia in the thousands. */
static void greedy_seeds_find_every_cluster(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    random_state random = {1};
    double *points = make_points(&random, CLUSTERS, 3000, 10, 1), firsts[4];
    kmeans_case problem = kmeans_of(points, 3000, 10, 12);
    problem.options.max_iterations = 0;
    for (int seed = 0; seed < COUNT_OF(firsts); seed++) {
        problem.options.seed = (uint64_t)seed;
        clusters found = run_kmeans(context, &problem);
        assert_true(*found.inertia < 1);
        firsts[seed] = found.centres[0];
        assert_true(seed == 0 || firsts[seed] != firsts[seed - 1]);
        free_clusters(&found);
    }
    free(points);
    kw_context_destroy(context);
}

static void each_point_can_be_a_centre(void **state) {
    (void)state;
    const int64_t sizes[] = {1, 2, 300};
    kw_context *context = open_device(NULL);
    random_state random = {2};
    double *points = make_points(&random, GAUSSIAN, 300, 5, 1);
    for (int64_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        kmeans_case problem = kmeans_of(points, sizes[i / 2], 5, sizes[i / 2]);
        problem.options.seeding = i % 2;
        problem.options.max_iterations = 0;
        clusters found = run_kmeans(context, &problem);
        assert_true(*found.inertia == 0);
        free_clusters(&found);
    }
    free(points);
    kw_context_destroy(context);
}

static void flawed_values_name_their_row(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const double flawed[] = {1, 2, NAN, 9}, sound[] = {1, 2, 3, 9, 4, INFINITY, 5, -1e101};
    kmeans_case problem = on_a_line(flawed, 4, 2);
    expect_refusal(context, &problem, "row 2 of the points has nan in column 0");
    problem = kmeans_of(sound, 4, 2, 2);
    expect_refusal(context, &problem, "row 2 of the points has inf in column 1");
    problem = kmeans_of(sound + 6, 2, 1, 1);
    expect_refusal(context, &problem, "row 1 of the points has -1e+101");
    problem = kmeans_of(sound, 2, 1, 1);
    problem.batch = 4;
    expect_refusal(context, &problem, "row 1 of the points of problem 2 has inf");

    problem = on_a_line(sound, 4, 2);
    problem.start = flawed + 1;
    expect_refusal(context, &problem, "row 1 of the start has nan");
    problem.start = NULL;
    problem.weights = (double[]){1, 1, 1, -2};
    expect_refusal(context, &problem, "row 3 of the weights is -2");
    problem.weights = (double[]){0, 0, 0, 0};
    expect_refusal(context, &problem, "none of the points has a positive weight");

    problem = kmeans_of((double[]){0, 0, 1e-150}, 3, 1, 1);
    problem.options.metric = KW_COSINE;
    expect_refusal(context, &problem, "row 2 of the points is shorter than 1e-100");
    problem.n = 2;
    expect_refusal(context, &problem, "all are zero");
    kw_context_destroy(context);
}

static void bad_arguments_name_their_value(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const double values[] = {1, 2, 3};
    const kmeans_case sound = on_a_line(values, 3, 2);
    kmeans_case cases[] = {sound, sound, sound, sound, sound, sound, sound, sound, sound};
    cases[0].k = 4;
    cases[1].k = 0;
    cases[2].n = 0;
    cases[3].d = 0;
    cases[4].type = KW_I32;
    cases[5].options.metric = KW_DOT;
    cases[6].options.max_iterations = -1;
    cases[7].options.tolerance = NAN;
    cases[8].options.seeding = 2;
    const char *words[] = {"k is 4, but there are only 3 points",
                           "k is 0",
                           "only 0 points",
                           "at least one column",
                           "points is i32",
                           "metric is 5",
                           "max_iterations is -1",
                           "tolerance is nan",
                           "seeding is 2"};
    for (int64_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(context, &cases[i], words[i]);

    kw_array *points = matrix_of(context, KW_F64, 3, 1, values), *labels = NULL;
    kw_array *centres = matrix_of(context, KW_F64, 2, 1, NULL);
    expect_ok(context, kw_array_create(context, KW_I64, 1, (int64_t[]){3}, &labels));
    kw_kmeans_options options = sound.options;
    options.start = points;
    expect_failure(context, kw_kmeans(context, points, 2, &options, centres, labels, NULL, NULL),
                   KW_INVALID, "start is f64 (3, 1), but must be f64 (2, 1)");
    expect_failure(context, kw_kmeans(context, points, 3, NULL, centres, labels, NULL, NULL),
                   KW_INVALID, "centers is f64 (2, 1)");
    expect_failure(context, kw_kmeans(context, points, 3, NULL, points, labels, NULL, NULL),
                   KW_INVALID, "centers overlaps points");
    expect_failure(context, kw_kmeans(context, points, 2, NULL, centres, NULL, NULL, NULL),
                   KW_INVALID, "labels");
    kw_array_destroy(labels);
    kw_array_destroy(centres);
    kw_array_destroy(points);
    kw_context_destroy(context);
}

/* Left alone, this runs for minutes on a CPU, and for seconds on a GPU. */
static void long_work_can_be_cancelled(void **state) {
    (void)state;
    enum { N = 200000, D = 8, K = 20000 };
    kw_context *context = open_device(NULL);
    random_state random = {3};
    double *values = make_points(&random, GAUSSIAN, N, D, 1);
    kw_array *points = matrix_of(context, KW_F32, N, D, values), *labels = NULL;
    kw_array *centres = matrix_of(context, KW_F64, K, D, NULL);
    expect_ok(context, kw_array_create(context, KW_I64, 1, (int64_t[]){N}, &labels));
    expect_ok(context, kw_kmeans(context, points, K, NULL, centres, labels, NULL, NULL));
    kw_future *future = NULL;
    expect_ok(context, kw_future_create(context, &future));
    while (kw_context_progress(context) <= 0 || kw_context_progress(context) >= 1)
        assert_int_equal(kw_future_wait(future, 1), KW_PENDING);
    kw_context_cancel(context);
    expect_failure(context, kw_context_wait(context), KW_CANCELLED, "cancelled");
    kw_future_destroy(future);
    kw_array_destroy(labels);
    kw_array_destroy(centres);
    kw_array_destroy(points);
    free(values);
    kw_context_destroy(context);
}

/* A grid of centres, every tenth with a second point beside it. */
static void k_can_be_100000(void **state) {
    (void)state;
    enum { K = 100000, N = K + K / 10, D = 5 };
    kw_context *context = open_device(NULL);
    double *points = allocate(N * D, sizeof *points);
    for (int64_t i = 0; i < N; i++) {
        for (int64_t c = 0, rest = i < K ? i : (i - K) * 10; c < D; c++, rest /= 10)
            points[i * D + c] = (double)(rest % 10);
        points[i * D] += i < K ? 0 : 0.25;
    }
    kmeans_case problem = kmeans_of(points, N, D, K);
    problem.type = KW_F32;
    problem.start = points;
    problem.options.max_iterations = 1;
    clusters found = run_kmeans(context, &problem);
    for (int64_t i = 0; i < N; i++)
        assert_int_equal(found.labels[i], i < K ? i : (i - K) * 10);
    for (int64_t j = 0; j < K; j++)
        assert_true(found.centres[j * D] == (j % 10 ? (double)(j % 10) : 0.125));
    assert_true(*found.inertia == 2 * (N - K) * 0.125 * 0.125);

    int64_t peak;
    kw_context_memory(context, NULL, &peak);
    assert_true(peak <= 2 * N * D * 4 + (256 << 20));
    free_clusters(&found);
    free(points);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inertia_does_not_cancel),
        cmocka_unit_test(an_empty_cluster_takes_the_farthest_point),
        cmocka_unit_test(threads_change_no_bit),
        cmocka_unit_test(weights_pull_the_centres),
        cmocka_unit_test(cosine_sees_only_directions),
        cmocka_unit_test(iterations_stop_by_the_rules),
        cmocka_unit_test(greedy_seeds_find_every_cluster),
        cmocka_unit_test(each_point_can_be_a_centre),
        cmocka_unit_test(flawed_values_name_their_row),
        cmocka_unit_test(bad_arguments_name_their_value),
    };
    const struct CMUnitTest slow[] = {
        cmocka_unit_test(long_work_can_be_cancelled),
        cmocka_unit_test(k_can_be_100000),
    };
    return run_on_each_device("k-means cases", tests, COUNT_OF(tests)) |
           run_on_each_kind("large k-means", slow, COUNT_OF(slow));
}
