/* Threads, locks and conditions, over the system's own. */
#ifndef KW_BASE_THREAD_H
#define KW_BASE_THREAD_H

#include <stdbool.h>
#include <stdint.h>

#if defined(_WIN32) /* spelled without <windows.h>, whose macros take many plain names */
typedef struct kw_mutex {
    void *state;
} kw_mutex;
typedef struct kw_condition {
    void *state;
} kw_condition;
typedef void *kw_thread_handle;
#else
#include <pthread.h>

typedef pthread_mutex_t kw_mutex;
typedef pthread_cond_t kw_condition;
typedef pthread_t kw_thread_handle;
#endif

void kw_mutex_init(kw_mutex *mutex);
void kw_mutex_destroy(kw_mutex *mutex);
void kw_mutex_lock(kw_mutex *mutex);
void kw_mutex_unlock(kw_mutex *mutex);

/* Nanoseconds on a clock that never goes back. */
int64_t kw_now(void);
#define KW_NEVER INT64_MAX

void kw_condition_init(kw_condition *condition);
void kw_condition_destroy(kw_condition *condition);
void kw_condition_wake_all(kw_condition *condition);

/* May return early. False once kw_now has passed `deadline`. */
bool kw_condition_wait(kw_condition *condition, kw_mutex *mutex, int64_t deadline);

/* Stays at one address from start to join. */
typedef struct kw_thread {
    kw_thread_handle handle;
    void (*run)(void *argument);
    void *argument;
} kw_thread;

/* The thread takes no signals, and has the default floating-point environment. False if the system
 * refuses. */
bool kw_thread_start(kw_thread *thread, void (*run)(void *argument), void *argument);
void kw_thread_join(kw_thread *thread);
void kw_thread_yield(void);

/* Nonzero, and different for each live thread. */
uint64_t kw_thread_id(void);

#endif
