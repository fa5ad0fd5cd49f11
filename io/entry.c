#include "entry.h"

#include <inttypes.h>
#include <string.h>

#include "base/sizes.h"

enum { MOST_NAME = 160 }; /* leaves room in a message for the cause */

void kw_io_options_init(void *options, int64_t size, const void *defaults, int64_t our_size) {
    if (!options || size < (int64_t)sizeof size) return;
    memset(options, 0, (size_t)size);
    memcpy(options, defaults, (size_t)kw_min(size, our_size));
    memcpy(options, &size, sizeof size);
}

kw_status kw_io_options_take(void *ours, int64_t our_size, const void *given, kw_error *error) {
    if (!given) return KW_OK;
    int64_t size;
    memcpy(&size, given, sizeof size);
    if (size < (int64_t)sizeof size || size % 8 != 0)
        return kw_fail(error, KW_INVALID,
                       "the options' size is %" PRId64 "; fill them with their _init function",
                       size);
    memcpy(ours, given, (size_t)kw_min(size, our_size));
    return KW_OK;
}

kw_status kw_io_report(kw_status status, const char *name, kw_error *error, char *message,
                       int64_t message_size) {
    if (!status) return KW_OK;
    if (name) {
        const char *shown = name + kw_max((int64_t)strlen(name) - MOST_NAME, 0);
        while (shown > name && ((unsigned char)*shown & 0xC0) == 0x80)
            shown++;
        kw_error_format(error, status, "%s%s: %s", shown > name ? "..." : "", shown,
                        error->message);
    }
    /* A message may quote the file, whose control characters must not reach a terminal. */
    for (char *at = error->message; *at; at++)
        if ((unsigned char)*at < ' ') *at = ' ';
    kw_text_copy(message, message_size, error->message);
    return status;
}
