#include "sink.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/sizes.h"
#include "system.h"

enum { BLOCK = 1 << 17, GZIP_WINDOW = 16 + MAX_WBITS, GZIP_MEMORY_LEVEL = 8 };

struct kw_sink {
    int handle;
    bool gzipped;
    z_stream stream;
    int64_t held; /* of `plain` */
    unsigned char plain[BLOCK], packed[BLOCK];
};

kw_status kw_sink_create(int handle, bool gzipped, kw_sink **sink, kw_error *error) {
    *sink = calloc(1, sizeof **sink);
    if (*sink && gzipped &&
        deflateInit2(&(*sink)->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
        free(*sink);
        *sink = NULL;
    }
    if (!*sink) return kw_fail(error, KW_NO_MEMORY, "out of memory");
    (*sink)->handle = handle;
    (*sink)->gzipped = gzipped;
    return KW_OK;
}

void kw_sink_destroy(kw_sink *sink) {
    if (sink && sink->gzipped) (void)deflateEnd(&sink->stream);
    free(sink);
}

kw_status kw_sink_write(kw_sink *sink, const void *from, int64_t size, kw_error *error) {
    kw_status status = KW_OK;
    for (int64_t done = 0; done < size && !status;) {
        const int64_t count = kw_min(size - done, BLOCK - sink->held);
        memcpy(sink->plain + sink->held, (const char *)from + done, (size_t)count);
        sink->held += count;
        done += count;
        if (sink->held == BLOCK) status = kw_sink_flush(sink, false, error);
    }
    return status;
}

kw_status kw_sink_flush(kw_sink *sink, bool last, kw_error *error) {
    const int64_t held = sink->held;
    sink->held = 0;
    if (!sink->gzipped) return kw_system_write(sink->handle, sink->plain, held, error);
    z_stream *stream = &sink->stream;
    stream->next_in = sink->plain;
    stream->avail_in = (uInt)held;
    kw_status status;
    do {
        stream->next_out = sink->packed;
        stream->avail_out = BLOCK;
        (void)deflate(stream, last ? Z_FINISH : Z_NO_FLUSH); /* it cannot fail once set up */
        status =
            kw_system_write(sink->handle, sink->packed, BLOCK - (int64_t)stream->avail_out, error);
    } while (!status && stream->avail_out == 0);
    return status;
}
