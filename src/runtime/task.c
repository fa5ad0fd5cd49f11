#include "runtime/task.h"

#include "base/float_modes.h"

void *kw_task_create(kw_memory *memory, int64_t size, kw_task_body *body, int64_t most_uses,
                     kw_error *error) {
    const int64_t bytes = kw_size_sum(size, kw_size_product(most_uses, sizeof(kw_use)));
    kw_task *task = kw_allocate_zeroed(memory, bytes, error);
    if (!task) return NULL;
    task->body = body;
    task->uses = (kw_use *)((char *)task + size);
    return task;
}

void kw_task_use(kw_task *task, kw_resource *resource, kw_access access) {
    kw_resource_retain(resource);
    task->uses[task->use_count++] = (kw_use){resource, access};
}

static kw_status run(kw_task *task, kw_device *device) {
    kw_error *error = &task->outcome.error;
    task->outcome.origin = task->ticket;
    if (!task->body) {
        const bool waits = device->table->synchronize && !task->skips_device;
        return waits ? device->table->synchronize(device, error) : KW_OK;
    }

    for (int64_t i = 0; i < task->use_count; i++) {
        const kw_failure *carried = &task->uses[i].resource->failure;
        if (task->uses[i].access != KW_OVERWRITES && carried->error.status) {
            task->outcome = *carried;
            return carried->error.status;
        }
    }
    device->host.progress->running = task->ticket;
    const kw_status status = kw_progress_check(device->host.progress, error);
    return status ? status : task->body(task, device, error);
}

void kw_task_execute(kw_task *task, kw_device *device) {
    kw_float_modes modes;
    kw_float_modes_enter(&modes);
    task->outcome.error.status = run(task, device);
    for (int64_t i = 0; i < task->use_count; i++) {
        kw_resource *resource = task->uses[i].resource;
        const kw_access access = task->uses[i].access;
        const bool writes =
            access == KW_OVERWRITES || (access == KW_UPDATES && task->has_begun_updates);
        if (writes && (task->outcome.error.status || resource->failure.error.status))
            resource->failure = task->outcome;
        if (access != KW_READS) resource->delivered = task->ticket;
        kw_resource_release(resource);
    }
    kw_float_modes_leave(&modes);
}
