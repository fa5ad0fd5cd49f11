#include "faults/sweep.h"

#include <dirent.h>
#include <inttypes.h>

static bool begin(trial *run) {
    (void)run;
    const bool is_pending = !fault_has_struck();
    let_faults_in(is_pending);
    return is_pending;
}

static void end(trial *run) {
    (void)run;
    let_faults_in(false);
}

const adversity planned_fault = {begin, end, NULL};

int count_entries(const char *folder) {
    DIR *stream = opendir(folder);
    int count = -2; /* "." and ".." */
    while (stream && readdir(stream))
        count++;
    if (stream) closedir(stream);
    return count;
}

void expect_no_complaint(const scenario *script, const trial *run) {
    if (*run->complaint) fail_msg("%s: %s", script->name, run->complaint);
}

static void play_once(const sweep *self, const scenario *script, trial *run) {
    const kw_context_options options = options_for(script, 2);
    run->context = self->context;
    if (!self->context)
        assert_int_equal(kw_context_create("cpu", &options, &run->context, NULL, 0), KW_OK);
    play(script, run);
    if (!self->context) kw_context_destroy(run->context);
}

void sweep_over(sweep *self, const scenario *script, fault_manner manner) {
    trial clean = {0};
    plan_fault(self->kind, 0, ONCE);
    play_once(self, script, &clean);
    expect_no_complaint(script, &clean);
    bool struck = true;
    for (int64_t turn = 1; struck; turn++) {
        const int64_t before = live_allocations();
        trial run = {.against = self->against};
        plan_fault(self->kind, turn, manner);
        play_once(self, script, &run);
        compare(script, &run, &clean);
        forget(&run);
        if (COUNTS_ALLOCATIONS && !self->context && live_allocations() != before)
            complain(&run, "%" PRId64 " allocations leaked", live_allocations() - before);
        if (*run.complaint)
            fail_msg("%s, with a fault %s turn %" PRId64 ": %s", script->name,
                     manner == ONCE ? "in" : "from", turn, run.complaint);
        struck = fault_has_struck();
        self->turns += struck;
        self->failures += run.failures;
    }
    forget(&clean);
}
