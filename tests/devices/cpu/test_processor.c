/* The choice of instruction set, and each search kernel of the one chosen, on inputs that are small
 * enough for an emulator. KERNWELD_TEST_BEST names the device that "cpu" must be. */
#include <stdlib.h>
#include <string.h>

#include "support/kmeans.h"
#include "support/points.h"
#include "support/search.h"

static void the_best_set_is_chosen_and_better_ones_are_refused(void **state) {
    (void)state;
    static const char *const names[] = {"cpu:amx", "cpu:avx512", "cpu:avx2", "cpu:neon",
                                        "cpu:portable"};
    char chosen[64], message[KW_MESSAGE_SIZE];
    kw_context *context = open_cpu(1);
    kw_context_device(context, chosen, sizeof chosen, NULL, 0);
    kw_context_destroy(context);
    const char *best = getenv("KERNWELD_TEST_BEST");
    if (best) assert_string_equal(chosen, best);
    for (int i = 0; i < COUNT_OF(names) && strcmp(names[i], chosen) != 0; i++) {
        assert_int_not_equal(kw_context_create(names[i], NULL, &context, message, sizeof message),
                             KW_OK);
        assert_non_null(strstr(message, names[i]));
    }
}

static void check_each_metric(int64_t n, int64_t d, const char *screen) {
    kw_context *context = open_cpu(2);
    search_case search = {.n = n, .m = 7, .d = d, .k = 1, .indexed = true};
    double *points = make_points(&(random_state){1}, GAUSSIAN, n + search.m, d, 20);
    search.base = points;
    search.queries = points + n * d;
    for (search.metric = KW_EUCLIDEAN; search.metric <= KW_DOT; search.metric++) {
        search.base_type = search.query_type = (kw_type)(search.metric % (KW_I8 + 1));
        answer expected = run_reference(&search);
        expect_answer(run_search(context, &search), &expected, screen);
        expect_explanation(context, screen);
        assert_true(share_computed(context) < 0.4);
        free_answer(&expected);
    }
    free(points);
    kw_context_destroy(context);
}

static void codes_screen_under_each_metric(void **state) {
    (void)state;
    check_each_metric(600, 19, "8-bit screen");
}

static void boxes_screen_under_each_metric(void **state) {
    (void)state;
    check_each_metric(1500, 2, "box screen");
}

static void kmeans_is_screened(void **state) {
    (void)state;
    enum { N = 1030, D = 65, K = 200 }; /* few centres need no screen */
    kw_context *context = open_cpu(2);
    double *points = make_points(&(random_state){2}, GAUSSIAN, N, D, 1);
    kmeans_case problem = kmeans_of(points, N, D, K);
    problem.options.max_iterations = 1;
    problem.options.seeding = KW_SEED_RANDOM;
    clusters expected = run_kmeans_reference(&problem);
    expect_clusters(&problem, run_kmeans(context, &problem), &expected, "k-means");
    expect_explanation(context, "8-bit screen");
    free_clusters(&expected);
    free(points);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_set_is_chosen_and_better_ones_are_refused),
        cmocka_unit_test(codes_screen_under_each_metric),
        cmocka_unit_test(boxes_screen_under_each_metric), cmocka_unit_test(kmeans_is_screened)};
    return cmocka_run_group_tests_name("processor", tests, NULL, NULL);
}
