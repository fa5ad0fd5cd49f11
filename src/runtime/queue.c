#include "runtime/queue.h"

enum { POLL_NANOSECONDS = 2000000 };

/* Static functions here hold the mutex on entry and on return, except `serve`. */

static void fail_by_fork(const kw_queue *queue, kw_failure *failure) {
    failure->origin = queue->forked_at;
    kw_error_format(&failure->error, KW_CANCELLED, "work was unfinished when the process forked");
}

static bool can_run(const kw_queue *queue) {
    return queue->first && !queue->running;
}

static void keep_unreported(kw_queue *queue, kw_task *task) {
    task->next = NULL;
    *queue->unreported_end = task;
    queue->unreported_end = &task->next;
}

/* Drops the failures up to a ticket, and those that began at `origin`. */
static void drop_unreported(kw_queue *queue, int64_t through, int64_t origin) {
    kw_task *task = queue->unreported;
    queue->unreported = NULL;
    queue->unreported_end = &queue->unreported;
    for (kw_task *next; task; task = next) {
        next = task->next;
        if (task->ticket > through && task->outcome.origin != origin)
            keep_unreported(queue, task);
        else if (task != &queue->abandoned)
            kw_free(task);
    }
}

static void run_first(kw_queue *queue) {
    kw_task *task = queue->first;
    queue->first = task->next;
    queue->running = true;
    kw_mutex_unlock(&queue->mutex);
    kw_task_execute(task, queue->device);
    kw_mutex_lock(&queue->mutex);
    queue->running = false;
    queue->finished = task->ticket;

    const bool echoes = !task->body && queue->unreported;
    if (echoes) task->outcome = queue->unreported->outcome;
    task->done = true;
    if (!task->watched && task->outcome.error.status && !echoes)
        keep_unreported(queue, task);
    else if (!task->watched)
        kw_free(task);
    kw_condition_wake_all(&queue->task_done);
}

static void serve(void *argument) {
    kw_queue *queue = argument;
    kw_mutex_lock(&queue->mutex);
    while (!queue->stopping) {
        if (can_run(queue))
            run_first(queue);
        else
            kw_condition_wait(&queue->work_waits, &queue->mutex, KW_NEVER);
    }
    kw_mutex_unlock(&queue->mutex);
}

/* Leaves the waiting tasks to the queue's thread, or runs them if there can be none. */
static void hand_over(kw_queue *queue) {
    if (!can_run(queue)) return; /* whoever is running a task hands over the rest */
    if (!queue->has_thread) queue->has_thread = kw_thread_start(&queue->thread, serve, queue);
    kw_condition_wake_all(&queue->work_waits);
    while (!queue->has_thread && can_run(queue))
        run_first(queue);
}

static void run_through(kw_queue *queue, int64_t ticket) {
    while (queue->finished < ticket) {
        if (can_run(queue))
            run_first(queue);
        else
            kw_condition_wait(&queue->task_done, &queue->mutex, KW_NEVER);
    }
    hand_over(queue);
}

static int64_t append(kw_queue *queue, kw_task *task, bool watched) {
    task->watched = watched;
    task->ticket = ++queue->issued;
    for (int64_t i = 0; i < task->use_count; i++) {
        kw_resource *resource = task->uses[i].resource;
        if (resource->promised <= queue->forked_at && resource->delivered < resource->promised) {
            fail_by_fork(queue, &resource->failure);
            resource->delivered = resource->promised;
        }
        if (task->uses[i].access != KW_READS) resource->promised = task->ticket;
    }
    *(queue->first ? &queue->last->next : &queue->first) = task;
    queue->last = task;
    return task->ticket;
}

/* A mark answers for all the work before it, and any other task for its own failure. */
static kw_status report(kw_queue *queue, const kw_task *task, kw_error *error) {
    if (!task->outcome.error.status) return KW_OK;
    if (task->body)
        drop_unreported(queue, 0, task->outcome.origin);
    else
        drop_unreported(queue, task->ticket, 0);
    *error = task->outcome.error;
    return error->status;
}

void kw_queue_submit(kw_queue *queue, kw_task *task) {
    kw_mutex_lock(&queue->mutex);
    const int64_t ticket = append(queue, task, false);
    run_through(queue, queue->eager ? ticket : 0);
    kw_mutex_unlock(&queue->mutex);
}

kw_task *kw_queue_submit_quick(kw_queue *queue, kw_task *task) {
    kw_mutex_lock(&queue->mutex);
    const bool idle = queue->finished == queue->issued;
    const int64_t ticket = append(queue, task, idle);
    if (idle) run_first(queue);
    const bool given_back = idle && !task->outcome.error.status;
    if (idle && !given_back) keep_unreported(queue, task);
    run_through(queue, queue->eager ? ticket : 0);
    kw_mutex_unlock(&queue->mutex);
    return given_back ? task : NULL;
}

kw_status kw_queue_run(kw_queue *queue, kw_task *task, kw_error *error) {
    kw_mutex_lock(&queue->mutex);
    run_through(queue, append(queue, task, true));
    const kw_status status = report(queue, task, error);
    kw_mutex_unlock(&queue->mutex);
    return status;
}

void kw_queue_mark(kw_queue *queue, kw_task *mark) {
    kw_mutex_lock(&queue->mutex);
    const bool idle = queue->finished == queue->issued && !queue->device->table->synchronize;
    const int64_t ticket = append(queue, mark, true);
    run_through(queue, idle ? ticket : 0);
    kw_mutex_unlock(&queue->mutex);
}

/* Waking from sleep would add a tenth to a GPU's short jobs, and no core is short of work then. */
static void poll(kw_queue *queue, const kw_task *mark, int64_t deadline) {
    const int64_t until = kw_min(deadline, kw_now() + POLL_NANOSECONDS);
    while (!mark->done && kw_now() < until) {
        kw_mutex_unlock(&queue->mutex);
        kw_thread_yield();
        kw_mutex_lock(&queue->mutex);
    }
}

kw_status kw_queue_wait(kw_queue *queue, kw_task *mark, int64_t deadline, kw_error *error) {
    kw_mutex_lock(&queue->mutex);
    if (!mark->done && mark->ticket <= queue->forked_at) {
        fail_by_fork(queue, &mark->outcome);
        mark->done = true;
    }
    if (deadline == KW_NEVER) run_through(queue, mark->ticket);
    if (queue->device->table->synchronize) poll(queue, mark, deadline);
    for (bool in_time = true; in_time && !mark->done;)
        in_time = kw_condition_wait(&queue->task_done, &queue->mutex, deadline);
    const kw_status status = mark->done ? report(queue, mark, error) : KW_PENDING;
    kw_mutex_unlock(&queue->mutex);
    return status;
}

void kw_queue_forget(kw_queue *queue, kw_task *mark) {
    kw_mutex_lock(&queue->mutex);
    mark->watched = false;
    if (mark->done || mark->ticket <= queue->forked_at) kw_free(mark);
    kw_mutex_unlock(&queue->mutex);
}

static void init_locks(kw_queue *queue) {
    kw_mutex_init(&queue->mutex);
    kw_condition_init(&queue->work_waits);
    kw_condition_init(&queue->task_done);
}

void kw_queue_init(kw_queue *queue, kw_device *device, bool eager) {
    *queue = (kw_queue){.device = device, .eager = eager, .unreported_end = &queue->unreported};
    init_locks(queue);
}

/* The fork may have caught another thread inside any task or link, so they are all left alone. */
void kw_queue_restart(kw_queue *queue) {
    init_locks(queue);
    queue->forked_at = queue->issued;
    kw_task abandoned = {.ticket = queue->issued};
    if (queue->finished < queue->issued)
        fail_by_fork(queue, &abandoned.outcome);
    else if (queue->unreported)
        abandoned.outcome = queue->unreported->outcome;
    queue->abandoned = abandoned;
    queue->unreported = NULL;
    queue->unreported_end = &queue->unreported;
    if (abandoned.outcome.error.status) keep_unreported(queue, &queue->abandoned);
    queue->finished = queue->issued;
    queue->first = NULL;
    queue->running = queue->has_thread = false;
}

void kw_queue_destroy(kw_queue *queue) {
    kw_mutex_lock(&queue->mutex);
    run_through(queue, queue->issued);
    drop_unreported(queue, queue->issued, 0);
    queue->stopping = true;
    kw_condition_wake_all(&queue->work_waits);
    kw_mutex_unlock(&queue->mutex);
    if (queue->has_thread) kw_thread_join(&queue->thread);
    kw_condition_destroy(&queue->task_done);
    kw_condition_destroy(&queue->work_waits);
    kw_mutex_destroy(&queue->mutex);
}
