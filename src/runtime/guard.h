/* The lock of a handle that calls change outside the queue, such as a plan. A fork may catch any
 * thread inside it, and the child still never hangs on it or reads half a change. */
#ifndef KW_RUNTIME_GUARD_H
#define KW_RUNTIME_GUARD_H

#include "runtime/context.h"

typedef struct kw_guard {
    kw_mutex mutex;
    kw_context *context;
    kw_resource *owner;
    _Atomic int64_t forks; /* the context's, when the mutex was made */
    _Atomic bool is_changing;
} kw_guard;

void kw_guard_init(kw_guard *guard, kw_context *context, kw_resource *owner);
void kw_guard_destroy(kw_guard *guard);

/* After kw_context_enter. `access` is KW_UPDATES for a change that a child must not see half made;
 * if one was, this fails, and takes no lock. A child never frees an owner that was locked. */
kw_status kw_guard_lock(kw_guard *guard, kw_access access, kw_error *error);
void kw_guard_unlock(kw_guard *guard);

#endif
