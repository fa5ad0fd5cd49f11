/* Forks that come from several threads, while others are in the middle of calls on the same
 * handles.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults/handles.h"

enum { FORKERS = 2, FORKS_EACH = 40, PATIENCE_SECONDS = 60 };

/* A child's exit status. */
enum { BEHAVED = 42, WRONG_ANSWER, WRONG_STATUS, BAD_GRANDCHILD };

static handles shared;
static double sums[USE_COUNT];
static atomic_bool stopping;
static atomic_int misdeed; /* as waitpid gives it, or -1 for one of the parent's */

/* Inherited handles work, but for those that the fork caught being written. */
static int examine(const handles *these, bool are_inherited) {
    for (usage how = 0; how < USE_COUNT; how++) {
        double sum;
        const kw_status status = use_handles(these, how, &sum);
        const bool may_be_lost = are_inherited && how != USE_INDEX && how != USE_PRODUCT;
        if (status && !(status == KW_CANCELLED && may_be_lost)) return WRONG_STATUS;
        if (!status && sum != sums[how]) return WRONG_ANSWER;
    }
    return BEHAVED;
}

static int fork_and_wait(int (*life)(void)) {
    const pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGSEGV, SIG_DFL); /* not cmocka's */
        alarm(PATIENCE_SECONDS);
        _exit(life());
    }
    int status = -1;
    if (child > 0) (void)waitpid(child, &status, 0);
    return WIFEXITED(status) && WEXITSTATUS(status) == BEHAVED ? 0 : status;
}

static int grandchild(void) {
    return examine(&shared, true);
}

static int child(void) {
    const int verdict = examine(&shared, true);
    if (verdict != BEHAVED) return verdict;
    if (fork_and_wait(grandchild)) return BAD_GRANDCHILD;
    close_handles(&shared);
    shared = open_handles(2);
    return examine(&shared, false);
}

static void *keep_busy(void *argument) {
    const usage how = *(const usage *)argument;
    for (double sum; !stopping;)
        if (use_handles(&shared, how, &sum) || sum != sums[how]) misdeed = -1;
    return NULL;
}

static void *keep_forking(void *unused) {
    for (uint64_t i = 0; i < test_rounds(FORKS_EACH) && !misdeed; i++) {
        const int status = fork_and_wait(child);
        if (status) misdeed = status;
    }
    return unused;
}

static void fork_amid_work(void) {
    shared = open_handles(2);
    usage usages[USE_COUNT];
    pthread_t workers[USE_COUNT], forkers[FORKERS];
    for (usage how = 0; how < USE_COUNT; how++)
        expect_ok(shared.context, use_handles(&shared, usages[how] = how, &sums[how]));
    stopping = false;
    for (int i = 0; i < USE_COUNT; i++)
        assert_int_equal(pthread_create(&workers[i], NULL, keep_busy, &usages[i]), 0);
    for (int i = 0; i < FORKERS; i++)
        assert_int_equal(pthread_create(&forkers[i], NULL, keep_forking, NULL), 0);
    for (int i = 0; i < FORKERS; i++)
        assert_int_equal(pthread_join(forkers[i], NULL), 0);
    stopping = true;
    for (int i = 0; i < USE_COUNT; i++)
        assert_int_equal(pthread_join(workers[i], NULL), 0);
    close_handles(&shared);
    assert_int_equal(misdeed, 0);
}

static bool ignores_advice;

/* As qemu-user does, this can claim to take any advice. */
__attribute__((visibility("default"))) int madvise(void *pages, size_t size, int advice);
int madvise(void *pages, size_t size, int advice) {
    return ignores_advice ? 0 : (int)syscall(SYS_madvise, pages, size, advice);
}

static void children_never_hang_or_err(void **state) {
    (void)state;
    fork_amid_work();
}

static void nor_do_they_where_pages_are_not_wiped(void **state) {
    (void)state;
    ignores_advice = true;
    fork_amid_work();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(children_never_hang_or_err),
                                       cmocka_unit_test(nor_do_they_where_pages_are_not_wiped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
