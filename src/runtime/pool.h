/* A context's threads for parallel loops. They start with the first loop that needs them. */
#ifndef KW_RUNTIME_POOL_H
#define KW_RUNTIME_POOL_H

#include "base/memory.h"

typedef struct kw_pool kw_pool;

/* `worker` is below both the pool's size and the loop's count, and no two calls that run at once
 * share it: it can index scratch memory. */
typedef void kw_loop_body(void *argument, int64_t item, int32_t worker);

/* `size` counts the calling thread. NULL on failure. */
kw_pool *kw_pool_create(kw_memory *memory, int32_t size, kw_error *error);

/* Accepts NULL. */
void kw_pool_destroy(kw_pool *pool);

int32_t kw_pool_size(const kw_pool *pool);

/* Calls `body` for each item in [0, count) and returns when all are done. One loop runs at a time.
 * If the system refuses threads, fewer do the work. */
void kw_pool_run(kw_pool *pool, int64_t count, kw_loop_body *body, void *argument);

/* The same on at most `workers` threads, for a loop that has scratch for no more. */
void kw_pool_run_on(kw_pool *pool, int64_t workers, int64_t count, kw_loop_body *body,
                    void *argument);

/* In the child of a fork, where the threads are gone. */
void kw_pool_restart(kw_pool *pool);

#endif
