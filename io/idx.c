/* IDX, as in MNIST: two zero bytes, a type code, the rank, 32-bit extents and the elements, all
 * big-endian. */
#include <inttypes.h>
#include <stddef.h>

#include "elements.h"

static const struct {
    unsigned char code;
    char kind;
    int size;
} codes[] = {{0x08, 'u', 1}, {0x09, 'i', 1}, {0x0B, 'i', 2},
             {0x0C, 'i', 4}, {0x0D, 'f', 4}, {0x0E, 'f', 8}};

/* NULL unless these are the first three bytes of an IDX file. */
static const kw_encoding *encoding_in(const unsigned char *head) {
    for (int i = 0; i < KW_COUNT_OF(codes); i++)
        if (head[0] == 0 && head[1] == 0 && head[2] == codes[i].code)
            return kw_encoding_find(codes[i].kind, codes[i].size);
    return NULL;
}

bool kw_idx_recognises(const unsigned char head[KW_HEAD_SIZE]) {
    return encoding_in(head) != NULL;
}

kw_status kw_idx_read(const kw_reader *reader, kw_table *table, kw_error *error) {
    unsigned char word[4];
    kw_status status = kw_source_header(reader->source, word, sizeof word, error);
    if (status) return status;
    const kw_encoding *encoding = encoding_in(word);
    if (!encoding) return kw_fail(error, KW_INVALID, "it does not start as an IDX file does");
    if (word[3] > KW_MAX_RANK)
        return kw_fail(error, KW_LIMIT, "it has %d axes; the most is %d", word[3], KW_MAX_RANK);
    table->rank = word[3];
    for (int32_t axis = 0; axis < table->rank; axis++) {
        if ((status = kw_source_header(reader->source, word, sizeof word, error))) return status;
        table->shape[axis] = (int64_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
    }
    if (kw_elements_map(reader, encoding, true, table)) return KW_OK;
    return kw_elements_read(reader->source, encoding, true, table, error);
}

kw_status kw_idx_write(const kw_writer *writer, const kw_view *array, kw_error *error) {
    kw_type type = writer->format->type == KW_ANY_TYPE ? array->type : writer->format->type;
    if (type == KW_F16) type = KW_F32;
    if (type == KW_I64) type = KW_I32;
    unsigned char header[4 + 4 * KW_MAX_RANK] = {[3] = (unsigned char)array->rank};
    for (int i = 0; i < KW_COUNT_OF(codes); i++)
        if (kw_encoding_find(codes[i].kind, codes[i].size) == kw_encoding_of(type))
            header[2] = codes[i].code;
    int64_t size = 4;
    for (int32_t axis = 0; axis < array->rank; axis++) {
        const int64_t extent = array->shape[axis];
        if (extent > INT32_MAX)
            return kw_fail(error, KW_LIMIT, "IDX cannot hold an axis of %" PRId64 "; use npy",
                           extent);
        for (int shift = 24; shift >= 0; shift -= 8)
            header[size++] = (unsigned char)(extent >> shift);
    }
    kw_status status = kw_elements_fit(writer, array, type, error);
    if (status || (status = kw_sink_write(writer->sink, header, size, error))) return status;
    return kw_elements_write(writer->sink, array, 0, kw_view_count(array), type, true, error);
}
