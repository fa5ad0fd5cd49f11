#include "lesson.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "samples.h"

static outcome read_shape(const char *text, const char *path, row_set *x) {
    int64_t shape[KW_MAX_SAMPLE_RANK];
    char *end = NULL;
    for (int32_t rank = 0; rank < KW_MAX_SAMPLE_RANK; rank++) {
        if ((shape[rank] = strtoll(end ? end + 1 : text, &end, 10)) < 1) break;
        if (!*end) return reshape_rows(x, path, rank + 1, shape);
        if (*end != ',' && *end != 'x') break;
    }
    return misuse("--shape is \"%s\", but must be up to three extents, as in 28,28,1", text);
}

static outcome create_net(const lesson_settings *settings, lesson *self) {
    model *made = &self->model;
    const row_set *x = &self->given.x;
    const int64_t window[] = {made->series.window, x->width};
    kw_net_options options;
    kw_net_options_init(&options, sizeof options);
    options.seed = (uint64_t)settings->seed;
    options.precision = (const int64_t[]){32, 16, 64}[settings->precision];
    const char *layers = settings->layers ? settings->layers : "lstm 32, dense 1";
    if (check(made->context, kw_net_create(made->context, layers, window[0] ? 2 : x->rank,
                                           window[0] ? window : x->shape, &options, &made->net)))
        return FAILURE;
    /* One target for several outputs can only be a label. */
    made->classifies =
        settings->loss == LOSS_AUTO
            ? !window[0] && self->given.y.width < output_width(made) && self->given.y.width == 1
            : settings->loss == LOSS_CROSS_ENTROPY;
    return SUCCESS;
}

/* A gap keeps the targets that are learnt from lying among those that are held out. */
static outcome split_by_time(double share, lesson *self) {
    model *own = &self->model;
    const series_settings *series = &own->series;
    const int64_t outputs = output_width(own);
    if (kw_net_output_shape(own->net, NULL) > 1 || (outputs != 1 && outputs != series->horizon))
        return fail("the network has %" PRId64 " outputs, but a forecast has 1, or one for each "
                    "row up to the horizon",
                    outputs);
    if (cut_windows(series, &self->given, outputs, &self->windows)) return FAILURE;
    self->samples = &self->windows;
    const int64_t known = self->windows.x.count - series->horizon;
    self->held = known > 0 ? (int64_t)(share * (double)known) : 0;
    self->first_held = known - self->held;
    self->learnt = self->first_held - (self->held ? series->horizon - 1 : 0);
    if (self->learnt < 1)
        return fail("%" PRId64 " rows are too few for this window, horizon and validation",
                    self->given.x.count);
    own->trained_rows = self->learnt + series->window - 1 + series->horizon;
    own->fingerprint = fingerprint(&self->given, own->trained_rows);
    return SUCCESS;
}

/* Goes by the network's seed, so that a resumed training holds out the same samples. */
static outcome split_at_random(const lesson_settings *settings, lesson *self) {
    dataset *data = self->samples = &self->given;
    const data_source *source = &settings->source;
    if (shape_targets(&self->model, source->labels ? source->labels : source->path, &data->y))
        return FAILURE;
    self->held = (int64_t)(settings->validation * (double)data->x.count);
    self->learnt = self->first_held = data->x.count - self->held;
    kw_net_options options;
    kw_net_options_init(&options, sizeof options);
    kw_net_describe(self->model.net, NULL, 0, &options);
    for (int64_t last = data->x.count - 1; last >= self->first_held; last--) {
        const int64_t drawn = (int64_t)(random_bits(options.seed, last, 0) % (uint64_t)(last + 1));
        swap_rows(&data->x, drawn, last);
        swap_rows(&data->y, drawn, last);
    }
    return SUCCESS;
}

/* Sets one side's scaling to the mean and deviation of the samples that are learnt: for each
 * channel, or for all together if they are the bytes of an image. */
static outcome set_scaling(const lesson *self, const char *side, const row_set *rows) {
    const int64_t channels = rows->shape[rows->rank - 1];
    const int64_t groups = rows->type == KW_U8 ? 1 : channels;
    const int64_t each = self->learnt * rows->width / groups;
    double *offset = allocate(2, channels, sizeof(double));
    if (!offset) return FAILURE;
    double *scale = offset + channels;
    for (int64_t i = 0; i < each; i++)
        for (int64_t group = 0; group < groups; group++) { /* Welford's recurrence */
            const double value = rows->values[i * groups + group], step = value - offset[group];
            offset[group] += step / (double)(i + 1);
            scale[group] += step * (value - offset[group]);
        }
    for (int64_t channel = channels - 1; channel >= 0; channel--) {
        const double deviation = sqrt(scale[channel % groups] / (double)each);
        offset[channel] = offset[channel % groups];
        scale[channel] = deviation > 0 ? deviation : 1;
    }
    kw_status status = KW_OK;
    for (int part = 0; part < 2 && !status; part++) {
        char name[KW_TENSOR_NAME_SIZE];
        (void)snprintf(name, sizeof name, "%s.%s", side, part ? "scale" : "offset");
        status = kw_net_write(self->model.net, name, KW_F64, part ? scale : offset, channels);
    }
    free(offset);
    return check(self->model.context, status);
}

static outcome load_samples(const lesson_settings *settings, lesson *self) {
    model *own = &self->model;
    data_source source = settings->source;
    if (settings->resume) {
        source.usual_columns = own->columns;
        if (!source.target && !source.labels) source.target = own->target;
    } else {
        own->series = settings->series;
    }
    source.is_series = own->series.window > 0;
    if (!source.is_series && !source.target && !source.labels)
        return misuse("give a file of targets, or --target");
    if (load_dataset(own->context, &source, &self->given)) return FAILURE;
    order_in_time(&own->series, &self->given);
    if (source.csv.columns) own->columns = source.csv.columns;
    if (self->given.names) own->columns = self->given.names;
    own->target = source.target;
    return settings->shape ? read_shape(settings->shape, source.path, &self->given.x) : SUCCESS;
}

outcome prepare_lesson(kw_context *context, const lesson_settings *settings, lesson *self) {
    model *own = &self->model;
    own->context = context;
    outcome result = settings->resume ? load_model(context, settings->resume, own) : SUCCESS;
    if (!result) result = load_samples(settings, self);
    if (!result && !settings->resume) result = create_net(settings, self);
    if (result) return result;
    if (settings->loss != LOSS_AUTO) own->classifies = settings->loss == LOSS_CROSS_ENTROPY;

    int64_t shape[KW_MAX_SAMPLE_RANK];
    const int32_t rank = kw_net_input_shape(own->net, shape);
    if ((own->series.window ? split_by_time(settings->validation, self)
                            : split_at_random(settings, self)) ||
        reshape_rows(&self->samples->x, settings->source.path, rank, shape))
        return FAILURE;
    if (settings->resume || settings->unscaled) return SUCCESS;
    if (set_scaling(self, "input", &self->samples->x)) return FAILURE;
    return own->classifies ? SUCCESS : set_scaling(self, "output", &self->samples->y);
}

void release_lesson(lesson *self) {
    release_model(&self->model);
    release_dataset(&self->given);
    release_dataset(&self->windows);
}

static row_set held_out(const lesson *self, row_set rows) {
    rows.values += self->first_held * rows.width;
    rows.count = self->held;
    return rows;
}

outcome score_lesson(const lesson *self) {
    if (self->held == 0) return SUCCESS;
    const dataset held = {held_out(self, self->samples->x), held_out(self, self->samples->y), NULL};
    double *outputs = NULL;
    const outcome result = run_model(&self->model, &held.x, &outputs);
    if (!result && self->model.series.window)
        score_forecasts(&held, outputs, 0, self->held, "held out");
    else if (!result)
        score_outputs(&self->model, &held.y, outputs, "held out");
    free(outputs);
    return result;
}
