#include "utf16.h"

#include <inttypes.h>

enum { HIGH_HALF = 0xD800, LOW_HALF = 0xDC00, HALF_MASK = 0xFC00 }; /* of a surrogate pair */

/* -1 past the end. */
static int32_t unit_at(const kw_bytes *text, int64_t at) {
    const unsigned char *bytes = (const unsigned char *)text->data;
    if (at + 2 > text->size) return -1;
    return bytes[0] == 0xFE ? bytes[at] << 8 | bytes[at + 1] : bytes[at + 1] << 8 | bytes[at];
}

/* Negative if there is no whole character. */
static int32_t character_at(const kw_bytes *text, int64_t at) {
    const int32_t first = unit_at(text, at), second = unit_at(text, at + 2);
    if ((first & HALF_MASK) != HIGH_HALF) return (first & HALF_MASK) == LOW_HALF ? -1 : first;
    if ((second & HALF_MASK) != LOW_HALF) return -1;
    return 0x10000 + ((first - HIGH_HALF) << 10) + (second - LOW_HALF);
}

static void append_utf8(kw_bytes *to, int32_t character) {
    static const int leads[] = {0, 0xC0, 0xE0, 0xF0};
    int left = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    to->data[to->size++] = (char)(leads[left] | character >> 6 * left);
    while (left-- > 0)
        to->data[to->size++] = (char)(0x80 | (character >> 6 * left & 0x3F));
}

kw_status kw_utf16_decode(kw_bytes *to, const kw_bytes *from, kw_error *error) {
    const kw_status status = kw_bytes_reserve(to, from->size / 2 * 3, error);
    if (status) return status;
    for (int64_t at = 2; at < from->size;) {
        const int32_t character = character_at(from, at);
        if (character < 0)
            return kw_fail(error, KW_INVALID, "its UTF-16 is damaged or cut off at byte %" PRId64,
                           at);
        append_utf8(to, character);
        at += character < 0x10000 ? 2 : 4;
    }
    return KW_OK;
}
