#include "runtime/guard.h"

void kw_guard_init(kw_guard *guard, kw_context *context, kw_resource *owner) {
    *guard = (kw_guard){.context = context, .owner = owner, .forks = context->forks};
    kw_mutex_init(&guard->mutex);
}

void kw_guard_destroy(kw_guard *guard) {
    kw_mutex_destroy(&guard->mutex);
}

static void renew(kw_guard *guard) {
    kw_context *context = guard->context;
    kw_mutex_lock(&context->mutex);
    if (guard->forks != context->forks) {
        kw_mutex_init(&guard->mutex);
        guard->forks = context->forks;
    }
    kw_mutex_unlock(&context->mutex);
}

kw_status kw_guard_lock(kw_guard *guard, kw_access access, kw_error *error) {
    if (guard->forks != guard->context->forks) renew(guard);
    kw_mutex_lock(&guard->mutex);
    if (guard->is_changing) {
        kw_mutex_unlock(&guard->mutex);
        return kw_fail(error, KW_CANCELLED,
                       "another thread was changing the arguments when the process forked");
    }
    kw_resource_retain(guard->owner);
    if (access != KW_READS) guard->is_changing = true;
    return KW_OK;
}

void kw_guard_unlock(kw_guard *guard) {
    atomic_store_explicit(&guard->is_changing, false, memory_order_release);
    guard->owner->references--; /* never the last: the caller has a handle */
    kw_mutex_unlock(&guard->mutex);
}
