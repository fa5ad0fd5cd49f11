/* What running work and its caller tell each other: how far it has come, and whether to stop. */
#ifndef KW_RUNTIME_PROGRESS_H
#define KW_RUNTIME_PROGRESS_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"

typedef struct kw_progress {
    _Atomic int64_t done, total;       /* in units of the operation's choosing */
    _Atomic int64_t running;           /* the running task's ticket */
    _Atomic int64_t cancelled_through; /* tasks up to this ticket must stop */
} kw_progress;

static inline void kw_progress_start(kw_progress *progress, int64_t total) {
    progress->done = 0;
    progress->total = total;
}

static inline void kw_progress_advance(kw_progress *progress, int64_t done) {
    atomic_fetch_add_explicit(&progress->done, done, memory_order_relaxed);
}

/* Long work asks several times a second, from any thread. */
static inline bool kw_progress_cancelled(kw_progress *progress) {
    return progress->running <= progress->cancelled_through;
}

/* Between these two, cancelling goes unheard: for a change that must be whole. */
static inline int64_t kw_progress_shield(kw_progress *progress) {
    return atomic_exchange(&progress->running, INT64_MAX);
}

static inline void kw_progress_unshield(kw_progress *progress, int64_t ticket) {
    progress->running = ticket;
}

static inline kw_status kw_progress_check(kw_progress *progress, kw_error *error) {
    if (kw_progress_cancelled(progress)) return kw_fail(error, KW_CANCELLED, "work was cancelled");
    return KW_OK;
}

#endif
