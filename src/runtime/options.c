#include "runtime/options.h"

#include <inttypes.h>
#include <string.h>

#include "base/sizes.h"

static int64_t size_of(const void *options) {
    int64_t size;
    memcpy(&size, options, sizeof size);
    return size;
}

void kw_options_init(void *options, int64_t size, const void *defaults) {
    if (!options || size < KW_SIZE_OF(size)) return;
    const int64_t known = kw_min(size, size_of(defaults));
    memset(options, 0, (size_t)size);
    memcpy(options, defaults, (size_t)known);
    memcpy(options, &known, sizeof known);
}

kw_status kw_options_read(void *options, const void *given, const char *name, kw_error *error) {
    if (!given) return KW_OK;
    const int64_t size = size_of(given);
    if (size < KW_SIZE_OF(size) || size > size_of(options) || size % KW_SIZE_OF(size) != 0)
        return kw_fail(error, KW_INVALID, "%s has size %" PRId64 "; fill it with %s_init first",
                       name, size, name);
    memcpy(options, given, (size_t)size);
    return KW_OK;
}
