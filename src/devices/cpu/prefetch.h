#ifndef KW_DEVICES_CPU_PREFETCH_H
#define KW_DEVICES_CPU_PREFETCH_H

#include "base/sizes.h"

/* For memory that the processor cannot guess is next, such as a gathered row. */
KW_INLINE void kw_prefetch(const char *first, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += 64)
        KW_PREFETCH(first + at);
    KW_PREFETCH(first + bytes - 1);
}

#endif
