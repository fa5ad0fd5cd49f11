#include "base/thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

#include "base/float_modes.h"

enum { NANOSECONDS = 1000000000 };

void kw_mutex_init(kw_mutex *mutex) {
    pthread_mutex_init(mutex, NULL);
}

void kw_mutex_destroy(kw_mutex *mutex) {
    pthread_mutex_destroy(mutex);
}

void kw_mutex_lock(kw_mutex *mutex) {
    pthread_mutex_lock(mutex);
}

void kw_mutex_unlock(kw_mutex *mutex) {
    pthread_mutex_unlock(mutex);
}

int64_t kw_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NANOSECONDS + now.tv_nsec;
}

void kw_condition_init(kw_condition *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void kw_condition_destroy(kw_condition *condition) {
    pthread_cond_destroy(condition);
}

void kw_condition_wake_all(kw_condition *condition) {
    pthread_cond_broadcast(condition);
}

bool kw_condition_wait(kw_condition *condition, kw_mutex *mutex, int64_t deadline) {
    if (deadline == KW_NEVER) return pthread_cond_wait(condition, mutex) == 0;
    const struct timespec until = {deadline / NANOSECONDS, deadline % NANOSECONDS};
    return pthread_cond_timedwait(condition, mutex, &until) != ETIMEDOUT;
}

static void *enter(void *argument) {
    const kw_thread *thread = argument;
    kw_float_modes_reset();
    thread->run(thread->argument);
    return NULL;
}

bool kw_thread_start(kw_thread *thread, void (*run)(void *argument), void *argument) {
    thread->run = run;
    thread->argument = argument;
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV); /* a fault must still reach the program's own handler */
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const bool started = pthread_create(&thread->handle, NULL, enter, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void kw_thread_join(kw_thread *thread) {
    pthread_join(thread->handle, NULL);
}

void kw_thread_yield(void) {
    sched_yield();
}

uint64_t kw_thread_id(void) {
    return (uint64_t)pthread_self();
}
