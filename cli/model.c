#include "model.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "progress.h"

/* The notes are this line, and then lines of key=value. Notes of any other kind are the user's. */
static const char heading[] = "kernweld train\n";

static void read_note(model *self, const char *key, const char *value) {
    if (strcmp(key, "loss") == 0) self->classifies = strcmp(value, "cross-entropy") == 0;
    if (strcmp(key, "columns") == 0 && *value) self->columns = value;
    if (strcmp(key, "target") == 0 && *value) self->target = value;
    if (strcmp(key, "window") == 0) self->series.window = strtoll(value, NULL, 10);
    if (strcmp(key, "horizon") == 0) self->series.horizon = strtoll(value, NULL, 10);
    if (strcmp(key, "newest_first") == 0) self->series.newest_first = strcmp(value, "1") == 0;
    if (strcmp(key, "trained_rows") == 0) self->trained_rows = strtoll(value, NULL, 10);
    if (strcmp(key, "fingerprint") == 0) self->fingerprint = strtod(value, NULL);
}

outcome load_model(kw_context *context, const char *path, model *self) {
    char message[KW_MESSAGE_SIZE];
    self->context = context;
    if (!(self->notes = allocate(KW_MODEL_NOTES_SIZE, 1, 1))) return FAILURE;
    if (kw_model_load(context, path, &self->net, self->notes, KW_MODEL_NOTES_SIZE, message,
                      sizeof message))
        return fail("%s", message);
    if (strncmp(self->notes, heading, strlen(heading)) != 0) return SUCCESS;
    for (char *line = self->notes, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        char *equals = strchr(line, '=');
        if (!equals) continue;
        *equals = '\0';
        read_note(self, line, equals + 1);
    }
    const series_settings *series = &self->series;
    if ((series->window == 0 && !series->newest_first) ||
        (series->window > 0 && series->horizon >= output_width(self) && self->trained_rows >= 0))
        return SUCCESS;
    return fail("%s: its notes on the series are damaged", path);
}

outcome save_model(const model *self, const char *path, bool with_training) {
    char *notes = allocate(KW_MODEL_NOTES_SIZE + 1, 1, 1), message[KW_MESSAGE_SIZE];
    if (!notes) return FAILURE;
    (void)snprintf(notes, KW_MODEL_NOTES_SIZE + 1, /* if cut short, they are refused */
                   "%sloss=%s\ncolumns=%s\ntarget=%s\nwindow=%" PRId64 "\nhorizon=%" PRId64
                   "\nnewest_first=%d\ntrained_rows=%" PRId64 "\nfingerprint=%.17g\n",
                   heading, self->classifies ? "cross-entropy" : "mse",
                   self->columns ? self->columns : "", self->target ? self->target : "",
                   self->series.window, self->series.horizon, self->series.newest_first,
                   self->trained_rows, self->fingerprint);
    kw_model_options options;
    kw_model_options_init(&options, sizeof options);
    options.training = with_training;
    options.notes = notes;
    const kw_status status =
        kw_model_save(self->context, self->net, path, &options, message, sizeof message);
    free(notes);
    return status ? fail("%s", message) : SUCCESS;
}

void release_model(model *self) {
    kw_net_destroy(self->net);
    free(self->notes);
}

int64_t output_width(const model *self) {
    int64_t shape[KW_MAX_SAMPLE_RANK], width = 1;
    for (int32_t axis = kw_net_output_shape(self->net, shape); axis-- > 0;)
        width *= shape[axis];
    return width;
}

outcome shape_targets(const model *self, const char *path, row_set *targets) {
    int64_t shape[KW_MAX_SAMPLE_RANK];
    const int32_t rank = kw_net_output_shape(self->net, shape);
    if (!self->classifies) return reshape_rows(targets, path, rank, shape);
    if (reshape_rows(targets, path, rank - 1, shape)) return FAILURE;
    for (int64_t i = 0; i < targets->count * targets->width; i++) {
        const double label = targets->values[i];
        if (label < 0 || label >= (double)shape[rank - 1] || label != floor(label))
            return fail("%s: the label in data row %" PRId64 " is %g, but the network's classes "
                        "are 0 to %" PRId64,
                        path, data_row(targets, i / targets->width), label, shape[rank - 1] - 1);
    }
    return SUCCESS;
}

outcome run_model(const model *self, const row_set *x, row_range rows, double **outputs) {
    int64_t shape[1 + KW_MAX_SAMPLE_RANK] = {rows.count};
    const int32_t rank = 1 + kw_net_output_shape(self->net, shape + 1);
    if (!(*outputs = allocate(rows.count, output_width(self), sizeof(double)))) return FAILURE;
    kw_array *in = NULL, *out = NULL;
    progress bar;
    const bool failed = upload_rows(self->context, x, rows.first, rows.count, &in) ||
                        check(self->context, kw_array_wrap(self->context, KW_F64, rank, shape, NULL,
                                                           *outputs, 0, &out)) ||
                        progress_begin(&bar, self->context) ||
                        progress_end(&bar, kw_net_predict(self->net, in, NULL, out));
    kw_array_destroy(in);
    kw_array_destroy(out);
    return failed ? FAILURE : SUCCESS;
}

int64_t best_class(const double *scores, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        if (scores[i] > scores[best]) best = i;
    return best;
}

void score_outputs(const model *self, const row_set *targets, const double *outputs,
                   const char *which) {
    const int64_t count = targets->count * targets->width;
    const int64_t classes = output_width(self) / targets->width;
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += self->classifies
                   ? (double)best_class(outputs + i * classes, classes) == targets->values[i]
                   : pow(outputs[i] - targets->values[i], 2);
    if (self->classifies)
        note("%s: %.0f of %" PRId64 " right (%.2f%%)", which, sum, count,
             100 * sum / (double)count);
    else
        note("%s: root mean square error %.6g", which, sqrt(sum / (double)count));
}
