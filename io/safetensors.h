/* The safetensors container: a length, a header in JSON, and the tensors' bytes. */
#ifndef KW_IO_SAFETENSORS_H
#define KW_IO_SAFETENSORS_H

#include "base/view.h"
#include "bytes.h"
#include "kernweld_nn.h"

typedef struct kw_named_text {
    const char *name, *text;
} kw_named_text;

typedef struct kw_named_tensor {
    const char *name;
    kw_view view; /* dense, and perhaps not aligned */
} kw_named_tensor;

/* It points into its caller's memory, or into a parsed header. */
typedef struct kw_safetensors {
    kw_named_text *metadata;
    kw_named_tensor *tensors;
    int64_t metadata_count, tensor_count;
    struct cJSON *header;
} kw_safetensors;

/* The result points into `bytes` too. Release it even if this fails. */
kw_status kw_safetensors_parse(const char *bytes, int64_t size, kw_safetensors *file,
                               kw_error *error);
void kw_safetensors_release(kw_safetensors *file);

kw_status kw_safetensors_write(const kw_safetensors *file, kw_bytes *to, kw_error *error);

/* NULL if there is none. */
const char *kw_safetensors_text(const kw_safetensors *file, const char *name);
const kw_view *kw_safetensors_tensor(const kw_safetensors *file, const char *name);

/* Refuses a file by its first 8 bytes, if they are enough to tell. */
kw_status kw_safetensors_check_head(const void *bytes, kw_error *error);

#endif
