/* A unit of queued work, and the things that it reads and writes. */
#ifndef KW_RUNTIME_TASK_H
#define KW_RUNTIME_TASK_H

#include "runtime/device.h"

/* An error, and the ticket of the task where it began. */
typedef struct kw_failure {
    int64_t origin;
    kw_error error;
} kw_failure;

/* The head of anything that tasks use: it lives as long as they do, and carries the failure of the
 * task that should have written it. */
typedef struct kw_resource {
    _Atomic int64_t references;
    void (*destroy)(struct kw_resource *resource);
    int64_t promised, delivered; /* tickets of the last writer queued, and the last one finished */
    kw_failure failure;
} kw_resource;

static inline void kw_resource_retain(kw_resource *resource) {
    resource->references++;
}

static inline void kw_resource_release(kw_resource *resource) {
    if (--resource->references == 0) resource->destroy(resource);
}

typedef enum {
    KW_READS,
    KW_OVERWRITES, /* all of it, so an earlier failure no longer matters */
    KW_UPDATES     /* reads it, then changes it wholly or not at all */
} kw_access;

typedef struct kw_use {
    kw_resource *resource;
    kw_access access;
} kw_use;

typedef struct kw_task kw_task;
typedef kw_status kw_task_body(kw_task *task, kw_device *device, kw_error *error);

/* The head of each operation's own struct of arguments. */
struct kw_task {
    kw_task_body *body; /* NULL: a mark, which waits for the device */
    kw_use *uses;
    int64_t use_count;
    kw_failure outcome;
    bool skips_device;      /* of a mark: it waits only for the tasks before it */
    bool has_begun_updates; /* from then on, what it updates carries its failure too */
    /* The queue's own: */
    kw_task *next;
    int64_t ticket;
    bool done, watched;
};

/* A zeroed struct of `size` bytes that starts with a kw_task, with room for `most_uses`. NULL on
 * failure. Once it has a use, it must be queued. */
void *kw_task_create(kw_memory *memory, int64_t size, kw_task_body *body, int64_t most_uses,
                     kw_error *error);

/* Keeps `resource` alive until the task has run. */
void kw_task_use(kw_task *task, kw_resource *resource, kw_access access);

/* Runs the body, unless an input carries a failure or the task is cancelled; hands the outcome to
 * the outputs, and lets go of all resources. */
void kw_task_execute(kw_task *task, kw_device *device);

#endif
