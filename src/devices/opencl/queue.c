#include "devices/opencl/queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

typedef struct shader {
    void *program, *kernel;
    kw_signature signature;
} shader;

static kw_opencl *opencl_of(kw_backend *backend) {
    return (kw_opencl *)backend;
}

static void close_backend(kw_backend *backend) {
    kw_opencl *self = opencl_of(backend);
    if (self->queue) {
        (void)self->loader.clFinish(self->queue);
        (void)self->loader.clReleaseCommandQueue(self->queue);
    }
    if (self->context) (void)self->loader.clReleaseContext(self->context);
    kw_loader_close(&self->loader);
    free(self);
}

static kw_status create(kw_backend *backend, int64_t bytes, void **buffer, kw_error *error) {
    kw_opencl *self = opencl_of(backend);
    int32_t result = 0;
    *buffer =
        self->loader.clCreateBuffer(self->context, CL_MEM_READ_WRITE, (size_t)bytes, NULL, &result);
    return kw_opencl_check("clCreateBuffer", result, error);
}

static void destroy(kw_backend *backend, void *buffer) {
    (void)opencl_of(backend)->loader.clReleaseMemObject(buffer);
}

static kw_status write_buffer(kw_backend *backend, kw_spot to, const void *from, int64_t bytes,
                              kw_error *error) {
    kw_opencl *self = opencl_of(backend);
    if (from)
        return KW_OPENCL_CALL(&self->loader, error, clEnqueueWriteBuffer, self->queue, to.buffer,
                              true, (size_t)to.offset, (size_t)bytes, from, KW_NO_EVENTS);
    const uint32_t zero = 0;
    return KW_OPENCL_CALL(&self->loader, error, clEnqueueFillBuffer, self->queue, to.buffer, &zero,
                          (to.offset | bytes) % 4 ? 1 : sizeof zero, (size_t)to.offset,
                          (size_t)bytes, KW_NO_EVENTS);
}

static kw_status read_buffer(kw_backend *backend, void *to, kw_spot from, int64_t bytes,
                             kw_error *error) {
    kw_opencl *self = opencl_of(backend);
    return KW_OPENCL_CALL(&self->loader, error, clEnqueueReadBuffer, self->queue, from.buffer, true,
                          (size_t)from.offset, (size_t)bytes, to, KW_NO_EVENTS);
}

static kw_status copy(kw_backend *backend, kw_spot to, kw_spot from, int64_t bytes,
                      kw_error *error) {
    kw_opencl *self = opencl_of(backend);
    return KW_OPENCL_CALL(&self->loader, error, clEnqueueCopyBuffer, self->queue, from.buffer,
                          to.buffer, (size_t)from.offset, (size_t)to.offset, (size_t)bytes,
                          KW_NO_EVENTS);
}

static void discard(kw_backend *backend, kw_shader *built) {
    kw_opencl *self = opencl_of(backend);
    shader *code = built;
    if (code->kernel) (void)self->loader.clReleaseKernel(code->kernel);
    if (code->program) (void)self->loader.clReleaseProgram(code->program);
    free(code->signature.parameters);
    free(code);
}

static kw_status report_log(const kw_opencl *self, void *program, kw_error *error) {
    const kw_loader *loader = &self->loader;
    size_t size = 0;
    (void)loader->clGetProgramBuildInfo(program, self->device, CL_PROGRAM_BUILD_LOG, 0, NULL,
                                        &size);
    char *log = calloc(size + 1, 1);
    if (log)
        (void)loader->clGetProgramBuildInfo(program, self->device, CL_PROGRAM_BUILD_LOG, size, log,
                                            NULL);
    const kw_status status = kw_refuse_code(self->backend.name, log, error);
    free(log);
    return status;
}

static kw_status compile(const kw_opencl *self, const kw_kernel_code *code, shader *built,
                         kw_error *error) {
    int32_t result = 0;
    built->program = self->loader.clCreateProgramWithSource(self->context, 1, &code->bytes,
                                                            &(size_t){(size_t)code->size}, &result);
    if (kw_opencl_check("clCreateProgramWithSource", result, error)) return error->status;
    kw_text flags = {0};
    kw_text_add(&flags, "-cl-kernel-arg-info %s", code->flags);
    result = flags.failed ? CL_OUT_OF_HOST_MEMORY
                          : self->loader.clBuildProgram(built->program, 1, &self->device,
                                                        flags.data, NULL, NULL);
    kw_text_free(&flags);
    if (result == CL_BUILD_PROGRAM_FAILURE) return report_log(self, built->program, error);
    if (result == CL_INVALID_BUILD_OPTIONS)
        return kw_fail(error, KW_INVALID, "%s refuses the flags \"%s\"", self->backend.name,
                       code->flags);
    return kw_opencl_check("clBuildProgram", result, error);
}

/* Leaves what the driver does not say as it is. */
static void describe(const kw_loader *loader, void *kernel, uint32_t position, kw_parameter *it) {
    uint32_t space = 0;
    if (loader->clGetKernelArgInfo(kernel, position, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
                                   &space, NULL))
        return;
    it->kind = space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? KW_ARGUMENT_VALUE
               : space == CL_KERNEL_ARG_ADDRESS_LOCAL ? KW_ARGUMENT_LOCAL
                                                      : KW_ARGUMENT_ARRAY;
    (void)loader->clGetKernelArgInfo(kernel, position, CL_KERNEL_ARG_NAME, sizeof it->name - 1,
                                     it->name, NULL);
    (void)loader->clGetKernelArgInfo(kernel, position, CL_KERNEL_ARG_TYPE_NAME, sizeof it->type - 1,
                                     it->type, NULL);
}

static kw_status find_entry(const kw_loader *loader, const char *entry, shader *built,
                            kw_error *error) {
    int32_t result = 0, count = 0;
    built->kernel = loader->clCreateKernel(built->program, entry, &result);
    if (result == CL_INVALID_KERNEL_NAME)
        return kw_fail(error, KW_INVALID, "the code has no kernel \"%s\"", entry);
    if (kw_opencl_check("clCreateKernel", result, error) ||
        KW_OPENCL_CALL(loader, error, clGetKernelInfo, built->kernel, CL_KERNEL_NUM_ARGS,
                       sizeof count, &count, NULL) ||
        kw_signature_create(&built->signature, count, error))
        return error->status;
    for (int32_t i = 0; i < count; i++)
        describe(loader, built->kernel, (uint32_t)i, &built->signature.parameters[i]);
    return KW_OK;
}

static const kw_signature *signature_of(const kw_shader *built) {
    return &((const shader *)built)->signature;
}

static kw_status build(kw_backend *backend, const kw_kernel_code *code, kw_shader **made,
                       kw_error *error) {
    kw_opencl *self = opencl_of(backend);
    if (code->language != KW_OPENCL_C) return kw_refuse_language(backend->name, "OpenCL C", error);
    shader *built = calloc(1, sizeof *built);
    if (!built) return kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel");
    kw_status status = compile(self, code, built, error);
    if (!status) status = find_entry(&self->loader, code->entry, built, error);
    if (status)
        discard(backend, built);
    else
        *made = built;
    return status;
}

static kw_status set_argument(const kw_loader *loader, const shader *code, int32_t position,
                              const kw_argument *argument, kw_error *error) {
    static const char *const kinds[] = {"", "an array", "a value", "local memory"};
    const bool is_array = argument->kind == KW_ARGUMENT_ARRAY;
    const int32_t result = loader->clSetKernelArg(
        code->kernel, (uint32_t)position, is_array ? sizeof(void *) : (size_t)argument->bytes,
        is_array ? (const void *)&argument->data : argument->data);
    if (result == 0) return KW_OK;
    return kw_fail(error, KW_INVALID,
                   "argument %d is %s of %" PRId64 " bytes, which the kernel does not take (%d)",
                   position, kinds[argument->kind], argument->bytes, result);
}

static kw_status dispatch(kw_backend *backend, kw_shader *built, const kw_launch *launch,
                          kw_error *error) {
    kw_opencl *self = opencl_of(backend);
    const shader *code = built;
    if (launch->argument_count != code->signature.count)
        return kw_fail(error, KW_INVALID, "the kernel takes %d arguments, but %d are set",
                       code->signature.count, launch->argument_count);
    for (int32_t i = 0; i < launch->argument_count; i++)
        if (set_argument(&self->loader, code, i, &launch->arguments[i], error)) return KW_INVALID;
    size_t offset[3], threads[3], group[3];
    for (int axis = 0; axis < 3; axis++) {
        offset[axis] = (size_t)launch->offset[axis];
        threads[axis] = (size_t)launch->threads[axis];
        group[axis] = (size_t)launch->group[axis];
    }
    const int32_t result =
        self->loader.clEnqueueNDRangeKernel(self->queue, code->kernel, (uint32_t)launch->rank,
                                            offset, threads, group[0] ? group : NULL, KW_NO_EVENTS);
    if (result == CL_INVALID_WORK_GROUP_SIZE || result == CL_INVALID_WORK_ITEM_SIZE)
        return kw_fail(error, KW_INVALID,
                       "%s cannot run the kernel in groups of %" PRId64 " x %" PRId64 " x %" PRId64,
                       backend->name, launch->group[0], launch->group[1], launch->group[2]);
    return kw_opencl_check("clEnqueueNDRangeKernel", result, error);
}

static kw_status flush(kw_backend *backend, kw_error *error) {
    kw_opencl *self = opencl_of(backend);
    return KW_OPENCL_CALL(&self->loader, error, clFlush, self->queue);
}

static kw_status finish(kw_backend *backend, kw_error *error) {
    kw_opencl *self = opencl_of(backend);
    return KW_OPENCL_CALL(&self->loader, error, clFinish, self->queue);
}

const kw_backend_table kw_opencl_table = {.close = close_backend,
                                          .create = create,
                                          .destroy = destroy,
                                          .write = write_buffer,
                                          .read = read_buffer,
                                          .copy = copy,
                                          .build = build,
                                          .discard = discard,
                                          .signature = signature_of,
                                          .dispatch = dispatch,
                                          .flush = flush,
                                          .wait = finish};
