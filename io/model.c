#include "model.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Both kinds of entry start with their name. */
static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

uint32_t kw_model_checksum(kw_safetensors *file) {
    qsort(file->metadata, (size_t)file->metadata_count, sizeof *file->metadata, by_name);
    qsort(file->tensors, (size_t)file->tensor_count, sizeof *file->tensors, by_name);
    uLong sum = 0;
    for (const kw_named_text *at = file->metadata; at < file->metadata + file->metadata_count; at++)
        if (strcmp(at->name, KW_CHECKSUM_KEY) != 0)
            sum = crc32_z(sum, (const Bytef *)at->text, strlen(at->text));
    for (const kw_named_tensor *at = file->tensors; at < file->tensors + file->tensor_count; at++)
        sum = crc32_z(sum, (const Bytef *)at->view.data, (size_t)kw_view_bytes(&at->view));
    return (uint32_t)sum;
}

bool kw_net_entry_at(const kw_net *net, int64_t position, kw_net_entry *entry) {
    *entry = (kw_net_entry){0};
    return !kw_net_tensor(net, position, entry->name, sizeof entry->name, &entry->kind,
                          &entry->form.type, &entry->form.rank, entry->form.shape);
}

kw_status kw_take_failure(kw_context *context, kw_status status, kw_error *error) {
    if (status) kw_context_message(context, error->message, sizeof error->message);
    return error->status = status;
}
