#include "safetensors.h"

#include <cjson/cJSON.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH_BYTES = 8, MOST_HEADER_BYTES = 100000000 /* the format's own limit */ };

/* cJSON takes some 80 bytes for each, and the largest model has under 2^16. */
enum { MOST_JSON_VALUES = 1 << 18 };

static const char METADATA[] = "__metadata__";
static const char *const TYPES[] = {
    [KW_F64] = "F64", [KW_F32] = "F32", [KW_F16] = "F16", [KW_U8] = "U8",
    [KW_I8] = "I8",   [KW_I32] = "I32", [KW_I64] = "I64"};

const char *kw_safetensors_text(const kw_safetensors *file, const char *name) {
    for (int64_t i = 0; i < file->metadata_count; i++)
        if (strcmp(file->metadata[i].name, name) == 0) return file->metadata[i].text;
    return NULL;
}

const kw_view *kw_safetensors_tensor(const kw_safetensors *file, const char *name) {
    for (int64_t i = 0; i < file->tensor_count; i++)
        if (strcmp(file->tensors[i].name, name) == 0) return &file->tensors[i].view;
    return NULL;
}

/* ---- Reading -------------------------------------------------------------------------------- */

/* Returns the length of a list of up to `most` sizes, or -1. */
static int32_t read_sizes(const cJSON *entry, const char *key, int64_t *sizes, int32_t most) {
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(entry, key);
    if (!cJSON_IsArray(list)) return -1;
    int32_t count = 0;
    for (const cJSON *item = list->child; item; item = item->next) {
        const double size = cJSON_GetNumberValue(item);
        if (count == most || !(size >= 0 && size < 0x1p53 && size == floor(size))) return -1;
        sizes[count++] = (int64_t)size;
    }
    return count;
}

static kw_status read_tensor(const cJSON *entry, const char *data, int64_t size, kw_view *view,
                             kw_error *error) {
    const char *dtype = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
    int64_t shape[KW_MAX_RANK], span[2];
    const int32_t rank = read_sizes(entry, "shape", shape, KW_MAX_RANK);
    if (!dtype || rank < 0 || read_sizes(entry, "data_offsets", span, 2) != 2)
        return kw_fail(error, KW_INVALID, "its header is damaged at \"%.64s\"", entry->string);
    kw_type type = 0;
    while (type < KW_COUNT_OF(TYPES) && strcmp(TYPES[type], dtype) != 0)
        type++;
    if (type == KW_COUNT_OF(TYPES))
        return kw_fail(error, KW_INVALID, "\"%.64s\" has the type %.16s, which cannot be read",
                       entry->string, dtype);
    *view = (kw_view){.type = type, .rank = rank};
    memcpy(view->shape, shape, (size_t)rank * sizeof *shape);
    if (span[1] - span[0] != kw_view_bytes(view))
        return kw_fail(error, KW_INVALID,
                       "its header is damaged: the shape of \"%.64s\" does not fit its bytes",
                       entry->string);
    if (span[1] > size)
        return kw_fail(error, KW_INVALID, "it is cut off, in \"%.64s\"", entry->string);
    view->data = (char *)data + span[0];
    return KW_OK;
}

static kw_status read_metadata(const cJSON *entry, kw_safetensors *file, kw_error *error) {
    if (file->metadata || !cJSON_IsObject(entry))
        return kw_fail(error, KW_INVALID, "its header is damaged at \"%s\"", METADATA);
    file->metadata = calloc((size_t)cJSON_GetArraySize(entry) + 1, sizeof *file->metadata);
    if (!file->metadata) return kw_fail(error, KW_NO_MEMORY, "out of memory");
    for (const cJSON *item = entry->child; item; item = item->next) {
        if (!cJSON_IsString(item))
            return kw_fail(error, KW_INVALID, "its header is damaged at \"%.64s\"", item->string);
        file->metadata[file->metadata_count++] = (kw_named_text){item->string, item->valuestring};
    }
    return KW_OK;
}

static kw_status read_entries(const char *data, int64_t size, kw_safetensors *file,
                              kw_error *error) {
    file->tensors = calloc((size_t)cJSON_GetArraySize(file->header) + 1, sizeof *file->tensors);
    if (!file->tensors) return kw_fail(error, KW_NO_MEMORY, "out of memory");
    int64_t used = 0;
    for (const cJSON *entry = file->header->child; entry; entry = entry->next) {
        if (strcmp(entry->string, METADATA) == 0) {
            if (read_metadata(entry, file, error)) return error->status;
            continue;
        }
        kw_named_tensor *tensor = &file->tensors[file->tensor_count++];
        tensor->name = entry->string;
        if (read_tensor(entry, data, size, &tensor->view, error)) return error->status;
        used = kw_size_sum(used, kw_view_bytes(&tensor->view));
    }
    if (used == size) return KW_OK;
    return kw_fail(error, KW_INVALID,
                   "it has %" PRId64 " bytes of data, but its tensors have %" PRId64, size, used);
}

static kw_status refuse_file(kw_error *error) {
    return kw_fail(error, KW_INVALID, "it is not a safetensors file");
}

/* At least as many as there are. */
static int64_t count_values(const char *json, int64_t length) {
    int64_t count = 1;
    bool in_string = false;
    for (int64_t i = 0; i < length; i++) {
        if (json[i] == '"') in_string = !in_string;
        count += !in_string && (json[i] == ',' || json[i] == '[' || json[i] == '{');
        i += json[i] == '\\';
    }
    return count;
}

kw_status kw_safetensors_check_head(const void *bytes, kw_error *error) {
    uint64_t length;
    memcpy(&length, bytes, LENGTH_BYTES);
    return length > 0 && length <= MOST_HEADER_BYTES ? KW_OK : refuse_file(error);
}

kw_status kw_safetensors_parse(const char *bytes, int64_t size, kw_safetensors *file,
                               kw_error *error) {
    *file = (kw_safetensors){0};
    if (size <= LENGTH_BYTES || bytes[LENGTH_BYTES] != '{' ||
        kw_safetensors_check_head(bytes, error))
        return refuse_file(error);
    uint64_t length;
    memcpy(&length, bytes, LENGTH_BYTES);
    const int64_t start = LENGTH_BYTES + (int64_t)length;
    if (start > size) return kw_fail(error, KW_INVALID, "it is cut off, in its header");
    if (count_values(bytes + LENGTH_BYTES, (int64_t)length) > MOST_JSON_VALUES)
        return kw_fail(error, KW_LIMIT, "its header has more than 2^18 values");
    errno = 0; /* cJSON fails alike for bad text and for lack of memory */
    file->header = cJSON_ParseWithLength(bytes + LENGTH_BYTES, length);
    if (!file->header && errno == ENOMEM) return kw_fail(error, KW_NO_MEMORY, "out of memory");
    if (!file->header) return kw_fail(error, KW_INVALID, "its header is damaged: it is not JSON");
    return read_entries(bytes + start, size - start, file, error);
}

void kw_safetensors_release(kw_safetensors *file) {
    free(file->metadata);
    free(file->tensors);
    cJSON_Delete(file->header);
}

/* ---- Writing -------------------------------------------------------------------------------- */

static bool add_sizes(cJSON *entry, const char *key, const int64_t *sizes, int32_t count) {
    cJSON *list = cJSON_AddArrayToObject(entry, key);
    for (int32_t i = 0; list && i < count; i++)
        if (!cJSON_AddItemToArray(list, cJSON_CreateNumber((double)sizes[i]))) return false;
    return list;
}

static bool fill_header(const kw_safetensors *file, cJSON *header) {
    cJSON *metadata = cJSON_AddObjectToObject(header, METADATA);
    for (int64_t i = 0; i < file->metadata_count; i++)
        if (!cJSON_AddStringToObject(metadata, file->metadata[i].name, file->metadata[i].text))
            return false;
    int64_t span[] = {0, 0};
    for (int64_t i = 0; i < file->tensor_count; i++, span[0] = span[1]) {
        const kw_view *view = &file->tensors[i].view;
        span[1] += kw_view_bytes(view);
        cJSON *entry = cJSON_AddObjectToObject(header, file->tensors[i].name);
        if (!cJSON_AddStringToObject(entry, "dtype", TYPES[view->type]) ||
            !add_sizes(entry, "shape", view->shape, view->rank) ||
            !add_sizes(entry, "data_offsets", span, 2))
            return false;
    }
    return true;
}

/* The widest types must come first, so that every tensor is aligned. */
kw_status kw_safetensors_write(const kw_safetensors *file, kw_bytes *to, kw_error *error) {
    cJSON *header = cJSON_CreateObject();
    char *text = fill_header(file, header) ? cJSON_PrintUnformatted(header) : NULL;
    cJSON_Delete(header);
    if (!text) return kw_fail(error, KW_NO_MEMORY, "out of memory");
    const int64_t length = (int64_t)strlen(text), padded = kw_round_up(length, LENGTH_BYTES);
    kw_status status =
        padded > MOST_HEADER_BYTES
            ? kw_fail(error, KW_LIMIT, "its header would be past the format's 100 MB")
            : kw_bytes_append(to, &padded, LENGTH_BYTES, error);
    if (!status) status = kw_bytes_append(to, text, length, error);
    if (!status) status = kw_bytes_append(to, "       ", padded - length, error);
    cJSON_free(text);
    for (int64_t i = 0; i < file->tensor_count && !status; i++)
        status = kw_bytes_append(to, file->tensors[i].view.data,
                                 kw_view_bytes(&file->tensors[i].view), error);
    return status;
}
