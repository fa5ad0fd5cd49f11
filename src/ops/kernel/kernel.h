/* A user's own kernel, and its arguments so far. */
#ifndef KW_OPS_KERNEL_KERNEL_H
#define KW_OPS_KERNEL_KERNEL_H

#include "devices/kernel.h"
#include "runtime/array.h"
#include "runtime/guard.h"

typedef struct kw_binding {
    kw_argument argument;  /* it owns a value's data; an array's is found at each launch */
    const kw_array *array; /* retained, or NULL */
} kw_binding;

/* The caller's handle is one reference to the resource, and each queued launch holds another. */
struct kw_kernel {
    kw_resource resource;
    kw_context *context;
    kw_shader *shader;
    const kw_signature *signature; /* the shader's, or NULL */
    kw_guard guard;                /* of the rest */
    int32_t count;                 /* no argument from here on is set */
    kw_binding bindings[KW_MAX_KERNEL_ARGUMENTS];
};

/* `bytes` are a value's, or those of an array's element. `signature` may be NULL. */
kw_status kw_check_argument(const kw_signature *signature, int32_t position, kw_argument_kind kind,
                            int64_t bytes, kw_error *error);

#endif
