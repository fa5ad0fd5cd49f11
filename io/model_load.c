/* Loads a network. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_modes.h"
#include "decimal.h"
#include "kernweld_io.h"
#include "model.h"
#include "report.h"
#include "source.h"

static kw_status refuse_metadata(const char *name, kw_error *error) {
    return kw_fail(error, KW_INVALID, "its metadata's \"%s\" is missing or damaged", name);
}

/* Digits, after a prefix. */
static kw_status read_count(const kw_safetensors *file, const char *name, const char *prefix,
                            uint64_t *count, kw_error *error) {
    const char *at = kw_safetensors_text(file, name);
    if (!at || strncmp(at, prefix, strlen(prefix)) != 0 || !*(at += strlen(prefix)))
        return refuse_metadata(name, error);
    for (*count = 0; *at; at++) {
        const uint64_t digit = (uint64_t)(*at - '0');
        if (digit > 9 || *count > (UINT64_MAX - digit) / 10) return refuse_metadata(name, error);
        *count = 10 * *count + digit;
    }
    return KW_OK;
}

/* Returns the length of a list in JSON, of 1 to `most` numbers; or 0. */
static int64_t read_numbers(const kw_safetensors *file, const char *name, double *numbers,
                            int64_t most) {
    const char *at = kw_safetensors_text(file, name);
    for (int64_t count = 0; at && count < most && *at == (count ? ',' : '[');) {
        const char *start = at + 1 + strspn(at + 1, " ");
        at = start + strcspn(start, ",]");
        kw_decimal number;
        if (!kw_decimal_read(start, at, &number)) return 0;
        numbers[count++] = number.value;
        if (strcmp(at, "]") == 0) return count;
    }
    return 0;
}

static kw_status check_whole(kw_safetensors *file, kw_error *error) {
    const char *producer = kw_safetensors_text(file, "producer");
    if (!producer || strcmp(producer, KW_MODEL_PRODUCER) != 0)
        return kw_fail(error, KW_INVALID, "it is a safetensors file, but not a Kernweld model");
    uint64_t version = 0, checksum = 0;
    if (read_count(file, "version", "", &version, error)) return KW_INVALID;
    if (version != KW_MODEL_VERSION)
        return kw_fail(error, KW_UNSUPPORTED,
                       "its format is version %" PRIu64 ", and this release reads version %d",
                       version, KW_MODEL_VERSION);
    if (!kw_safetensors_text(file, KW_CHECKSUM_KEY)) return KW_OK;
    if (read_count(file, KW_CHECKSUM_KEY, "", &checksum, error)) return KW_INVALID;
    if (checksum == kw_model_checksum(file)) return KW_OK;
    return kw_fail(error, KW_INVALID, "it is damaged: its checksum does not match");
}

static kw_status create_net(kw_context *context, const kw_safetensors *file, int64_t size,
                            kw_net **net, kw_error *error) {
    kw_net_options options;
    kw_net_options_init(&options, sizeof options);
    options.most_values = size; /* each takes a byte or more of the file */
    uint64_t precision = 0;
    if (read_count(file, "precision", "f", &precision, error) ||
        read_count(file, "seed", "", &options.seed, error))
        return KW_INVALID;
    options.precision = (int64_t)(precision > 64 ? 0 : precision);
    double extents[KW_MAX_SAMPLE_RANK];
    int64_t shape[KW_MAX_SAMPLE_RANK];
    const int32_t rank = (int32_t)read_numbers(file, "input_shape", extents, KW_MAX_SAMPLE_RANK);
    if (rank == 0) return refuse_metadata("input_shape", error);
    for (int32_t axis = 0; axis < rank; axis++) {
        if (!(fabs(extents[axis]) < 0x1p53) || extents[axis] != floor(extents[axis]))
            return refuse_metadata("input_shape", error);
        shape[axis] = (int64_t)extents[axis];
    }
    const char *layers = kw_safetensors_text(file, "layers");
    if (!layers) return refuse_metadata("layers", error);
    return kw_take_failure(context, kw_net_create(context, layers, rank, shape, &options, net),
                           error);
}

/* Leaves the entry's values in `to`, which has room for them as f64, and sets their type. */
static kw_status find_values(const kw_safetensors *file, kw_net_entry *entry, void *to,
                             kw_error *error) {
    kw_view *form = &entry->form;
    if (entry->kind == KW_TENSOR_SCALING) {
        const bool whole = read_numbers(file, entry->name, to, form->shape[0]) == form->shape[0];
        return whole ? KW_OK : refuse_metadata(entry->name, error);
    }
    const kw_view *stored = kw_safetensors_tensor(file, entry->name);
    if (!stored) return kw_fail(error, KW_INVALID, "it lacks the tensor \"%s\"", entry->name);
    if (stored->rank != form->rank || memcmp(stored->shape, form->shape, sizeof form->shape) != 0)
        return kw_fail(error, KW_INVALID, "\"%s\" does not have the shape that its layer needs",
                       entry->name);
    form->type = stored->type;
    memcpy(to, stored->data, (size_t)kw_view_bytes(stored));
    return KW_OK;
}

static kw_status fill_net(kw_context *context, const kw_safetensors *file, kw_net *net,
                          kw_error *error) {
    const bool has_training = kw_safetensors_tensor(file, "training.step");
    int64_t used = 0;
    kw_net_entry entry;
    kw_status status = KW_OK;
    for (int64_t i = 0; !status && kw_net_entry_at(net, i, &entry); i++) {
        if (entry.kind == KW_TENSOR_TRAINING && !has_training) continue;
        used += entry.kind != KW_TENSOR_SCALING;
        const int64_t count = kw_view_count(&entry.form);
        void *values = malloc((size_t)count * sizeof(double));
        status = values ? find_values(file, &entry, values, error)
                        : kw_fail(error, KW_NO_MEMORY, "out of memory");
        if (!status)
            status = kw_take_failure(
                context, kw_net_write(net, entry.name, entry.form.type, values, count), error);
        free(values);
    }
    if (status || used == file->tensor_count) return status;
    return kw_fail(error, KW_INVALID, "it has %" PRId64 " tensors, but its layers have %" PRId64,
                   file->tensor_count, used);
}

static kw_status load(kw_context *context, const char *bytes, int64_t size, kw_net **net,
                      char *notes, int64_t notes_size, kw_error *error) {
    if (!context || !net || (!bytes && size != 0))
        return kw_fail(error, KW_INVALID, "context, bytes and net must not be NULL");
    kw_float_modes callers;
    kw_float_modes_enter(&callers);
    kw_safetensors file;
    kw_status status = kw_safetensors_parse(bytes, size, &file, error);
    if (!status) status = check_whole(&file, error);
    if (!status) status = create_net(context, &file, size, net, error);
    if (!status) status = fill_net(context, &file, *net, error);
    const char *text = status ? NULL : kw_safetensors_text(&file, "notes");
    kw_text_copy(notes, notes_size, text ? text : "");
    kw_safetensors_release(&file);
    kw_float_modes_leave(&callers);
    if (!status) return KW_OK;
    kw_net_destroy(*net);
    *net = NULL;
    return status;
}

kw_status KW_CALL kw_model_load_memory(kw_context *context, const void *bytes, int64_t size,
                                       kw_net **net, char *notes, int64_t notes_size, char *message,
                                       int64_t message_size) {
    kw_error error;
    if (net) *net = NULL;
    return kw_io_report(load(context, bytes, size, net, notes, notes_size, &error), "the model",
                        &error, message, message_size);
}

kw_status KW_CALL kw_model_load(kw_context *context, const char *path, kw_net **net, char *notes,
                                int64_t notes_size, char *message, int64_t message_size) {
    kw_error error;
    kw_source *source = NULL;
    kw_bytes bytes = {.limit = INT64_MAX};
    int64_t got = 0;
    if (net) *net = NULL;
    kw_status status = path ? kw_source_open(path, false, &source, &error)
                            : kw_fail(&error, KW_INVALID, "path is NULL");
    if (!status) status = kw_safetensors_check_head(kw_source_head(source), &error);
    if (!status) status = kw_source_append(source, &bytes, INT64_MAX, &got, &error);
    if (!status) status = load(context, bytes.data, bytes.size, net, notes, notes_size, &error);
    kw_source_close(source);
    free(bytes.data);
    return kw_io_report(status, path, &error, message, message_size);
}
