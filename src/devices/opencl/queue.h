/* An OpenCL context, with its one queue. */
#ifndef KW_DEVICES_OPENCL_QUEUE_H
#define KW_DEVICES_OPENCL_QUEUE_H

#include "devices/opencl/loader.h"
#include "devices/portable/backend.h"

typedef struct kw_opencl {
    kw_backend backend;
    kw_loader loader;
    void *platform, *device, *context, *queue;
} kw_opencl;

/* Its `close` frees a kw_opencl from `malloc`. */
extern const kw_backend_table kw_opencl_table;

#endif
