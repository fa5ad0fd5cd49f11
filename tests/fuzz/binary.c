/* npy, IDX, vecs and gzip. The first byte chooses the format. A file must give a whole table or a
 * message; and the same table when it is mapped, and when it is gzipped. */
#include "fuzz.h"

#include <zlib.h>

#include "base/view.h"
#include "kernweld_io.h"

static kw_table *load(const void *data, size_t size, const char *format, int64_t map_from) {
    kw_table_options options;
    kw_table_options_init(&options, sizeof options);
    options.format = format;
    options.memory_limit = 1 << 22;
    options.map_from = map_from;
    char message[KW_MESSAGE_SIZE] = "";
    kw_table *table = NULL;
    const kw_status status =
        kw_table_load(file_of(data, size), &options, &table, message, sizeof message);
    require(status ? !table && *message : kw_table_data(table) != NULL);
    return table;
}

/* Destroys `other`. */
static void require_same(const kw_table *dense, kw_table *other) {
    require(other && kw_table_type(dense) == kw_table_type(other));
    for (int32_t axis = 0; axis < KW_MAX_RANK; axis++)
        require(kw_table_shape(dense, axis) == kw_table_shape(other, axis));
    const bool is_scalar = kw_table_rank(dense) == 0;
    const int64_t size = kw_type_size(kw_table_type(dense));
    int64_t row_bytes = size;
    for (int32_t axis = 1; axis < kw_table_rank(dense); axis++)
        row_bytes *= kw_table_shape(dense, axis);
    const char *ours = kw_table_data(dense), *theirs = kw_table_data(other);
    for (int64_t row = 0; row_bytes && row < (is_scalar ? 1 : kw_table_shape(dense, 0)); row++)
        require(memcmp(ours + row * row_bytes, theirs + row * kw_table_stride(other, 0) * size,
                       (size_t)row_bytes) == 0);
    kw_table_destroy(other);
}

static kw_table *load_gzipped(const uint8_t *data, size_t size, const char *format) {
    z_stream stream = {.next_in = (Bytef *)data, .avail_in = (uInt)size};
    require(deflateInit2(&stream, 1, Z_DEFLATED, 16 + 9, 1, Z_DEFAULT_STRATEGY) == Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, size);
    Bytef *packed = stream.next_out = malloc(stream.avail_out);
    require(packed && deflate(&stream, Z_FINISH) == Z_STREAM_END);
    kw_table *table = load(packed, stream.total_out, format, 0);
    (void)deflateEnd(&stream);
    free(packed);
    return table;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const formats[] = {NULL, "npy", "idx", "ubyte", "fvecs", "ivecs", "bvecs"};
    if (size < 2) return 0;
    const char *format = formats[data[0] % KW_COUNT_OF(formats)];
    data++, size--;
    kw_table *table = load(data, size, format, INT64_MAX), *mapped = load(data, size, format, 0);
    if (table)
        require_same(table, mapped);
    else
        kw_table_destroy(mapped);
    if (table && data[0] != 0x1F) require_same(table, load_gzipped(data, size, format));
    kw_table_destroy(table);
    return 0;
}
