#include "source.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/sizes.h"
#include "system.h"

enum {
    BLOCK = 1 << 17,
    GZIP_WINDOW = 16 + MAX_WBITS,
    FREE_MIB = 128,        /* that any gzip file may expand to... */
    USUAL_INFLATION = 100, /* ...besides this many times its size */
    MOST_INFLATION = 1032  /* deflate spends at least two bits on 258 bytes */
};

struct kw_source {
    int handle;
    int64_t file_size; /* or -1 */
    int64_t position;  /* in the contents */
    int64_t allowance; /* of contents, for the gzip data so far */
    bool is_named, gzipped, between_members;
    z_stream stream;
    int64_t taken, held; /* of `plain` */
    unsigned char plain[BLOCK], packed[BLOCK];
};

/* A gzip file is a series of members, each with its own checksum. */
static kw_status inflate_block(kw_source *source, kw_error *error) {
    z_stream *stream = &source->stream;
    stream->next_out = source->plain;
    stream->avail_out = BLOCK;
    while (stream->avail_out > 0) {
        if (stream->avail_in == 0) {
            int64_t got;
            const kw_status status =
                kw_system_read(source->handle, source->packed, BLOCK, &got, error);
            if (status) return status;
            if (got == 0 && source->between_members) break;
            if (got == 0) return kw_fail(error, KW_INVALID, "it is cut off inside its gzip data");
            stream->next_in = source->packed;
            stream->avail_in = (uInt)got;
            source->allowance = kw_size_sum(source->allowance, got * USUAL_INFLATION);
        }
        if (source->between_members) {
            if (*stream->next_in != 0x1F)
                return kw_fail(error, KW_INVALID, "it has trailing bytes after its gzip data");
            (void)inflateReset(stream);
        }
        const int result = inflate(stream, Z_NO_FLUSH);
        if (result == Z_MEM_ERROR) return kw_fail(error, KW_NO_MEMORY, "out of memory");
        if (result != Z_OK && result != Z_STREAM_END)
            return kw_fail(error, KW_INVALID, "its gzip data is damaged: %s",
                           stream->msg ? stream->msg : zError(result));
        source->between_members = result == Z_STREAM_END;
    }
    source->held = BLOCK - (int64_t)stream->avail_out;
    if (source->position + source->held <= source->allowance) return KW_OK;
    return kw_fail(error, KW_LIMIT,
                   "its gzip data expands to more than %d MiB and %d times its size; if that is "
                   "meant, unpack it first",
                   FREE_MIB, USUAL_INFLATION);
}

static kw_status refill(kw_source *source, kw_error *error) {
    source->taken = source->held = 0;
    if (source->gzipped) return inflate_block(source, error);
    return kw_system_read(source->handle, source->plain, BLOCK, &source->held, error);
}

static kw_status start(kw_source *source, const char *path, kw_error *error) {
    kw_status status = kw_system_open(path, &source->handle, &source->file_size, error);
    if (status || (status = refill(source, error))) return status;
    source->is_named = strcmp(path, "-") != 0; /* standard input may not be at its start */
    if (memcmp(source->plain, "\x1F\x8B\x08", 3) == 0) {
        memcpy(source->packed, source->plain, (size_t)source->held);
        memset(source->plain, 0, KW_HEAD_SIZE);
        source->stream.next_in = source->packed;
        source->stream.avail_in = (uInt)source->held;
        source->allowance = kw_size_sum(source->allowance, source->held * USUAL_INFLATION);
        if (inflateInit2(&source->stream, GZIP_WINDOW) != Z_OK)
            return kw_fail(error, KW_NO_MEMORY, "out of memory");
        source->gzipped = true;
        if ((status = refill(source, error))) return status;
    }
    return source->held == 0 ? kw_fail(error, KW_INVALID, "it is empty") : KW_OK;
}

kw_status kw_source_open(const char *path, bool has_limit, kw_source **source, kw_error *error) {
    *source = calloc(1, sizeof **source);
    if (!*source) return kw_fail(error, KW_NO_MEMORY, "out of memory");
    (*source)->allowance = has_limit ? INT64_MAX : FREE_MIB * KW_MIB;
    const kw_status status = start(*source, path, error);
    if (status) {
        kw_source_close(*source);
        *source = NULL;
    }
    return status;
}

void kw_source_close(kw_source *source) {
    if (!source) return;
    if (source->gzipped) (void)inflateEnd(&source->stream);
    kw_system_close(source->handle);
    free(source);
}

const unsigned char *kw_source_head(const kw_source *source) {
    return source->plain;
}

int64_t kw_source_bound(const kw_source *source) {
    if (source->file_size < 0) return INT64_MAX;
    return kw_size_product(source->file_size, source->gzipped ? MOST_INFLATION : 1);
}

int64_t kw_source_map(const kw_source *source, int64_t least, kw_mapping *mapping) {
    const bool maps = source->is_named && !source->gzipped && source->file_size >= kw_max(least, 1);
    return maps && kw_mapping_open(mapping, source->handle, source->file_size, false)
               ? source->position
               : -1;
}

kw_status kw_source_read(kw_source *source, void *to, int64_t size, int64_t *got, kw_error *error) {
    kw_bytes fixed = {.data = to, .capacity = size, .limit = size};
    return kw_source_append(source, &fixed, size, got, error);
}

kw_status kw_source_header(kw_source *source, void *to, int64_t size, kw_error *error) {
    int64_t got;
    const kw_status status = kw_source_read(source, to, size, &got, error);
    if (status) return status;
    return got < size ? kw_fail(error, KW_INVALID, "it is cut off inside its header") : KW_OK;
}

kw_status kw_source_append(kw_source *source, kw_bytes *bytes, int64_t size, int64_t *got,
                           kw_error *error) {
    for (*got = 0; *got < size;) {
        kw_status status = KW_OK;
        /* Only the last block is short. */
        if (source->taken == BLOCK) status = refill(source, error);
        const int64_t count = kw_min(size - *got, source->held - source->taken);
        if (status || count == 0) return status;
        if ((status = kw_bytes_append(bytes, source->plain + source->taken, count, error)))
            return status;
        source->taken += count;
        source->position += count;
        *got += count;
    }
    return KW_OK;
}
