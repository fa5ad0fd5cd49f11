/* What the public functions have in common. */
#ifndef KW_IO_ENTRY_H
#define KW_IO_ENTRY_H

#include "base/error.h"

/* Fills a caller's options, of `size` bytes, from ours. Both start with their size. */
void kw_io_options_init(void *options, int64_t size, const void *defaults, int64_t our_size);

/* Copies a caller's options, which may be NULL, over the defaults in `ours`. */
kw_status kw_io_options_take(void *ours, int64_t our_size, const void *given, kw_error *error);

/* Returns `status`, and if it is a failure gives the caller "NAME: cause". */
kw_status kw_io_report(kw_status status, const char *name, kw_error *error, char *message,
                       int64_t message_size);

#endif
