/* Arrays, as operations see them. */
#ifndef KW_RUNTIME_ARRAY_H
#define KW_RUNTIME_ARRAY_H

#include "runtime/context.h"
#include "runtime/transfer.h"

/* The caller's handle is one reference to the resource; tasks and indexes hold others. */
struct kw_array {
    kw_resource resource;
    kw_context *context;
    kw_buffer buffer;
    bool read_only;
};

/* Arrays are const to the caller, but not to the queue that counts their users. */
static inline kw_resource *kw_array_resource(const kw_array *array) {
    return (kw_resource *)&array->resource;
}

/* A dense, uninitialised array on the device, with the type and shape of `like`. It has one
 * reference, and does not yet hold the context as a handle must. */
kw_status kw_array_allocate(kw_context *context, const kw_view *like, kw_array **array,
                            kw_error *error);

/* Checks that an argument, which messages call `name`, exists and belongs to the context. */
kw_status kw_array_check_input(const kw_context *context, const kw_array *array, const char *name,
                               kw_error *error);

/* Checks as well that it can be written, and has the type and shape of `like`. */
kw_status kw_array_check_output(const kw_context *context, const kw_array *array, const char *name,
                                const kw_view *like, kw_error *error);

/* For messages, as in "f32 (3, 4)". */
typedef struct kw_form {
    char text[8 + 22 * KW_MAX_RANK];
} kw_form;

kw_form kw_form_of(const kw_view *view);

#endif
