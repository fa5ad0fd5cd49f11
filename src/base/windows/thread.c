#include "base/thread.h"

#include <process.h>
#include <windows.h>

#include "base/float_modes.h"
#include "base/sizes.h"

enum { NANOSECONDS = 1000000000, MILLISECOND = 1000000, STACK_BYTES = 8 << 20 };

_Static_assert(sizeof(kw_mutex) == sizeof(SRWLOCK), "a kw_mutex stands for an SRWLOCK");
_Static_assert(sizeof(kw_condition) == sizeof(CONDITION_VARIABLE), "and likewise");

void kw_mutex_init(kw_mutex *mutex) {
    InitializeSRWLock((SRWLOCK *)mutex);
}

void kw_mutex_destroy(kw_mutex *mutex) {
    (void)mutex;
}

void kw_mutex_lock(kw_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void kw_mutex_unlock(kw_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

int64_t kw_now(void) {
    LARGE_INTEGER ticks, rate;
    (void)QueryPerformanceCounter(&ticks);
    (void)QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * NANOSECONDS +
           ticks.QuadPart % rate.QuadPart * NANOSECONDS / rate.QuadPart;
}

void kw_condition_init(kw_condition *condition) {
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void kw_condition_destroy(kw_condition *condition) {
    (void)condition;
}

void kw_condition_wake_all(kw_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

/* The system's timer is coarser than kw_now, so its word that time is up is checked. */
bool kw_condition_wait(kw_condition *condition, kw_mutex *mutex, int64_t deadline) {
    DWORD most = INFINITE;
    if (deadline != KW_NEVER)
        most = (DWORD)kw_clamp(kw_ceil_div(kw_max(deadline - kw_now(), 0), MILLISECOND), 0,
                               INFINITE - 1);
    return SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, most, 0) ||
           kw_now() < deadline;
}

static unsigned __stdcall enter(void *argument) {
    const kw_thread *thread = argument;
    kw_float_modes_reset();
    thread->run(thread->argument);
    return 0;
}

bool kw_thread_start(kw_thread *thread, void (*run)(void *argument), void *argument) {
    thread->run = run;
    thread->argument = argument;
    thread->handle = (HANDLE)_beginthreadex(NULL, STACK_BYTES, enter, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle != NULL;
}

void kw_thread_join(kw_thread *thread) {
    (void)WaitForSingleObject(thread->handle, INFINITE);
    (void)CloseHandle(thread->handle);
}

void kw_thread_yield(void) {
    (void)SwitchToThread();
}

uint64_t kw_thread_id(void) {
    return GetCurrentThreadId();
}
