/* The arguments of copy.cu. Valid in C and in CUDA. */
#ifndef KW_DEVICES_CUDA_KERNELS_COPY_H
#define KW_DEVICES_CUDA_KERNELS_COPY_H

#include "base/view.h"

typedef struct kw_copy_arguments {
    kw_view to, from;
    int64_t count;
} kw_copy_arguments;

#endif
