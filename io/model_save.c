/* Saves a network. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_modes.h"
#include "decimal.h"
#include "kernweld_io.h"
#include "model.h"
#include "report.h"
#include "runtime/options.h"

static const kw_model_options defaults = {.size = sizeof defaults};

void KW_CALL kw_model_options_init(kw_model_options *options, int64_t size) {
    kw_options_init(options, size, &defaults);
}

enum { MOST_METADATA = 16 };

/* It owns the texts of its metadata, and the data of its tensors. */
typedef struct draft {
    kw_context *context;
    kw_net *net;
    kw_net_entry *entries;
    kw_named_text metadata[MOST_METADATA];
    kw_safetensors file;
} draft;

static void release(draft *self) {
    for (int64_t i = 0; i < self->file.metadata_count; i++)
        free((char *)self->metadata[i].text);
    for (int64_t i = 0; i < self->file.tensor_count; i++)
        free(self->file.tensors[i].view.data);
    free(self->file.tensors);
    free(self->entries);
}

/* Returns room for the text, or NULL. */
static char *add_metadata(draft *self, const char *name, int64_t size) {
    char *text = calloc((size_t)size, 1);
    if (text) self->metadata[self->file.metadata_count++] = (kw_named_text){name, text};
    return text;
}

static bool add_text(draft *self, const char *name, const char *text) {
    const int64_t size = (int64_t)strlen(text) + 1;
    char *room = add_metadata(self, name, size);
    return room && memcpy(room, text, (size_t)size);
}

static bool add_count(draft *self, const char *name, const char *prefix, uint64_t count) {
    char text[32];
    (void)snprintf(text, sizeof text, "%s%" PRIu64, prefix, count);
    return add_text(self, name, text);
}

/* As a list in JSON. There is at least one. */
static bool add_numbers(draft *self, const char *name, const double *numbers, int64_t count) {
    char *at = add_metadata(self, name, count * (KW_DECIMAL_SIZE + 1) + 2);
    for (int64_t i = 0; at && i < count; i++) {
        *at++ = i == 0 ? '[' : ',';
        at += kw_decimal_write(at, numbers[i]);
    }
    if (at) *at = ']';
    return at;
}

static bool add_outline(draft *self, const char *notes) {
    kw_net_options options;
    kw_net_options_init(&options, sizeof options);
    const int64_t size = kw_net_describe(self->net, NULL, 0, &options);
    char *layers = add_metadata(self, "layers", size);
    kw_net_describe(self->net, layers, size, NULL);
    int64_t shape[KW_MAX_SAMPLE_RANK];
    double extents[KW_MAX_SAMPLE_RANK];
    const int32_t rank = kw_net_input_shape(self->net, shape);
    kw_widen(extents, shape, KW_I64, rank);
    return layers && add_text(self, "producer", KW_MODEL_PRODUCER) &&
           add_count(self, "version", "", KW_MODEL_VERSION) &&
           add_numbers(self, "input_shape", extents, rank) &&
           add_count(self, "precision", "f", (uint64_t)options.precision) &&
           add_count(self, "seed", "", options.seed) &&
           (!notes || !*notes || add_text(self, "notes", notes));
}

/* The scaling goes among the metadata, so that the tensors are PyTorch's and no more. */
static kw_status add_entry(draft *self, kw_net_entry *entry, kw_error *error) {
    kw_view *view = &entry->form;
    const bool is_scaling = entry->kind == KW_TENSOR_SCALING;
    if (!(view->data = malloc((size_t)kw_view_bytes(view))))
        return kw_fail(error, KW_NO_MEMORY, "out of memory");
    if (!is_scaling)
        self->file.tensors[self->file.tensor_count++] = (kw_named_tensor){entry->name, *view};
    kw_status status = kw_take_failure(
        self->context,
        kw_net_read(self->net, entry->name, view->type, view->data, kw_view_count(view)), error);
    if (!is_scaling) return status;
    if (!status && !add_numbers(self, entry->name, (double *)view->data, kw_view_count(view)))
        status = kw_fail(error, KW_NO_MEMORY, "out of memory");
    free(view->data);
    return status;
}

static int by_width_and_name(const void *a, const void *b) {
    const kw_named_tensor *one = a, *other = b;
    const int64_t wider = kw_type_size(other->view.type) - kw_type_size(one->view.type);
    return wider ? (int)wider : strcmp(one->name, other->name);
}

static kw_status assemble(draft *self, const kw_model_options *options, kw_bytes *bytes,
                          kw_error *error) {
    int64_t count = 0;
    while (kw_net_entry_at(self->net, count, &(kw_net_entry){0}))
        count++;
    self->file.metadata = self->metadata;
    self->entries = calloc((size_t)count + 1, sizeof *self->entries);
    self->file.tensors = calloc((size_t)count + 1, sizeof *self->file.tensors);
    if (!self->entries || !self->file.tensors || !add_outline(self, options->notes))
        return kw_fail(error, KW_NO_MEMORY, "out of memory");
    for (int64_t i = 0; i < count && kw_net_entry_at(self->net, i, &self->entries[i]); i++)
        if ((self->entries[i].kind != KW_TENSOR_TRAINING || options->training) &&
            add_entry(self, &self->entries[i], error))
            return error->status;
    if (!add_count(self, KW_CHECKSUM_KEY, "", kw_model_checksum(&self->file)))
        return kw_fail(error, KW_NO_MEMORY, "out of memory");
    qsort(self->file.tensors, (size_t)self->file.tensor_count, sizeof *self->file.tensors,
          by_width_and_name);
    return kw_safetensors_write(&self->file, bytes, error);
}

static kw_status serialize(kw_context *context, kw_net *net, const kw_model_options *given,
                           kw_bytes *bytes, kw_error *error) {
    if (!context || !net) return kw_fail(error, KW_INVALID, "context and net must not be NULL");
    kw_model_options options = defaults;
    if (kw_options_read(&options, given, "kw_model_options", error)) return KW_INVALID;
    if (options.notes && strlen(options.notes) >= KW_MODEL_NOTES_SIZE)
        return kw_fail(error, KW_LIMIT, "the notes must be under %d bytes", KW_MODEL_NOTES_SIZE);
    draft self = {context, net, .entries = NULL};
    kw_float_modes callers;
    kw_float_modes_enter(&callers);
    const kw_status status = assemble(&self, &options, bytes, error);
    kw_float_modes_leave(&callers);
    release(&self);
    return status;
}

kw_status KW_CALL kw_model_save(kw_context *context, kw_net *net, const char *path,
                                const kw_model_options *options, char *message,
                                int64_t message_size) {
    kw_error error;
    kw_bytes bytes = {.limit = INT64_MAX};
    kw_output_options raw;
    kw_output_options_init(&raw, sizeof raw);
    raw.format = "raw";
    kw_output *output = NULL;
    kw_status status = kw_io_report(serialize(context, net, options, &bytes, &error), path, &error,
                                    message, message_size);
    if (!status) status = kw_output_create(path, &raw, &output, message, message_size);
    if (!status)
        status = kw_output_write(output, KW_U8, 1, &bytes.size, bytes.data, message, message_size);
    if (!status) status = kw_output_commit(&output, 1, message, message_size);
    kw_output_destroy(output);
    free(bytes.data);
    return status;
}
