/* Small searches with known answers, most of which other libraries get wrong. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "support/search.h"

#define VALUES(...) ((double[]){__VA_ARGS__})
#define INDICES(...) ((int64_t[]){__VA_ARGS__})

/* Squared distances between f32 points, with one query. */
static search_case case_of(const double *base, int64_t n, const double *query, int64_t d,
                           int64_t k) {
    return (search_case){base, query, n, 1, d, KW_F32, KW_F32, KW_SQEUCLIDEAN, .k = k};
}

/* By every method, in one shot and through an index. */
static void check(search_case search, answer expected) {
    kw_context *context = open_device(NULL);
    const kw_method last = is_cpu(context) ? KW_METHOD_REFERENCE : KW_METHOD_PLAIN;
    for (search.method = KW_METHOD_AUTO; search.method <= last; search.method++) {
        search.indexed = false;
        expect_answer(run_search(context, &search), &expected, "one shot");
        search.indexed = true;
        expect_answer(run_search(context, &search), &expected, "index");
    }
    kw_context_destroy(context);
}

static void check_nearest(search_case search, int64_t *indices, double *distances) {
    const int64_t count = (search.queries ? search.m : search.n) * search.k;
    check(search, (answer){.count = count, .distances = distances, .indices = indices});
}

static void shared_offset_keeps_distances(void **state) {
    (void)state;
    kw_context_destroy(open_device(NULL));
    const int64_t copies[] = {1, 32, 200000};
    for (int i = 0; i < COUNT_OF(copies); i++) {
        double *queries = allocate(copies[i], sizeof(double));
        double *distances = allocate(3 * copies[i], sizeof(double));
        int64_t *indices = allocate(3 * copies[i], sizeof(int64_t));
        for (int64_t j = 0; j < 3 * copies[i]; j++) {
            queries[j / 3] = 65536;
            indices[j] = 2 - j % 3;
            distances[j] = VALUES(1, 4, 9)[j % 3];
        }
        search_case search = case_of(VALUES(65539, 65538, 65537), 3, queries, 1, 3);
        search.m = copies[i];
        check_nearest(search, indices, distances);
        free(queries);
        free(distances);
        free(indices);
    }
}

static void shared_offset_keeps_distances_in_f64(void **state) {
    (void)state;
    const double b = 0x1p30;
    search_case search = case_of(VALUES(b + 3, b + 2, b + 1), 3, &b, 1, 3);
    search.base_type = search.query_type = KW_F64;
    check_nearest(search, INDICES(2, 1, 0), VALUES(1, 4, 9));
}

static void squared_distance_is_never_negative(void **state) {
    (void)state;
    check_nearest(case_of(VALUES(4097), 1, VALUES(4097.25), 1, 1), INDICES(0), VALUES(0.0625));
}

static void inputs_are_not_coarsened(void **state) {
    (void)state;
    check_nearest(case_of(VALUES(1 - 0x1p-11, 1 + 0x1p-12), 2, VALUES(1), 1, 1), INDICES(1),
                  VALUES(0x1p-24));
}

static void cosine_stays_in_range(void **state) {
    (void)state;
    search_case search = case_of(VALUES(-2, -2, -2, 0, 0, 0, 3, 3, 3), 3, VALUES(1, 1, 1), 3, 3);
    search.metric = KW_COSINE;
    check_nearest(search, INDICES(2, 1, 0), VALUES(0, 1, 2));
    search.queries = VALUES(0, 0, 0);
    check_nearest(search, INDICES(0, 1, 2), VALUES(1, 1, 1));
}

static void cosine_survives_any_magnitude(void **state) {
    (void)state;
    search_case search = case_of(VALUES(0, 0x1p1023, 0x3p-1074, 0x4p-1074, 0x3p1000, 0x4p1000), 3,
                                 VALUES(0x3p-600, 0x4p-600), 2, 3);
    search.metric = KW_COSINE;
    search.base_type = search.query_type = KW_F64;
    check_nearest(search, INDICES(1, 2, 0), VALUES(0, 0, 1 - 0.8));
}

/* Long sums of like terms drift, so these cosines come out well under -1 before the clamp. */
static void cosine_bound_of_two_takes_opposites(void **state) {
    (void)state;
    enum { POINTS = 8, COLUMNS = 3000 };
    kw_context_destroy(open_device(NULL)); /* a skip would leak what follows */
    double *points = allocate((POINTS + 1) * COLUMNS, sizeof *points);
    for (int64_t i = 0; i <= POINTS; i++)
        for (int64_t c = 0; c < COLUMNS; c++)
            points[i * COLUMNS + c] = i == 0 ? 0.1 : -0.1 * (double)(i + 2);
    search_case search = case_of(points + COLUMNS, POINTS, points, COLUMNS, POINTS);
    search.metric = KW_COSINE;
    search.base_type = search.query_type = KW_F64;
    answer unbounded = run_reference(&search);
    search.bound = VALUES(2);
    check(search, unbounded);
    free_answer(&unbounded);
    free(points);
}

/* The second product is a tie, which the first would break if the f32 query were scaled up. */
static void cosine_scales_only_f64(void **state) {
    (void)state;
    const double x = 1 + 0x1p-52;
    search_case search = case_of(VALUES(-0x1p-1000, x), 1, VALUES(0x1p-100, 0x3p-100), 2, 1);
    search.metric = KW_COSINE;
    search.base_type = KW_F64;
    check_nearest(search, INDICES(0), VALUES(1 - (3 + 0x1p-50) / sqrt(10 * (x * x))));
}

static void nan_is_never_a_neighbour(void **state) {
    (void)state;
    search_case search = case_of(VALUES(NAN, 5, 2), 3, VALUES(0), 1, 3);
    check_nearest(search, INDICES(2, 1, -1), VALUES(4, 25, INFINITY));
    search = case_of(VALUES(NAN, 1, 1, NAN, INFINITY, 0), 3, VALUES(0, 0), 2, 2);
    search.metric = KW_CHEBYSHEV;
    check_nearest(search, INDICES(2, -1), VALUES(INFINITY, INFINITY));
}

static void k_may_exceed_n(void **state) {
    (void)state;
    search_case search = case_of(VALUES(1, 4), 2, VALUES(0), 1, 4);
    check_nearest(search, INDICES(0, 1, -1, -1), VALUES(1, 16, INFINITY, INFINITY));
    search.n = 0;
    check_nearest(search, INDICES(-1, -1, -1, -1), VALUES(INFINITY, INFINITY, INFINITY, INFINITY));
}

static void ties_go_to_the_lower_index(void **state) {
    (void)state;
    check_nearest(case_of(VALUES(1, 0, 0, 1, -1, 0, 0, -1, 0, 0), 5, VALUES(0, 0), 2, 3),
                  INDICES(4, 0, 1), VALUES(0, 1, 1));
    /* The squares differ in their last bit, but the roots that are reported do not. */
    search_case search = case_of(VALUES(1, 0x1p-26, 1, 0), 2, VALUES(0, 0), 2, 1);
    check_nearest(search, INDICES(1), VALUES(1));
    search.metric = KW_EUCLIDEAN;
    check_nearest(search, INDICES(0), VALUES(1));
}

/* The same for enough queries to have a lane each, and with the pair at every place in a tile. */
static void equal_roots_tie_for_many_queries(void **state) {
    (void)state;
    enum { N = 14, M = 64 };
    double queries[2 * M] = {0}, distances[M];
    int64_t indices[M];
    for (int64_t first = 0; first + 2 < N; first++) {
        double base[N][2] = {{0}};
        for (int64_t j = 0; j < N; j++)
            base[j][0] = j == first || j == first + 2 ? 1 : 3;
        base[first][1] = 0x1p-26;
        search_case search = case_of(*base, N, queries, 2, 1);
        search.m = M;
        for (int64_t rooted = 0; rooted < 2; rooted++) {
            search.metric = rooted ? KW_EUCLIDEAN : KW_SQEUCLIDEAN;
            for (int64_t i = 0; i < M; i++) {
                indices[i] = rooted ? first : first + 2;
                distances[i] = 1;
            }
            check_nearest(search, indices, distances);
        }
    }
}

static void self_search_keeps_duplicates(void **state) {
    (void)state;
    check_nearest(case_of(VALUES(6, 6, 9), 3, NULL, 1, 1), INDICES(1, 0, 0), VALUES(0, 0, 9));
}

static void each_metric_has_its_value(void **state) {
    (void)state;
    search_case search = case_of(VALUES(4, 6), 1, VALUES(1, 2), 2, 1);
    double expected[] = {5, 25, 7, 4, 1 - 16 / sqrt(5 * 52), 16};
    for (search.metric = KW_EUCLIDEAN; search.metric <= KW_DOT; search.metric++)
        check_nearest(search, INDICES(0), &expected[search.metric]);
}

static void sums_are_fused_and_in_order(void **state) {
    (void)state;
    search_case search = case_of(VALUES(-1, 1 + 0x1p-30), 1, VALUES(1, 1 - 0x1p-30), 2, 1);
    search.metric = KW_DOT;
    search.base_type = search.query_type = KW_F64;
    check_nearest(search, INDICES(0), VALUES(-0x1p-60));
    search = case_of(VALUES(0x1p53, 1, 1, 1, 1, 0x1p53), 2, VALUES(0, 0, 0), 3, 2);
    search.metric = KW_MANHATTAN;
    check_nearest(search, INDICES(0, 1), VALUES(0x1p53, 0x1p53 + 2));
}

static void cap_is_inclusive(void **state) {
    (void)state;
    search_case search = case_of(VALUES(3, 1, 2), 3, VALUES(0), 1, 3);
    search.bound = VALUES(4);
    check_nearest(search, INDICES(1, 2, -1), VALUES(1, 4, INFINITY));
    search.metric = KW_DOT;
    search.queries = VALUES(2);
    check_nearest(search, INDICES(0, 2, -1), VALUES(6, 4, -INFINITY));
}

static void mask_leaves_points_out(void **state) {
    (void)state;
    search_case search = case_of(VALUES(3, 1, 2), 3, VALUES(0), 1, 3);
    search.mask = (uint8_t[]){1, 0, 200};
    check_nearest(search, INDICES(2, 0, -1), VALUES(4, 9, INFINITY));
}

static void radius_lists_each_query_best_first(void **state) {
    (void)state;
    search_case search = case_of(VALUES(0, 2, 3, 9), 4, NULL, 1, 0);
    search.bound = VALUES(4);
    check(search, (answer){4, 4, INDICES(0, 1, 3, 4, 4), VALUES(4, 1, 4, 1), INDICES(1, 2, 0, 1)});
    search.pairs_once = true;
    check(search, (answer){4, 2, INDICES(0, 1, 2, 2, 2), VALUES(4, 1), INDICES(1, 2)});
    search.bound = VALUES(-1);
    check(search, (answer){4, 0, INDICES(0, 0, 0, 0, 0), NULL, NULL});
}

/* Searches wrapped memory for one neighbour of an f32 query. */
static void check_wrapped(kw_type type, const int64_t shape[2], const int64_t *strides, void *data,
                          kw_metric metric, const double *query, int64_t index, double distance) {
    kw_context *context = open_device(NULL);
    kw_array *base = NULL;
    expect_ok(context,
              kw_array_wrap(context, type, 2, shape, strides, data, KW_WRAP_READ_ONLY, &base));
    kw_array *queries = matrix_of(context, KW_F32, 1, shape[1], query);
    double found_distance = NAN;
    int64_t found_index = -2;
    kw_array *distances = NULL;
    kw_array *indices = NULL;
    kw_array_wrap(context, KW_F64, 2, INDICES(1, 1), NULL, &found_distance, 0, &distances);
    kw_array_wrap(context, KW_I64, 2, INDICES(1, 1), NULL, &found_index, 0, &indices);
    kw_index_options options;
    kw_index_options_init(&options, sizeof options);
    options.metric = metric;
    expect_ok(context, kw_knn(context, base, queries, 1, &options, NULL, distances, indices));
    expect_ok(context, kw_context_wait(context));
    assert_int_equal(found_index, index);
    assert_true(found_distance == distance);
    kw_array_destroy(base);
    kw_array_destroy(queries);
    kw_array_destroy(distances);
    kw_array_destroy(indices);
    kw_context_destroy(context);
}

static void strides_are_honoured(void **state) {
    (void)state;
    float data[] = {0, 1, 2, 10, 11, 12};
    check_wrapped(KW_F32, INDICES(3, 2), INDICES(1, 3), data, KW_SQEUCLIDEAN, VALUES(2, 12), 2, 0);
    check_wrapped(KW_F32, INDICES(3, 2), INDICES(-2, 1), data + 4, KW_SQEUCLIDEAN, VALUES(0, 2), 2,
                  1);
    check_wrapped(KW_F32, INDICES(3, 2), INDICES(0, 5), data, KW_SQEUCLIDEAN, VALUES(0, 10), 0, 4);
}

static void read_only_mapping_is_accepted(void **state) {
    (void)state;
    kw_context_destroy(open_device(NULL));
    const float points[] = {1, 2, 4, 6};
    FILE *file = tmpfile();
    assert_int_equal(fwrite(points, sizeof points, 1, file), 1);
    assert_int_equal(fflush(file), 0);
    float *mapped = mmap(NULL, sizeof points, PROT_READ, MAP_SHARED, fileno(file), 0);
    assert_true(mapped != MAP_FAILED);
    check_wrapped(KW_F32, INDICES(1, 2), NULL, mapped + 2, KW_MANHATTAN, VALUES(1, 2), 0, 7);
    assert_memory_equal(mapped, points, sizeof points);
    munmap(mapped, sizeof points);
    (void)fclose(file);
}

static void indices_pass_32_bits(void **state) {
    (void)state;
    kw_context_destroy(open_device(NULL));
    const int64_t count = ((int64_t)1 << 31) + 8;
    uint8_t *points = mmap(NULL, (size_t)count, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(points != MAP_FAILED);
    points[count - 1] = 7;
    check_wrapped(KW_U8, INDICES(count, 1), NULL, points, KW_SQEUCLIDEAN, VALUES(7), 2147483655, 0);
    munmap(points, (size_t)count);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_offset_keeps_distances),
        cmocka_unit_test(shared_offset_keeps_distances_in_f64),
        cmocka_unit_test(squared_distance_is_never_negative),
        cmocka_unit_test(inputs_are_not_coarsened),
        cmocka_unit_test(cosine_stays_in_range),
        cmocka_unit_test(cosine_survives_any_magnitude),
        cmocka_unit_test(cosine_bound_of_two_takes_opposites),
        cmocka_unit_test(cosine_scales_only_f64),
        cmocka_unit_test(nan_is_never_a_neighbour),
        cmocka_unit_test(k_may_exceed_n),
        cmocka_unit_test(ties_go_to_the_lower_index),
        cmocka_unit_test(equal_roots_tie_for_many_queries),
        cmocka_unit_test(self_search_keeps_duplicates),
        cmocka_unit_test(each_metric_has_its_value),
        cmocka_unit_test(sums_are_fused_and_in_order),
        cmocka_unit_test(cap_is_inclusive),
        cmocka_unit_test(mask_leaves_points_out),
        cmocka_unit_test(radius_lists_each_query_best_first),
        cmocka_unit_test(strides_are_honoured),
        cmocka_unit_test(read_only_mapping_is_accepted),
    };
    const struct CMUnitTest slow_tests[] = {cmocka_unit_test(indices_pass_32_bits)};
    return run_on_each_device("search cases", tests, COUNT_OF(tests)) |
           run_on_each_kind("large search", slow_tests, COUNT_OF(slow_tests));
}
