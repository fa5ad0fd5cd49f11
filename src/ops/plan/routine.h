/* A schedule with its working memory. It serves one problem for as long as the arrays keep their
 * types, shapes and strides, and allocates only in its first run. */
#ifndef KW_OPS_PLAN_ROUTINE_H
#define KW_OPS_PLAN_ROUTINE_H

#include "ops/plan/schedule.h"

typedef struct kw_routine kw_routine;

/* KW_UNSUPPORTED if the device has no tables for such problems. */
kw_status kw_routine_check_device(const kw_device *device, bool pairwise, kw_error *error);

/* From any thread. Keeps `*routine` if it fits, and else puts a new one in its place, or NULL on
 * failure. It must be NULL, or made for the same problem but for the inputs. */
kw_status kw_routine_prepare(kw_context *context, const kw_problem *problem,
                             const kw_view *const outputs[KW_OUTPUT_COUNT], kw_routine **routine,
                             kw_error *error);

/* In a task, with the inputs and outputs of the call that prepared it. Unless the problem is an
 * inner one, it starts the progress and sets the explanation. */
kw_status kw_routine_run(kw_routine *routine, const kw_input *inputs,
                         const kw_view *const outputs[KW_OUTPUT_COUNT], kw_error *error);

/* In a task: the working memory that its next run will take, less the device's own... */
int64_t kw_routine_bytes(const kw_routine *routine);

/* ...and giving back all that it has. */
void kw_routine_empty(kw_routine *self);

/* Whether a run that found no memory has left the inputs as they were. */
bool kw_routine_can_restart(const kw_routine *routine);

/* Whether a run is likely to take less time than waking a thread. */
bool kw_routine_is_quick(const kw_routine *routine);

static inline kw_resource *kw_routine_resource(kw_routine *routine) {
    return (kw_resource *)routine;
}

static inline void kw_routine_release(kw_routine *routine) {
    if (routine) kw_resource_release(kw_routine_resource(routine));
}

#endif
