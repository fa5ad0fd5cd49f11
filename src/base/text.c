#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void kw_text_add(kw_text *text, const char *format, ...) {
    while (!text->failed) {
        const int64_t room = text->capacity - text->length;
        va_list arguments;
        va_start(arguments, format);
        const int length =
            vsnprintf(room ? text->data + text->length : NULL, (size_t)room, format, arguments);
        va_end(arguments);
        if (length >= 0 && length < room) {
            text->length += length;
            return;
        }
        if (room) text->data[text->length] = '\0';
        const int64_t capacity = 2 * (text->length + length) + 256;
        char *larger = length < 0 ? NULL : realloc(text->data, (size_t)capacity);
        text->failed = !larger;
        if (larger) text->data = larger, text->capacity = capacity;
    }
}

void kw_text_free(kw_text *text) {
    free(text->data);
    *text = (kw_text){0};
}
