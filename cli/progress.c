#include "progress.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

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
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN) continue;
        action.sa_handler = on_interrupt;
        (void)sigaction(numbers[i], &action, NULL);
    }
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
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / NANOSECONDS;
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
    struct timespec until;
    (void)clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + TICK_NANOSECONDS) / NANOSECONDS;
    until.tv_nsec = (until.tv_nsec + TICK_NANOSECONDS) % NANOSECONDS;
    while (!self->ended && pthread_cond_timedwait(&self->wake, &self->mutex, &until) == 0) {
    }
    return !self->ended;
}

static void *watch(void *argument) {
    progress *self = argument;
    const bool on_terminal = isatty(STDERR_FILENO);
    bool drawn = false;
    (void)pthread_mutex_lock(&self->mutex);
    while (tick(self)) {
        if (interrupt) kw_context_cancel(self->context);
        if (on_terminal) draw(self);
        drawn = on_terminal;
    }
    (void)pthread_mutex_unlock(&self->mutex);
    if (drawn) (void)fprintf(stderr, "\r%*s\r", LINE_WIDTH, "");
    return NULL;
}

outcome progress_begin(progress *self, kw_context *context) {
    *self = (progress){.context = context,
                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .wake = PTHREAD_COND_INITIALIZER,
                       .start = seconds_now()};
    const int cause = pthread_create(&self->thread, NULL, watch, self);
    return cause ? fail("cannot start a thread: %s", strerror(cause)) : SUCCESS;
}

outcome progress_end(progress *self, kw_status status) {
    if (!status) status = kw_context_wait(self->context);
    (void)pthread_mutex_lock(&self->mutex);
    self->ended = true;
    (void)pthread_cond_signal(&self->wake);
    (void)pthread_mutex_unlock(&self->mutex);
    (void)pthread_join(self->thread, NULL);
    return check_interrupt() ? FAILURE : check(self->context, status);
}
