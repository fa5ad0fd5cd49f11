#include "runtime/context.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_modes.h"
#include "base/pages.h"
#include "base/system.h"
#include "runtime/options.h"
#include "runtime/pool.h"

static const kw_context_options default_options = {
    .size = sizeof default_options, .memory_limit = INT64_MAX, .expected_work = INT64_MAX};

int32_t kw_version(void) {
    return KW_VERSION_MAJOR * 10000 + KW_VERSION_MINOR * 100 + KW_VERSION_PATCH;
}

void kw_context_options_init(kw_context_options *options, int64_t size) {
    kw_options_init(options, size, &default_options);
}

static kw_status read_options(kw_context_options *options, const kw_context_options *given,
                              kw_error *error) {
    *options = default_options;
    if (kw_options_read(options, given, "kw_context_options", error)) return KW_INVALID;
    if (options->threads < 0 || options->threads > KW_MOST_THREADS)
        return kw_fail(error, KW_INVALID, "threads is %d, but must be 1 to %d, or 0 for all",
                       options->threads, KW_MOST_THREADS);
    if (options->memory_limit < 0)
        return kw_fail(error, KW_INVALID, "memory_limit is %" PRId64 ", but cannot be negative",
                       options->memory_limit);
    if (options->threads == 0)
        options->threads = (int32_t)kw_min(kw_usable_cpus(), KW_MOST_THREADS);
    return KW_OK;
}

static kw_status create(const char *device, const kw_context_options *given, kw_context **created,
                        kw_error *error) {
    if (!created) return kw_fail(error, KW_INVALID, "the place for the context is NULL");
    *created = NULL;
    kw_context_options options;
    kw_status status = read_options(&options, given, error);
    if (status) return status;

    kw_context *context = calloc(1, sizeof *context);
    if (!context) return kw_fail(error, KW_NO_MEMORY, "out of memory for a context");
    context->memory.limit = options.memory_limit;
    context->pool = kw_pool_create(&context->memory, options.threads, error);
    const kw_host host = {&context->memory, context->pool, &context->progress};
    status = context->pool ? kw_device_open(device, &options, &host, &context->device, error)
                           : KW_NO_MEMORY;
    if (status) {
        kw_pool_destroy(context->pool);
        free(context);
        return status;
    }
    context->process = kw_wiped_page_create();
    if (!context->process) context->process = &context->unwiped;
    *context->process = kw_process_id();
    kw_queue_init(&context->queue, context->device, options.adopt_stream != 0);
    kw_mutex_init(&context->mutex);
    *created = kw_context_retain(context);
    return KW_OK;
}

kw_status kw_context_create(const char *device, const kw_context_options *options,
                            kw_context **context, char *message, int64_t message_size) {
    kw_error error;
    kw_float_modes modes;
    kw_float_modes_enter(&modes);
    const kw_status status = create(device, options, context, &error);
    kw_float_modes_leave(&modes);
    kw_text_copy(message, message_size, status ? error.message : "");
    return status;
}

static bool has_wiped_page(const kw_context *context) {
    return context->process != &context->unwiped;
}

static void renew(kw_context *context) {
    kw_device *device = context->device;
    context->forks++;
    context->inherited_gpu = kw_device_has_own_memory(device);
    if (context->queue.running) { /* what only tasks touch may be half changed */
        context->kernels = NULL;
        context->explainer = NULL;
        if (device->table->abandon) device->table->abandon(device);
    }
    kw_pool_restart(context->pool);
    kw_queue_restart(&context->queue);
    kw_mutex_init(&context->mutex);
}

/* Looking for a fork in each call needs no handler, and so no global list of contexts. */
static void survive_fork(kw_context *context) {
    if (has_wiped_page(context) && *context->process > 0) return;
    const int64_t process = kw_process_id();
    for (int64_t owner; (owner = *context->process) != process;) {
        if (owner != -process &&
            atomic_compare_exchange_strong(context->process, &owner, -process)) {
            renew(context);
            *context->process = process;
        } else {
            kw_thread_yield();
        }
    }
}

kw_status kw_context_enter(kw_context *context, kw_error *error) {
    survive_fork(context);
    if (!context->inherited_gpu) return KW_OK;
    return kw_fail(error, KW_DEVICE_FAILED,
                   "%s was opened before a fork, and a child process cannot use it",
                   context->device->name);
}

void kw_context_destroy(kw_context *context) {
    if (!context || --context->handles > 0) return;
    (void)kw_context_wait(context); /* nobody is left to hear of a failure */
    kw_queue_destroy(&context->queue);
    kw_context_set_explainer(context, NULL);
    if (context->kernels && !context->inherited_gpu) kw_resource_release(context->kernels);
    if (!context->inherited_gpu) context->device->table->close(context->device);
    if (context->peers) context->peers->close(context->peers);
    kw_pool_destroy(context->pool);
    kw_mutex_destroy(&context->mutex);
    if (has_wiped_page(context)) kw_wiped_page_destroy((void *)context->process);
    free(context);
}

void kw_context_drop(kw_context *context, kw_resource *resource) {
    survive_fork(context);
    if (!context->inherited_gpu) kw_resource_release(resource);
    kw_context_destroy(context);
}

/* This thread's message, or else the oldest. */
static kw_message *find_message(kw_context *context) {
    kw_message *oldest = context->messages;
    for (int i = 0; i < KW_REMEMBERED_THREADS; i++) {
        if (context->messages[i].thread == kw_thread_id()) return &context->messages[i];
        if (context->messages[i].age < oldest->age) oldest = &context->messages[i];
    }
    return oldest;
}

kw_status kw_context_report(kw_context *context, kw_status status, const kw_error *error) {
    if (status == KW_OK || status == KW_PENDING) return status;
    kw_mutex_lock(&context->mutex);
    kw_message *message = find_message(context);
    message->thread = kw_thread_id();
    message->age = ++context->failures;
    kw_text_copy(message->text, sizeof message->text, error->message);
    kw_mutex_unlock(&context->mutex);
    return status;
}

kw_status kw_context_conclude(kw_context *context, kw_status status, kw_error *error) {
    if (context->peers) {
        kw_task mark = {0};
        if (!status) status = kw_queue_run(&context->queue, &mark, error);
        if (kw_context_peers(context)) status = kw_peers_conclude(context->peers, status, error);
    }
    return kw_context_report(context, status, error);
}

void kw_context_message(kw_context *context, char *message, int64_t message_size) {
    if (!context) {
        kw_text_copy(message, message_size, "the context is NULL");
        return;
    }
    survive_fork(context);
    kw_mutex_lock(&context->mutex);
    const kw_message *found = find_message(context);
    kw_text_copy(message, message_size, found->thread == kw_thread_id() ? found->text : "");
    kw_mutex_unlock(&context->mutex);
}

void kw_context_device(kw_context *context, char *name, int64_t name_size, char *description,
                       int64_t description_size) {
    kw_text_copy(name, name_size, context ? context->device->name : "");
    kw_text_copy(description, description_size, context ? context->device->description : "");
}

uint64_t kw_context_stream(kw_context *context) {
    return context ? context->device->stream : 0;
}

static kw_status run_mark(kw_context *context, bool skips_device) {
    kw_error error;
    kw_task mark = {.skips_device = skips_device};
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = kw_queue_run(&context->queue, &mark, &error);
    return kw_context_report(context, status, &error);
}

kw_status kw_context_wait(kw_context *context) {
    return context ? run_mark(context, false) : KW_INVALID;
}

kw_status kw_context_flush(kw_context *context) {
    return context ? run_mark(context, context->queue.eager) : KW_INVALID;
}

void kw_context_cancel(kw_context *context) {
    if (context) context->progress.cancelled_through = context->queue.issued;
}

double kw_context_progress(kw_context *context) {
    if (!context) return 0;
    const int64_t total = context->progress.total;
    const int64_t done = context->progress.done;
    if (done >= total) return 1;
    kw_float_modes modes;
    kw_float_modes_enter(&modes);
    const volatile double fraction = (double)done / (double)total;
    kw_float_modes_leave(&modes);
    return fraction;
}

void kw_context_memory(kw_context *context, int64_t *used, int64_t *peak) {
    const int64_t now = context ? context->memory.used : 0;
    if (used) *used = now;
    if (peak) *peak = context ? kw_max(now, atomic_exchange(&context->memory.peak, now)) : 0;
}

void kw_context_set_explainer(kw_context *context, kw_explainer *explainer) {
    kw_explainer *earlier = context->explainer;
    if (explainer) kw_resource_retain(&explainer->resource);
    context->explainer = explainer;
    if (earlier) kw_resource_release(&earlier->resource);
}

void kw_context_set_facts(kw_context *context, const kw_facts *facts) {
    kw_context_set_explainer(context, NULL);
    context->facts = *facts;
}

void kw_context_set_explanation(kw_context *context, const char *format, ...) {
    kw_context_set_facts(context, &(kw_facts){0});
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context->explanation, sizeof context->explanation, format, arguments);
    va_end(arguments);
}

typedef struct explain_task {
    kw_task task;
    kw_context *context;
    char *text;
    int64_t text_size, needed;
} explain_task;

static kw_status copy_explanation(kw_task *task, kw_device *device, kw_error *error) {
    (void)error;
    explain_task *self = (explain_task *)task;
    const kw_facts *facts = &self->context->facts;
    if (facts->explain) facts->explain(facts, device, self->context->explanation);
    kw_explainer *explainer = self->context->explainer;
    kw_text written = {0};
    if (explainer) explainer->explain(explainer, &written);
    const char *text = written.data ? written.data : self->context->explanation;
    kw_text_copy(self->text, self->text_size, text);
    self->needed = (int64_t)strlen(text) + 1;
    kw_text_free(&written);
    return KW_OK;
}

int64_t kw_context_explain(kw_context *context, char *text, int64_t text_size) {
    kw_error error;
    explain_task explain = {{.body = copy_explanation}, context, text, text_size, 1};
    kw_text_copy(text, text_size, "");
    if (context && !kw_context_enter(context, &error))
        (void)kw_queue_run(&context->queue, &explain.task, &error);
    return explain.needed;
}
