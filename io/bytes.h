/* A block of memory that grows, up to a limit. */
#ifndef KW_IO_BYTES_H
#define KW_IO_BYTES_H

#include "base/error.h"

/* Zero it, set `limit`, and free `data` when done. */
typedef struct kw_bytes {
    char *data;
    int64_t size, capacity, limit;
} kw_bytes;

/* Refuses if `more` bytes after `size` would be past the limit. */
kw_status kw_bytes_check(const kw_bytes *bytes, int64_t more, kw_error *error);

/* Makes room for `more` bytes after `size`. On success `data` is not NULL, but may have moved. */
kw_status kw_bytes_reserve(kw_bytes *bytes, int64_t more, kw_error *error);

kw_status kw_bytes_append(kw_bytes *bytes, const void *from, int64_t size, kw_error *error);

/* Gives back the room after `size`. */
void kw_bytes_trim(kw_bytes *bytes);

#endif
