/* Order, futures, failures, cancelling, and being a good guest. */
#include <fenv.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "support/points.h"
#include "support/search.h"

/* A search of hours on any device, in little memory: every row of its base is the same one. */
typedef struct endless_search {
    kw_array *base, *queries, *distances, *indices;
    kw_future *future;
} endless_search;

static endless_search start_endless_search(kw_context *context) {
    enum { QUERIES = 512, COLUMNS = 64 };
    endless_search search = {.queries = matrix_of(context, KW_F32, QUERIES, COLUMNS, NULL),
                             .distances = matrix_of(context, KW_F64, QUERIES, 1, NULL),
                             .indices = matrix_of(context, KW_I64, QUERIES, 1, NULL)};
    expect_ok(context, kw_array_wrap(context, KW_F32, 2, (int64_t[]){(int64_t)1 << 36, COLUMNS},
                                     (int64_t[]){0, 1}, kw_array_data(search.queries),
                                     KW_WRAP_DEVICE, &search.base));
    expect_ok(context, kw_context_wait(context));
    expect_ok(context, kw_knn(context, search.base, search.queries, 1, NULL, NULL, search.distances,
                              search.indices));
    expect_ok(context, kw_future_create(context, &search.future));
    while (kw_context_progress(context) == 0 || kw_context_progress(context) == 1)
        assert_int_equal(kw_future_wait(search.future, 1), KW_PENDING);
    return search;
}

static void end_search(endless_search *search) {
    kw_future_destroy(search->future);
    kw_array_destroy(search->base);
    kw_array_destroy(search->queries);
    kw_array_destroy(search->distances);
    kw_array_destroy(search->indices);
}

static const double small_points[] = {0, 10, 11, 30};
static const search_case small_search = {small_points, .n = 4, .d = 1, .k = 1};
static const answer small_answer = {.count = 4,
                                    .distances = (double *)(const double[]){10, 1, 1, 19},
                                    .indices = (int64_t *)(const int64_t[]){1, 2, 1, 2}};

static void work_runs_in_order_without_a_waiter(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    double last[4] = {0};
    kw_array *arrays[] = {matrix_of(context, KW_F64, 4, 1, small_points),
                          matrix_of(context, KW_F64, 4, 1, NULL), NULL};
    kw_array *indices = matrix_of(context, KW_I64, 4, 1, NULL);
    expect_ok(context,
              kw_array_wrap(context, KW_F64, 2, (int64_t[]){4, 1}, NULL, last, 0, &arrays[2]));
    for (int i = 0; i < 2; i++) { /* the second search reads the first one's distances */
        expect_ok(context, kw_knn(context, arrays[i], NULL, 1, NULL, NULL, arrays[i + 1], indices));
        kw_array_destroy(arrays[i]);
    }
    kw_future *future = NULL;
    expect_ok(context, kw_future_create(context, &future));
    while (kw_future_wait(future, 0) == KW_PENDING)
        usleep(100);
    expect_ok(context, kw_future_wait(future, -1));
    assert_memory_equal(last, ((double[]){9, 0, 0, 9}), sizeof last);
    assert_true(kw_context_progress(context) == 1);
    kw_future_destroy(future);
    kw_array_destroy(arrays[2]);
    kw_array_destroy(indices);
    kw_context_destroy(context);
}

static void cancelling_stops_work_and_spares_the_context(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    endless_search search = start_endless_search(context);
    kw_future *forgotten = NULL;
    expect_ok(context, kw_future_create(context, &forgotten));
    kw_future_destroy(forgotten);
    kw_context_cancel(context);
    expect_failure(context, kw_future_wait(search.future, -1), KW_CANCELLED, "cancelled");
    expect_failure(context, kw_future_wait(search.future, 0), KW_CANCELLED, "cancelled");
    expect_ok(context, kw_context_wait(context));
    expect_answer(run_search(context, &small_search), &small_answer, "after cancelling");
    end_search(&search);
    kw_context_destroy(context);
}

static void failure_reaches_what_depends_on_it(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    endless_search search = start_endless_search(context);
    kw_context_cancel(context);
    kw_index *index = NULL;
    kw_array *derived = matrix_of(context, KW_F64, 512, 1, NULL);
    expect_ok(context, kw_index_create(context, search.distances, NULL, &index));
    expect_ok(context, kw_index_search(index, NULL, 1, NULL, derived, search.indices));
    double values[512] = {42};
    expect_failure(context, kw_array_read(derived, KW_F64, values, 512), KW_CANCELLED, "cancelled");
    assert_true(values[0] == 42);
    expect_ok(context, kw_context_wait(context)); /* it has been reported */
    expect_ok(context, kw_array_write(derived, KW_F64, values, 512));
    expect_ok(context, kw_array_read(derived, KW_F64, values, 512));
    kw_index_destroy(index);
    kw_array_destroy(derived);
    end_search(&search);
    kw_context_destroy(context);
}

static void one_failure_hides_no_other(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    endless_search search = start_endless_search(context);
    kw_array *others[] = {matrix_of(context, KW_F64, 1, 1, NULL),
                          matrix_of(context, KW_F64, 1, 1, NULL)};
    kw_context_cancel(context); /* the search, and the zeroing of both */
    double values[512];
    expect_failure(context, kw_array_read(search.distances, KW_F64, values, 512), KW_CANCELLED, "");
    expect_failure(context, kw_array_read(others[1], KW_F64, values, 1), KW_CANCELLED, "");
    expect_failure(context, kw_future_wait(search.future, -1), KW_CANCELLED, "cancelled");
    expect_failure(context, kw_context_flush(context), KW_CANCELLED, "cancelled");
    expect_ok(context, kw_context_wait(context));
    kw_array_destroy(others[0]);
    kw_array_destroy(others[1]);
    end_search(&search);
    kw_context_destroy(context);
}

/* Large enough to use the pool's threads, and the screen. */
static search_case threaded_search(double **points, double scale) {
    *points = make_points(&(random_state){1}, NON_FINITE, 3200, 8, scale);
    return (search_case){*points, *points + 3000 * 8, 3000, 200, 8, KW_F32, KW_F32, .k = 3};
}

/* The child leaves through _exit, so it checks by hand. */
static bool child_behaves(kw_context *context, const endless_search *unfinished,
                          const search_case *search, const answer *expected) {
    alarm(60);
    double values[512];
    const kw_status lost = is_cpu(context) ? KW_CANCELLED : KW_DEVICE_FAILED;
    if (kw_future_wait(unfinished->future, -1) != lost ||
        kw_array_read(unfinished->distances, KW_F64, values, 512) != lost)
        return false;
    if (!is_cpu(context)) return kw_context_wait(context) == lost;
    const answer found = run_search(context, search);
    return memcmp(found.indices, expected->indices, (size_t)expected->count * sizeof(int64_t)) == 0;
}

static void child_of_a_fork_never_hangs(void **state) {
    (void)state;
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.threads = 2;
    kw_context *context = open_device(&options);
    double *points = NULL;
    const search_case search = threaded_search(&points, 1);
    answer expected = run_search(context, &search);
    endless_search unfinished = start_endless_search(context);
    const pid_t child = fork();
    if (child == 0) {
        const bool behaved = child_behaves(context, &unfinished, &search, &expected);
        end_search(&unfinished);
        kw_context_destroy(context);
        _exit(behaved ? 42 : 1);
    }
    kw_context_cancel(context);
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 42);
    expect_answer(run_search(context, &search), &expected, "in the parent");
    end_search(&unfinished);
    kw_context_destroy(context);
    free_answer(&expected);
    free(points);
}

static void callers_float_modes_change_nothing(void **state) {
    (void)state;
    kw_context_destroy(open_device(NULL));
    double *points = NULL;
    const search_case search = threaded_search(&points, 1e-40); /* subnormal in f32 */
    answer expected = run_reference(&search);
    fenv_t ordinary;
    (void)fegetenv(&ordinary);
    (void)fesetround(FE_UPWARD);
    (void)feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT);
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | 0x8040); /* flush to zero, and read subnormals as zero */
#endif
    kw_context *context = open_device(NULL);
    const answer found = run_search(context, &search);
    kw_context_destroy(context);
    const bool kept = fegetround() == FE_UPWARD && !fetestexcept(FE_ALL_EXCEPT);
    (void)fesetenv(&ordinary);
    assert_true(kept);
    expect_answer(found, &expected, "under traps");
    free_answer(&expected);
    free(points);
}

typedef struct sharer {
    pthread_t thread;
    kw_context *context;
    kw_index *index;
    int32_t number, wrong;
} sharer;

static void *share_context(void *argument) {
    sharer *self = argument;
    for (int round = 0; round < 50; round++) {
        kw_array *distances = NULL;
        kw_array *indices = NULL;
        double found[4] = {0};
        kw_array_create(self->context, KW_F64, 2, (int64_t[]){4, 1}, &distances);
        kw_array_create(self->context, KW_I64, 2, (int64_t[]){4, 1}, &indices);
        kw_index_search(self->index, NULL, -self->number, NULL, distances, indices);
        kw_index_search(self->index, NULL, 1, NULL, distances, indices);
        kw_array_destroy(indices);
        kw_array_read(distances, KW_F64, found, 4);
        kw_array_destroy(distances);
        char message[KW_MESSAGE_SIZE];
        kw_context_message(self->context, message, sizeof message);
        self->wrong +=
            found[3] != 19 || strtol(message + strlen("k is "), NULL, 10) != -self->number;
    }
    return NULL;
}

static void threads_share_a_context_but_not_its_messages(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    kw_array *base = matrix_of(context, KW_F64, 4, 1, small_points);
    kw_index *index = NULL;
    expect_ok(context, kw_index_create(context, base, NULL, &index));
    sharer sharers[6];
    for (int i = 0; i < COUNT_OF(sharers); i++) {
        sharers[i] = (sharer){.context = context, .index = index, .number = i + 1};
        assert_int_equal(pthread_create(&sharers[i].thread, NULL, share_context, &sharers[i]), 0);
    }
    for (int i = 0; i < COUNT_OF(sharers); i++) {
        pthread_join(sharers[i].thread, NULL);
        assert_int_equal(sharers[i].wrong, 0);
    }
    kw_index_destroy(index);
    kw_array_destroy(base);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_runs_in_order_without_a_waiter),
        cmocka_unit_test(cancelling_stops_work_and_spares_the_context),
        cmocka_unit_test(failure_reaches_what_depends_on_it),
        cmocka_unit_test(one_failure_hides_no_other),
        cmocka_unit_test(child_of_a_fork_never_hangs),
        cmocka_unit_test(callers_float_modes_change_nothing),
        cmocka_unit_test(threads_share_a_context_but_not_its_messages),
    };
    return run_on_each_device("queue", tests, COUNT_OF(tests));
}
