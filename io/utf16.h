#ifndef KW_IO_UTF16_H
#define KW_IO_UTF16_H

#include "bytes.h"

/* Fills `to`, which is empty, with the UTF-8 for UTF-16 that starts with a byte-order mark. */
kw_status kw_utf16_decode(kw_bytes *to, const kw_bytes *from, kw_error *error);

#endif
