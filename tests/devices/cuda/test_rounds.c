/* Steers a search down each of the CUDA device's ways, and compares it with the CPU's. Boxes
 * would take most cases of up to 16 columns. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "devices/common/shuffle.h"
#include "devices/cuda/gpu.h"
#include "runtime/context.h"
#include "support/harness.h"

#define OK(call) assert_int_equal(call, KW_OK)

/* Element `column` of a point. The queries follow the base. */
typedef double (*source)(int64_t row, int64_t column);

typedef enum { ANY_WAY, SCREEN_ALONE, SCREEN_AND_PLAIN } way;

typedef struct {
    source data;
    kw_metric metric;
    int64_t points, queries, columns;
    int64_t k; /* 0 searches by radius */
    double radius;
    way expected;
    bool masked; /* to one point in 50 */
    int64_t memory_limit;
} scenario;

/* In [0, 1). */
static double uniform(int64_t row, int64_t column) {
    uint64_t bits = ((uint64_t)row << 20) + (uint64_t)column + 1;
    for (int i = 0; i < 3; i++)
        bits = (bits ^ bits >> 29) * 0x9E3779B97F4A7C15;
    return (double)(bits >> 11) * 0x1p-53;
}

static double sorted(int64_t row, int64_t column) {
    return column == 0 ? (double)(row % 30000) / 3000 : uniform(row, column);
}

/* Only among the first 30,000 rows. */
static double strays(int64_t row, int64_t column) {
    const double odd[] = {1e30, -1e6, INFINITY, NAN, 0};
    return row < 30000 && row % 40 == 0 ? odd[row / 40 % 5] : uniform(row, column) - 0.5;
}

/* A third of the first 30,000 rows are zero, and a few are tiny. */
static double padded(int64_t row, int64_t column) {
    const double size = row >= 30000 ? 1 : row % 3 == 0 ? 0 : row % 500 == 1 ? 1e-20 : 1;
    return size * (uniform(row, column) - 0.2);
}

/* A quarter of the points lie too close together for f16 to tell apart. */
static double one_tight_cluster(int64_t row, int64_t column) {
    return row % 4 == 0 ? 3 + 1e-5 * uniform(row, column) : uniform(row, column);
}

static double tight_clusters(int64_t row, int64_t column) {
    return 1000 * uniform(row % 3, column) + 1e-3 * uniform(row, column);
}

/* Of about a thousand points each. */
static double crowds(int64_t row, int64_t column) {
    return 1000 * uniform((int64_t)(90 * uniform(row, 99)), column) + 1e-3 * uniform(row, column);
}

static double duplicates(int64_t row, int64_t column) {
    return uniform(row % 5, column);
}

enum { LURED_POINTS = 20000 };

/* Row 0 and the next seven that the screen visits are by far the nearest to every third query. */
static double lures(int64_t row, int64_t column) {
    const kw_shuffle order = kw_shuffle_of(LURED_POINTS);
    bool is_lure = row >= LURED_POINTS && row % 3 == 0;
    for (int64_t i = 0; i < 8; i++) /* each in a group of its own */
        is_lure |= row == kw_shuffle_row(order, i / 4 * 32 + i % 4 * 2);
    return uniform(row, column) + (is_lure ? 2 : 0);
}

typedef enum { CPU, GPU, GPU_BEFORE_HOPPER, GPU_WITHOUT_INDEX } searcher;

typedef struct {
    int64_t count;
    double *distances;
    int64_t *indices;
    char explanation[KW_MESSAGE_SIZE];
} answer;

static kw_array *filled(kw_context *context, const scenario *test, int64_t first, int64_t rows) {
    const int64_t count = rows * test->columns;
    double *values = test_malloc((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = test->data(first + i / test->columns, i % test->columns);
    kw_array *array = NULL;
    OK(kw_array_create(context, KW_F32, 2, (int64_t[]){rows, test->columns}, &array));
    OK(kw_array_write(array, KW_F64, values, count));
    test_free(values);
    return array;
}

static kw_array *sparse_mask(kw_context *context, int64_t count) {
    uint8_t *values = test_malloc((size_t)count);
    for (int64_t i = 0; i < count; i++)
        values[i] = uniform(i, 0) < 0.02;
    kw_array *array = NULL;
    OK(kw_array_create(context, KW_U8, 1, &count, &array));
    OK(kw_array_write(array, KW_U8, values, count));
    test_free(values);
    return array;
}

/* An index has a sketch. Without one, up to 128 queries take the raw screen. */
static answer search_on(searcher device, const scenario *test) {
    const bool is_gpu = device != CPU;
    kw_context_options settings;
    kw_context_options_init(&settings, sizeof settings);
    if (is_gpu && test->memory_limit) settings.memory_limit = test->memory_limit;
    kw_context *context = NULL;
    const kw_status opened =
        kw_context_create(is_gpu ? "cuda" : "cpu", &settings, &context, NULL, 0);
    if (opened == KW_UNAVAILABLE) skip();
    OK(opened);
    if (device == GPU_BEFORE_HOPPER) {
        kw_gpu_of(context->device)->is_hopper = false;
        kw_gpu_of(context->device)->shared_bytes = 64 << 10; /* as on the oldest */
    }

    kw_index_options index_options;
    kw_index_options_init(&index_options, sizeof index_options);
    index_options.metric = test->metric;
    index_options.method = is_gpu ? KW_METHOD_AUTO : KW_METHOD_PLAIN;
    kw_array *base = filled(context, test, 0, test->points);
    kw_array *queries = filled(context, test, test->points, test->queries);
    kw_array *mask = test->masked ? sparse_mask(context, test->points) : NULL;
    kw_search_options options;
    kw_search_options_init(&options, sizeof options);
    options.mask = mask;
    kw_index *index = NULL;
    if (device != GPU_WITHOUT_INDEX) OK(kw_index_create(context, base, &index_options, &index));

    kw_array *offsets = NULL, *distances = NULL, *indices = NULL;
    answer found = {.count = test->queries * test->k};
    if (test->k > 0) {
        OK(kw_array_create(context, KW_F64, 2, (int64_t[]){test->queries, test->k}, &distances));
        OK(kw_array_create(context, KW_I64, 2, (int64_t[]){test->queries, test->k}, &indices));
        OK(index ? kw_index_search(index, queries, test->k, &options, distances, indices)
                 : kw_knn(context, base, queries, test->k, &index_options, &options, distances,
                          indices));
    } else {
        OK(index ? kw_index_radius(index, queries, test->radius, &options, &offsets, &distances,
                                   &indices)
                 : kw_radius(context, base, queries, test->radius, &index_options, &options,
                             &offsets, &distances, &indices));
        found.count = kw_array_shape(indices, 0);
    }
    kw_context_explain(context, found.explanation, sizeof found.explanation);
    assert_true(found.count > 0);
    found.distances = test_malloc((size_t)found.count * sizeof(double));
    found.indices = test_malloc((size_t)found.count * sizeof(int64_t));
    OK(kw_array_read(distances, KW_F64, found.distances, found.count));
    OK(kw_array_read(indices, KW_I64, found.indices, found.count));

    kw_array *arrays[] = {base, queries, mask, offsets, distances, indices};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        kw_array_destroy(arrays[i]);
    kw_index_destroy(index);
    kw_context_destroy(context);
    return found;
}

static void compare(scenario test, answer found, answer expected) {
    assert_int_equal(found.count, expected.count);
    assert_int_equal(memcmp(found.indices, expected.indices, (size_t)found.count * 8), 0);
    assert_int_equal(memcmp(found.distances, expected.distances, (size_t)found.count * 8), 0);

    const bool screened = strstr(found.explanation, "screen");
    const way taken = strstr(found.explanation, " 0 in plain") ? SCREEN_ALONE : SCREEN_AND_PLAIN;
    if (test.expected != ANY_WAY && (!screened || taken != test.expected))
        fail_msg("metric %d took another way: %s", test.metric, found.explanation);
    test_free(found.distances);
    test_free(found.indices);
}

static void check(scenario test) {
    const answer found = search_on(GPU, &test), expected = search_on(CPU, &test);
    compare(test, found, expected);
    compare(test, search_on(GPU_BEFORE_HOPPER, &test), expected);
    compare(test, search_on(GPU_WITHOUT_INDEX, &test), expected);
    test_free(expected.distances);
    test_free(expected.indices);
}

static const kw_metric SCREENED[] = {KW_EUCLIDEAN, KW_COSINE, KW_DOT};

/* Depths around a chunk, a step, a slab, and the most that keeps the queries on chip. */
static void every_depth_is_screened(void **state) {
    (void)state;
    const int64_t depths[] = {7, 17, 33, 64, 65, 129, 192, 193, 300, 321};
    for (int i = 0; i < COUNT_OF(depths); i++)
        check((scenario){uniform, SCREENED[i % 3], 9001, 129, depths[i], 5,
                         .expected = SCREEN_ALONE});
}

/* Counts around the rows of each nest. */
static void any_number_of_queries_is_screened(void **state) {
    (void)state;
    const int64_t counts[] = {1, 9, 16, 17, 64, 65, 256, 257};
    for (int i = 0; i < COUNT_OF(counts); i++)
        check((scenario){uniform, SCREENED[i % 3], i == 0 ? 17001 : 9001, counts[i], 41 + 8 * i, 7,
                         .expected = SCREEN_ALONE});
}

/* Widths around a relay's lines. The duplicates tie past any room, and so need slices after all. */
static void the_fewest_queries_list_every_pair(void **state) {
    (void)state;
    const source sources[] = {uniform, strays, duplicates, one_tight_cluster, padded};
    const int64_t points[] = {1025, 16384, 11003}, widths[] = {5, 33, 64, 95, 193, 32, 300};
    const int64_t ks[] = {1, 10, 300, 1100, 7000, 2, 40};
    for (int i = 0; i < 18; i++)
        check((scenario){sources[i % 5], (kw_metric)(i / 3), points[i % 3], 1 + i % 4,
                         widths[i % 7], ks[i * 3 % 7], .masked = i % 8 == 3, .expected = ANY_WAY});
}

static void a_large_k_is_screened(void **state) {
    (void)state;
    check((scenario){uniform, KW_EUCLIDEAN, 60000, 140, 24, 1000, .expected = SCREEN_ALONE});
    check((scenario){uniform, KW_COSINE, 90000, 3, 24, 2500, .expected = SCREEN_ALONE});
}

static void a_missed_guess_is_found_out(void **state) {
    (void)state;
    const int64_t counts[] = {1, 40, 200};
    for (int i = 0; i < COUNT_OF(counts); i++)
        check((scenario){lures, KW_EUCLIDEAN, LURED_POINTS, counts[i] + 1, 24, 10,
                         .expected = SCREEN_ALONE});
}

static void crowds_get_longer_lists(void **state) {
    (void)state;
    check((scenario){crowds, KW_EUCLIDEAN, 90000, 150, 20, 10, .expected = SCREEN_ALONE});
}

/* Counts around a block's threads, and fewer points than are asked for. */
static void a_short_base_is_answered_at_once(void **state) {
    (void)state;
    const source sources[] = {uniform, strays, duplicates};
    const int64_t points[] = {1, 85, 257, 1024}, ks[] = {1, 3, 16, 90, 1000};
    for (int i = 0; i < 12; i++)
        check((scenario){sources[i % 3], (kw_metric)(i / 2), points[i % 4], 63 + i % 3, 5 + 3 * i,
                         ks[i % 5], .masked = i == 7, .expected = ANY_WAY});
}

/* Several tiles for each block, so that the pipeline runs on between them. */
static void blocks_take_runs_of_tiles(void **state) {
    (void)state;
    check((scenario){uniform, KW_EUCLIDEAN, 40000, 520, 20, 3, .expected = SCREEN_ALONE});
    check((scenario){uniform, KW_EUCLIDEAN, 40000, 130, 200, 3, .expected = SCREEN_ALONE});
}

static void awkward_bases_stay_on_the_screen(void **state) {
    (void)state;
    check((scenario){sorted, KW_EUCLIDEAN, 30000, 70, 16, 10, .expected = SCREEN_ALONE});
    check((scenario){strays, KW_EUCLIDEAN, 30000, 70, 16, 10, .expected = SCREEN_ALONE});
    check((scenario){padded, KW_COSINE, 30000, 70, 20, 10, .expected = SCREEN_ALONE});
    check((scenario){strays, KW_COSINE, 30000, 70, 16, 10, .expected = SCREEN_ALONE});
    check((scenario){uniform, KW_DOT, 30000, 70, 16, 10, .masked = true, .expected = SCREEN_ALONE});
}

static void odd_queries_are_answered(void **state) {
    (void)state;
    for (int i = 0; i < 2 * COUNT_OF(SCREENED); i++)
        check((scenario){strays, SCREENED[i % 3], 10000, i < 3 ? 210 : 121, 16, 10,
                         .expected = ANY_WAY});
}

static void hard_queries_fall_back(void **state) {
    (void)state;
    check((scenario){one_tight_cluster, KW_EUCLIDEAN, 20000, 140, 20, 10,
                     .expected = SCREEN_AND_PLAIN});
    for (int i = 0; i < COUNT_OF(SCREENED); i++) {
        check((scenario){tight_clusters, SCREENED[i], 9000, 70, 20, 10,
                         .expected = SCREEN_AND_PLAIN});
        check((scenario){duplicates, SCREENED[i], 9000, 70, 20, 10, .expected = SCREEN_AND_PLAIN});
    }
}

static void k_may_outgrow_the_lists(void **state) {
    (void)state;
    const int64_t ks[] = {16, 17, 63, 64, 700, 2049, 30000};
    for (int i = 0; i < COUNT_OF(ks); i++)
        check((scenario){uniform, KW_SQEUCLIDEAN, 25000, 5, 17, ks[i], .expected = ANY_WAY});
}

static void a_radius_may_outgrow_the_lists(void **state) {
    (void)state;
    check((scenario){uniform, KW_EUCLIDEAN, 20000, 70, 17, 0, 0.8, .expected = SCREEN_ALONE});
    check((scenario){uniform, KW_MANHATTAN, 20000, 9, 17, 0, INFINITY, .expected = ANY_WAY});
    /* Query 0 alone has matches, too rare to shorten the slices and too many for its list. */
    check((scenario){one_tight_cluster, KW_EUCLIDEAN, 20000, 4, 20, 0, 1e-3,
                     .expected = SCREEN_AND_PLAIN});
}

static void a_memory_limit_shrinks_the_blocks(void **state) {
    (void)state;
    check((scenario){uniform, KW_EUCLIDEAN, 3000, 1000, 17, 4, .expected = SCREEN_ALONE,
                     .memory_limit = 2 << 20});
}

/* An argument picks tests by a pattern, for slow tools such as compute-sanitizer. */
int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_depth_is_screened),
        cmocka_unit_test(any_number_of_queries_is_screened),
        cmocka_unit_test(the_fewest_queries_list_every_pair),
        cmocka_unit_test(a_large_k_is_screened),
        cmocka_unit_test(a_missed_guess_is_found_out),
        cmocka_unit_test(a_short_base_is_answered_at_once),
        cmocka_unit_test(crowds_get_longer_lists),
        cmocka_unit_test(blocks_take_runs_of_tiles),
        cmocka_unit_test(awkward_bases_stay_on_the_screen),
        cmocka_unit_test(odd_queries_are_answered),
        cmocka_unit_test(hard_queries_fall_back),
        cmocka_unit_test(k_may_outgrow_the_lists),
        cmocka_unit_test(a_radius_may_outgrow_the_lists),
        cmocka_unit_test(a_memory_limit_shrinks_the_blocks),
    };
    return cmocka_run_group_tests(tests, hold_gpu, release_gpu);
}
