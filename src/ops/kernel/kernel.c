/* Builds a kernel, and keeps its arguments. */
#include "ops/kernel/kernel.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/options.h"

enum { LONGEST_VALUE = 4096 };

static const kw_kernel_options default_options = {.size = sizeof default_options};

void kw_kernel_options_init(kw_kernel_options *options, int64_t size) {
    kw_options_init(options, size, &default_options);
}

static void release_binding(const kw_binding *binding) {
    if (binding->array) kw_resource_release(kw_array_resource(binding->array));
    kw_free(binding->argument.data);
}

static void destroy(kw_resource *resource) {
    kw_kernel *kernel = (kw_kernel *)resource;
    kw_device *device = kernel->context->device;
    for (int32_t i = 0; i < kernel->count; i++)
        release_binding(&kernel->bindings[i]);
    if (kernel->shader) device->table->kernel->discard(device, kernel->shader);
    kw_guard_destroy(&kernel->guard);
    kw_free(kernel);
}

typedef struct build_task {
    kw_task task;
    const kw_kernel_code *code;
    kw_shader **shader;
} build_task;

static kw_status build(kw_task *task, kw_device *device, kw_error *error) {
    const build_task *self = (build_task *)task;
    return device->table->kernel->build(device, self->code, self->shader, error);
}

static kw_status create(kw_context *context, kw_kernel_code code, const kw_kernel_options *given,
                        kw_kernel **created, kw_error *error) {
    kw_kernel_options options = default_options;
    if (!created) return kw_fail(error, KW_INVALID, "the place for the kernel is NULL");
    if (kw_options_read(&options, given, "kw_kernel_options", error)) return KW_INVALID;
    if (!code.bytes || !code.entry)
        return kw_fail(error, KW_INVALID, "%s is NULL", code.bytes ? "entry" : "code");
    if (code.size < 1)
        return kw_fail(error, KW_INVALID, "code_size is %" PRId64 ", but must be at least 1",
                       code.size);
    if (!context->device->table->kernel)
        return kw_fail(error, KW_UNSUPPORTED, "%s takes no kernels", context->device->name);
    code.flags = options.flags ? options.flags : "";

    kw_kernel *kernel = kw_allocate_zeroed(&context->memory, sizeof *kernel, error);
    if (!kernel) return KW_NO_MEMORY;
    kernel->resource = (kw_resource){.references = 1, .destroy = destroy};
    kernel->context = context;
    kw_guard_init(&kernel->guard, context, &kernel->resource);
    build_task task = {{.body = build}, &code, &kernel->shader};
    const kw_status status = kw_queue_run(&context->queue, &task.task, error);
    if (status) {
        destroy(&kernel->resource);
        return status;
    }
    const kw_kernel_table *table = context->device->table->kernel;
    if (table->signature) kernel->signature = table->signature(context->device, kernel->shader);
    kw_context_retain(context);
    *created = kernel;
    return KW_OK;
}

kw_status kw_kernel_create(kw_context *context, kw_language language, const void *code,
                           int64_t code_size, const char *entry, const kw_kernel_options *options,
                           kw_kernel **kernel) {
    if (kernel) *kernel = NULL;
    if (!context) return KW_INVALID;
    kw_error error;
    const kw_kernel_code whole = {language, code, code_size, entry, NULL};
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = create(context, whole, options, kernel, &error);
    return kw_context_report(context, status, &error);
}

void kw_kernel_destroy(kw_kernel *kernel) {
    if (kernel) kw_context_drop(kernel->context, &kernel->resource);
}

static kw_status enter_at(const kw_kernel *kernel, int32_t position, kw_error *error) {
    if (kw_context_enter(kernel->context, error)) return error->status;
    if (position >= 0 && position < KW_MAX_KERNEL_ARGUMENTS) return KW_OK;
    return kw_fail(error, KW_INVALID, "position is %d, but must be 0 to %d", position,
                   KW_MAX_KERNEL_ARGUMENTS - 1);
}

/* Takes `binding` over. */
static kw_status replace(kw_kernel *kernel, int32_t position, kw_binding binding, kw_error *error) {
    if (kw_guard_lock(&kernel->guard, KW_UPDATES, error)) {
        release_binding(&binding);
        return error->status;
    }
    const kw_binding earlier = kernel->bindings[position];
    kernel->bindings[position] = binding;
    if (kernel->count <= position) kernel->count = position + 1;
    while (kernel->count > 0 && !kernel->bindings[kernel->count - 1].argument.kind)
        kernel->count--;
    kw_guard_unlock(&kernel->guard);
    release_binding(&earlier);
    return KW_OK;
}

static kw_status bind(kw_kernel *kernel, int32_t position, const kw_array *array, int32_t access,
                      kw_error *error) {
    if (access != KW_KERNEL_READS && access != KW_KERNEL_WRITES)
        return kw_fail(error, KW_INVALID, "access is %d, but must be a KW_KERNEL_ value", access);
    const bool written = access == KW_KERNEL_WRITES;
    kw_binding binding = {0};
    if (array) {
        const kw_context *context = kernel->context;
        if (written ? kw_array_check_output(context, array, "the array", &array->buffer.view, error)
                    : kw_array_check_input(context, array, "the array", error))
            return KW_INVALID;
        if (kw_check_argument(kernel->signature, position, KW_ARGUMENT_ARRAY,
                              kw_type_size(array->buffer.view.type), error))
            return KW_INVALID;
        kw_resource_retain(kw_array_resource(array));
        binding = (kw_binding){{.kind = KW_ARGUMENT_ARRAY, .written = written}, array};
    }
    return replace(kernel, position, binding, error);
}

kw_status kw_kernel_bind(kw_kernel *kernel, int32_t position, const kw_array *array,
                         int32_t access) {
    if (!kernel) return KW_INVALID;
    kw_error error;
    kw_status status = enter_at(kernel, position, &error);
    if (!status) status = bind(kernel, position, array, access, &error);
    return kw_context_report(kernel->context, status, &error);
}

static kw_status set(kw_kernel *kernel, int32_t position, const void *value, int64_t size,
                     kw_error *error) {
    const int32_t longest = value ? LONGEST_VALUE : INT32_MAX;
    if (size < 1 || size > longest)
        return kw_fail(error, KW_INVALID, "size is %" PRId64 ", but must be 1 to %d", size,
                       longest);
    kw_argument argument = {.kind = value ? KW_ARGUMENT_VALUE : KW_ARGUMENT_LOCAL, .bytes = size};
    if (kw_check_argument(kernel->signature, position, argument.kind, size, error))
        return KW_INVALID;
    if (value) {
        argument.data = kw_allocate(&kernel->context->memory, size, error);
        if (!argument.data) return KW_NO_MEMORY;
        memcpy(argument.data, value, (size_t)size);
    }
    return replace(kernel, position, (kw_binding){.argument = argument}, error);
}

kw_status kw_kernel_set(kw_kernel *kernel, int32_t position, const void *value, int64_t size) {
    if (!kernel) return KW_INVALID;
    kw_error error;
    kw_status status = enter_at(kernel, position, &error);
    if (!status) status = set(kernel, position, value, size, &error);
    return kw_context_report(kernel->context, status, &error);
}
