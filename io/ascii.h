/* Characters, whatever the locale. */
#ifndef KW_IO_ASCII_H
#define KW_IO_ASCII_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/sizes.h"

static inline bool kw_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline int kw_lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Whether `length` characters match, in any letter case. It stops at the first that differ. */
static inline bool kw_same_letters(const char *a, const char *b, int64_t length) {
    for (int64_t i = 0; i < length; i++)
        if (kw_lower(a[i]) != kw_lower(b[i])) return false;
    return true;
}

static inline bool kw_is_word(const char *begin, const char *end, const char *word) {
    return end - begin == (int64_t)strlen(word) && kw_same_letters(begin, word, end - begin);
}

/* Takes the digits at `*at`, saturating; -1 if there are none. A non-digit must follow them. */
static inline int64_t kw_take_count(const char **at) {
    int64_t count = kw_is_digit(**at) ? 0 : -1;
    for (; kw_is_digit(**at); ++*at)
        count = kw_size_sum(kw_size_product(count, 10), **at - '0');
    return count;
}

#endif
