/* The public functions for writing. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_modes.h"
#include "format.h"
#include "report.h"
#include "runtime/options.h"
#include "system.h"

struct kw_output {
    kw_writer writer;
    kw_draft draft;
    bool can_map;
    kw_mapping mapping;
    enum { EMPTY, WRITTEN, ENDED } state; /* ENDED by a commit or a failure */
    int64_t columns;                      /* named or written so far */
    char name[];                          /* for messages */
};

static const kw_output_options defaults = {.size = sizeof(kw_output_options)};

void KW_CALL kw_output_options_init(kw_output_options *options, int64_t size) {
    kw_options_init(options, size, &defaults);
}

static kw_status start(kw_output *output, const char *path, const kw_output_options *given,
                       kw_error *error) {
    kw_output_options options = defaults;
    kw_status status = kw_options_read(&options, given, "kw_output_options", error);
    if (status) return status;
    output->writer.round = options.round != 0;
    const unsigned char no_signature[KW_HEAD_SIZE] = {0};
    if (options.format && strcmp(options.format, kw_raw_format.name) == 0)
        output->writer.format = &kw_raw_format;
    else if ((status = kw_format_find(options.format, path,
                                      kw_system_is_stream(path) ? no_signature : NULL,
                                      &output->writer.format, error)))
        return status;
    if ((status = kw_draft_open(&output->draft, path, error))) return status;
    output->can_map = output->writer.format->write == kw_npy_write && output->draft.target &&
                      !kw_path_is_gzipped(path);
    return kw_sink_create(output->draft.handle, kw_path_is_gzipped(path), &output->writer.sink,
                          error);
}

static kw_status create(const char *path, const char *name, const kw_output_options *options,
                        kw_output **output, kw_error *error) {
    if (output) *output = NULL;
    if (!path || !output) return kw_fail(error, KW_INVALID, "path and output must not be NULL");
    const size_t name_size = strlen(name) + 1;
    kw_output *created = calloc(1, sizeof *created + name_size);
    if (!created) return kw_fail(error, KW_NO_MEMORY, "out of memory");
    created->draft.handle = -1;
    memcpy(created->name, name, name_size);
    const kw_status status = start(created, path, options, error);
    if (status)
        kw_output_destroy(created);
    else
        *output = created;
    return status;
}

kw_status KW_CALL kw_output_create(const char *path, const kw_output_options *options,
                                   kw_output **output, char *message, int64_t message_size) {
    kw_error error;
    const char *name = path && strcmp(path, "-") == 0 ? "standard output" : path;
    const kw_status status = create(path, name, options, output, &error);
    return kw_io_report(status, name, &error, message, message_size);
}

void KW_CALL kw_output_destroy(kw_output *output) {
    if (!output) return;
    kw_sink_destroy(output->writer.sink);
    kw_mapping_close(&output->mapping);
    kw_draft_destroy(&output->draft);
    free(output);
}

int32_t KW_CALL kw_output_is_text(const kw_output *output) {
    return output && output->writer.format->separator != 0;
}

static kw_status check_open(const kw_output *output, kw_error *error) {
    if (!output) return kw_fail(error, KW_INVALID, "the output is NULL");
    if (output->state == ENDED)
        return kw_fail(error, KW_INVALID, "it has failed or been committed, and takes no more");
    return KW_OK;
}

static kw_status report(kw_output *output, kw_status status, kw_error *error, char *message,
                        int64_t message_size) {
    if (status && output) output->state = ENDED;
    return kw_io_report(status, output ? output->name : NULL, error, message, message_size);
}

static kw_status add_name(kw_output *output, const char *name, kw_error *error) {
    const kw_status status = check_open(output, error);
    if (status) return status;
    if (!name) return kw_fail(error, KW_INVALID, "the name is NULL");
    if (!kw_output_is_text(output) || output->state != EMPTY)
        return kw_fail(error, KW_INVALID, "only CSV and TSV take names, and only before any rows");
    return kw_csv_write_name(&output->writer, name, output->columns++ == 0, error);
}

kw_status KW_CALL kw_output_name(kw_output *output, const char *name, char *message,
                                 int64_t message_size) {
    kw_error error;
    return report(output, add_name(output, name, &error), &error, message, message_size);
}

static kw_status make_view(kw_type type, int32_t rank, const int64_t *shape, const void *data,
                           kw_view *array, kw_error *error) {
    if (!kw_type_name(type)) return kw_fail(error, KW_INVALID, "%" PRId32 " is no type", type);
    if (rank < 0 || rank > KW_MAX_RANK)
        return kw_fail(error, KW_INVALID, "the rank is %" PRId32 ", not 0 to %d", rank,
                       KW_MAX_RANK);
    if (rank > 0 && !shape) return kw_fail(error, KW_INVALID, "the shape is NULL");
    for (int32_t axis = 0; axis < rank; axis++)
        if (shape[axis] < 0)
            return kw_fail(error, KW_INVALID, "axis %" PRId32 " has the negative extent %" PRId64,
                           axis, shape[axis]);
    *array = kw_view_dense((void *)data, type, rank, shape);
    if (kw_view_bytes(array) == INT64_MAX)
        return kw_fail(error, KW_INVALID, "the shape comes to 2^63 bytes or more");
    if (!data && kw_view_count(array) > 0) return kw_fail(error, KW_INVALID, "the data is NULL");
    return KW_OK;
}

static kw_status write_array(kw_output *output, const kw_view *array, kw_error *error) {
    const kw_writer *writer = &output->writer;
    const int64_t columns = kw_columns_of(array);
    if (output->state == WRITTEN && !kw_output_is_text(output))
        return kw_fail(error, KW_INVALID, "%s takes one array only", writer->format->name);
    if (output->columns > 0 && columns != output->columns)
        return kw_fail(error, KW_INVALID,
                       "it has %" PRId64 " columns, but these rows have %" PRId64, output->columns,
                       columns);
    kw_status status = KW_OK;
    if (output->state == EMPTY && output->columns > 0) /* ends the header */
        status = kw_sink_write(writer->sink, "\n", 1, error);
    output->state = WRITTEN;
    output->columns = columns;
    kw_float_modes callers;
    kw_float_modes_enter(&callers);
    if (!status) status = writer->format->write(writer, array, error);
    kw_float_modes_leave(&callers);
    return status ? status : kw_sink_flush(writer->sink, false, error);
}

kw_status KW_CALL kw_output_write(kw_output *output, kw_type type, int32_t rank,
                                  const int64_t *shape, const void *data, char *message,
                                  int64_t message_size) {
    kw_error error;
    kw_view array;
    kw_status status = check_open(output, &error);
    if (!status) status = make_view(type, rank, shape, data, &array, &error);
    if (!status) status = write_array(output, &array, &error);
    return report(output, status, &error, message, message_size);
}

static kw_status map_array(kw_output *output, const kw_view *array, void **data, kw_error *error) {
    if (!data) return kw_fail(error, KW_INVALID, "the place for the data is NULL");
    if (output->state == WRITTEN) return kw_fail(error, KW_INVALID, "npy takes one array only");
    output->state = WRITTEN;
    int64_t offset;
    if (kw_npy_write_header(output->writer.sink, array, &offset, error) ||
        kw_sink_flush(output->writer.sink, false, error))
        return error->status;
    if (!kw_mapping_open(&output->mapping, output->draft.handle,
                         kw_size_sum(offset, kw_view_bytes(array)), true))
        return kw_system_refused("write it", error);
    *data = output->mapping.data + offset;
    return KW_OK;
}

kw_status KW_CALL kw_output_map(kw_output *output, kw_type type, int32_t rank, const int64_t *shape,
                                void **data, char *message, int64_t message_size) {
    kw_error error;
    kw_view array;
    if (data) *data = NULL;
    kw_status status = check_open(output, &error);
    if (!status && !output->can_map) {
        status = kw_fail(&error, KW_UNSUPPORTED, "only a plain npy file can be mapped");
        return kw_io_report(status, output->name, &error, message, message_size);
    }
    if (!status) status = make_view(type, rank, shape, "", &array, &error);
    if (!status) status = map_array(output, &array, data, &error);
    return report(output, status, &error, message, message_size);
}

/* Everything that can fail for lack of space. */
static kw_status finish(kw_output *const *outputs, int32_t position, kw_error *error) {
    kw_output *output = outputs[position];
    kw_status status = check_open(output, error);
    if (status) return status;
    if (output->state == EMPTY) return kw_fail(error, KW_INVALID, "nothing was written to it");
    output->state = ENDED;
    const char *target = output->draft.target;
    for (int32_t i = 0; target && i < position; i++)
        if (outputs[i]->draft.target && strcmp(outputs[i]->draft.target, target) == 0)
            return kw_fail(error, KW_INVALID, "two outputs name this one file");
    if ((status = kw_sink_flush(output->writer.sink, true, error))) return status;
    if (output->mapping.data && !kw_mapping_flush(&output->mapping))
        return kw_system_refused("write it", error);
    kw_mapping_close(&output->mapping);
    return kw_draft_finish(&output->draft, error);
}

kw_status KW_CALL kw_output_commit(kw_output *const *outputs, int32_t count, char *message,
                                   int64_t message_size) {
    kw_error error;
    if (count < 0 || (count > 0 && !outputs)) {
        kw_error_format(&error, KW_INVALID, "outputs is NULL, or the count is negative");
        return report(NULL, KW_INVALID, &error, message, message_size);
    }
    for (int32_t i = 0; i < count; i++) {
        const kw_status status = finish(outputs, i, &error);
        if (status) return report(outputs[i], status, &error, message, message_size);
    }
    for (int32_t i = 0; i < count; i++) {
        const kw_status status = kw_draft_publish(&outputs[i]->draft, i + 1 < count, &error);
        if (!status) continue;
        for (int32_t done = 0; done < i; done++)
            kw_draft_retract(&outputs[done]->draft);
        return report(outputs[i], status, &error, message, message_size);
    }
    for (int32_t i = 0; i < count; i++)
        kw_draft_settle(&outputs[i]->draft);
    return KW_OK;
}
