/* Seeded k-means must keep to a plain definition, and give the same bits by every method on every
 * device. KERNWELD_TEST_ROUNDS sets how many random cases each kind of data gets. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/kmeans.h"
#include "support/points.h"
#include "support/search.h"

static void check_methods(kw_context *context, kmeans_case problem, uint64_t seed) {
    clusters expected = run_kmeans_reference(&problem);
    for (kw_method method = KW_METHOD_AUTO; method <= KW_METHOD_PLAIN; method++) {
        char label[160];
        (void)snprintf(label, sizeof label,
                       "seed %" PRIu64 ", method %d, metric %d, type %d, %" PRId64 " x %" PRId64
                       ", k = %" PRId64,
                       seed, method, problem.options.metric, problem.type, problem.n, problem.d,
                       problem.k);
        problem.options.method = method;
        expect_clusters(&problem, try_kmeans(context, &problem), &expected, label);
    }
    free_clusters(&expected);
}

/* Sizes lie around the edges of tiles, blocks, runs and lanes. */
static kmeans_case random_shape(random_state *random) {
    const kw_type types[] = {KW_F64, KW_F64, KW_F32, KW_F32, KW_F32, KW_F16, KW_U8, KW_I8};
    const int64_t columns[] = {1, 2, 3, 4, 5, 8, 9, 16, 17, 31, 33, 64, 65, 129, 200};
    const int64_t points[] = {1, 2, 127, 129, 241, 257, 511, 1023, 1025, 2049, 3000};
    const int64_t ks[] = {1, 2, 3, 12, 31, 33, 63, 65, 127, 129, 257};
    kmeans_case problem = kmeans_of(NULL, 0, RANDOM_CHOICE(random, columns), 0);
    do {
        problem.n = RANDOM_CHOICE(random, points);
        problem.k = RANDOM_CHOICE(random, ks);
    } while (problem.k > problem.n || problem.n * problem.k * (problem.d + 8) > 3000000 ||
             (problem.n * problem.k * (problem.d + 8) < 1100000 && random_below(random, 8)));
    problem.type = RANDOM_CHOICE(random, types);
    const kw_metric metrics[] = {KW_EUCLIDEAN, KW_SQEUCLIDEAN, KW_COSINE};
    problem.options.metric = RANDOM_CHOICE(random, metrics);
    problem.options.max_iterations = random_below(random, 9);
    problem.options.tolerance = random_below(random, 2) ? 0 : 1e-2;
    problem.options.seeding = random_below(random, 2);
    return problem;
}

/* Enough centres for every CPU to screen them, and enough blocks for it to change screens. */
static kmeans_case screened_shape(random_state *random) {
    const struct {
        int64_t d, k;
    } sizes[] = {{1, 600}, {4, 500}, {9, 257}, {17, 200}, {40, 110}, {129, 49}, {270, 31}};
    kmeans_case problem = random_shape(random);
    const int64_t chosen = random_below(random, COUNT_OF(sizes));
    problem.n = 900 + random_below(random, 100);
    problem.d = sizes[chosen].d;
    problem.k = sizes[chosen].k;
    problem.options.max_iterations %= 4;
    return problem;
}

static double random_scale(random_state *random, kw_type type) {
    if (type == KW_U8 || type == KW_I8) return 1 + 30 * random_uniform(random);
    const double edges[] = {1e-320, 1e-162, 1e-150, 1e-90, 1e60, 1e97};
    if (type == KW_F64 && random_below(random, 4) == 0) return RANDOM_CHOICE(random, edges);
    return pow(10, (type == KW_F16 ? 1 : 7) * (2 * random_uniform(random) - 1));
}

/* Some of these cases are refused, and must then be refused everywhere. */
static void check_random_case(kw_context *context, kmeans_case (*shape)(random_state *),
                              spread kind, uint64_t seed) {
    random_state random = {seed};
    kmeans_case problem = shape(&random);
    const double scale = random_scale(&random, problem.type);
    double *points = make_points(&random, kind, problem.n + problem.k, problem.d, scale);
    double *weights = allocate(problem.n, sizeof *weights);
    for (int64_t i = 0; i < problem.n; i++)
        weights[i] = random_below(&random, 5) ? exp(2 * random_normal(&random)) : 0;
    problem.points = points;
    problem.start = random_below(&random, 3) ? NULL : points + problem.n * problem.d;
    problem.weights = random_below(&random, 3) ? NULL : weights;
    problem.options.seed = seed;
    check_methods(context, problem, seed);
    free(weights);
    free(points);
}

static void random_cases_equal_the_reference(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const uint64_t rounds = test_rounds(2);
    for (uint64_t round = 0; round < rounds; round++)
        for (spread kind = 0; kind < SPREAD_COUNT; kind++)
            check_random_case(context, random_shape, kind, 100 * round + kind);
    kw_context_destroy(context);
}

static void screened_cases_equal_the_reference(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const uint64_t rounds = test_rounds(1);
    for (uint64_t round = 0; round < rounds; round++)
        for (spread kind = 0; kind < SPREAD_COUNT; kind++)
            check_random_case(context, screened_shape, kind, 100 * round + kind);
    kw_context_destroy(context);
}

/* Shapes that the random ones are too small for. */
static void larger_cases_equal_the_reference(void **state) {
    (void)state;
    const struct {
        int64_t n, d, k, iterations;
        spread kind;
    } shapes[] = {
        {2500, 256, 40, 2, FEW_DIRECTIONS}, /* the CPU projects */
        {300, 1100, 3, 3, GAUSSIAN},        /* more columns than a block of the GPU sums at once */
        {2600, 6, 2100, 1, GAUSSIAN}, /* several blocks of centres, and two passes of the sort */
        {2000, 2, 900, 2, LATTICE},   /* the CPU walks a tree of centres, which tie */
        {70000, 2, 5, 3, SORTED},     /* several segments of rows, and long clusters */
        {3000, 8, 30, 40, GAUSSIAN},  /* bounds that last for many iterations */
    };
    kw_context *context = open_device(NULL);
    for (int64_t i = 0; i < COUNT_OF(shapes); i++) {
        random_state random = {(uint64_t)i};
        double *points = make_points(&random, shapes[i].kind, shapes[i].n, shapes[i].d, 1);
        kmeans_case problem = kmeans_of(points, shapes[i].n, shapes[i].d, shapes[i].k);
        problem.type = KW_F32;
        problem.options.max_iterations = shapes[i].iterations;
        problem.options.tolerance = 0;
        problem.options.seeding = shapes[i].k > 1000 ? KW_SEED_RANDOM : KW_SEED_PLUS_PLUS;
        check_methods(context, problem, (uint64_t)i);
        free(points);
    }
    kw_context_destroy(context);
}

/* Labels are those of a search, and the inertia is the weighted sum of its distances. */
static void check_labels(const kmeans_case *problem, const clusters *found) {
    const search_case search = {.base = found->centres,
                                .queries = problem->points,
                                .n = problem->k,
                                .m = problem->n,
                                .d = problem->d,
                                .metric = problem->options.metric,
                                .k = 1};
    answer nearest = run_reference(&search);
    assert_memory_equal(found->labels, nearest.indices, (size_t)problem->n * sizeof(int64_t));
    long double inertia = 0, weights = 0;
    for (int64_t i = 0; i < problem->n; i++) {
        inertia += (long double)problem->weights[i] * nearest.distances[i];
        weights += problem->weights[i];
    }
    /* 1 - cos is off by a share of 1, not of itself. */
    const long double size = problem->options.metric == KW_COSINE ? weights : inertia;
    assert_true(fabsl(*found->inertia - inertia) <=
                (problem->n + 4 * problem->d) * DBL_EPSILON * size);
    free_answer(&nearest);
}

static long double length_of(const double *row, int64_t d) {
    long double squares = 0;
    for (int64_t c = 0; c < d; c++)
        squares += (long double)row[c] * row[c];
    return sqrtl(squares);
}

/* The centre is the weighted mean of the points with that label, or of their directions. */
static void check_mean(const kmeans_case *problem, const int64_t *labels, int64_t cluster,
                       const double *centre) {
    const int64_t d = problem->d;
    const bool is_cosine = problem->options.metric == KW_COSINE;
    long double *sums = allocate(d, sizeof *sums), weights = 0, largest = 0;
    for (int64_t i = 0; i < problem->n; i++) {
        if (labels[i] != cluster) continue;
        const double *row = problem->points + i * d;
        const long double length = is_cosine ? length_of(row, d) : 1;
        for (int64_t c = 0; c < d; c++) {
            sums[c] += problem->weights[i] * (row[c] / length);
            largest = fmaxl(largest, fabsl(row[c] / length));
        }
        weights += problem->weights[i];
    }
    double *mean = allocate(d, sizeof *mean);
    for (int64_t c = 0; c < d; c++)
        mean[c] = (double)(sums[c] / weights);
    const long double length = is_cosine ? length_of(mean, d) : 1;
    for (int64_t c = 0; c < d; c++)
        assert_true(fabsl(centre[c] * length - mean[c]) <=
                    (problem->n + d) * DBL_EPSILON * largest);
    free(mean);
    free(sums);
}

static void each_iteration_is_lloyds(void **state) {
    (void)state;
    enum { N = 1500, D = 37, K = 9 };
    kw_context *context = open_device(NULL);
    random_state random = {1};
    double *points = make_points(&random, FEW_DIRECTIONS, N, D, 1), weights[N];
    for (int64_t i = 0; i < N; i++)
        weights[i] = i % 7 == 6 ? 0 : random_uniform(&random);
    const kw_metric metrics[] = {KW_SQEUCLIDEAN, KW_COSINE};
    for (int64_t m = 0; m < COUNT_OF(metrics); m++) {
        kmeans_case problem = kmeans_of(points, N, D, K);
        problem.start = points;
        problem.weights = weights;
        problem.options.metric = metrics[m];
        problem.options.max_iterations = 0;
        clusters before = run_kmeans(context, &problem);
        check_labels(&problem, &before);
        while (problem.options.max_iterations++ < 4) {
            const clusters after = run_kmeans(context, &problem);
            assert_int_equal(*after.iterations, problem.options.max_iterations);
            check_labels(&problem, &after);
            for (int64_t j = 0; j < K; j++)
                check_mean(&problem, before.labels, j, after.centres + j * D);
            free_clusters(&before);
            before = after;
        }
        free_clusters(&before);
    }
    free(points);
    kw_context_destroy(context);
}

typedef struct tie_case {
    int64_t n, d, k;
    spread kind; /* of the centres */
    kw_metric metric;
    const char *screen; /* on a CPU */
} tie_case;

/* Each point lies next to the plane between two centres, many of them nearer than any screen can
 * see. */
static void check_near_ties(kw_context *context, tie_case ties) {
    const int64_t d = ties.d;
    random_state random = {2};
    double *start = make_points(&random, ties.kind, ties.k, d, 1);
    double *points = allocate(ties.n * d, sizeof *points);
    for (int64_t j = 0; ties.metric == KW_COSINE && j < ties.k; j++) {
        const long double length = length_of(start + j * d, d);
        for (int64_t c = 0; c < d; c++)
            start[j * d + c] = (double)(start[j * d + c] / length);
    }
    for (int64_t i = 0; i < ties.n; i++) {
        const double *a = start + random_below(&random, ties.k) * d,
                     *b = start + random_below(&random, ties.k) * d;
        const double share = 0.5 + random_normal(&random) * pow(10, -2 - (double)(i % 16));
        for (int64_t c = 0; c < d; c++)
            points[i * d + c] = a[c] * share + b[c] * (1 - share);
    }
    kmeans_case problem = kmeans_of(points, ties.n, d, ties.k);
    problem.start = start;
    problem.options.metric = ties.metric;
    problem.options.max_iterations = 0;
    check_methods(context, problem, 0);
    clusters found = run_kmeans(context, &problem);
    if (is_cpu(context)) expect_explanation(context, ties.screen);
    free_clusters(&found);

    /* Now the first points nudge the centres, and the others' bounds must not outlast that. */
    double *weights = allocate(ties.n, sizeof *weights);
    for (int64_t i = 0; i < ties.n; i++)
        weights[i] = i < ties.k;
    for (int64_t i = 0; i < ties.k * d; i++)
        points[i] = start[i] + 1e-3 * random_normal(&random);
    problem.weights = weights;
    problem.options.max_iterations = 1;
    check_methods(context, problem, 0);
    free(weights);
    free(points);
    free(start);
}

static void near_ties_go_as_in_the_reference(void **state) {
    (void)state;
    const tie_case cases[] = {{2000, 24, 60, GAUSSIAN, KW_EUCLIDEAN, "k-means"},
                              {2000, 2, 40, GAUSSIAN, KW_EUCLIDEAN, "the unused"},
                              {2000, 4, 500, GAUSSIAN, KW_EUCLIDEAN, "the f32"},
                              {2000, 24, 150, GAUSSIAN, KW_SQEUCLIDEAN, "the f32"},
                              {2000, 24, 150, OFFSET, KW_EUCLIDEAN, "the f32"},
                              {1500, 270, 31, GAUSSIAN, KW_COSINE, "the f32"},
                              {1400, 24, 1030, GAUSSIAN, KW_EUCLIDEAN, "the 8-bit"}};
    kw_context *context = open_with_threads(1); /* so that the choice of screens repeats */
    for (int64_t i = 0; i < COUNT_OF(cases); i++)
        check_near_ties(context, cases[i]);
    kw_context_destroy(context);
}

static void a_batch_equals_its_problems(void **state) {
    (void)state;
    enum { BATCH = 5, N = 300, D = 7, K = 6 };
    kw_context *context = open_device(NULL);
    random_state random = {3};
    double *points = make_points(&random, GAUSSIAN, BATCH * N, D, 1), weights[BATCH * N];
    for (int64_t i = 0; i < BATCH * N; i++)
        weights[i] = random_uniform(&random);
    for (int given = 0; given < 2; given++) {
        kmeans_case problem = kmeans_of(points, N, D, K);
        problem.batch = BATCH;
        problem.start = given ? points : NULL;
        problem.weights = given ? weights : NULL;
        clusters all = run_kmeans(context, &problem);
        problem.batch = 0;
        for (int64_t b = 0; b < BATCH; b++) {
            problem.points = points + b * N * D;
            problem.start = given ? points + b * K * D : NULL;
            problem.weights = given ? weights + b * N : NULL;
            const clusters one = {KW_OK, all.centres + b * K * D, all.inertia + b,
                                  all.labels + b * N, all.iterations + b};
            expect_clusters(&problem, run_kmeans_reference(&problem), &one, "a problem on its own");
        }
        free_clusters(&all);
    }
    free(points);
    kw_context_destroy(context);
}

/* The count that comes before `words` in the latest explanation. */
static int64_t explained(kw_context *context, const char *words) {
    char text[KW_MESSAGE_SIZE];
    (void)kw_context_explain(context, text, sizeof text);
    const char *at = strstr(text, words);
    assert_non_null(at);
    while (at[-1] != ' ' && at[-1] != '(')
        at--;
    return strtoll(at, NULL, 10);
}

static void bounds_and_the_screen_do_the_work(void **state) {
    (void)state;
    enum { N = 4000, D = 32, K = 40 };
    kw_context *context = open_device(NULL);
    random_state random = {4};
    double *points = make_points(&random, FEW_DIRECTIONS, N, D, 1);
    kmeans_case problem = kmeans_of(points, N, D, K);
    clusters found = run_kmeans(context, &problem);
    int64_t labels = explained(context, " labels");
    assert_true(labels >= 10 * N);
    if (!is_portable(context)) { /* which keeps no bounds, and gives each label an exact key */
        assert_true(explained(context, " kept by bounds") > labels / 10);
        assert_true(explained(context, " of them with f64") < labels / 5);
    }
    if (is_cpu(context)) { /* which screens only more centres */
        free_clusters(&found);
        problem.k = 5 * (int64_t)K;
        found = run_kmeans(context, &problem);
        labels = explained(context, " labels");
        assert_true(explained(context, " of them with f64") < labels / 5);
    }
    assert_true(explained(context, " in plain") < labels / 100);
    free_clusters(&found);
    free(points);
    kw_context_destroy(context);
}

/* Two clusters lie so far apart that no screen can tell the centres within one from each other. */
static void defeated_screens_leave_the_labels_to_plain_tiles(void **state) {
    (void)state;
    enum { N = 2000, K = 500 };
    kw_context *context = open_with_threads(1);
    for (int64_t d = 4; d <= 8; d += 4) {
        random_state random = {6};
        double *points = make_points(&random, GAUSSIAN, N, d, 1);
        for (int64_t i = 0; i < N * d; i++)
            points[i] += i / d % 2 ? 1e5 : -1e5;
        kmeans_case problem = kmeans_of(points, N, d, K);
        problem.start = points;
        problem.options.max_iterations = 2;
        check_methods(context, problem, (uint64_t)d);
        clusters found = run_kmeans(context, &problem);
        if (is_cpu(context)) assert_true(explained(context, " found by") < N / 10);
        free_clusters(&found);
        free(points);
    }
    kw_context_destroy(context);
}

/* Bytes for codes do not fit, so the points are coded again in each pass, a block at a time. */
static void a_memory_limit_changes_no_bit(void **state) {
    (void)state;
    enum { N = 40000, D = 256, K = 8, LIMIT = N * D + (14 << 20) };
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.memory_limit = LIMIT;
    options.threads = 2;
    kw_context *limited = open_device(&options), *free_hand = open_cpu(2);
    uint8_t *bytes = allocate(N * D, 1);
    random_state random = {5};
    for (int64_t i = 0; i < N * D; i++)
        bytes[i] = (uint8_t)random_below(&random, 256);
    double centres[2][K * D];
    for (int i = 0; i < 2; i++) {
        kw_context *context = i ? limited : free_hand;
        kw_array *points = matrix_of(context, KW_U8, N, D, NULL), *labels = NULL;
        kw_array *found = matrix_of(context, KW_F64, K, D, NULL);
        expect_ok(context, kw_array_write(points, KW_U8, bytes, N * D));
        expect_ok(context, kw_array_create(context, KW_I64, 1, (int64_t[]){N}, &labels));
        kw_kmeans_options brief = kmeans_of(NULL, 0, 0, 0).options;
        brief.max_iterations = 2;
        brief.seeding = KW_SEED_RANDOM;
        expect_ok(context, kw_kmeans(context, points, K, &brief, found, labels, NULL, NULL));
        expect_ok(context, kw_array_read(found, KW_F64, centres[i], K * D));
        kw_array_destroy(found);
        kw_array_destroy(labels);
        kw_array_destroy(points);
        kw_context_destroy(context);
    }
    assert_memory_equal(centres[0], centres[1], sizeof centres[0]);
    free(bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_iteration_is_lloyds),
        cmocka_unit_test(near_ties_go_as_in_the_reference),
        cmocka_unit_test(larger_cases_equal_the_reference),
        cmocka_unit_test(a_batch_equals_its_problems),
        cmocka_unit_test(bounds_and_the_screen_do_the_work),
        cmocka_unit_test(defeated_screens_leave_the_labels_to_plain_tiles),
        cmocka_unit_test(a_memory_limit_changes_no_bit),
        cmocka_unit_test(random_cases_equal_the_reference),
        cmocka_unit_test(screened_cases_equal_the_reference),
    };
    return run_on_each_device("k-means properties", tests, COUNT_OF(tests));
}
