/* A context, as the public calls see it. Each follows one pattern:
 *
 *     if (!handle) return KW_INVALID;
 *     kw_error error;
 *     kw_status status = kw_context_enter(context, &error);
 *     if (!status) status = check_and_queue(..., &error);
 *     return kw_context_report(context, status, &error); */
#ifndef KW_RUNTIME_CONTEXT_H
#define KW_RUNTIME_CONTEXT_H

#include "base/text.h"
#include "runtime/peers.h"
#include "runtime/queue.h"

enum { KW_REMEMBERED_THREADS = 64 };

typedef struct kw_message {
    uint64_t thread;
    int64_t age; /* the count of failures reported when it was written */
    char text[KW_MESSAGE_SIZE];
} kw_message;

/* The head of something that can say how it ran, when that is asked. */
typedef struct kw_explainer {
    kw_resource resource;
    void (*explain)(struct kw_explainer *self, kw_text *text);
} kw_explainer;

/* What a quick operation notes of how it ran. To print that would take as long as its work, so it
 * is put into words only when that is asked. */
typedef struct kw_facts {
    void (*explain)(const struct kw_facts *facts, const kw_device *device,
                    char text[KW_MESSAGE_SIZE]);
    const char *word; /* a literal */
    int64_t numbers[5];
} kw_facts;

struct kw_context {
    _Atomic int64_t handles; /* the caller's: this one, arrays, futures, indexes */
    /* Whose threads and locks these are; negated while a child renews them. It lies on a page that
     * a fork wipes, or failing that in `unwiped`. */
    _Atomic int64_t *process, unwiped;
    int64_t forks;      /* that it has been renewed after */
    bool inherited_gpu; /* the device belongs to a parent process, and is never called */
    kw_memory memory;
    kw_progress progress;
    kw_pool *pool;
    kw_device *device;
    kw_queue queue;
    kw_peers *peers; /* NULL, unless libkernweld_mpi made the context; closed with it */

    kw_mutex mutex; /* guards the messages, and the renewal of each kw_guard */
    int64_t failures;
    kw_message messages[KW_REMEMBERED_THREADS];

    /* Only tasks touch the rest. */
    char explanation[KW_MESSAGE_SIZE];
    kw_facts facts;          /* if they have a function, it writes the explanation */
    kw_explainer *explainer; /* retained, and then it stands for the explanation; or NULL */
    kw_resource *kernels;    /* the cache of ops/plan, or NULL */
};

/* Renews the context after a fork. Fails if its device did not survive one. */
kw_status kw_context_enter(kw_context *context, kw_error *error);

/* Keeps a failure's message for kw_context_message, and returns `status`. */
kw_status kw_context_report(kw_context *context, kw_status status, const kw_error *error);

/* The other ranks that take part in its work; NULL if there are none. */
static inline kw_peers *kw_context_peers(const kw_context *context) {
    return context->peers && context->peers->count > 1 ? context->peers : NULL;
}

/* kw_context_report for a call that ranks make together. If there are any, it waits for the work,
 * and returns the same on all. */
kw_status kw_context_conclude(kw_context *context, kw_status status, kw_error *error);

/* Each handle holds its context: it retains it when made, and ends with kw_context_destroy. Tasks
 * do not, so the queue's thread never has to join itself. */
static inline kw_context *kw_context_retain(kw_context *context) {
    context->handles++;
    return context;
}

/* Ends a handle that holds a resource. */
void kw_context_drop(kw_context *context, kw_resource *resource);

/* Lets a task say how it ran; see kw_context_explain. */
void kw_context_set_explanation(kw_context *context, const char *format, ...) KW_PRINTF(2, 3);
void kw_context_set_facts(kw_context *context, const kw_facts *facts);
void kw_context_set_explainer(kw_context *context, kw_explainer *explainer);

#endif
