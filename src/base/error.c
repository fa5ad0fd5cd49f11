#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void kw_error_format(kw_error *error, kw_status status, const char *format, ...) {
    char whole[2 * KW_MESSAGE_SIZE]; /* apart from `error`, whose old message may be an argument */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(whole, sizeof whole, format, arguments);
    va_end(arguments);
    error->status = status;
    kw_text_copy(error->message, sizeof error->message, whole);
}

void kw_text_copy(char *buffer, int64_t size, const char *text) {
    if (!buffer || size <= 0) return;
    int64_t length = (int64_t)strlen(text);
    if (length >= size) {
        length = size - 1;
        while (length > 0 && ((unsigned char)text[length] & 0xC0) == 0x80)
            length--;
    }
    memcpy(buffer, text, (size_t)length);
    buffer[length] = '\0';
}
