#include "bytes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"

kw_status kw_bytes_check(const kw_bytes *bytes, int64_t more, kw_error *error) {
    if (kw_size_sum(bytes->size, more) <= bytes->limit) return KW_OK;
    return kw_fail(error, KW_LIMIT, "it needs more than the memory limit of %" PRId64 " bytes",
                   bytes->limit);
}

kw_status kw_bytes_reserve(kw_bytes *bytes, int64_t more, kw_error *error) {
    const int64_t needed = kw_size_sum(bytes->size, more);
    if (bytes->data && needed <= bytes->capacity) return KW_OK;
    if (kw_bytes_check(bytes, more, error)) return KW_LIMIT;
    const int64_t ample = kw_size_sum(bytes->capacity, bytes->capacity / 2);
    const int64_t capacity = kw_clamp(ample, kw_max(needed, 1), bytes->limit);
    char *data = realloc(bytes->data, (size_t)capacity);
    if (!data)
        return kw_fail(error, KW_NO_MEMORY, "out of memory: it needs at least %" PRId64 " bytes",
                       needed);
    bytes->data = data;
    bytes->capacity = capacity;
    return KW_OK;
}

kw_status kw_bytes_append(kw_bytes *bytes, const void *from, int64_t size, kw_error *error) {
    const kw_status status = kw_bytes_reserve(bytes, size, error);
    if (status) return status;
    memcpy(bytes->data + bytes->size, from, (size_t)size);
    bytes->size += size;
    return KW_OK;
}

void kw_bytes_trim(kw_bytes *bytes) {
    char *data = bytes->size > 0 ? realloc(bytes->data, (size_t)bytes->size) : NULL;
    if (!data) return;
    bytes->data = data;
    bytes->capacity = bytes->size;
}
