/* Whole files, mapped into memory and shared with it. Failures set errno. */
#ifndef KW_IO_MAPPING_H
#define KW_IO_MAPPING_H

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one maps nothing. It outlives the handle that it was made from. */
typedef struct kw_mapping {
    char *data;
    int64_t size;
} kw_mapping;

/* `size` is positive. To write, the file grows to it, and takes its room on the disk now. */
bool kw_mapping_open(kw_mapping *mapping, int handle, int64_t size, bool writes);

/* Hands what was written to the file. */
bool kw_mapping_flush(const kw_mapping *mapping);

void kw_mapping_close(kw_mapping *mapping);

#endif
