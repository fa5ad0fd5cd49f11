/* Seeded searches must equal the reference bit for bit. KERNWELD_TEST_ROUNDS sets how many random
 * cases each kind of data gets. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/points.h"
#include "support/search.h"

static const kw_type point_types[] = {KW_F64, KW_F64, KW_F32, KW_F32, KW_F32, KW_F16, KW_U8, KW_I8};

static double random_scale(random_state *random, kw_type type) {
    if (type == KW_U8 || type == KW_I8) return 1 + 30 * random_uniform(random);
    const double edges[] = {1e-320, 1e-300, 1e-162, 1e-150, 1e-100, 1e100, 1e150, 1e154, 1e300};
    if (type == KW_F64 && random_below(random, 4) == 0) return RANDOM_CHOICE(random, edges);
    return pow(10, (type == KW_F16 ? 3 : 30) * (2 * random_uniform(random) - 1));
}

/* Sizes lie around the edges of tiles, blocks and padding. */
static search_case random_shape(random_state *random) {
    const int64_t columns[] = {1, 1, 2, 2, 3, 3, 4, 7, 8, 9, 15, 16, 17, 33, 64, 65, 129, 257};
    const int64_t points[] = {1, 31, 65, 255, 257, 511, 1023, 1025, 2049, 3000, 4097, 6000};
    const int64_t queries[] = {1, 2, 5, 7, 47, 49, 63, 65, 127, 129, 241, 257};
    const int64_t ks[] = {1, 1, 1, 2, 3, 5, 10, 10, 17, 33, 130, 1100};
    search_case search = {.d = RANDOM_CHOICE(random, columns)};
    do {
        search.n = RANDOM_CHOICE(random, points);
        search.m = random_below(random, 6) ? RANDOM_CHOICE(random, queries) : search.n;
    } while (search.m * search.n * (search.d + 8) > 6000000);
    search.k = RANDOM_CHOICE(random, ks);
    search.base_type = RANDOM_CHOICE(random, point_types);
    search.query_type =
        random_below(random, 4) ? search.base_type : RANDOM_CHOICE(random, point_types);
    search.metric = (kw_metric)random_below(random, KW_DOT + 1);
    return search;
}

static void check_all_paths(kw_context *context, search_case search, const answer *expected,
                            uint64_t seed) {
    const char *paths[] = {"one shot", "index", "plain"};
    for (int path = 0; path < COUNT_OF(paths); path++) {
        char label[160];
        (void)snprintf(label, sizeof label,
                       "seed %" PRIu64 ", %s, metric %d, %" PRId64 " x %" PRId64 " x %" PRId64
                       ", k = %" PRId64,
                       seed, paths[path], search.metric, search.m, search.n, search.d, search.k);
        search.indexed = path == 1;
        search.method = path == 2 ? KW_METHOD_PLAIN : KW_METHOD_AUTO;
        expect_answer(run_search(context, &search), expected, label);
    }
}

static void check_random_case(kw_context *context, spread kind, uint64_t seed) {
    random_state random = {seed};
    search_case search = random_shape(&random);
    const double scale = random_scale(&random, search.base_type);
    double *points = make_points(&random, kind, search.n + search.m, search.d, scale);
    uint8_t *mask = allocate(search.n, 1);
    const double allowed = random_uniform(&random);
    for (int64_t i = 0; i < search.n; i++)
        mask[i] = random_uniform(&random) < allowed;
    search.base = points;
    search.queries = search.m == search.n ? NULL : points + search.n * search.d;
    search.mask = random_below(&random, 4) ? NULL : mask;
    answer expected = run_reference(&search);
    check_all_paths(context, search, &expected, seed);

    /* Again under a bound that some pair meets exactly: as a radius, or as a cap. */
    const double bound = expected.distances[random_below(&random, expected.count)];
    free_answer(&expected);
    search.bound = &bound;
    if (random_below(&random, 3)) search.k = 0;
    search.pairs_once = !search.queries && search.k == 0 && random_below(&random, 2);
    expected = run_reference(&search);
    check_all_paths(context, search, &expected, seed);
    free_answer(&expected);
    free(mask);
    free(points);
}

static void equals_the_reference(void **state) {
    const spread kind = *(const spread *)*state;
    const uint64_t rounds = test_rounds(20);
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.threads = (int32_t[]){1, 2, 7}[kind % 3];
    kw_context *context = open_device(&options);
    for (uint64_t round = 0; round < rounds; round++)
        check_random_case(context, kind, round * SPREAD_COUNT + kind);
    kw_context_destroy(context);
}

/* Right answers prove little if the screen never ran, so ordinary data must also be mostly ruled
 * out. These are large enough for the CPU's projection. */
static void check_screened(kw_context *context, spread kind, search_case search, double scale) {
    random_state random = {(uint64_t)(search.metric + 8 * search.base_type)};
    double *points = make_points(&random, kind, search.n + search.m, search.d, scale);
    search.base = points;
    search.queries = points + search.n * search.d;
    search.query_type = search.base_type;
    search.method = KW_METHOD_PLAIN;
    kw_context *cpu = open_cpu(0);
    answer expected = run_search(cpu, &search);
    kw_context_destroy(cpu);

    search.method = KW_METHOD_AUTO;
    search.indexed = true;
    expect_answer(run_search(context, &search), &expected, "screened");
    const bool has_screen =
        is_cpu(context) || (search.metric != KW_MANHATTAN && search.metric != KW_CHEBYSHEV);
    if (has_screen && !(share_computed(context) < 0.2))
        fail_msg("metric %d on data %d: %g of the pairs were computed in f64", search.metric, kind,
                 share_computed(context));
    free_answer(&expected);
    free(points);
}

static void ordinary_data_is_screened(void **state) {
    (void)state;
    /* More threads would split so small a base, and each part starts with no bound. */
    kw_context *context = open_with_threads(2);
    search_case search = {.n = 9000, .m = 64, .d = 24, .k = 3, .base_type = KW_F32};
    for (search.metric = KW_EUCLIDEAN; search.metric <= KW_DOT; search.metric++) {
        check_screened(context, GAUSSIAN, search, 1e-30);
        check_screened(context, OFFSET, search, 1e30);
        check_screened(context, OUTLIERS, search, 1);
        check_screened(context, NON_FINITE, search, 1);
    }
    search.metric = KW_EUCLIDEAN;
    check_screened(context, SORTED, search, 1);
    kw_context_destroy(context);
}

static void data_with_few_directions_is_screened(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    search_case search = {.n = 4500, .m = 70, .d = 203, .k = 4};
    for (search.base_type = KW_F64; search.base_type <= KW_I8; search.base_type++) {
        search.metric = search.base_type % 2 ? KW_EUCLIDEAN : KW_COSINE;
        if (search.base_type == KW_U8 && !is_cpu(context)) {
            /* A GPU keeps no sketch of 8-bit points, and makes one only for a large search. */
            search.n = 40000;
            search.m = 2000;
        }
        check_screened(context, FEW_DIRECTIONS, search, 30);
    }
    kw_context_destroy(context);
}

/* Enough queries for a one-shot search to order its base too, and enough points for four levels. */
static void few_dimensions_are_ordered(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    if (is_portable(context)) {
        kw_context_destroy(context);
        skip();
    }
    for (uint64_t seed = 0; seed < test_rounds(2 * SPREAD_COUNT); seed++) {
        random_state random = {seed};
        const spread kind = (spread)(seed % SPREAD_COUNT);
        search_case search = {
            .n = 4090 + random_below(&random, 20), .m = 500, .k = 1 + random_below(&random, 6)};
        search.d = 2 + random_below(&random, 3);
        search.metric = (kw_metric)((seed + seed / SPREAD_COUNT) % (KW_DOT + 1));
        search.base_type = RANDOM_CHOICE(&random, point_types);
        search.query_type = seed % 3 ? search.base_type : KW_F64;
        double *points = make_points(&random, kind, search.n + search.m, search.d,
                                     random_scale(&random, search.base_type));
        search.base = points;
        search.queries = seed % 7 == 6 ? NULL : points + search.n * search.d;
        if (!search.queries) search.m = search.n;
        search.method = KW_METHOD_PLAIN;
        answer expected = run_search(context, &search);
        search.method = KW_METHOD_AUTO;
        char label[32];
        (void)snprintf(label, sizeof label, "seed %" PRIu64, seed);
        expect_answer(run_search(context, &search), &expected, label);
        free_answer(&expected);
        free(points);
    }
    search_case search = {.n = 9000, .m = 64, .d = 3, .k = 3, .base_type = KW_F32};
    for (search.metric = KW_EUCLIDEAN; search.metric <= KW_DOT; search.metric++) {
        check_screened(context, NON_FINITE, search, 1);
        char text[KW_MESSAGE_SIZE];
        kw_context_explain(context, text, sizeof text);
        assert_non_null(strstr(text, "box screen"));
        if (search.metric == KW_COSINE) continue;
        check_screened(context, CLUSTERS, search, 1);
        check_screened(context, DUPLICATES, search, 1);
    }
    kw_context_destroy(context);
}

static void check_shape(search_case search, spread kind) {
    kw_context *context = open_device(NULL);
    double *points = make_points(&(random_state){1}, kind, search.n + search.m, search.d, 1);
    search.base = points;
    search.queries = points + search.n * search.d;
    answer expected = run_reference(&search);
    check_all_paths(context, search, &expected, 1);
    free_answer(&expected);
    free(points);
    kw_context_destroy(context);
}

static void k_may_be_huge(void **state) {
    (void)state;
    check_shape((search_case){.n = 60000, .m = 2, .d = 2, .k = 50000}, GAUSSIAN);
}

static void points_may_be_very_long(void **state) {
    (void)state;
    check_shape((search_case){.n = 300, .m = 2, .d = 5000, .k = 1, .metric = KW_COSINE}, OFFSET);
    check_shape((search_case){.n = 9, .m = 2, .d = 70001, .k = 2}, GAUSSIAN);
}

/* Nothing repays a sketch, so a CPU screens the rows as they are: in several slabs, if long. */
static void few_queries_are_screened(void **state) {
    (void)state;
    kw_context *context = open_with_threads(1);
    const bool screens = is_cpu(context);
    for (int round = 0; screens && round < 3 * (KW_DOT + 1); round++) {
        search_case search = {.n = 1100, .m = 1 + round % 4, .d = round % 5 ? 75 : 1030, .k = 3};
        search.metric = (kw_metric)(round / 3);
        search.base_type = search.query_type = (kw_type)(round % 3);
        if (search.metric == KW_CHEBYSHEV) continue;
        double *points =
            make_points(&(random_state){1}, GAUSSIAN, search.n + search.m, search.d, 1);
        search.base = points;
        search.queries = points + search.n * search.d;
        answer expected = run_reference(&search);
        expect_answer(run_search(context, &search), &expected, "few queries");
        assert_true(share_computed(context) < 0.1);
        free_answer(&expected);
        free(points);
    }
    kw_context_destroy(context);
    if (!screens) skip();
}

/* A CPU takes these distances from products, unless the points are far longer than they. */
static void many_wide_queries_are_screened(void **state) {
    (void)state;
    enum { N = 530, M = 100, D = 515 };
    kw_context *context = open_with_threads(1);
    for (int round = 0; round < SPREAD_COUNT + 2; round++) {
        const spread kind = round < SPREAD_COUNT ? (spread)round : GAUSSIAN;
        const double radius = sqrt(1.75 * D);
        double *points = make_points(&(random_state){7}, kind, N + M, D, 1);
        search_case search = {points, points + (int64_t)N * D, N, M, D, .k = 1 + round % 3};
        search.metric = round % 2 ? KW_SQEUCLIDEAN : KW_EUCLIDEAN;
        search.base_type = search.query_type = (kw_type)((round + 1) % 3);
        if (round == SPREAD_COUNT) search.k = 0, search.bound = &radius;
        answer expected = run_reference(&search);
        expect_answer(run_search(context, &search), &expected, "wide queries");
        if (kind == GAUSSIAN && is_cpu(context)) assert_true(share_computed(context) < 0.1);
        free_answer(&expected);
        free(points);
    }
    kw_context_destroy(context);
}

/* Each point holds the same values in another order, and the queries' columns are all alike. So
 * the points tie but for rounding, which differs between f32 and the reference. */
static void rounding_hides_no_neighbour(void **state) {
    (void)state;
    enum { N = 3000, M = 3, D = 70, TIED = 12 };
    kw_context *context = open_device(NULL);
    random_state random = {5};
    double *points = make_points(&random, GAUSSIAN, N + M, D, 1), values[D];
    for (int64_t c = 0; c < D; c++)
        values[c] = 0.5 + random_uniform(&random);
    for (int64_t i = 0; i < N; i += N / TIED)
        for (int64_t c = 0; c < D; c++)
            points[i * D + c] = values[(c + i / (N / TIED) * 3) % D];
    for (int64_t i = 0; i < M * D; i++)
        points[N * D + i] = 0.9 + (double)(int64_t)(i / D) / 7;
    search_case search = {points, points + N * D, N, M, D, .k = 2};
    for (int round = 0; round < 2 * (KW_DOT + 1); round++) {
        search.metric = (kw_metric)(round / 2);
        search.base_type = search.query_type = round % 2 ? KW_F32 : KW_F64;
        answer expected = run_reference(&search);
        check_all_paths(context, search, &expected, 5);
        free_answer(&expected);
    }
    free(points);
    kw_context_destroy(context);
}

/* A CPU guesses a long list's bound from evenly spaced rows. For some period, those are the only
 * near ones, and the guess is too low. */
static void long_lists_are_filled(void **state) {
    (void)state;
    enum { N = 1200, M = 2, D = 13 };
    kw_context *context = open_device(NULL);
    for (int64_t period = 3; period < 16; period += 2) {
        double *points = make_points(&(random_state){6}, GAUSSIAN, N + M, D, 1);
        for (int64_t i = 0; i < N; i++)
            points[i * D] += i % period ? 100 : 0;
        const search_case search = {points, points + N * D, N, M, D, .k = 50};
        answer expected = run_reference(&search);
        check_all_paths(context, search, &expected, (uint64_t)period);
        free_answer(&expected);
        free(points);
    }
    kw_context_destroy(context);
}

static void few_points_serve_many_queries(void **state) {
    (void)state;
    for (int64_t kind = 0; kind < SPREAD_COUNT; kind++) {
        const search_case search = {.n = 1 + 7 * kind,
                                    .m = 333,
                                    .d = 3,
                                    .k = kind % 2 ? 60 : 4,
                                    .metric = (kw_metric)((kind + 5) % (KW_DOT + 1))};
        check_shape(search, (spread)kind);
    }
}

static void radius_may_hold_millions(void **state) {
    (void)state;
    check_shape((search_case){.n = 4000, .m = 330, .d = 1, .bound = &(double){3}}, GAUSSIAN);
}

#define ON_DATA(kind)                                                                              \
    {                                                                                              \
        "equals_the_reference_on_" #kind, equals_the_reference, NULL, NULL, &(spread) {            \
            kind                                                                                   \
        }                                                                                          \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_DATA(GAUSSIAN),
        ON_DATA(OFFSET),
        ON_DATA(CLUSTERS),
        ON_DATA(OUTLIERS),
        ON_DATA(DUPLICATES),
        ON_DATA(LATTICE),
        ON_DATA(SORTED),
        ON_DATA(NON_FINITE),
        ON_DATA(MIXED_SIZES),
        ON_DATA(FEW_DIRECTIONS),
        cmocka_unit_test(ordinary_data_is_screened),
        cmocka_unit_test(data_with_few_directions_is_screened),
        cmocka_unit_test(few_dimensions_are_ordered),
        cmocka_unit_test(k_may_be_huge),
        cmocka_unit_test(points_may_be_very_long),
        cmocka_unit_test(few_queries_are_screened),
        cmocka_unit_test(many_wide_queries_are_screened),
        cmocka_unit_test(rounding_hides_no_neighbour),
        cmocka_unit_test(long_lists_are_filled),
        cmocka_unit_test(few_points_serve_many_queries),
        cmocka_unit_test(radius_may_hold_millions),
    };
    return run_on_each_device("search properties", tests, COUNT_OF(tests));
}
