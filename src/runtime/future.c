#include "runtime/context.h"

struct kw_future {
    kw_task mark; /* first, so that freeing the mark frees the future */
    kw_context *context;
};

static kw_status create(kw_context *context, kw_future **created, kw_error *error) {
    if (!created) return kw_fail(error, KW_INVALID, "the place for the future is NULL");
    kw_future *future = kw_task_create(&context->memory, sizeof *future, NULL, 0, error);
    if (!future) return KW_NO_MEMORY;
    future->context = kw_context_retain(context);
    kw_queue_mark(&context->queue, &future->mark);
    *created = future;
    return KW_OK;
}

kw_status kw_future_create(kw_context *context, kw_future **future) {
    if (future) *future = NULL;
    if (!context) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = create(context, future, &error);
    return kw_context_report(context, status, &error);
}

kw_status kw_future_wait(kw_future *future, int64_t milliseconds) {
    if (!future) return KW_INVALID;
    const int64_t deadline =
        milliseconds < 0 ? KW_NEVER : kw_size_sum(kw_now(), kw_size_product(milliseconds, 1000000));
    kw_error error;
    kw_status status = kw_context_enter(future->context, &error);
    if (!status) status = kw_queue_wait(&future->context->queue, &future->mark, deadline, &error);
    return kw_context_report(future->context, status, &error);
}

void kw_future_destroy(kw_future *future) {
    if (!future) return;
    kw_context *context = future->context;
    kw_error error;
    (void)kw_context_enter(context, &error); /* renews the queue, whatever became of the device */
    kw_queue_forget(&context->queue, &future->mark);
    kw_context_destroy(context);
}
