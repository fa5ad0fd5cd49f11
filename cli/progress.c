#include "progress.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

#include "ranks.h"
#include "system.h"

enum { BAR_WIDTH = 30, LINE_WIDTH = 60, TICK_NANOSECONDS = 100000000, NANOSECONDS = 1000000000 };

static atomic_int interrupt; /* the signal's number */

static void die_of(int number) {
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void on_interrupt(int number) {
    if (atomic_exchange(&interrupt, number) == SIGINT && number == SIGINT) die_of(number);
}

void catch_interrupts(void) {
    handle_stop_signals(on_interrupt);
}

bool was_interrupted(void) {
    return interrupt != 0;
}

outcome check_interrupt(void) {
    return interrupt ? fail("interrupted") : SUCCESS;
}

void pass_on_interrupt(void) {
    if (interrupt) die_of(interrupt);
}

double seconds_now(void) {
    return (double)kw_now() / NANOSECONDS;
}

static void draw(const progress *self) {
    const double done = kw_context_progress(self->context);
    char bar[BAR_WIDTH + 1] = {0};
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < (int)(done * BAR_WIDTH) ? '#' : '-';
    (void)fprintf(stderr, "\r[%s] %3d%%  %.1f s", bar, (int)(done * 100),
                  seconds_now() - self->start);
}

/* Sleeps for a tick, with the mutex held before and after; false once the work has ended. */
static bool tick(progress *self) {
    const int64_t until = kw_now() + TICK_NANOSECONDS;
    while (!self->ended && kw_condition_wait(&self->wake, &self->mutex, until)) {
    }
    return !self->ended;
}

static void watch(void *argument) {
    progress *self = argument;
    const bool on_terminal = is_first_rank() && errors_go_to_a_terminal();
    bool drawn = false;
    kw_mutex_lock(&self->mutex);
    while (tick(self)) {
        if (interrupt) kw_context_cancel(self->context);
        if (on_terminal) draw(self);
        drawn = on_terminal;
    }
    kw_mutex_unlock(&self->mutex);
    if (drawn) (void)fprintf(stderr, "\r%*s\r", LINE_WIDTH, "");
}

outcome progress_begin(progress *self, kw_context *context) {
    *self = (progress){.context = context, .start = seconds_now()};
    kw_mutex_init(&self->mutex);
    kw_condition_init(&self->wake);
    return kw_thread_start(&self->thread, watch, self) ? SUCCESS
                                                       : fail("out of memory, or of threads");
}

outcome progress_end(progress *self, kw_status status) {
    if (!status) status = kw_context_wait(self->context);
    kw_mutex_lock(&self->mutex);
    self->ended = true;
    kw_condition_wake_all(&self->wake);
    kw_mutex_unlock(&self->mutex);
    kw_thread_join(&self->thread);
    kw_condition_destroy(&self->wake);
    kw_mutex_destroy(&self->mutex);
    return check_interrupt() ? FAILURE : check(self->context, status);
}
