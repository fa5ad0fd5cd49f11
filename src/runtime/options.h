/* Option structs start with their size, so that a program built against an older, shorter struct
 * keeps working. */
#ifndef KW_RUNTIME_OPTIONS_H
#define KW_RUNTIME_OPTIONS_H

#include "base/error.h"

/* The body of every `_init` function: fills the caller's `size` bytes from `defaults`. */
void kw_options_init(void *options, int64_t size, const void *defaults);

/* Lays the caller's struct `given`, which may be NULL, over `options`, which holds the defaults.
 * `name` is the struct's. */
kw_status kw_options_read(void *options, const void *given, const char *name, kw_error *error);

#endif
