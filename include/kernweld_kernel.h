/* Users' own kernels, on Kernweld's arrays and queue. kernweld.h's conventions hold here too.
 *
 *     kw_kernel_create(context, KW_OPENCL_C, source, strlen(source), "scale", NULL, &kernel);
 *     kw_kernel_bind(kernel, 0, values, KW_KERNEL_WRITES);
 *     kw_kernel_set(kernel, 1, &factor, sizeof factor);
 *     kw_kernel_launch(kernel, 1, &count, NULL, NULL);
 *
 * Kernweld cannot check what a kernel does: one that strays outside its arrays may lose the device,
 * or on a CPU the process. */
#ifndef KERNWELD_KERNEL_H
#define KERNWELD_KERNEL_H

#include "kernweld.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kw_kernel kw_kernel;

typedef int32_t kw_language;
enum {
    KW_OPENCL_C = 0, /* source: on opencl, and with libkernweld_clc on d3d12 */
    /* Source for cs_5_0, and its compiled form, on d3d12. The arrays, up to 8, are u0, u1 and so on
     * in the order of their positions, as structured or raw buffers. The values lie end to end in
     * the constant buffer b0, each on a multiple of 4 bytes. */
    KW_HLSL = 1,
    KW_DXBC = 2,
    KW_C_FUNCTION = 3, /* on cpu: `code` points to a kw_c_function, and `entry` is not used */
    KW_PTX = 4         /* text, on cuda; an array is a pointer. A launch needs its `group`. */
};

/* Runs the threads from `first` to before `end`, on each of 3 axes: one group, while others may run
 * beside it. `arguments` holds the address of each array's elements, or of each value. */
typedef void(KW_CALL *kw_c_function)(void *const *arguments, const int64_t *first,
                                     const int64_t *end);

enum { KW_MAX_KERNEL_ARGUMENTS = 256 };

typedef struct kw_kernel_options {
    int64_t size;
    const char *flags; /* for OpenCL C's compiler, such as "-D N=4"; default NULL */
} kw_kernel_options;

KW_API void KW_CALL kw_kernel_options_init(kw_kernel_options *options, int64_t size);

/* Waits. Builds the function `entry` of `code`, which has `code_size` bytes and is not kept. A
 * language that the device lacks is KW_UNSUPPORTED. Code that does not build is KW_INVALID, with
 * the start of the compiler's errors. */
KW_API kw_status KW_CALL kw_kernel_create(kw_context *context, kw_language language,
                                          const void *code, int64_t code_size, const char *entry,
                                          const kw_kernel_options *options, kw_kernel **kernel);

/* The position of the argument that OpenCL C's source calls `name`. */
KW_API kw_status KW_CALL kw_kernel_find(const kw_kernel *kernel, const char *name,
                                        int32_t *position);

enum { KW_KERNEL_READS = 0, KW_KERNEL_WRITES = 1 /* and perhaps reads */ };

/* Makes an array the argument at `position`, counted from 0, until something else takes its place.
 * The kernel sees it in row-major order, whatever its strides and wherever it lies. Launches
 * already queued are not affected. NULL unsets the argument, and lets go of its array. In OpenCL C
 * its elements must be as large as those pointed to, unless either are bytes or a struct. */
KW_API kw_status KW_CALL kw_kernel_bind(kw_kernel *kernel, int32_t position, const kw_array *array,
                                        int32_t access);

/* The same for a copy of `size` bytes, up to 4096. If `value` is NULL, the argument is a pointer to
 * `size` bytes of OpenCL's local memory. In OpenCL C a value must be as large as its type. */
KW_API kw_status KW_CALL kw_kernel_set(kw_kernel *kernel, int32_t position, const void *value,
                                       int64_t size);

/* Queued. Runs `threads` along each of `rank` axes, 1 to 3, in groups whose sides `group` gives.
 * Each side divides its count of threads, which may be 0. In OpenCL C and C alone, `group` may be
 * NULL to let the device choose, and `offset` may be other than NULL, to number the first thread.
 * HLSL's `group` repeats its numthreads, and an axis has up to 65535 groups. Every argument before
 * the last that is set must be set too. */
KW_API kw_status KW_CALL kw_kernel_launch(kw_kernel *kernel, int32_t rank, const int64_t *threads,
                                          const int64_t *group, const int64_t *offset);

KW_API void KW_CALL kw_kernel_destroy(kw_kernel *kernel);

#ifdef __cplusplus
}
#endif

#endif
