/* Each allocation fails in turn: that one alone, and then all from there to the end of the call. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "faults/sweep.h"

static void every_operation_survives(void **state) {
    const scenario *script = *state;
    sweep all = {ALLOCATIONS, .against = &planned_fault};
    sweep_over(&all, script, ONCE);
    sweep_over(&all, script, FROM_THEN_ON);
    print_message("%" PRId64 " faults, %" PRId64 " failed calls\n", all.turns, all.failures);
    assert_true(all.failures > 0);
}

static void use_another_context(trial *run) {
    kw_context *other = NULL;
    STEP(run, kw_context_create("cpu", NULL, &other, SAYS(run)));
    trial inner = {.context = other};
    play(&scenarios[0], &inner);
    if (*inner.complaint) complain(run, "%s", inner.complaint);
    note_values(run, inner.results, inner.result_count);
    forget(&inner);
    kw_context_destroy(other);
}

static const scenario contexts = {"contexts", .play = use_another_context};

int main(int argument_count, char **arguments) {
    if (argument_count > 1) cmocka_set_test_filter(arguments[1]);
    struct CMUnitTest tests[32] = {
        {contexts.name, every_operation_survives, .initial_state = (void *)&contexts}};
    int64_t count = 1;
    for (const scenario *script = scenarios; script->name; script++)
        tests[count++] = (struct CMUnitTest){script->name, every_operation_survives,
                                             .initial_state = (void *)script};
    return _cmocka_run_group_tests("allocations", tests, (size_t)count, NULL, NULL);
}
