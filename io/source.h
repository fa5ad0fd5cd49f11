/* The contents of a file, in order, inflated if it is gzipped. */
#ifndef KW_IO_SOURCE_H
#define KW_IO_SOURCE_H

#include "bytes.h"
#include "mapping.h"

typedef struct kw_source kw_source;

/* Unless the caller `has_limit` of its own on what it keeps, gzip data that expands further than
 * any but a contrived file's does is refused. */
kw_status kw_source_open(const char *path, bool has_limit, kw_source **source, kw_error *error);

/* Accepts NULL. */
void kw_source_close(kw_source *source);

/* The first KW_HEAD_SIZE bytes, padded with zeros. Valid until the first read. */
enum { KW_HEAD_SIZE = 8 };
const unsigned char *kw_source_head(const kw_source *source);

/* The contents hold at most this many bytes. */
int64_t kw_source_bound(const kw_source *source);

/* Maps a plain file of at least `least` bytes, and returns how many have been read; or -1. */
int64_t kw_source_map(const kw_source *source, int64_t least, kw_mapping *mapping);

/* `got` is less than `size` only at the end, by when gzip's checksums have been verified. */
kw_status kw_source_read(kw_source *source, void *to, int64_t size, int64_t *got, kw_error *error);

/* Reads part of a header, which must be there whole. */
kw_status kw_source_header(kw_source *source, void *to, int64_t size, kw_error *error);

/* Reads onto the end of `bytes`, which grows only as data arrives, so `size` need not be trusted.
 */
kw_status kw_source_append(kw_source *source, kw_bytes *bytes, int64_t size, int64_t *got,
                           kw_error *error);

#endif
