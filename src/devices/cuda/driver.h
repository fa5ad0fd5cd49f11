/* The part of the CUDA driver's interface that we use, found at run time. Handles and device
 * addresses are all 64 bits wide, and so are declared as plain pointers. */
#ifndef KW_DEVICES_CUDA_DRIVER_H
#define KW_DEVICES_CUDA_DRIVER_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/library.h"

typedef int CUresult;

enum {
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222,
    CU_STREAM_NON_BLOCKING = 1,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED = 115,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_JIT_ERROR_LOG_BUFFER = 5,
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
    CU_MEMHOSTALLOC_DEVICEMAP = 2,
    CU_MEM_ALLOCATION_TYPE_PINNED = 1,
    CU_MEM_LOCATION_TYPE_DEVICE = 1,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT16 = 6,
    CU_TENSOR_MAP_SWIZZLE_128B = 3,
    CU_TENSOR_MAP_L2_PROMOTION_L2_128B = 2,
    CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4
};

typedef struct CUmemPoolProps {
    int allocation_type, handle_types;
    int location_type, location_id;
    void *security_attributes;
    unsigned char reserved[64];
} CUmemPoolProps;

typedef struct CUDA_KERNEL_NODE_PARAMS {
    void *function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters, **extra;
} CUDA_KERNEL_NODE_PARAMS;

/* X(name, the suffix of its symbol, parameters) */
// clang-format off
#define KW_DRIVER_FUNCTIONS(X)                                                                     \
    X(cuInit, "", unsigned flags)                                                                  \
    X(cuDriverGetVersion, "", int *version)                                                        \
    X(cuGetErrorName, "", CUresult result, const char **name)                                      \
    X(cuDeviceGetCount, "", int *count)                                                            \
    X(cuDeviceGet, "", int *device, int ordinal)                                                   \
    X(cuDeviceGetName, "", char *name, int size, int device)                                       \
    X(cuDeviceGetAttribute, "", int *value, int attribute, int device)                             \
    X(cuDeviceTotalMem, "_v2", size_t *bytes, int device)                                          \
    X(cuDevicePrimaryCtxRetain, "", void **context, int device)                                    \
    X(cuDevicePrimaryCtxRelease, "_v2", int device)                                                \
    X(cuCtxPushCurrent, "_v2", void *context)                                                      \
    X(cuCtxPopCurrent, "_v2", void **context)                                                      \
    X(cuStreamCreate, "", void **stream, unsigned flags)                                           \
    X(cuStreamDestroy, "_v2", void *stream)                                                        \
    X(cuStreamGetCtx, "", void *stream, void **context)                                            \
    X(cuStreamIsCapturing, "", void *stream, int *state)                                           \
    X(cuStreamSynchronize, "", void *stream)                                                       \
    X(cuMemAlloc, "_v2", void **data, size_t bytes)                                                \
    X(cuMemFree, "_v2", void *data)                                                                \
    X(cuMemHostAlloc, "", void **data, size_t bytes, unsigned flags)                               \
    X(cuMemHostGetDevicePointer, "_v2", void **mapped, void *data, unsigned flags)                 \
    X(cuMemFreeHost, "", void *data)                                                               \
    X(cuMemPoolCreate, "", void **pool, const CUmemPoolProps *properties)                          \
    X(cuMemPoolDestroy, "", void *pool)                                                            \
    X(cuMemPoolSetAttribute, "", void *pool, int attribute, void *value)                           \
    X(cuMemAllocFromPoolAsync, "", void **data, size_t bytes, void *pool, void *stream)            \
    X(cuMemFreeAsync, "", void *data, void *stream)                                                \
    X(cuMemsetD8Async, "", void *data, unsigned char value, size_t bytes, void *stream)            \
    X(cuMemcpyHtoDAsync, "_v2", void *to, const void *from, size_t bytes, void *stream)            \
    X(cuMemcpyDtoHAsync, "_v2", void *to, const void *from, size_t bytes, void *stream)            \
    X(cuMemcpyDtoDAsync, "_v2", void *to, const void *from, size_t bytes, void *stream)            \
    X(cuModuleLoadData, "", void **module, const void *image)                                      \
    X(cuModuleLoadDataEx, "", void **module, const void *image, unsigned count, int *options,      \
      void **values)                                                                               \
    X(cuModuleUnload, "", void *module)                                                            \
    X(cuModuleGetFunction, "", void **function, void *module, const char *name)                    \
    X(cuFuncSetAttribute, "", void *function, int attribute, int value)                            \
    X(cuFuncGetAttribute, "", int *value, int attribute, void *function)                           \
    X(cuGraphCreate, "", void **graph, unsigned flags)                                             \
    X(cuGraphDestroy, "", void *graph)                                                             \
    X(cuGraphAddKernelNode, "", void **node, void *graph, void *const *after, size_t count,        \
      const CUDA_KERNEL_NODE_PARAMS *launch)                                                       \
    X(cuGraphKernelNodeGetParams, "", void *node, CUDA_KERNEL_NODE_PARAMS *launch)                 \
    X(cuGraphKernelNodeSetParams, "", void *node, const CUDA_KERNEL_NODE_PARAMS *launch)           \
    X(cuGraphInstantiate, "_v2", void **instance, void *graph, void **bad_node, char *log,         \
      size_t log_bytes)                                                                            \
    X(cuGraphExecKernelNodeSetParams, "", void *instance, void *node,                              \
      const CUDA_KERNEL_NODE_PARAMS *launch)                                                       \
    X(cuGraphExecDestroy, "", void *instance)                                                      \
    X(cuGraphLaunch, "", void *instance, void *stream)                                             \
    X(cuLaunchKernel, "", void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,       \
      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream,   \
      void **parameters, void **extra)
// clang-format on

typedef CUresult kw_encode_tiled(void *map, int type, uint32_t rank, const void *data,
                                 const uint64_t *sizes, const uint64_t *strides,
                                 const uint32_t *box, const uint32_t *steps, int interleave,
                                 int swizzle, int promotion, int fill);

typedef struct kw_driver {
    kw_library *library;
#define X(name, suffix, ...) CUresult (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
    KW_DRIVER_FUNCTIONS(X)
#undef X
    kw_encode_tiled *cuTensorMapEncodeTiled; /* NULL before CUDA 12 */
    /* NULL before CUDA 12.4. */
    CUresult (*cuFuncGetParamInfo)(void *function, size_t position, size_t *offset, size_t *bytes);
} kw_driver;

/* Loads and initialises the driver. A failure is KW_UNAVAILABLE. Close it either way. */
kw_status kw_driver_open(kw_driver *driver, kw_error *error);
void kw_driver_close(kw_driver *driver);

/* Turns what the driver's `function` returned into KW_OK, KW_NO_MEMORY or KW_DEVICE_FAILED. */
kw_status kw_driver_check(const kw_driver *driver, const char *function, CUresult result,
                          kw_error *error);

#define KW_DRIVER_CALL(driver, error, function, ...)                                               \
    kw_driver_check(driver, #function, (driver)->function(__VA_ARGS__), error)

#endif
