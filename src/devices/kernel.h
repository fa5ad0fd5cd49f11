/* What a device does for users' own kernels. */
#ifndef KW_DEVICES_KERNEL_H
#define KW_DEVICES_KERNEL_H

#include <stdlib.h>
#include <string.h>

#include "kernweld_kernel.h"
#include "runtime/device.h"

/* A built kernel: each table has its own struct. */
typedef void kw_shader;

typedef struct kw_kernel_code {
    kw_language language;
    const char *bytes; /* not terminated */
    int64_t size;      /* at least 1 */
    const char *entry, *flags;
} kw_kernel_code;

typedef enum {
    KW_ARGUMENT_UNSET,
    KW_ARGUMENT_ARRAY, /* dense, and on the device; it may be empty */
    KW_ARGUMENT_VALUE, /* in host memory */
    KW_ARGUMENT_LOCAL  /* only a size */
} kw_argument_kind;

typedef struct kw_argument {
    kw_argument_kind kind;
    bool written;
    void *data;
    int64_t bytes;
} kw_argument;

/* What OpenCL C's source declares. What a driver does not say is unset, empty or 0. */
typedef struct kw_parameter {
    kw_argument_kind kind;
    int64_t bytes; /* of a value */
    char name[128], type[64];
} kw_parameter;

typedef struct kw_signature {
    int32_t count;
    kw_parameter *parameters; /* its owner frees them */
} kw_signature;

static inline kw_status kw_signature_create(kw_signature *signature, int32_t count,
                                            kw_error *error) {
    *signature = (kw_signature){count, calloc((size_t)count + 1, sizeof(kw_parameter))};
    return signature->parameters ? KW_OK
                                 : kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel");
}

/* Axes past the rank have one thread, in a group of one. */
typedef struct kw_launch {
    int32_t rank;
    int64_t threads[3]; /* 1 to 2^32 - 1 */
    int64_t group[3];   /* each divides its threads; or all are 0, for the device to choose */
    int64_t offset[3];
    const kw_argument *arguments; /* all set */
    int32_t argument_count;
} kw_launch;

typedef struct kw_kernel_table {
    kw_status (*build)(kw_device *device, const kw_kernel_code *code, kw_shader **shader,
                       kw_error *error);
    /* Work in flight may still use it. Like `release`, it may be called beside a running task. */
    void (*discard)(kw_device *device, kw_shader *shader);
    kw_status (*launch)(kw_device *device, kw_shader *shader, const kw_launch *launch,
                        kw_error *error);
    /* It lasts as long as the shader. For a language without one, it or the function is NULL. */
    const kw_signature *(*signature)(kw_device *device, const kw_shader *shader);
} kw_kernel_table;

/* KW_UNSUPPORTED, for a language that is not among those that the device `takes`. */
static inline kw_status kw_refuse_language(const char *device, const char *takes, kw_error *error) {
    return kw_fail(error, KW_UNSUPPORTED, "%s takes kernels in %s only", device, takes);
}

/* KW_INVALID, with a compiler's log, which may be NULL, from the line of its first error. */
static inline kw_status kw_refuse_code(const char *device, const char *log, kw_error *error) {
    const char *start = log ? strstr(log, "error") : NULL;
    while (start && start > log && start[-1] != '\n')
        start--;
    return kw_fail(error, KW_INVALID, "%s cannot build the code: %s", device,
                   start ? start
                   : log ? log
                         : "its compiler gives no reason");
}

#endif
