/* Indexes that grow, borrow and span several parts; and searches that must be refused. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/points.h"
#include "support/search.h"

static void add_points(kw_context *context, kw_index *index, const search_case *search,
                       int64_t count) {
    const double *next = search->base + kw_index_count(index) * search->d;
    kw_array *points = matrix_of(context, search->base_type, count, search->d, next);
    expect_ok(context, kw_index_add(index, points));
    kw_array_destroy(points);
}

static void check_index(kw_context *context, kw_index *index, search_case search) {
    search.n = kw_index_count(index);
    answer expected = run_reference(&search);
    expect_answer(search_index(context, index, &search), &expected, "index");
    free_answer(&expected);
}

static void expect_points(kw_context *context, kw_index *index, const search_case *search,
                          int64_t first, int64_t rows) {
    const int64_t count = rows * search->d;
    kw_array *copy = matrix_of(context, KW_F64, rows, search->d, NULL);
    double *values = allocate(count, sizeof *values);
    expect_ok(context, kw_index_read(index, first, copy));
    expect_ok(context, kw_array_read(copy, KW_F64, values, count));
    assert_memory_equal(values, search->base + first * search->d, (size_t)count * sizeof *values);
    expect_failure(context, kw_index_read(index, -1, copy), KW_INVALID, "from number -1");
    expect_failure(context, kw_index_read(index, kw_index_count(index) - rows + 1, copy),
                   KW_INVALID, "the index holds");
    free(values);
    kw_array_destroy(copy);
}

static void added_points_are_found(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    double *points = make_points(&(random_state){1}, LATTICE, 3000, 5, 1);
    uint8_t mask[3000];
    for (int i = 0; i < COUNT_OF(mask); i++)
        mask[i] = i % 3 != 0;
    search_case search = {points, points + 2900 * 5, .m = 60, .d = 5, .k = 7, .mask = mask};
    kw_array *empty = matrix_of(context, KW_F64, 0, 5, NULL);
    kw_index *index = NULL;
    expect_ok(context, kw_index_create(context, empty, NULL, &index));
    const int64_t batches[] = {1, 0, 1, 1, 700, 300, 40, 3, 1, 1000, 2, 400, 9};
    for (int i = 0; i < COUNT_OF(batches); i++) {
        add_points(context, index, &search, batches[i]);
        check_index(context, index, search);
    }
    assert_int_equal(kw_index_count(index), 2458);
    expect_points(context, index, &search, 1, 2456);
    search.queries = NULL;
    check_index(context, index, search);
    search = (search_case){points, .d = 5, .bound = &(double){1}, .pairs_once = true};
    check_index(context, index, search);
    kw_index_destroy(index);
    kw_array_destroy(empty);
    kw_context_destroy(context);
    free(points);
}

static void index_copies_unless_told_to_borrow(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    double *points = make_points(&(random_state){2}, GAUSSIAN, 2100, 8, 1);
    const search_case search = {points, points + 2040 * 8, .m = 60, .d = 8, .k = 2};
    for (int borrow = 0; borrow < 2; borrow++) {
        double *lent = memcpy(allocate(2000 * 8, sizeof *lent), points, 2000 * 8 * sizeof *lent);
        kw_array *base = NULL;
        expect_ok(context,
                  kw_array_wrap(context, KW_F64, 2, (int64_t[]){2000, 8}, NULL, lent, 0, &base));
        kw_index_options options;
        kw_index_options_init(&options, sizeof options);
        options.borrow = borrow;
        kw_index *index = NULL;
        expect_ok(context, kw_index_create(context, base, &options, &index));
        kw_array_destroy(base);
        expect_ok(context, kw_context_wait(context));
        if (!borrow) memset(lent, 0, 2000 * 8 * sizeof *lent);
        add_points(context, index, &search, 30);
        check_index(context, index, search);
        kw_index_destroy(index);
        free(lent);
    }
    kw_context_destroy(context);
    free(points);
}

/* One column gives a part under four million rows. The lattice ties points across parts. */
static void base_may_span_several_parts(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const int64_t n = 4200000;
    double *points = allocate(n, sizeof *points);
    for (int64_t i = 0; i < n; i++)
        points[i] = (double)(i % 1500000);
    search_case search = {points, (double[]){5, 1499999, 700000.25}, n, 3, 1, KW_F32, KW_F32,
                          .k = 4};
    answer expected = {.count = 12,
                       .distances = (double[]){0, 0, 0, 1, 0, 0, 1, 1, 0.25, 0.25, 0.25, 0.75},
                       .indices = (int64_t[]){5, 1500005, 3000005, 4, 1499999, 2999999, 1499998,
                                              2999998, 700000, 2200000, 3700000, 700001}};
    expect_answer(run_search(context, &search), &expected, "one shot");
    search.indexed = true;
    expect_answer(run_search(context, &search), &expected, "index");
    kw_context_destroy(context);
    free(points);
}

static void self_search_copies_a_strided_base_once(void **state) {
    (void)state;
    kw_context *context = open_cpu(1);
    const int64_t n = 4;
    const int64_t d = 1 << 20;
    uint8_t *points = allocate(n, d);
    points[1] = 1;
    points[2] = 3;
    points[3] = 7;
    kw_array *base = NULL;
    expect_ok(context, kw_array_wrap(context, KW_U8, 2, (int64_t[]){n, d}, (int64_t[]){1, n},
                                     points, 0, &base));
    kw_array *distances = matrix_of(context, KW_F64, n, 1, NULL);
    kw_array *indices = matrix_of(context, KW_I64, n, 1, NULL);
    expect_ok(context, kw_knn(context, base, NULL, 1, NULL, NULL, distances, indices));
    double found[4];
    expect_ok(context, kw_array_read(distances, KW_F64, found, n));
    assert_memory_equal(found, ((double[]){1, 1, 2, 4}), sizeof found);
    int64_t peak = 0;
    kw_context_memory(context, NULL, &peak);
    assert_in_range(peak, 0, n * d * 5 / 4);
    kw_array_destroy(indices);
    kw_array_destroy(distances);
    kw_array_destroy(base);
    kw_context_destroy(context);
    free(points);
}

/* Long points give every thread large buffers, however few its queries. */
static void many_threads_keep_to_the_memory_bound(void **state) {
    (void)state;
    kw_context *context = open_cpu(1024);
    const int64_t n = 256;
    const int64_t m = 300;
    const int64_t d = 65536;
    uint8_t *points = allocate(m, d);
    for (int64_t i = 0; i < m; i++)
        memset(points + i * d, (int)(i % n), (size_t)d);
    kw_array *base = NULL;
    kw_array *queries = NULL;
    kw_array_wrap(context, KW_U8, 2, (int64_t[]){n, d}, NULL, points, 0, &base);
    kw_array_wrap(context, KW_U8, 2, (int64_t[]){m, d}, NULL, points, 0, &queries);
    kw_array *distances = matrix_of(context, KW_F64, m, 1, NULL);
    kw_array *indices = matrix_of(context, KW_I64, m, 1, NULL);
    kw_search_options options;
    kw_search_options_init(&options, sizeof options);
    options.max_distance = 0; /* so that the screen leaves little to compute */
    expect_ok(context, kw_knn(context, base, queries, 1, NULL, &options, distances, indices));
    int64_t found[300];
    expect_ok(context, kw_array_read(indices, KW_I64, found, m));
    for (int64_t i = 0; i < m; i++)
        assert_int_equal(found[i], i % n);
    int64_t peak = 0;
    kw_context_memory(context, NULL, &peak);
    assert_in_range(peak, 0, 256 << 20);
    kw_array_destroy(indices);
    kw_array_destroy(distances);
    kw_array_destroy(queries);
    kw_array_destroy(base);
    kw_context_destroy(context);
    free(points);
}

/* Whichever allocation the limit refuses, the failure is clear and the index stays as it was. */
static void failed_addition_loses_nothing(void **state) {
    (void)state;
    double *points = NULL;
    int refusals = 0;
    for (int64_t limit = 100000;; limit += limit / 16) {
        kw_context_options options;
        kw_context_options_init(&options, sizeof options);
        options.memory_limit = limit;
        kw_context *context = open_device(&options);
        if (!points) points = make_points(&(random_state){3}, GAUSSIAN, 5000, 4, 1);
        kw_array *first = matrix_of(context, KW_F64, 10, 4, points);
        kw_array *more = NULL;
        kw_array_wrap(context, KW_F64, 2, (int64_t[]){4990, 4}, NULL, points + 40, 0, &more);
        kw_index *index = NULL;
        expect_ok(context, kw_index_create(context, first, NULL, &index));
        expect_ok(context, kw_context_wait(context));
        int64_t before = 0;
        int64_t after = 0;
        kw_context_memory(context, &before, NULL);
        const kw_status status = kw_index_add(index, more);
        kw_context_memory(context, &after, NULL);
        if (status) {
            expect_failure(context, status, KW_NO_MEMORY, "memory limit");
            assert_int_equal(after, before);
            check_index(context, index,
                        (search_case){points, points + 80, .m = 1, .d = 4, .k = 12});
        }
        assert_int_equal(kw_index_count(index), status ? 10 : 5000);
        kw_index_destroy(index);
        kw_array_destroy(more);
        kw_array_destroy(first);
        kw_context_destroy(context);
        if (!status) break;
        refusals++;
    }
    assert_true(refusals > 3);
    free(points);
}

typedef struct fixture {
    kw_context *context;
    kw_array *base, *queries, *distances, *indices;
    kw_index *index;
    kw_search_options options;
} fixture;

static const double untouched[] = {7, 7};

static fixture set_up(void) {
    fixture f = {.context = open_device(NULL)};
    f.base = matrix_of(f.context, KW_F64, 2, 2, (double[]){0, 0, 1, 1});
    f.queries = matrix_of(f.context, KW_F64, 1, 2, (double[]){0, 1});
    f.distances = matrix_of(f.context, KW_F64, 1, 2, untouched);
    f.indices = matrix_of(f.context, KW_I64, 1, 2, untouched);
    expect_ok(f.context, kw_index_create(f.context, f.base, NULL, &f.index));
    kw_search_options_init(&f.options, sizeof f.options);
    return f;
}

/* No refusal may have written anything. The context goes first: any order is allowed. */
static void tear_down(fixture *f) {
    double values[2];
    expect_ok(f->context, kw_array_read(f->distances, KW_F64, values, 2));
    assert_memory_equal(values, untouched, sizeof values);
    expect_ok(f->context, kw_array_read(f->indices, KW_F64, values, 2));
    assert_memory_equal(values, untouched, sizeof values);
    kw_context_destroy(f->context);
    kw_array_destroy(f->base);
    kw_array_destroy(f->queries);
    kw_array_destroy(f->distances);
    kw_array_destroy(f->indices);
    kw_index_destroy(f->index);
}

static void expect_refusal(fixture *f, const kw_array *queries, int64_t k, kw_array *distances,
                           const char *words) {
    expect_failure(f->context,
                   kw_index_search(f->index, queries, k, &f->options, distances, f->indices),
                   KW_INVALID, words);
    expect_failure(
        f->context,
        kw_knn(f->context, f->base, queries, k, NULL, &f->options, distances, f->indices),
        KW_INVALID, words);
}

static void bad_searches_are_refused(void **state) {
    (void)state;
    fixture f = set_up();
    kw_context *other = open_cpu(1);
    kw_array *wide = matrix_of(f.context, KW_F64, 1, 3, NULL);
    kw_array *foreign = matrix_of(other, KW_F64, 1, 2, NULL);
    expect_refusal(&f, wide, 2, f.distances, "the queries have 3 columns, but the base has 2");
    expect_refusal(&f, f.queries, 0, f.distances, "k is 0");
    expect_refusal(&f, f.queries, -5, f.distances, "k is -5");
    expect_refusal(&f, f.queries, INT64_MAX, f.distances, "must be f64 (1, 9223372036854775807)");
    expect_refusal(&f, f.queries, 2, wide, "distances is f64 (1, 3), but must be f64 (1, 2)");
    expect_refusal(&f, f.queries, 2, NULL, "distances is NULL");
    expect_refusal(&f, f.queries, 2, f.queries, "overlaps");
    expect_refusal(&f, f.indices, 2, f.distances, "queries is i64");
    expect_refusal(&f, foreign, 2, f.distances, "another context");
    f.options.mask = wide;
    expect_refusal(&f, f.queries, 2, f.distances, "must be u8 (2)");
    f.options = (kw_search_options){0};
    expect_refusal(&f, f.queries, 2, f.distances, "kw_search_options_init");
    expect_failure(f.context, kw_index_add(f.index, wide), KW_INVALID, "f64 with 3 columns");
    expect_failure(f.context, kw_index_read(f.index, 0, wide), KW_INVALID, "points is f64 (1, 3)");
    kw_array_destroy(foreign);
    kw_array_destroy(wide);
    kw_context_destroy(other);
    tear_down(&f);
}

static void bad_indexes_are_refused(void **state) {
    (void)state;
    fixture f = set_up();
    kw_array *no_columns = matrix_of(f.context, KW_F32, 4, 0, NULL);
    kw_index *index = f.index;
    expect_failure(f.context, kw_index_create(f.context, no_columns, NULL, &index), KW_INVALID,
                   "base is f32 (4, 0)");
    assert_null(index);
    kw_index_options options;
    kw_index_options_init(&options, sizeof options);
    options.metric = 6;
    expect_failure(f.context, kw_index_create(f.context, f.base, &options, &index), KW_INVALID,
                   "metric is 6");
    kw_array_destroy(no_columns);
    tear_down(&f);
}

static void radius_past_its_limit_gives_the_count(void **state) {
    (void)state;
    fixture f = set_up();
    kw_array *out[3] = {f.base, f.base, f.base};
    f.options.limit = 1;
    expect_failure(f.context,
                   kw_index_radius(f.index, f.queries, 1, &f.options, out, out + 1, out + 2),
                   KW_LIMIT, "holds 2 results");
    assert_true(!out[0] && !out[1] && !out[2]);
    expect_failure(f.context, kw_index_radius(f.index, f.queries, NAN, NULL, out, out + 1, out + 2),
                   KW_INVALID, "radius is NaN");
    f.options.limit = 2;
    expect_ok(f.context, kw_index_radius(f.index, f.queries, 1, &f.options, out, out + 1, out + 2));
    for (int i = 0; i < 3; i++)
        kw_array_destroy(out[i]);
    expect_ok(f.context, kw_context_wait(f.context));
    tear_down(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(added_points_are_found),
        cmocka_unit_test(index_copies_unless_told_to_borrow),
        cmocka_unit_test(base_may_span_several_parts),
        cmocka_unit_test(failed_addition_loses_nothing),
        cmocka_unit_test(bad_searches_are_refused),
        cmocka_unit_test(bad_indexes_are_refused),
        cmocka_unit_test(radius_past_its_limit_gives_the_count),
    };
    const struct CMUnitTest on_the_cpu[] = {
        cmocka_unit_test(self_search_copies_a_strided_base_once),
        cmocka_unit_test(many_threads_keep_to_the_memory_bound),
    };
    return run_on_each_device("index", tests, COUNT_OF(tests)) |
           (cmocka_run_group_tests_name("search memory", on_the_cpu, NULL, NULL) != 0);
}
