/* The part of OpenCL 1.2 that we use, found at run time. All handles are plain pointers. */
#ifndef KW_DEVICES_OPENCL_LOADER_H
#define KW_DEVICES_OPENCL_LOADER_H

#include <stddef.h>

#include "base/error.h"
#include "base/library.h"

enum {
    CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    CL_OUT_OF_HOST_MEMORY = -6,
    CL_BUILD_PROGRAM_FAILURE = -11,
    CL_INVALID_BUILD_OPTIONS = -43,
    CL_INVALID_KERNEL_NAME = -46,
    CL_INVALID_WORK_GROUP_SIZE = -54,
    CL_INVALID_WORK_ITEM_SIZE = -55,

    CL_DEVICE_TYPE_GPU = 1 << 2,
    CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7,
    CL_MEM_READ_WRITE = 1,

    CL_PLATFORM_NAME = 0x0902,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    CL_DEVICE_MAX_PARAMETER_SIZE = 0x1017,
    CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
    CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
    CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    CL_DEVICE_AVAILABLE = 0x1027,
    CL_DEVICE_COMPILER_AVAILABLE = 0x1028,
    CL_DEVICE_NAME = 0x102B,
    CL_DEVICE_DOUBLE_FP_CONFIG = 0x1032,
    CL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
    CL_DEVICE_OPENCL_C_VERSION = 0x103D,
    CL_CONTEXT_PLATFORM = 0x1084,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_NUM_ARGS = 0x1191,
    CL_KERNEL_ARG_ADDRESS_QUALIFIER = 0x1196,
    CL_KERNEL_ARG_ADDRESS_LOCAL = 0x119C,
    CL_KERNEL_ARG_ADDRESS_PRIVATE = 0x119E,
    CL_KERNEL_ARG_TYPE_NAME = 0x1198,
    CL_KERNEL_ARG_NAME = 0x119A
};

#define CL_DEVICE_TYPE_ALL 0xFFFFFFFFU

/* X(result, name, parameters). Each that queues work ends with events, which we never use. */
// clang-format off
#define KW_NO_EVENTS 0, NULL, NULL
#define KW_EVENTS uint32_t wait_count, void *const *waits, void **event
#define KW_OPENCL_FUNCTIONS(X)                                                                     \
    X(int32_t, clGetPlatformIDs, uint32_t most, void **platforms, uint32_t *count)                 \
    X(int32_t, clGetPlatformInfo, void *platform, uint32_t what, size_t size, void *value,         \
      size_t *needed)                                                                              \
    X(int32_t, clGetDeviceIDs, void *platform, uint64_t type, uint32_t most, void **devices,       \
      uint32_t *count)                                                                             \
    X(int32_t, clGetDeviceInfo, void *device, uint32_t what, size_t size, void *value,             \
      size_t *needed)                                                                              \
    X(void *, clCreateContext, const intptr_t *properties, uint32_t count, void *const *devices,   \
      kw_symbol notify, void *argument, int32_t *result)                                           \
    X(int32_t, clReleaseContext, void *context)                                                    \
    X(void *, clCreateCommandQueue, void *context, void *device, uint64_t properties,              \
      int32_t *result)                                                                             \
    X(int32_t, clReleaseCommandQueue, void *queue)                                                 \
    X(int32_t, clFlush, void *queue)                                                               \
    X(int32_t, clFinish, void *queue)                                                              \
    X(void *, clCreateBuffer, void *context, uint64_t flags, size_t bytes, void *host,             \
      int32_t *result)                                                                             \
    X(int32_t, clReleaseMemObject, void *buffer)                                                   \
    X(int32_t, clEnqueueWriteBuffer, void *queue, void *buffer, uint32_t blocking, size_t offset,  \
      size_t bytes, const void *from, KW_EVENTS)                                                   \
    X(int32_t, clEnqueueReadBuffer, void *queue, void *buffer, uint32_t blocking, size_t offset,   \
      size_t bytes, void *to, KW_EVENTS)                                                           \
    X(int32_t, clEnqueueFillBuffer, void *queue, void *buffer, const void *pattern,                \
      size_t pattern_bytes, size_t offset, size_t bytes, KW_EVENTS)                                \
    X(int32_t, clEnqueueCopyBuffer, void *queue, void *from, void *to, size_t from_offset,         \
      size_t to_offset, size_t bytes, KW_EVENTS)                                                   \
    X(void *, clCreateProgramWithSource, void *context, uint32_t count, const char *const *texts,  \
      const size_t *lengths, int32_t *result)                                                      \
    X(int32_t, clBuildProgram, void *program, uint32_t count, void *const *devices,                \
      const char *flags, kw_symbol notify, void *argument)                                         \
    X(int32_t, clGetProgramBuildInfo, void *program, void *device, uint32_t what, size_t size,     \
      void *value, size_t *needed)                                                                 \
    X(int32_t, clReleaseProgram, void *program)                                                    \
    X(void *, clCreateKernel, void *program, const char *name, int32_t *result)                    \
    X(int32_t, clReleaseKernel, void *kernel)                                                      \
    X(int32_t, clGetKernelInfo, void *kernel, uint32_t what, size_t size, void *value,             \
      size_t *needed)                                                                              \
    X(int32_t, clGetKernelArgInfo, void *kernel, uint32_t position, uint32_t what, size_t size,    \
      void *value, size_t *needed)                                                                 \
    X(int32_t, clSetKernelArg, void *kernel, uint32_t position, size_t bytes, const void *value)   \
    X(int32_t, clEnqueueNDRangeKernel, void *queue, void *kernel, uint32_t rank,                   \
      const size_t *offset, const size_t *threads, const size_t *group, KW_EVENTS)
// clang-format on

typedef struct kw_loader {
    kw_library *library;
#define X(result, name, ...) result (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
    KW_OPENCL_FUNCTIONS(X)
#undef X
} kw_loader;

/* A failure is KW_UNAVAILABLE. Close it either way. */
kw_status kw_loader_open(kw_loader *loader, kw_error *error);
void kw_loader_close(kw_loader *loader);

/* Turns what `function` returned into KW_OK, KW_NO_MEMORY or KW_DEVICE_FAILED. */
kw_status kw_opencl_check(const char *function, int32_t result, kw_error *error);

#define KW_OPENCL_CALL(loader, error, function, ...)                                               \
    kw_opencl_check(#function, (loader)->function(__VA_ARGS__), error)

#endif
