/* Steers k-means down each of the CUDA device's ways, and compares it with the CPU's bits. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/kmeans.h"
#include "support/points.h"

typedef struct {
    spread kind;
    int64_t n, d, k, iterations;
    kw_type type;
    kw_metric metric;
    double tolerance;
    bool weighted;
    double specks; /* the share of values that are made tiny, by up to 2^-40 */
} scenario;

static const char *const TENSOR = "f16 tensor-core screen", *const NARROW = "f32 screen";

static kw_context *gpu_of(void **state) {
    if (!*state) skip();
    return *state;
}

/* The first k points are the start. Returns the count of iterations. */
static int64_t check(void **state, scenario test, const char *screen) {
    kw_context *gpu = gpu_of(state), *cpu = open_cpu(0);
    random_state random = {(uint64_t)(test.n + test.d + test.k)};
    const bool is_integer = test.type == KW_U8 || test.type == KW_I8;
    double *points = make_points(&random, test.kind, test.n, test.d, is_integer ? 30 : 1);
    for (int64_t i = 0; i < (int64_t)(test.specks * (double)(test.n * test.d)); i++)
        points[random_below(&random, test.n * test.d)] /= (double)(1LL << i % 41);
    double *weights = allocate(test.n, sizeof *weights);
    for (int64_t i = 0; i < test.n; i++)
        weights[i] = random_below(&random, 5) ? random_uniform(&random) : 0;
    kmeans_case problem = kmeans_of(points, test.n, test.d, test.k);
    problem.type = test.type;
    problem.start = points;
    problem.weights = test.weighted ? weights : NULL;
    problem.options.metric = test.metric;
    problem.options.max_iterations = test.iterations;
    problem.options.tolerance = test.tolerance;

    char text[KW_MESSAGE_SIZE];
    (void)snprintf(text, sizeof text, "kind %d, metric %d, %" PRId64 " x %" PRId64 ", k = %" PRId64,
                   test.kind, test.metric, test.n, test.d, test.k);
    clusters expected = run_kmeans(cpu, &problem);
    expect_clusters(&problem, run_kmeans(gpu, &problem), &expected, text);
    (void)kw_context_explain(gpu, text, sizeof text);
    if (!strstr(text, screen)) fail_msg("no %s in: %s", screen, text);

    const int64_t iterations = *expected.iterations;
    free_clusters(&expected);
    kw_context_destroy(cpu);
    free(weights);
    free(points);
    return iterations;
}

#define SCENARIO(spread, rows, columns, centres, most, ...)                                        \
    ((scenario){spread, rows, columns, centres, most, __VA_ARGS__})

/* A slab's last steps are skipped, and the deepest points do not stay in shared memory. */
static void every_depth_is_ranked(void **state) {
    const int64_t depths[] = {5, 16, 17, 33, 64, 65, 128, 129, 320, 321};
    for (int64_t i = 0; i < COUNT_OF(depths); i++)
        check(state,
              SCENARIO(FEW_DIRECTIONS, 1023 + i % 3, depths[i], 127 + i % 3, 8, KW_F32,
                       .metric = i % 2 ? KW_COSINE : KW_EUCLIDEAN),
              TENSOR);
}

/* At first all points are ranked, in order. Later, those that the bounds leave are gathered. */
static void blocks_take_many_tiles_of_points(void **state) {
    check(state, SCENARIO(FEW_DIRECTIONS, 110001, 8, 20, 12, KW_F32, .metric = KW_EUCLIDEAN),
          TENSOR);
    check(state, SCENARIO(GAUSSIAN, 70000, 68, 260, 2, KW_U8, .metric = KW_SQEUCLIDEAN), TENSOR);
}

static void doubts_are_settled(void **state) {
    const spread kinds[] = {LATTICE, DUPLICATES, CLUSTERS, OUTLIERS, MIXED_SIZES};
    for (int64_t i = 0; i < COUNT_OF(kinds); i++) {
        check(state, SCENARIO(kinds[i], 3000, 12, 300, 2, KW_F64, .metric = KW_EUCLIDEAN), TENSOR);
        check(state, SCENARIO(kinds[i], 3000, 7, 140, 2, KW_F64, .metric = KW_COSINE), TENSOR);
    }
    check(state, SCENARIO(CLUSTERS, 40000, 8, 60, 1, KW_F64, .metric = KW_SQEUCLIDEAN), TENSOR);
}

static void few_columns_need_no_codes(void **state) {
    const spread kinds[] = {GAUSSIAN, LATTICE, DUPLICATES, CLUSTERS, OUTLIERS, MIXED_SIZES, OFFSET};
    const kw_metric metrics[] = {KW_EUCLIDEAN, KW_COSINE, KW_SQEUCLIDEAN};
    for (int64_t i = 0; i < 2 * COUNT_OF(kinds); i++)
        check(state,
              SCENARIO(kinds[i / 2], 2047 + i % 3, 1 + (i + i / 4) % 4, i % 2 ? 1031 : 70, 3,
                       KW_F64, .metric = metrics[i % 3]),
              NARROW);
    /* So many centres are searched. */
    check(state, SCENARIO(GAUSSIAN, 60000, 3, 6000, 2, KW_F32, .metric = KW_EUCLIDEAN), NARROW);
    check(state, SCENARIO(LATTICE, 7000, 4, 6001, 1, KW_F64, .metric = KW_COSINE), NARROW);
    check(state, SCENARIO(GAUSSIAN, 150000, 3, 1, 2, KW_F16, .metric = KW_EUCLIDEAN), NARROW);
}

static void sorts_and_sums_keep_their_order(void **state) {
    for (int64_t k = 1279; k <= 1280; k++) /* one pass, and two */
        check(state, SCENARIO(GAUSSIAN, 9000, 4, k, 2, KW_F32, KW_EUCLIDEAN, .weighted = true),
              NARROW);
    /* More clusters than windows, of which some have many runs. */
    check(state, SCENARIO(DUPLICATES, 9000, 8, 100, 2, KW_F16, KW_COSINE, .weighted = true),
          TENSOR);
    check(state, SCENARIO(GAUSSIAN, 20000, 260, 2, 2, KW_I8, KW_EUCLIDEAN, .weighted = true),
          TENSOR);
    /* Two blocks of points, and segments that the sort takes in two turns. */
    check(state, SCENARIO(GAUSSIAN, 2100000, 1, 3, 2, KW_F32, .metric = KW_EUCLIDEAN), NARROW);
}

/* From the third move on, sums follow the points that change their labels, where that is exact. */
static void running_sums_have_the_bits_of_ordered_ones(void **state) {
    check(state, SCENARIO(GAUSSIAN, 66000, 128, 70, 10, KW_F32, KW_EUCLIDEAN, .specks = 5e-5),
          TENSOR);
    check(state, SCENARIO(FEW_DIRECTIONS, 33001, 257, 300, 7, KW_U8, .metric = KW_EUCLIDEAN),
          TENSOR);
    /* So many are inexact that they are given up. */
    check(state, SCENARIO(GAUSSIAN, 170000, 50, 3, 7, KW_F32, KW_EUCLIDEAN, .specks = 1e-5),
          TENSOR);
}

/* The host launches several iterations at once, and the GPU has to stop among them. */
static void iterations_stop_where_the_cpus_do(void **state) {
    enum { MOST = 300 };
    for (int64_t i = 0; i < 8; i++) {
        scenario test = SCENARIO(GAUSSIAN, 2000 + i, i % 2 ? 3 : 6, 60, MOST, KW_F32, KW_EUCLIDEAN,
                                 .tolerance = i < 2 ? 0 : 1 / (double)(1 << i));
        const char *screen = i % 2 ? NARROW : TENSOR;
        assert_in_range(check(state, test, screen), 3, MOST - 1);
        /* Small clusters of light points lose all their members on the way. */
        test.kind = MIXED_SIZES;
        test.k = 500;
        test.weighted = true;
        test.iterations = 12;
        test.tolerance = 0;
        check(state, test, screen);
    }
}

/* So much plain work takes several launches. A CPU would take minutes over it. */
static void a_defeated_screen_equals_the_plain_method(void **state) {
    enum { N = 90000, D = 56, K = 80000 };
    kw_context *context = gpu_of(state);
    random_state random = {1};
    double *points = make_points(&random, CLUSTERS, N, D, 1);
    kmeans_case problem = kmeans_of(points, N, D, K);
    problem.start = points + (N - K) * D;
    problem.options.max_iterations = 0;
    clusters found = run_kmeans(context, &problem);
    for (int64_t i = N - K; i < N; i++)
        assert_int_equal(found.labels[i], i - (N - K));
    problem.options.method = KW_METHOD_PLAIN;
    expect_clusters(&problem, run_kmeans(context, &problem), &found, "plain");
    free_clusters(&found);
    free(points);
}

/* An argument picks tests by a pattern, for slow tools such as compute-sanitizer. */
int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_depth_is_ranked),
        cmocka_unit_test(blocks_take_many_tiles_of_points),
        cmocka_unit_test(doubts_are_settled),
        cmocka_unit_test(few_columns_need_no_codes),
        cmocka_unit_test(sorts_and_sums_keep_their_order),
        cmocka_unit_test(running_sums_have_the_bits_of_ordered_ones),
        cmocka_unit_test(iterations_stop_where_the_cpus_do),
        cmocka_unit_test(a_defeated_screen_equals_the_plain_method),
    };
    return cmocka_run_group_tests(tests, hold_gpu, release_gpu);
}
