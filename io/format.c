#include "format.h"

#include <stdio.h>

#include "ascii.h"

static kw_status write_raw(const kw_writer *writer, const kw_view *array, kw_error *error) {
    return kw_sink_write(writer->sink, array->data, kw_view_bytes(array), error);
}

static const kw_format formats[] = {
    {"csv", ".csv", NULL, kw_csv_read, kw_csv_write, KW_ANY_TYPE, ','}, /* first: the fallback */
    {"tsv", ".tsv", NULL, kw_csv_read, kw_csv_write, KW_ANY_TYPE, '\t'},
    {"npy", ".npy", kw_npy_recognises, kw_npy_read, kw_npy_write, KW_ANY_TYPE, 0},
    {"idx", ".idx", kw_idx_recognises, kw_idx_read, kw_idx_write, KW_ANY_TYPE, 0},
    {"ubyte", "-ubyte", NULL, kw_idx_read, kw_idx_write, KW_U8, 0},
    {"fvecs", ".fvecs", NULL, kw_vecs_read, kw_vecs_write, KW_F32, 0},
    {"ivecs", ".ivecs", NULL, kw_vecs_read, kw_vecs_write, KW_I32, 0},
    {"bvecs", ".bvecs", NULL, kw_vecs_read, kw_vecs_write, KW_U8, 0},
};

const kw_format kw_raw_format = {.name = "raw", .write = write_raw, .type = KW_ANY_TYPE};

static bool ends_in(const char *path, int64_t length, const char *suffix) {
    const int64_t count = (int64_t)strlen(suffix);
    return length >= count && kw_same_letters(path + length - count, suffix, count);
}

bool kw_path_is_gzipped(const char *path) {
    return ends_in(path, (int64_t)strlen(path), ".gz");
}

static kw_status unknown_format(const char *name, kw_error *error) {
    char list[KW_MESSAGE_SIZE];
    size_t used = 0;
    for (int i = 0; i < KW_COUNT_OF(formats); i++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "",
                                 name ? formats[i].name : formats[i].suffix);
    if (name) return kw_fail(error, KW_INVALID, "format \"%.40s\" is not one of %s", name, list);
    return kw_fail(error, KW_INVALID, "its name gives no format: end it in one of %s", list);
}

kw_status kw_format_find(const char *name, const char *path, const unsigned char *head,
                         const kw_format **format, kw_error *error) {
    const int64_t length = (int64_t)strlen(path) - (kw_path_is_gzipped(path) ? 3 : 0);
    for (int i = 0; i < KW_COUNT_OF(formats); i++) {
        *format = &formats[i];
        if (name ? strcmp(name, formats[i].name) == 0 : ends_in(path, length, formats[i].suffix))
            return KW_OK;
    }
    if (name || !head) return unknown_format(name, error);
    *format = &formats[0];
    for (int i = 0; i < KW_COUNT_OF(formats); i++)
        if (formats[i].recognises && formats[i].recognises(head)) *format = &formats[i];
    return KW_OK;
}

int64_t kw_rows_of(const kw_view *array) {
    return array->rank > 0 ? array->shape[0] : 1;
}

int64_t kw_columns_of(const kw_view *array) {
    int64_t columns = 1;
    for (int32_t axis = 1; axis < array->rank; axis++)
        columns = kw_size_product(columns, array->shape[axis]);
    return columns;
}
