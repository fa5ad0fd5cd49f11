/* Windows' own text, UTF-16, to and from UTF-8. Results are the caller's to free. They are NULL,
 * with errno, for text that is not valid or if memory runs out. */
#ifndef KW_BASE_WINDOWS_WIDE_H
#define KW_BASE_WINDOWS_WIDE_H

#include <errno.h>
#include <stdlib.h>
#include <windows.h>

static inline wchar_t *kw_wide_from_utf8(const char *text) {
    const int size = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = size ? calloc((size_t)size, sizeof *wide) : NULL;
    if (wide) (void)MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, size);
    if (!wide) errno = size ? ENOMEM : EILSEQ;
    return wide;
}

static inline char *kw_wide_to_utf8(const wchar_t *wide) {
    const int size =
        WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, -1, NULL, 0, NULL, NULL);
    char *text = size ? malloc((size_t)size) : NULL;
    if (text) (void)WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    if (!text) errno = size ? ENOMEM : EILSEQ;
    return text;
}

#endif
