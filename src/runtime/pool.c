#include "runtime/pool.h"

#include "base/sizes.h"
#include "base/thread.h"

/* Sleeping and waking cost about this long, so a shorter wait is better spent polling. */
enum { POLL_NANOSECONDS = 50000 };

typedef struct loop {
    kw_loop_body *body;
    void *argument;
    int64_t count, workers;
    _Atomic int64_t next;
    int32_t joined; /* worker numbers given out */
} loop;

struct kw_pool {
    kw_mutex mutex; /* guards all but the loop's items; the atomics may be polled without it */
    kw_condition posted, drained;
    loop *open;           /* the loop that threads may still join */
    _Atomic int64_t news; /* counts loops posted, and the order to stop */
    _Atomic int64_t busy; /* threads inside the loop, the caller aside */
    bool stopping;
    int32_t size, started;
    kw_thread threads[];
};

static void take_items(loop *work, int32_t worker) {
    for (int64_t item = work->next++; item < work->count; item = work->next++)
        work->body(work->argument, item, worker);
}

/* Holds the mutex on entry and on return. */
static void await_change(kw_pool *pool, _Atomic int64_t *value, int64_t old, kw_condition *signal) {
    kw_mutex_unlock(&pool->mutex);
    for (const int64_t until = kw_now() + POLL_NANOSECONDS; *value == old && kw_now() < until;)
        kw_thread_yield();
    kw_mutex_lock(&pool->mutex);
    while (*value == old)
        kw_condition_wait(signal, &pool->mutex, KW_NEVER);
}

static void serve(void *argument) {
    kw_pool *pool = argument;
    kw_mutex_lock(&pool->mutex);
    while (!pool->stopping) {
        const int64_t seen = pool->news;
        loop *work = pool->open;
        if (work && work->joined < work->workers) {
            const int32_t worker = work->joined++;
            pool->busy++;
            kw_mutex_unlock(&pool->mutex);
            take_items(work, worker);
            kw_mutex_lock(&pool->mutex);
            pool->busy--;
            kw_condition_wake_all(&pool->drained);
        }
        await_change(pool, &pool->news, seen, &pool->posted);
    }
    kw_mutex_unlock(&pool->mutex);
}

void kw_pool_run(kw_pool *pool, int64_t count, kw_loop_body *body, void *argument) {
    kw_pool_run_on(pool, pool->size, count, body, argument);
}

void kw_pool_run_on(kw_pool *pool, int64_t workers, int64_t count, kw_loop_body *body,
                    void *argument) {
    workers = kw_min(kw_min(workers, count), pool->size);
    loop work = {body, argument, count, workers, .joined = 1};
    const int64_t helpers = workers - 1;
    if (helpers <= 0) {
        take_items(&work, 0);
        return;
    }
    kw_mutex_lock(&pool->mutex);
    while (pool->started < helpers && kw_thread_start(&pool->threads[pool->started], serve, pool))
        pool->started++;
    pool->open = &work;
    pool->news++;
    kw_condition_wake_all(&pool->posted);
    kw_mutex_unlock(&pool->mutex);

    take_items(&work, 0);

    kw_mutex_lock(&pool->mutex);
    pool->open = NULL;
    while (pool->busy > 0)
        await_change(pool, &pool->busy, pool->busy, &pool->drained);
    kw_mutex_unlock(&pool->mutex);
}

void kw_pool_restart(kw_pool *pool) {
    *pool = (kw_pool){.size = pool->size};
    kw_mutex_init(&pool->mutex);
    kw_condition_init(&pool->posted);
    kw_condition_init(&pool->drained);
}

kw_pool *kw_pool_create(kw_memory *memory, int32_t size, kw_error *error) {
    kw_pool *pool = kw_allocate(memory, KW_SIZE_OF(kw_pool) + size * KW_SIZE_OF(kw_thread), error);
    if (!pool) return NULL;
    pool->size = size;
    kw_pool_restart(pool);
    return pool;
}

void kw_pool_destroy(kw_pool *pool) {
    if (!pool) return;
    kw_mutex_lock(&pool->mutex);
    pool->stopping = true;
    pool->news++;
    kw_condition_wake_all(&pool->posted);
    kw_mutex_unlock(&pool->mutex);
    for (int32_t i = 0; i < pool->started; i++)
        kw_thread_join(&pool->threads[i]);
    kw_condition_destroy(&pool->drained);
    kw_condition_destroy(&pool->posted);
    kw_mutex_destroy(&pool->mutex);
    kw_free(pool);
}

int32_t kw_pool_size(const kw_pool *pool) {
    return pool->size;
}
