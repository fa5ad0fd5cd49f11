/* Runs a context's tasks one at a time, in order. A thread that waits runs them itself, which saves
 * two wake-ups; the queue's own thread runs them while nobody waits. */
#ifndef KW_RUNTIME_QUEUE_H
#define KW_RUNTIME_QUEUE_H

#include "base/thread.h"
#include "runtime/task.h"

typedef struct kw_queue {
    kw_device *device;
    bool eager;     /* kw_queue_submit returns only once the task has run */
    kw_mutex mutex; /* guards what follows, and each task's `next`, `done` and `watched` */
    kw_condition work_waits, task_done;
    kw_task *first, *last;
    bool running, stopping, has_thread;
    kw_thread thread;
    _Atomic int64_t issued; /* tickets count from 1 */
    int64_t finished;
    int64_t forked_at; /* tasks up to this ticket belong to a parent process */
    /* Tasks whose failures no wait has returned yet, oldest first; and that list's last link. */
    kw_task *unreported, **unreported_end;
    kw_task abandoned; /* stands in that list for the failures of a parent process */
} kw_queue;

void kw_queue_init(kw_queue *queue, kw_device *device, bool eager);

/* Finishes all work first. */
void kw_queue_destroy(kw_queue *queue);

/* In the child of a fork: unfinished tasks fail, and so does all that depends on them. */
void kw_queue_restart(kw_queue *queue);

/* Queues a task and takes it over. */
void kw_queue_submit(kw_queue *queue, kw_task *task);

/* The same for a task that takes less time than waking a thread: an idle queue runs it at once. If
 * it then succeeds, it is given back for another use. Otherwise this returns NULL. */
kw_task *kw_queue_submit_quick(kw_queue *queue, kw_task *task);

/* Queues a task and waits for its outcome. The caller keeps it, so it may be on the stack. */
kw_status kw_queue_run(kw_queue *queue, kw_task *task, kw_error *error);

/* Queues a mark that the caller keeps until kw_queue_forget. Its outcome is the first failure
 * before it that no wait has returned by then. */
void kw_queue_mark(kw_queue *queue, kw_task *mark);

/* The mark's outcome, or KW_PENDING once kw_now has passed `deadline`. */
kw_status kw_queue_wait(kw_queue *queue, kw_task *mark, int64_t deadline, kw_error *error);

/* Frees the mark, now or when it has run. */
void kw_queue_forget(kw_queue *queue, kw_task *mark);

#endif
