/* The screen's promise, pair by pair: under a bound equal to its own key, every pair passes. A
 * whole search tries that only for the few pairs near each query's k-th neighbour. */
#include <stdlib.h>

#include "devices/cpu/search/reference.h"
#include "devices/cpu/search/sketch.h"
#include "runtime/context.h"
#include "support/points.h"

enum { QUERIES = 8 };

static double key_of(kw_metric metric, const kw_matrix *matrix, const double *q, const double *x) {
    kw_length of_q = {.unit = 1};
    kw_length of_x = {.unit = 1};
    if (metric == KW_COSINE) {
        of_q = kw_row_length(matrix, (const char *)q);
        of_x = kw_row_length(matrix, (const char *)x);
    }
    double sum = 0;
    for (int64_t c = 0; c < matrix->columns; c++)
        sum = kw_fold_step(kw_metric_fold(metric), sum, q[c] * of_q.unit, x[c] * of_x.unit);
    return kw_metric_key(metric, sum, of_q.squares * of_x.squares);
}

static int32_t fold_codes(kw_fold fold, const uint8_t *q, const uint8_t *x, int64_t count) {
    int32_t sum = 0;
    for (int64_t c = 0; c < count; c++) {
        const int32_t gap = abs(q[c] - x[c]);
        if (fold == KW_FOLD_PRODUCT) sum += q[c] * (int8_t)x[c];
        if (fold == KW_FOLD_GAP) sum += gap;
        if (fold == KW_FOLD_MAX_GAP && gap > sum) sum = gap;
    }
    return sum;
}

typedef struct workspace {
    kw_encoder encoder;
    kw_codes queries[KW_FORM_COUNT], point[KW_FORM_COUNT];
} workspace;

static void lay_out(workspace *work, const kw_codebook *book, kw_arena *arena) {
    kw_encoder_init(&work->encoder, book, arena);
    for (kw_code_form form = 0; form < KW_FORM_COUNT; form++) {
        work->queries[form] = kw_codes_take(arena, book, form, QUERIES);
        work->point[form] = kw_codes_take(arena, book, form, 1);
    }
}

/* The first rows are the queries. Returns how many tests there were. */
static int64_t check_pairs(const kw_sketch *sketch, const kw_matrix *points) {
    const kw_codebook *book = &sketch->book;
    workspace work;
    kw_arena arena = {0};
    lay_out(&work, book, &arena);
    arena = (kw_arena){allocate(arena.bytes, 1), 0};
    lay_out(&work, book, &arena);
    const char *queries[QUERIES];
    kw_dot_query facts[QUERIES];
    for (int i = 0; i < QUERIES; i++)
        queries[i] = kw_matrix_row(points, i);
    kw_encode(&work.encoder, queries, QUERIES, KW_F64, work.queries, facts);

    int64_t tested = 0;
    for (int64_t j = 0; j < 256; j++) {
        const char *row = kw_matrix_row(points, j);
        kw_encode(&work.encoder, &row, 1, KW_F64, work.point, NULL);
        for (int i = 0; i < QUERIES; i++) {
            const double key =
                key_of(book->metric, points, (const double *)queries[i], (const double *)row);
            for (kw_code_form form = 0; form <= sketch->form && !isnan(key); form++) {
                const kw_codes query = kw_codes_from(work.queries[form], i);
                kw_test test;
                if (!kw_make_test(book, *query.terms, &facts[i], key, &test)) continue;
                const int32_t sum = fold_codes(book->fold, query.rows, work.point[form].rows,
                                               kw_code_columns(book, form));
                if (!kw_test_passes(test, *work.point[form].terms, sum))
                    fail_msg("metric %d, %d columns, form %d: a pair at %a is ruled out",
                             book->metric, (int)book->columns, form, key);
                tested++;
            }
        }
    }
    free(arena.base);
    return tested;
}

/* Returns the form that the sketch's tiles use. */
static kw_code_form check_data(kw_context *context, kw_metric metric, spread kind, int64_t rows,
                               int64_t columns, double scale) {
    double *values = make_points(&(random_state){(uint64_t)columns}, kind, rows, columns, scale);
    const kw_matrix points = {(char *)values, rows, columns, columns * 8, KW_F64};
    kw_sketch *sketch = NULL;
    kw_error error;
    context->progress.running = INT64_MAX; /* as inside a task */
    assert_int_equal(kw_sketch_create((kw_cpu *)context->device, &points, metric,
                                      (kw_demand){points.rows, INT64_MAX}, INT64_MAX, &sketch,
                                      &error),
                     KW_OK);
    const int64_t tested = check_pairs(sketch, &points);
    assert_true(scale != 1 || tested > 256);
    const kw_code_form form = sketch->form;
    kw_sketch_destroy(sketch);
    free(values);
    return form;
}

static void no_wanted_pair_is_ruled_out(void **state) {
    const char *device = *state;
    kw_context *context = NULL;
    if (kw_context_create(device, NULL, &context, NULL, 0)) skip();
    const int64_t columns[] = {1, 2, 3, 19};
    const double scales[] = {1e-320, 1e-161, 1e-115, 1e-30, 1, 1e30, 1e115, 1e153, 1e300};
    for (kw_metric metric = KW_EUCLIDEAN; metric <= KW_DOT; metric++)
        for (spread kind = 0; kind < SPREAD_COUNT; kind++)
            for (int d = 0; d < COUNT_OF(columns); d++)
                for (int s = 0; s < COUNT_OF(scales); s++)
                    check_data(context, metric, kind, 256, columns[d], scales[s]);

    const spread projected[] = {FEW_DIRECTIONS, SORTED, CLUSTERS, DUPLICATES};
    for (int i = 0; i < COUNT_OF(projected); i++) {
        const kw_metric metric = i % 2 ? KW_EUCLIDEAN : KW_COSINE;
        const kw_code_form form = check_data(context, metric, projected[i], 4096, 130, 1);
        if (projected[i] == FEW_DIRECTIONS || projected[i] == SORTED)
            assert_int_equal(form, KW_PROJECTED);
    }
    kw_context_destroy(context);
}

/* A tile may sum a few cells in 16 bits, which the largest query codes must not overflow. */
static void tile_sums_are_exact(void **state) {
    enum { POINTS = 256, COLUMNS = 44, WIDTH = KW_MOST_TILE_COLUMNS };
    kw_context *context = NULL;
    if (kw_context_create(*state, NULL, &context, NULL, 0)) skip();
    double *values = make_points(&(random_state){7}, GAUSSIAN, POINTS, COLUMNS, 1);
    for (int64_t i = 0; i < POINTS * COLUMNS; i++)
        values[i] += (double)(i / COLUMNS % 7 - 3);
    const kw_matrix points = {(char *)values, POINTS, COLUMNS, COLUMNS * KW_SIZE_OF(double),
                              KW_F64};
    kw_sketch *sketch = NULL;
    kw_error error;
    context->progress.running = INT64_MAX;
    assert_int_equal(kw_sketch_create((kw_cpu *)context->device, &points, KW_EUCLIDEAN,
                                      (kw_demand){POINTS, INT64_MAX}, INT64_MAX, &sketch, &error),
                     KW_OK);
    const int32_t largest = sketch->book.isa->tiles->largest_row_code;
    char query[KW_CODE_ROW_PADDING];
    memset(query, largest, sizeof query);
    for (int64_t first = 0; first < POINTS; first += sketch->tile->columns) {
        int32_t sums[KW_TILE_ROWS * WIDTH];
        sketch->tile->run(KW_TILE_ROWS, sketch->cells, (kw_rows){query, 0},
                          kw_sketch_panel(sketch, first, 0), (char *)sums, false);
        for (int64_t j = 0; j < sketch->tile->columns;
             j++) /* its offset is a multiple of its sum */
            assert_int_equal(sums[j],
                             sketch->terms.offsets[first + j] / (largest / 2 + 1) * largest);
    }
    kw_sketch_destroy(sketch);
    free(values);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        {"bounds_hold_on_portable", no_wanted_pair_is_ruled_out, NULL, NULL, "cpu:portable"},
        {"bounds_hold_on_avx2", no_wanted_pair_is_ruled_out, NULL, NULL, "cpu:avx2"},
        {"bounds_hold_on_avx512", no_wanted_pair_is_ruled_out, NULL, NULL, "cpu:avx512"},
        {"sums_are_exact_on_avx2", tile_sums_are_exact, NULL, NULL, "cpu:avx2"},
#if defined(__aarch64__)
        {"bounds_hold_on_neon", no_wanted_pair_is_ruled_out, NULL, NULL, "cpu:neon"},
#endif
    };
    return cmocka_run_group_tests_name("encoder", tests, NULL, NULL);
}
