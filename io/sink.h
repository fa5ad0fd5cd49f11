/* Bytes on their way to a file: buffered, and gzipped if asked. */
#ifndef KW_IO_SINK_H
#define KW_IO_SINK_H

#include <stdbool.h>

#include "base/error.h"

typedef struct kw_sink kw_sink;

/* Borrows `handle`. */
kw_status kw_sink_create(int handle, bool gzipped, kw_sink **sink, kw_error *error);

/* Accepts NULL. Drops what is not yet written. */
void kw_sink_destroy(kw_sink *sink);

kw_status kw_sink_write(kw_sink *sink, const void *from, int64_t size, kw_error *error);

/* Passes on what is buffered. If it is the `last`, ends the gzip data too. */
kw_status kw_sink_flush(kw_sink *sink, bool last, kw_error *error);

#endif
