/* NumPy's .npy: a signature, a version, a header's length, the header as a Python dictionary, and
 * the elements. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "ascii.h"
#include "elements.h"

#define SIGNATURE "\x93NUMPY"
enum { SIGNATURE_SIZE = 6, MOST_HEADER = 1 << 16, HEADER_ALIGNMENT = 64 };

typedef struct npy_header {
    const kw_encoding *encoding;
    bool big_endian, column_major, has_order, has_shape;
} npy_header;

bool kw_npy_recognises(const unsigned char head[KW_HEAD_SIZE]) {
    return memcmp(head, SIGNATURE, SIGNATURE_SIZE) == 0;
}

static void skip_spaces(const char **at) {
    *at += strspn(*at, " \t\r\n");
}

/* Takes `token` and the spaces after it, if it is next. Either kind of quote matches '. */
static bool take(const char **at, const char *token) {
    const char *next = *at;
    for (; *token; token++, next++)
        if (*next != *token && !(*token == '\'' && *next == '"')) return false;
    *at = next;
    skip_spaces(at);
    return true;
}

static kw_status damaged(const char *at, kw_error *error) {
    return kw_fail(error, KW_INVALID, "its npy header is damaged at \"%.*s\"",
                   (int)kw_min((int64_t)strcspn(at, "\n"), 20), at);
}

static kw_status parse_type(const char **at, npy_header *header, kw_error *error) {
    if (**at == '[')
        return kw_fail(error, KW_INVALID, "it holds records with fields, not plain numbers");
    if (!take(at, "'")) return damaged(*at, error);
    const char *name = *at;
    header->big_endian = **at == '>';
    if (**at && strchr("<>|=", **at)) ++*at;
    const char kind = **at;
    if (kind) ++*at;
    header->encoding = kw_encoding_find(kind, kw_take_count(at));
    if (header->encoding && take(at, "'")) return KW_OK;
    const char *cause = kind == 'c'   ? "is complex; save its real and imaginary parts as columns"
                        : kind == 'f' ? "is another kind of CPU's; save it as float64"
                                      : "is not a real number's";
    return kw_fail(error, KW_INVALID, "its type '%.*s' %s",
                   (int)kw_min((int64_t)strcspn(name, "'\""), 20), name, cause);
}

static kw_status parse_shape(const char **at, kw_table *table, kw_error *error) {
    if (!take(at, "(")) return damaged(*at, error);
    for (table->rank = 0; !take(at, ")"); table->rank++) {
        const int64_t extent = kw_take_count(at);
        if (extent < 0) return damaged(*at, error);
        if (table->rank == KW_MAX_RANK)
            return kw_fail(error, KW_LIMIT, "it has more than %d axes", KW_MAX_RANK);
        table->shape[table->rank] = extent;
        (void)take(at, "L"); /* from Python 2 */
        skip_spaces(at);
        if (!take(at, ",") && **at != ')') return damaged(*at, error);
    }
    return KW_OK;
}

static kw_status parse_entry(const char **at, npy_header *header, kw_table *table,
                             kw_error *error) {
    if (take(at, "'descr'"))
        return take(at, ":") ? parse_type(at, header, error) : damaged(*at, error);
    if (take(at, "'shape'")) {
        header->has_shape = true;
        return take(at, ":") ? parse_shape(at, table, error) : damaged(*at, error);
    }
    if (!take(at, "'fortran_order'") || !take(at, ":")) return damaged(*at, error);
    header->has_order = true;
    header->column_major = take(at, "True");
    return header->column_major || take(at, "False") ? KW_OK : damaged(*at, error);
}

static kw_status parse_header(const char *at, npy_header *header, kw_table *table,
                              kw_error *error) {
    skip_spaces(&at);
    if (!take(&at, "{")) return damaged(at, error);
    while (!take(&at, "}")) {
        const kw_status status = parse_entry(&at, header, table, error);
        if (status) return status;
        if (!take(&at, ",") && *at != '}') return damaged(at, error);
    }
    if (*at) return damaged(at, error);
    if (!header->encoding || !header->has_order || !header->has_shape)
        return kw_fail(error, KW_INVALID, "its npy header lacks descr, fortran_order or shape");
    return KW_OK;
}

static kw_status read_header(kw_source *source, npy_header *header, kw_table *table,
                             kw_error *error) {
    unsigned char head[KW_HEAD_SIZE];
    kw_status status = kw_source_header(source, head, sizeof head, error);
    if (status) return status;
    if (!kw_npy_recognises(head))
        return kw_fail(error, KW_INVALID, "it does not start as an npy file does");
    const int major = head[6], minor = head[7];
    if (major < 1 || major > 3 || minor != 0)
        return kw_fail(error, KW_INVALID, "its npy version %d.%d is not 1.0, 2.0 or 3.0", major,
                       minor);
    uint32_t length = 0;
    if ((status = kw_source_header(source, &length, major == 1 ? 2 : 4, error))) return status;
    if (length > MOST_HEADER)
        return kw_fail(error, KW_LIMIT, "its npy header claims %" PRIu32 " bytes; the most is %d",
                       length, MOST_HEADER);
    char *text = calloc(length + 1, 1);
    if (!text) return kw_fail(error, KW_NO_MEMORY, "out of memory");
    status = kw_source_header(source, text, length, error);
    if (!status) status = parse_header(text, header, table, error);
    free(text);
    return status;
}

static kw_status make_row_major(kw_table *table, kw_error *error) {
    kw_bytes ordered = {.limit = table->elements.limit};
    const kw_status status = kw_bytes_reserve(&ordered, table->elements.size, error);
    if (status) return status;
    ordered.size = table->elements.size;
    const kw_view to = kw_view_dense(ordered.data, table->type, table->rank, table->shape);
    kw_view from = to;
    from.data = table->elements.data;
    for (int32_t axis = 0; axis < from.rank; axis++)
        from.strides[axis] = axis == 0 ? 1 : from.strides[axis - 1] * from.shape[axis - 1];
    kw_view_copy(&to, &from);
    free(table->elements.data);
    table->elements = ordered;
    return KW_OK;
}

kw_status kw_npy_read(const kw_reader *reader, kw_table *table, kw_error *error) {
    npy_header header = {0};
    kw_status status = read_header(reader->source, &header, table, error);
    if (status) return status;
    if (!header.column_major && kw_elements_map(reader, header.encoding, header.big_endian, table))
        return KW_OK;
    status = kw_elements_read(reader->source, header.encoding, header.big_endian, table, error);
    if (status || !header.column_major || table->elements.size == 0) return status;
    return make_row_major(table, error);
}

kw_status kw_npy_write_header(kw_sink *sink, const kw_view *array, int64_t *offset,
                              kw_error *error) {
    const kw_encoding *encoding = kw_encoding_of(array->type);
    char text[6 * HEADER_ALIGNMENT] =
        SIGNATURE "\1"; /* room for KW_MAX_RANK extents of 19 digits */
    const size_t start = SIGNATURE_SIZE + 4;
    size_t used = start;
    used += (size_t)snprintf(text + used, sizeof text - used,
                             "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                             encoding->size == 1 ? '|' : '<', encoding->kind, encoding->size);
    for (int32_t axis = 0; axis < array->rank; axis++)
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%" PRId64, axis ? ", " : "",
                                 array->shape[axis]);
    used +=
        (size_t)snprintf(text + used, sizeof text - used, "%s), }", array->rank == 1 ? "," : "");
    const int64_t size = kw_round_up((int64_t)used + 1, HEADER_ALIGNMENT);
    memset(text + used, ' ', (size_t)size - used);
    text[size - 1] = '\n';
    const uint16_t length = (uint16_t)((size_t)size - start);
    memcpy(text + start - sizeof length, &length, sizeof length);
    *offset = size;
    return kw_sink_write(sink, text, size, error);
}

kw_status kw_npy_write(const kw_writer *writer, const kw_view *array, kw_error *error) {
    const kw_status status = kw_npy_write_header(writer->sink, array, &(int64_t){0}, error);
    if (status) return status;
    return kw_elements_write(writer->sink, array, 0, kw_view_count(array), array->type, false,
                             error);
}
