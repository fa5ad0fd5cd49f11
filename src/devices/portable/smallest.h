/* The host's end of KW_COLLECT_SMALLEST: it merges the heaps of kernels/heap.cl, and sorts them. */
#ifndef KW_DEVICES_PORTABLE_SMALLEST_H
#define KW_DEVICES_PORTABLE_SMALLEST_H

#include "devices/portable/portable.h"

/* Addresses are the device's. */
typedef struct kw_smallest_work {
    kw_type type;
    const char *keys, *places; /* (parts, rows, size) */
    int64_t parts, rows, size;
    char *values; /* (rows, k), as is `indices` */
    int64_t *indices;
    int64_t k;
} kw_smallest_work;

kw_status kw_portable_smallest(kw_portable *portable, const kw_smallest_work *work,
                               kw_error *error);

#endif
