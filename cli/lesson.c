#include "lesson.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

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
    const int64_t held = self->split.held = known > 0 ? (int64_t)(share * (double)known) : 0;
    const int64_t learnt = self->split.learnt = known - held - (held ? series->horizon - 1 : 0);
    if (learnt < 1)
        return fail("%" PRId64 " rows are too few for this window, horizon and validation",
                    self->given.x.count);
    self->learnt = share_of(learnt);
    self->held = share_of(held);
    self->held.first += known - held;
    own->trained_rows = learnt + series->window - 1 + series->horizon;
    own->fingerprint = fingerprint(&self->given, own->trained_rows);
    return SUCCESS;
}

/* They have been read in the order of the split. */
static outcome split_at_random(const lesson_settings *settings, lesson *self) {
    const data_source *source = &settings->source;
    self->samples = &self->given;
    self->learnt = (row_range){0, self->split.own_learnt};
    self->held = (row_range){self->split.own_learnt, self->split.own_held};
    return shape_targets(&self->model, source->labels ? source->labels : source->path,
                         &self->given.y);
}

typedef struct moments {
    double count, mean, squares; /* the last about the mean */
} moments;

/* Leaves in the first rank's first `groups` those of the samples that all ranks learn. */
static outcome find_moments(const lesson *self, const row_set *rows, int64_t groups, moments *all) {
    int64_t at = self->learnt.first * rows->width;
    for (int64_t i = 0; i < self->learnt.count * rows->width / groups; i++)
        for (moments *own = all; own < all + groups; own++) { /* Welford's recurrence */
            const double value = value_at(rows, at++), step = value - own->mean;
            own->mean += step / ++own->count;
            own->squares += step * (value - own->mean);
        }
    if (gather_rows(all, 1, groups * (int64_t)sizeof *all, all, rank_count())) return FAILURE;
    for (int64_t i = groups; i < groups * rank_count() && all[i].count > 0; i++) {
        moments *own = &all[i % groups];
        const double step = all[i].mean - own->mean;
        const double share = all[i].count / (own->count + all[i].count);
        own->squares += all[i].squares + step * step * share * own->count;
        own->mean += step * share;
        own->count += all[i].count;
    }
    return SUCCESS;
}

/* Sets one side's scaling to the mean and deviation of the samples that are learnt: for each
 * channel, or for all together if they are the bytes of an image. A fit hands the first rank's to
 * the others. */
static outcome set_scaling(const lesson *self, const char *side, const row_set *rows) {
    const int64_t channels = rows->shape[rows->rank - 1];
    const int64_t groups = rows->type == KW_U8 ? 1 : channels;
    moments *found = allocate(rank_count(), groups, sizeof *found);
    double *values = found ? allocate(channels, 1, sizeof *values) : NULL;
    outcome result = values ? find_moments(self, rows, groups, found) : FAILURE;
    for (int part = 0; part < 2 && !result; part++) {
        for (int64_t channel = 0; channel < channels; channel++) {
            const moments own = found[channel % groups];
            const double deviation = sqrt(own.squares / own.count);
            values[channel] = part == 0 ? own.mean : deviation > 0 ? deviation : 1;
        }
        char name[KW_TENSOR_NAME_SIZE];
        (void)snprintf(name, sizeof name, "%s.%s", side, part ? "scale" : "offset");
        result = check(self->model.context,
                       kw_net_write(self->model.net, name, KW_F64, values, channels));
    }
    free(values);
    free(found);
    return result;
}

/* The network's, so that a resumed training holds out the same samples. */
static uint64_t seed_of(const lesson_settings *settings, const kw_net *resumed) {
    kw_net_options options;
    kw_net_options_init(&options, sizeof options);
    kw_net_describe(resumed, NULL, 0, &options);
    return resumed ? options.seed : (uint64_t)settings->seed;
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
    self->split = (split){seed_of(settings, own->net), .validation = settings->validation};
    source.split = source.is_series ? NULL : &self->split;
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
    free(self->split.rows);
}

/* Leaves in the first rank's `*all` a row of `width` for each sample that any rank holds out. */
static outcome gather_held(const lesson *self, const double *own, int64_t width, double **all) {
    if (!(*all = allocate(is_first_rank() ? self->split.held : 0, width, sizeof(double))))
        return FAILURE;
    return gather_rows(own, self->held.count, width * (int64_t)sizeof(double), *all,
                       self->split.held);
}

outcome score_lesson(const lesson *self) {
    if (self->split.held == 0) return SUCCESS;
    const row_set *y = &self->samples->y;
    dataset held = *self->samples;
    held.y.values = NULL;
    held.y.count = self->split.held;
    double *own = NULL, *outputs = NULL;
    const bool failed =
        run_model(&self->model, &held.x, self->held, &own) ||
        gather_held(self, own, output_width(&self->model), &outputs) ||
        gather_held(self, y->values + self->held.first * y->width, y->width, &held.y.values);
    if (!failed && is_first_rank() && self->model.series.window)
        score_forecasts(&held, outputs, 0, held.y.count, "held out");
    else if (!failed && is_first_rank())
        score_outputs(&self->model, &held.y, outputs, "held out");
    free(held.y.values);
    free(outputs);
    free(own);
    return failed ? FAILURE : SUCCESS;
}
