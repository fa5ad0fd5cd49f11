/* Users' own kernels: a C function, called for each group over the thread pool. */
#include "devices/cpu/kernel.h"

#include <string.h>

#include "runtime/pool.h"

enum { GROUPS_A_THREAD = 8 }; /* when we choose them: enough to even out the load */

static kw_status build(kw_device *device, const kw_kernel_code *code, kw_shader **shader,
                       kw_error *error) {
    if (code->language != KW_C_FUNCTION) return kw_refuse_language(device->name, "C", error);
    kw_c_function function = NULL;
    if (code->size == sizeof function) memcpy(&function, code->bytes, sizeof function);
    if (!function)
        return kw_fail(error, KW_INVALID,
                       "code must be the %d bytes of a kw_c_function that is not NULL",
                       (int)sizeof function);
    if (!(*shader = kw_allocate(device->host.memory, sizeof function, error))) return KW_NO_MEMORY;
    memcpy(*shader, &function, sizeof function);
    return KW_OK;
}

static void discard(kw_device *device, kw_shader *shader) {
    (void)device;
    kw_free(shader);
}

typedef struct job {
    kw_c_function function;
    const kw_launch *launch;
    kw_progress *progress;
    int64_t sides[3], groups[3];
    void *arguments[KW_MAX_KERNEL_ARGUMENTS];
} job;

static void run_group(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const job *self = argument;
    if (kw_progress_cancelled(self->progress)) return;
    int64_t first[3], end[3];
    for (int axis = 0; axis < 3; item /= self->groups[axis++]) {
        const int64_t start = item % self->groups[axis] * self->sides[axis];
        first[axis] = self->launch->offset[axis] + start;
        end[axis] = first[axis] + kw_min(self->sides[axis], self->launch->threads[axis] - start);
    }
    self->function(self->arguments, first, end);
}

/* Returns the count of groups. Left to us, the last axes are cut first. */
static int64_t divide(job *self, int64_t wanted) {
    int64_t count = 1;
    for (int axis = 2; axis >= 0; axis--) {
        const int64_t threads = self->launch->threads[axis], given = self->launch->group[axis];
        self->sides[axis] = given ? given : kw_max(threads / kw_max(wanted, 1), 1);
        self->groups[axis] = kw_ceil_div(threads, self->sides[axis]);
        count = kw_size_product(count, self->groups[axis]);
        wanted /= kw_max(self->groups[axis], 1);
    }
    return count;
}

static kw_status launch(kw_device *device, kw_shader *shader, const kw_launch *given,
                        kw_error *error) {
    job self = {*(kw_c_function *)shader, given, .progress = device->host.progress};
    for (int32_t i = 0; i < given->argument_count; i++) {
        if (given->arguments[i].kind == KW_ARGUMENT_LOCAL)
            return kw_fail(error, KW_INVALID, "argument %d is local memory, which C lacks", i);
        self.arguments[i] = given->arguments[i].data;
    }
    const int64_t count = divide(&self, GROUPS_A_THREAD * kw_pool_size(device->host.pool));
    if (count > UINT32_MAX) return kw_fail(error, KW_LIMIT, "the launch has 2^32 groups or more");
    kw_pool_run(device->host.pool, count, run_group, &self);
    return kw_progress_check(self.progress, error);
}

const kw_kernel_table kw_cpu_kernel = {build, discard, launch, NULL};
