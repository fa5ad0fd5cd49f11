/* Text that grows. Start from a zeroed one. Numbers in generated source must be written as
 * integers, since %g follows the locale. */
#ifndef KW_BASE_TEXT_H
#define KW_BASE_TEXT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

typedef struct kw_text {
    char *data; /* terminated, or NULL while nothing has been added */
    int64_t length, capacity;
    bool failed; /* memory ran out, and all from there on was dropped */
} kw_text;

void kw_text_add(kw_text *text, const char *format, ...) KW_PRINTF(2, 3);

/* Leaves it zeroed. */
void kw_text_free(kw_text *text);

#endif
