/* Moves data between any two views, and stages it where kernels can reach it. For tasks only, but
 * for kw_buffer_create and kw_buffer_destroy. */
#ifndef KW_RUNTIME_TRANSFER_H
#define KW_RUNTIME_TRANSFER_H

#include "runtime/device.h"

/* A view that may own its memory. A zeroed one owns none. */
typedef struct kw_buffer {
    kw_view view;
    bool owned;
} kw_buffer;

typedef enum { KW_ON_HOST, KW_ON_DEVICE } kw_place;

/* Dense and uninitialised, with the type and shape of `like`. */
kw_status kw_buffer_create(kw_device *device, kw_place place, const kw_view *like,
                           kw_buffer *buffer, kw_error *error);
void kw_buffer_destroy(kw_device *device, kw_buffer *buffer);

/* Copies between views of one shape, wherever they are, converting as kw_array_write documents.
 * In a task: a long copy heeds cancelling. */
kw_status kw_transfer(kw_device *device, const kw_view *to, const kw_view *from, kw_error *error);

/* Fills a dense view with zeros. That cannot fail on the host. */
kw_status kw_zero(kw_device *device, const kw_view *view, kw_error *error);

typedef enum {
    KW_DENSE,
    KW_ADJACENT_COLUMNS, /* as a kw_matrix has them */
    KW_ANY_STRIDES
} kw_layout;

/* Whether an input is not on the device in that layout. */
bool kw_needs_staging(const kw_device *device, const kw_view *input, kw_layout layout);

/* The input itself, or if it needs one, a copy. */
kw_status kw_stage_input(kw_device *device, const kw_view *input, kw_layout layout,
                         kw_buffer *staged, kw_error *error);

/* The output itself if it is dense and in that place, or else a stand-in to write... */
kw_status kw_stage_output(kw_device *device, kw_place place, const kw_view *output,
                          kw_buffer *staged, kw_error *error);

/* ...whose contents this moves to the output. */
kw_status kw_stage_deliver(kw_device *device, const kw_view *output, const kw_buffer *staged,
                           kw_error *error);

#endif
