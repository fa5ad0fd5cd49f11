/* Searches that must go through the CUDA device's boxes, against the CPU's plain tiles. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/points.h"
#include "support/search.h"

static bool used_boxes(kw_context *context) {
    char text[KW_MESSAGE_SIZE];
    kw_context_explain(context, text, sizeof text);
    return strstr(text, "box screen") && strstr(text, " 0 in plain");
}

static answer on_cpu(search_case search) {
    kw_context *cpu = open_cpu(0);
    search.method = KW_METHOD_PLAIN;
    const answer expected = run_search(cpu, &search);
    kw_context_destroy(cpu);
    return expected;
}

/* Makes the points of a search; with m = 0, a self-search. The caller frees them. */
static double *populate(search_case *search, random_state *random, spread kind, double scale) {
    double *points = make_points(random, kind, search->n + search->m, search->d, scale);
    search->base = points;
    search->queries = search->m > 0 ? points + search->n * search->d : NULL;
    return points;
}

/* Returns whether boxes did the work. */
static bool check(kw_context *context, const search_case *search, const char *name,
                  int64_t number) {
    char label[160];
    (void)snprintf(label, sizeof label,
                   "%s %" PRId64 ", metric %d, %" PRId64 " x %" PRId64 " x %" PRId64
                   ", k = %" PRId64,
                   name, number, search->metric, search->m, search->n, search->d, search->k);
    answer expected = on_cpu(*search);
    expect_answer(run_search(context, search), &expected, label);
    free_answer(&expected);
    return used_boxes(context);
}

static void check_boxed(kw_context *context, search_case search, spread kind) {
    double *points = populate(&search, &(random_state){(uint64_t)search.n}, kind, 1);
    assert_true(check(context, &search, "data", kind));
    free(points);
}

static double random_scale(random_state *random, kw_type type) {
    const double edges[] = {1e-320, 1e-300, 1e-162, 1e-150, 1, 1e150, 1e154, 1e300};
    if (type == KW_F64) return RANDOM_CHOICE(random, edges);
    return type == KW_F32 ? pow(10, 60 * random_uniform(random) - 30) : 20;
}

/* Sizes lie around a group, a chunk and a tile. A short base reaches boxes only with k over 32. */
static void random_searches_are_exact(void **state) {
    (void)state;
    const kw_type types[] = {KW_F64, KW_F64, KW_F32, KW_F32, KW_F16, KW_U8, KW_I8};
    const int64_t sizes[] = {200, 1025, 3071, 3072, 3073, 4095, 4097, 9000};
    const int64_t ks[] = {1, 1, 2, 10, 16, 17, 31, 32, 33, 70};
    const int64_t rounds = (int64_t)test_rounds(180);
    kw_context *context = open_device(NULL);
    int64_t boxed = 0;
    for (int64_t seed = 0; seed < rounds; seed++) {
        random_state random = {(uint64_t)seed};
        search_case search = {.metric = (kw_metric)(seed / SPREAD_COUNT % (KW_DOT + 1)),
                              .indexed = true};
        search.n = RANDOM_CHOICE(&random, sizes);
        search.m =
            search.n < 4000 && random_below(&random, 4) == 0 ? 0 : 1 + random_below(&random, 200);
        search.d = 1 + random_below(&random, 5);
        search.k = RANDOM_CHOICE(&random, ks) + (search.n < 3000 ? 32 : 0);
        search.base_type = RANDOM_CHOICE(&random, types);
        search.query_type = seed % 3 ? search.base_type : RANDOM_CHOICE(&random, types);
        double *points = populate(&search, &random, (spread)(seed % SPREAD_COUNT),
                                  random_scale(&random, search.base_type));
        uint8_t *mask = allocate(search.n, 1);
        const double allowed = pow(random_uniform(&random), 3);
        for (int64_t i = 0; i < search.n; i++)
            mask[i] = random_uniform(&random) < allowed;
        search.mask = random_below(&random, 3) ? NULL : mask;
        boxed += check(context, &search, "seed", seed);

        /* Again under a bound that some pair meets exactly: as a cap, or as a radius. */
        answer nearest = on_cpu(search);
        search.bound = &nearest.distances[random_below(&random, nearest.count)];
        if (random_below(&random, 2)) search.k = 0;
        search.pairs_once = !search.queries && search.k == 0 && random_below(&random, 2);
        boxed += check(context, &search, "bounded seed", seed);
        free_answer(&nearest);
        free(mask);
        free(points);
    }
    assert_in_range(boxed, 4 * rounds / 3, 2 * rounds); /* the rest suit the scan better */
    kw_context_destroy(context);
}

/* Cosine has no exact bound on a box, so directions that tie leave it to the scan. */
static void awkward_data_opens_few_boxes(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    search_case search = {.n = 40000, .m = 50, .d = 3, .k = 5, .indexed = true};
    for (spread kind = GAUSSIAN; kind < SPREAD_COUNT; kind++) {
        const kw_metric metrics[] = {KW_EUCLIDEAN, KW_MANHATTAN, KW_CHEBYSHEV};
        search.metric = metrics[kind % COUNT_OF(metrics)];
        search.base_type = search.query_type = kind % 2 ? KW_F64 : KW_F32;
        check_boxed(context, search, kind);
        assert_true(share_computed(context) < 0.03);
    }
    for (search.metric = KW_COSINE; search.metric <= KW_DOT; search.metric++) {
        check_boxed(context, search, GAUSSIAN);
        assert_true(share_computed(context) < 0.03);
    }
    kw_context_destroy(context);
}

static void k_may_be_large(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    search_case search = {.n = 20000, .m = 2500, .d = 2, .metric = KW_MANHATTAN, .indexed = true};
    const int64_t ks[] = {100, 513, 1000};
    for (int i = 0; i < COUNT_OF(ks); i++) {
        search.k = ks[i];
        check_boxed(context, search, i % 2 ? LATTICE : GAUSSIAN);
    }
    search.k = 5000; /* past shared memory */
    search.m = 20;
    double *points = populate(&search, &(random_state){1}, GAUSSIAN, 1);
    assert_false(check(context, &search, "k", search.k));
    free(points);
    kw_context_destroy(context);
}

/* All five levels, in one shot. */
static void a_part_may_hold_a_million(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const search_case search = {.n = 1050000, .m = 600, .d = 2, .k = 3, .metric = KW_CHEBYSHEV};
    check_boxed(context, search, OFFSET);
    kw_context_destroy(context);
}

/* Each addition is under half the last, so that it stays a part. Ties cross between them. */
static void parts_share_their_results(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const int64_t ends[] = {4000, 5900, 6800};
    search_case search = {.n = 6800, .d = 4, .k = 20};
    double *points = populate(&search, &(random_state){1}, LATTICE, 1);
    kw_index *index = NULL;
    for (int64_t i = 0, first = 0; i < COUNT_OF(ends); first = ends[i++]) {
        kw_array *more =
            matrix_of(context, KW_F64, ends[i] - first, search.d, points + first * search.d);
        expect_ok(context,
                  index ? kw_index_add(index, more) : kw_index_create(context, more, NULL, &index));
        kw_array_destroy(more);
    }
    for (int radius = 0; radius < 2; radius++) {
        answer expected = on_cpu(search);
        expect_answer(search_index(context, index, &search), &expected, "parts");
        assert_true(used_boxes(context));
        free_answer(&expected);
        static const double NOTHING = 0;
        search.k = 0;
        search.bound = &NOTHING;
        search.pairs_once = true;
    }
    kw_index_destroy(index);
    free(points);
    kw_context_destroy(context);
}

/* The trial takes every third query, and only the others have matches. */
static void matches_may_overflow_a_launch(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    search_case search = {.n = 5000, .m = 384, .d = 2, .bound = &(double){1}, .indexed = true};
    double *points = populate(&search, &(random_state){1}, GAUSSIAN, 1);
    for (int64_t query = 0; query < search.m; query += 3)
        points[(search.n + query) * search.d] = 100;
    assert_true(check(context, &search, "radius", 1));
    free(points);
    kw_context_destroy(context);
}

/* The points lie on a circle. The trial takes every tenth query, and misses those near its centre,
 * which open every box. */
static void slow_queries_get_teams(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    search_case search = {.n = 40000, .m = 1280, .d = 2, .indexed = true};
    double *points = populate(&search, &(random_state){1}, GAUSSIAN, 1);
    for (int64_t row = 0; row < search.n + search.m; row++) {
        double *point = points + 2 * row;
        const double radius = row < search.n || row % 100 != 1 ? 1 : 1e-6 * (double)(row % 3);
        const double factor = radius / hypot(point[0], point[1]);
        point[0] *= factor;
        point[1] *= factor;
    }
    const int64_t ks[] = {1, 7, 150};
    for (int i = 0; i < COUNT_OF(ks); i++) {
        search.k = ks[i];
        assert_true(check(context, &search, "circle", i));
    }
    free(points);
    kw_context_destroy(context);
}

static void many_dimensions_are_scanned(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    search_case search = {.n = 60000, .m = 20, .d = 16, .k = 5, .indexed = true};
    double *points = populate(&search, &(random_state){1}, GAUSSIAN, 1);
    assert_false(check(context, &search, "columns", search.d));
    free(points);
    /* Unless the points lie along a line. */
    check_boxed(context, search, SORTED);
    kw_context_destroy(context);
}

/* An index of 8-bit points has room for boxes in up to 8 columns. */
static void indexes_keep_to_their_memory(void **state) {
    (void)state;
    enum { POINTS = 30000 };
    kw_context *context = open_device(NULL);
    for (int i = 0; i < 4; i++) {
        const kw_type types[] = {KW_U8, KW_U8, KW_F32, KW_F64};
        const int64_t columns[] = {8, 9, 3, 16}, sizes[] = {1, 1, 4, 8};
        double *points = make_points(&(random_state){1}, DUPLICATES, POINTS, columns[i], 50);
        kw_array *base = matrix_of(context, types[i], POINTS, columns[i], points);
        int64_t before = 0, after = 0;
        kw_context_memory(context, &before, NULL);
        kw_index *index = NULL;
        expect_ok(context, kw_index_create(context, base, NULL, &index));
        expect_ok(context, kw_context_wait(context));
        kw_context_memory(context, &after, NULL);
        assert_in_range(after - before, 0, POINTS * (2 * columns[i] * sizes[i] + 32) + 2048);
        kw_index_destroy(index);
        kw_array_destroy(base);
        free(points);
    }
    kw_context_destroy(context);
}

/* Strides of zero make thousands of parts out of one point. */
static void a_walk_reports_progress_and_stops(void **state) {
    (void)state;
    enum { QUERIES = 20000 };
    kw_context *context = open_device(NULL);
    kw_array *queries = matrix_of(context, KW_F32, QUERIES, 2, NULL);
    kw_array *distances = matrix_of(context, KW_F64, QUERIES, 1, NULL);
    kw_array *indices = matrix_of(context, KW_I64, QUERIES, 1, NULL);
    expect_ok(context, kw_knn(context, queries, NULL, 1, NULL, NULL, distances, indices));
    expect_ok(context, kw_context_wait(context));
    assert_true(used_boxes(context) && kw_context_progress(context) == 1);
    int64_t before = 0, after = 0;
    kw_context_memory(context, &before, NULL);

    kw_array *base = NULL;
    kw_future *future = NULL;
    float point[] = {1, 2};
    expect_ok(context, kw_array_wrap(context, KW_F32, 2, (int64_t[]){(int64_t)1 << 36, 2},
                                     (int64_t[]){0, 1}, point, KW_WRAP_READ_ONLY, &base));
    expect_ok(context, kw_knn(context, base, queries, 1, NULL, NULL, distances, indices));
    expect_ok(context, kw_future_create(context, &future));
    while (kw_context_progress(context) == 0 || kw_context_progress(context) == 1)
        assert_int_equal(kw_future_wait(future, 1), KW_PENDING);
    kw_context_cancel(context);
    assert_int_equal(kw_context_wait(context), KW_CANCELLED);
    assert_true(used_boxes(context));
    kw_future_destroy(future);
    kw_array_destroy(base);
    kw_context_memory(context, &after, NULL);
    assert_in_range(after, 0, before + 65536);

    kw_array_destroy(indices);
    kw_array_destroy(distances);
    kw_array_destroy(queries);
    kw_context_destroy(context);
}

/* An argument picks tests by a pattern, for slow tools such as compute-sanitizer. */
int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_searches_are_exact),
        cmocka_unit_test(awkward_data_opens_few_boxes),
        cmocka_unit_test(k_may_be_large),
        cmocka_unit_test(a_part_may_hold_a_million),
        cmocka_unit_test(parts_share_their_results),
        cmocka_unit_test(matches_may_overflow_a_launch),
        cmocka_unit_test(slow_queries_get_teams),
        cmocka_unit_test(many_dimensions_are_scanned),
        cmocka_unit_test(indexes_keep_to_their_memory),
        cmocka_unit_test(a_walk_reports_progress_and_stops),
    };
    return run_on_each_named("CUDA boxes", tests, COUNT_OF(tests), "cuda");
}
