#include "report.h"

#include <string.h>

#include "base/sizes.h"

enum { MOST_NAME = 160 }; /* leaves room in a message for the cause */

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
