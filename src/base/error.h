/* A failure on its way to the caller: a status, and a message with the bad value and the rule. */
#ifndef KW_BASE_ERROR_H
#define KW_BASE_ERROR_H

#include <stddef.h>

#include "base/compiler.h"
#include "kernweld.h"

typedef struct kw_error {
    kw_status status;
    char message[KW_MESSAGE_SIZE];
} kw_error;

void kw_error_format(kw_error *error, kw_status status, const char *format, ...) KW_PRINTF(3, 4);

/* Fills `error` and yields `status`. A macro, so that analysers see which status is returned. */
#define kw_fail(error, status, ...) (kw_error_format(error, status, __VA_ARGS__), (status))

/* Copies `text` to a caller's buffer, which may be NULL, cutting between UTF-8 characters. */
void kw_text_copy(char *buffer, int64_t size, const char *text);

#endif
