/* Many threads at once. In a build with KW_SANITIZE=thread, any data race fails it too. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "faults/handles.h"
#include "faults/scenarios.h"

enum { THREADS = 32, MOST_SCENARIOS = 32 };

typedef struct worker {
    pthread_t thread;
    int number;
    const handles *shared; /* or NULL */
    trial run;
} worker;

static pthread_barrier_t start;
static trial clean[MOST_SCENARIOS];
static int scenario_count;
static double sums[USE_COUNT];

static void run_workers(void *(*work)(void *), int count, const handles *shared) {
    static worker workers[THREADS];
    assert_int_equal(pthread_barrier_init(&start, NULL, (unsigned)count), 0);
    for (int i = 0; i < count; i++) {
        workers[i] = (worker){.number = i, .shared = shared};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < count; i++)
        assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
    assert_int_equal(pthread_barrier_destroy(&start), 0);
    for (int i = 0; i < count; i++)
        if (*workers[i].run.complaint) fail_msg("thread %d: %s", i, workers[i].run.complaint);
}

static void play_alone(const scenario *script, int32_t threads, trial *run) {
    const kw_context_options options = options_for(script, threads);
    if (kw_context_create("cpu", &options, &run->context, SAYS(run)))
        complain(run, "%s", run->message);
    play(script, run);
    kw_context_destroy(run->context);
}

static void *play_one(void *argument) {
    worker *self = argument;
    const int which = self->number % scenario_count;
    (void)pthread_barrier_wait(&start);
    if (self->shared) {
        self->run.context = self->shared->context;
        play(&scenarios[which], &self->run);
    } else {
        play_alone(&scenarios[which], 3, &self->run);
    }
    compare(&scenarios[which], &self->run, &clean[which]);
    forget(&self->run);
    return NULL;
}

static void threads_may_have_a_context_each(void **state) {
    (void)state;
    run_workers(play_one, THREADS, NULL);
}

static void threads_may_share_a_context(void **state) {
    (void)state;
    const handles shared = {.context = open_cpu(3)};
    run_workers(play_one, scenario_count, &shared);
    kw_context_destroy(shared.context);
}

/* Its own failure's message, and the calls that only look. */
static void look_on(worker *self) {
    kw_context *context = self->shared->context;
    char message[KW_MESSAGE_SIZE], wanted[32];
    kw_array *none = NULL;
    (void)snprintf(wanted, sizeof wanted, "rank is %d,", 100 + self->number);
    (void)kw_array_create(context, KW_F32, 100 + self->number, NULL, &none);
    kw_future *future = NULL;
    if (!kw_future_create(context, &future)) (void)kw_future_wait(future, self->number % 2);
    kw_future_destroy(future);
    (void)kw_context_progress(context);
    kw_context_memory(context, NULL, &(int64_t){0});
    (void)kw_context_explain(context, message, sizeof message);
    kw_context_message(context, message, sizeof message);
    if (!strstr(message, wanted)) complain(&self->run, "its message is \"%s\"", message);
}

static void *use_all(void *argument) {
    worker *self = argument;
    (void)pthread_barrier_wait(&start);
    for (int turn = self->number; turn < self->number + 3 * USE_COUNT; turn++) {
        double sum;
        const usage how = (usage)(turn % USE_COUNT);
        const kw_status status = use_handles(self->shared, how, &sum);
        if (status || sum != sums[how])
            complain(&self->run, "use %d gave status %d and %g", how, status, sum);
        look_on(self);
    }
    return NULL;
}

static void threads_may_share_its_handles(void **state) {
    (void)state;
    handles shared = open_handles(1);
    for (usage how = 0; how < USE_COUNT; how++)
        expect_ok(shared.context, use_handles(&shared, how, &sums[how]));
    close_handles(&shared);
    shared = open_handles(2);
    run_workers(use_all, 8, &shared);
    close_handles(&shared);
}

/* Each trains, grows the index, or cancels whatever the others are doing. */
static void *change_all(void *argument) {
    worker *self = argument;
    const handles *shared = self->shared;
    (void)pthread_barrier_wait(&start);
    for (int turn = self->number; turn < self->number + 12; turn++) {
        kw_status status = KW_OK;
        const int64_t count = kw_index_count(shared->index);
        if (turn % 4 == 0) status = kw_index_add(shared->index, shared->points);
        if (turn % 4 == 1)
            status = kw_net_step(shared->net, shared->points, shared->points, NULL, NULL);
        if (turn % 4 == 2)
            status = kw_net_fit(shared->net, shared->points, shared->points, NULL, NULL);
        if (turn % 4 == 3) kw_context_cancel(shared->context);
        if (status && status != KW_CANCELLED)
            complain(&self->run, "turn %d gave status %d", turn, status);
        if (turn % 4 == 0 && !status && kw_index_count(shared->index) <= count)
            complain(&self->run, "the index lost its new points");
    }
    return NULL;
}

static void threads_may_change_them_and_cancel(void **state) {
    (void)state;
    handles shared = open_handles(2);
    run_workers(change_all, 6, &shared);
    (void)kw_context_wait(shared.context);
    for (usage how = 0; how < USE_COUNT; how++)
        expect_ok(shared.context, use_handles(&shared, how, &(double){0}));
    close_handles(&shared);
}

int main(void) {
    for (; scenarios[scenario_count].name; scenario_count++)
        play_alone(&scenarios[scenario_count], 1, &clean[scenario_count]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_may_have_a_context_each),
        cmocka_unit_test(threads_may_share_a_context),
        cmocka_unit_test(threads_may_share_its_handles),
        cmocka_unit_test(threads_may_change_them_and_cancel),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    for (int i = 0; i < scenario_count; i++)
        forget(&clean[i]);
    return failed;
}
