#include "elements.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "decimal.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "libkernweld_io needs a little-endian host"
#endif

enum { CHUNK = 1024, MOST_EMPTY_SPAN = 1 << 24 };

/* The first rows are Kernweld's types, in order. */
static const kw_encoding encodings[] = {
    {'f', 8, KW_F64},
    {'f', 4, KW_F32},
    {'f', 2, KW_F16},
    {'u', 1, KW_U8},
    {'i', 1, KW_I8},
    {'i', 4, KW_I32},
    {'i', 8, KW_I64},
    {'b', 1, KW_U8},
    {'i', 2, KW_I32},
    {'u', 2, KW_I32},
    {'u', 4, KW_I64},
    {'u', 8, KW_I64},
    {'f', sizeof(long double), KW_F64},
};

const kw_encoding *kw_encoding_find(char kind, int64_t size) {
    for (int i = 0; i < KW_COUNT_OF(encodings); i++)
        if (encodings[i].kind == kind && encodings[i].size == size) return &encodings[i];
    return NULL;
}

const kw_encoding *kw_encoding_of(kw_type type) {
    return &encodings[type];
}

static void swap_bytes(char *data, int64_t count, int64_t size) {
    for (char *element = data; size > 1 && element < data + count * size; element += size)
        for (int64_t low = 0, high = size - 1; low < high; low++, high--) {
            const char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
}

static kw_status too_wide(int64_t index, const char *type, kw_error *error) {
    return kw_fail(error, KW_INVALID,
                   "element %" PRId64 " does not fit %s, the widest type of its kind in Kernweld",
                   index, type);
}

/* NumPy has one name for x87's 80 bits, padded with anything, and for the 128 bits of other CPUs.
 * Taken for the first, the second are malformed, or if they are round numbers, all zero. */
static bool are_foreign(const kw_bytes *elements, int64_t count) {
    if (LDBL_MANT_DIG != 64 || sizeof(long double) != 16) return false;
    bool has_value = false, has_padding = false;
    for (int64_t i = 0; i < count; i++) {
        uint64_t words[2];
        memcpy(words, elements->data + i * KW_SIZE_OF(words), sizeof words);
        if ((words[0] >> 63) != ((words[1] & 0x7FFF) != 0)) return true;
        has_value |= words[0] != 0;
        has_padding |= words[1] >> 48 != 0;
    }
    return !has_value && has_padding;
}

static kw_status narrow_long_doubles(kw_bytes *elements, int64_t count, kw_error *error) {
    if (are_foreign(elements, count))
        return kw_fail(error, KW_INVALID,
                       "its long doubles seem to be another kind of CPU's; save them as float64");
    for (int64_t i = 0; i < count; i++) {
        long double wide;
        memcpy(&wide, elements->data + i * (int64_t)sizeof wide, sizeof wide);
        const double value = (double)wide;
        if (value != wide && !isnan(wide)) return too_wide(i, "f64", error);
        memcpy(elements->data + i * (int64_t)sizeof value, &value, sizeof value);
    }
    elements->size = count * (int64_t)sizeof(double);
    return KW_OK;
}

/* Doubles the size of each integer in place, from the last to the first. */
static kw_status widen_integers(kw_bytes *elements, int64_t count, const kw_encoding *encoding,
                                kw_error *error) {
    const kw_status status = kw_bytes_reserve(elements, elements->size, error);
    if (status) return status;
    const int64_t size = encoding->size;
    for (int64_t i = count - 1; i >= 0; i--) {
        char *wide = elements->data + 2 * i * size;
        memmove(wide, elements->data + i * size, (size_t)size);
        const bool negative = encoding->kind == 'i' && (wide[size - 1] & 0x80);
        memset(wide + size, negative ? 0xFF : 0, (size_t)size);
    }
    elements->size *= 2;
    return KW_OK;
}

static kw_status decode(kw_bytes *elements, int64_t count, const kw_encoding *encoding,
                        kw_error *error) {
    const int64_t size = kw_type_size(encoding->type);
    if (encoding->size > size) return narrow_long_doubles(elements, count, error);
    if (encoding->size < size) return widen_integers(elements, count, encoding, error);
    if (encoding->kind == 'u' && size == 8)
        for (int64_t i = 0; i < count; i++)
            if (elements->data[8 * i + 7] & 0x80) return too_wide(i, "i64", error);
    return KW_OK;
}

kw_status kw_elements_read(kw_source *source, const kw_encoding *encoding, bool big_endian,
                           kw_table *table, kw_error *error) {
    int64_t count = 1, span = encoding->size; /* `span` leaves out empty axes, as strides do */
    for (int32_t axis = 0; axis < table->rank; axis++) {
        count = kw_size_product(count, table->shape[axis]);
        span = kw_size_product(span, kw_max(table->shape[axis], 1));
    }
    if (span == INT64_MAX)
        return kw_fail(error, KW_INVALID, "its header claims a shape of 2^63 bytes or more");
    /* No data backs such a claim, but whoever goes through its rows would pay for each. */
    if (count == 0 && span / encoding->size > MOST_EMPTY_SPAN)
        return kw_fail(error, KW_LIMIT,
                       "it has no elements, but claims more than 2^24 rows or columns");
    const int64_t size = count * encoding->size;
    if (size > kw_source_bound(source))
        return kw_fail(error, KW_INVALID,
                       "it is cut off: its header claims %" PRId64
                       " bytes of data, more than the file holds",
                       size);

    if (kw_bytes_check(&table->elements, size, error)) return KW_LIMIT;

    int64_t got;
    kw_status status = kw_source_append(source, &table->elements, size, &got, error);
    if (status) return status;
    if (got < size)
        return kw_fail(error, KW_INVALID,
                       "it is cut off: its header claims %" PRId64
                       " bytes of data, but there are %" PRId64,
                       size, got);
    char extra;
    if ((status = kw_source_read(source, &extra, 1, &got, error))) return status;
    if (got > 0)
        return kw_fail(error, KW_INVALID,
                       "it has trailing bytes after the %" PRId64
                       " bytes of data that its header claims",
                       size);

    table->type = encoding->type;
    if (count == 0) return KW_OK;
    if (big_endian) swap_bytes(table->elements.data, count, encoding->size);
    return decode(&table->elements, count, encoding, error);
}

bool kw_elements_map(const kw_reader *reader, const kw_encoding *encoding, bool big_endian,
                     kw_table *table) {
    if (encoding->size > 1 && (big_endian || encoding != kw_encoding_of(encoding->type)))
        return false;
    const kw_view all = kw_view_dense(NULL, encoding->type, table->rank, table->shape);
    table->type = encoding->type;
    table->offset = kw_source_map(reader->source, reader->options.map_from, &table->mapping);
    if (table->offset >= 0 && table->offset % encoding->size == 0 && kw_view_bytes(&all) > 0 &&
        kw_view_bytes(&all) == table->mapping.size - table->offset)
        return true;
    kw_mapping_close(&table->mapping);
    return false;
}

static void convert(void *to, kw_type type, const kw_view *array, int64_t first, int64_t count) {
    char *start = array->data + first * kw_type_size(array->type);
    const kw_view source = kw_view_dense(start, array->type, 1, &count);
    const kw_view target = kw_view_dense(to, type, 1, &count);
    kw_view_copy(&target, &source);
}

static bool survives(const kw_writer *writer, kw_type from, kw_type to, double given, double kept) {
    if (from == KW_I64 && fabs(given) >= 0x1p53) return false; /* `given` may be rounded itself */
    if (given == kept || (isnan(given) && isnan(kept))) return true;
    return writer->round && from == KW_F64 && to == KW_F32 && isfinite(kept);
}

kw_status kw_elements_fit(const kw_writer *writer, const kw_view *array, kw_type type,
                          kw_error *error) {
    const int64_t total = type == array->type ? 0 : kw_view_count(array);
    for (int64_t first = 0; first < total; first += CHUNK) {
        const int64_t count = kw_min(total - first, CHUNK);
        double given[CHUNK], kept[CHUNK];
        _Alignas(double) char stored[sizeof given];
        convert(given, KW_F64, array, first, count);
        convert(stored, type, array, first, count);
        kw_widen(kept, stored, type, count);
        for (int64_t i = 0; i < count; i++) {
            if (survives(writer, array->type, type, given[i], kept[i])) continue;
            char text[KW_DECIMAL_SIZE];
            return kw_fail(error, KW_INVALID,
                           "element %" PRId64 " is %.*s, which the %s of %s cannot hold; use npy",
                           first + i, kw_decimal_write(text, given[i]), text, kw_type_name(type),
                           writer->format->name);
        }
    }
    return KW_OK;
}

kw_status kw_elements_write(kw_sink *sink, const kw_view *array, int64_t first, int64_t count,
                            kw_type type, bool big_endian, kw_error *error) {
    const int64_t size = kw_type_size(type);
    if (count > 0 && type == array->type && !big_endian)
        return kw_sink_write(sink, array->data + first * size, count * size, error);
    kw_status status = KW_OK;
    for (int64_t done = 0; done < count && !status; done += CHUNK) {
        const int64_t step = kw_min(count - done, CHUNK);
        _Alignas(double) char stored[CHUNK * sizeof(double)];
        convert(stored, type, array, first + done, step);
        if (big_endian) swap_bytes(stored, step, size);
        status = kw_sink_write(sink, stored, step * size, error);
    }
    return status;
}
