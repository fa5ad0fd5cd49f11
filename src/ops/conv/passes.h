/* A convolution and its two gradients, as jobs for a device. Any task may run them. */
#ifndef KW_OPS_CONV_PASSES_H
#define KW_OPS_CONV_PASSES_H

#include "devices/conv.h"
#include "runtime/transfer.h"

/* The three arrays of a convolution. A pass reads two and writes the third, or its gradient. */
typedef enum { KW_CONV_IMAGES, KW_CONV_FILTERS, KW_CONV_OUT, KW_CONV_ROLES } kw_conv_role;

/* Checked, dense and on the device. The result is not empty. */
typedef struct kw_convolution {
    const kw_view *views[KW_CONV_ROLES];
    const kw_view *bias; /* or NULL */
    kw_pair stride, padding, pool;
    bool relu;
    /* For the images' gradient: device memory with room for a copy of the filters. */
    char *spare;
    bool counts; /* adds the result's elements to the progress */
} kw_convolution;

/* Writes views[result], or the gradient that has its place. */
kw_status kw_convolution_run(const kw_convolution *conv, kw_conv_role result, kw_device *device,
                             kw_error *error);

#endif
