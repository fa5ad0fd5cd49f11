/* Version 1 of the model format, which docs/networks.md gives: what saving and loading share. */
#ifndef KW_IO_MODEL_H
#define KW_IO_MODEL_H

#include "safetensors.h"

#define KW_MODEL_PRODUCER "kernweld"
enum { KW_MODEL_VERSION = 1 };

/* The CRC-32 of the metadata's values but this one, and then of the tensors' bytes, each in the
 * order of their names. It sorts both. */
#define KW_CHECKSUM_KEY "crc32"
uint32_t kw_model_checksum(kw_safetensors *file);

/* What kw_net_tensor says. */
typedef struct kw_net_entry {
    char name[KW_TENSOR_NAME_SIZE];
    kw_tensor_kind kind;
    kw_view form;
} kw_net_entry;

bool kw_net_entry_at(const kw_net *net, int64_t position, kw_net_entry *entry);

/* Passes on the status of a call on the context, with its message. */
kw_status kw_take_failure(kw_context *context, kw_status status, kw_error *error);

#endif
