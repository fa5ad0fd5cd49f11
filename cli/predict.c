/* `kernweld predict`: runs a saved network. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "devices.h"
#include "model.h"
#include "output.h"

typedef struct predict_settings {
    data_source source;
    const char *output;
    bool raw;
    device_settings device;
} predict_settings;

#define FIELD(name) offsetof(predict_settings, name)

static const option predict_options[] = {
    {"--output", "FILE", OPTION_TEXT, FIELD(output),
     .help = "write the results in the format of FILE's extension", .alias = "-o"},
    {"--target", "COLUMN", OPTION_TEXT, FIELD(source.target),
     .help = "score against this column; for a series, default: as trained"},
    {"--logits", "", OPTION_FLAG, FIELD(raw),
     .help = "write each class's score, not the best class"},
    {0}};

typedef struct predict_job {
    predict_settings settings;
    kw_context *context;
    model model;
    dataset given, windows;
    double *results;
    outputs files;
    kw_output *file;
} predict_job;

static outcome load_samples(predict_job *job) {
    const model *own = &job->model;
    data_source *source = &job->settings.source;
    source->is_series = own->series.window > 0;
    if (source->labels && (source->target || source->is_series))
        return misuse("a file of targets goes with neither --target nor a series");
    if (source->is_series && !source->target) source->target = own->target;
    source->usual_columns = own->columns;
    if (load_dataset(job->context, source, &job->given)) return FAILURE;
    order_in_time(&own->series, &job->given);
    if (source->is_series &&
        cut_windows(&own->series, &job->given, output_width(own), &job->windows))
        return FAILURE;
    if (!source->is_series && job->given.y.values &&
        shape_targets(own, source->labels ? source->labels : source->path, &job->given.y))
        return FAILURE;
    int64_t shape[KW_MAX_SAMPLE_RANK];
    const int32_t rank = kw_net_input_shape(own->net, shape);
    return reshape_rows(source->is_series ? &job->windows.x : &job->given.x, source->path, rank,
                        shape);
}

static outcome write_classes(const predict_job *job, int32_t rank, const int64_t *shape) {
    const int64_t classes = shape[rank - 1], count = shape[0] * output_width(&job->model) / classes;
    int64_t *best = allocate(count, 1, sizeof *best);
    if (!best) return FAILURE;
    for (int64_t i = 0; i < count; i++)
        best[i] = best_class(job->results + i * classes, classes);
    const outcome result = write_array(job->file, KW_I64, rank - 1, shape, best);
    free(best);
    return result;
}

static outcome predict_samples(predict_job *job) {
    const model *own = &job->model;
    int64_t shape[1 + KW_MAX_SAMPLE_RANK] = {job->given.x.count};
    const int32_t rank = 1 + kw_net_output_shape(own->net, shape + 1);
    if (run_model(own, &job->given.x, (row_range){0, shape[0]}, &job->results) ||
        (own->classifies && !job->settings.raw
             ? write_classes(job, rank, shape)
             : write_array(job->file, KW_F64, rank, shape, job->results)) ||
        commit_outputs(&job->files))
        return FAILURE;
    if (job->given.y.values) score_outputs(own, &job->given.y, job->results, "against the targets");
    return SUCCESS;
}

/* A line for each output of each window. */
static outcome write_forecasts(const predict_job *job) {
    static const char *const names[] = {"row", "ahead", "last", "forecast", "actual"};
    const series_settings *series = &job->model.series;
    const int64_t each = job->windows.y.width;
    const int64_t shape[] = {job->windows.y.count * each, COUNT_OF(names)};
    double(*lines)[COUNT_OF(names)] = allocate(shape[0], 1, sizeof *lines);
    if (!lines) return FAILURE;
    for (int64_t i = 0; i < shape[0]; i++) {
        const int64_t last = i / each + series->window - 1;
        const int64_t ahead = series->horizon - (each - 1 - i % each);
        const double *level = &job->given.y.values[last], change = job->windows.y.values[i];
        lines[i][0] = (double)(last + 1);
        lines[i][1] = (double)ahead;
        lines[i][2] = *level;
        lines[i][3] = *level + job->results[i];
        lines[i][4] = isnan(change) ? change : level[ahead];
    }
    const bool failed =
        (kw_output_is_text(job->file) && write_names(job->file, names, COUNT_OF(names))) ||
        write_array(job->file, KW_F64, 2, shape, lines);
    free(lines);
    return failed ? FAILURE : SUCCESS;
}

static void summarise_forecasts(const predict_job *job) {
    const model *own = &job->model;
    const int64_t rows = job->given.y.count, count = job->windows.y.count;
    const bool continues = own->trained_rows <= rows &&
                           fingerprint(&job->given, own->trained_rows) == own->fingerprint;
    const int64_t first = continues ? own->trained_rows - own->series.window : 0;
    const int64_t scored = count - own->series.horizon - first;
    if (first >= 0 && scored > 0)
        score_forecasts(&job->windows, job->results, first, scored,
                        continues ? "after the rows trained on" : "in this series");
    const double last = job->given.y.values[rows - 1];
    note("forecast %" PRId64 " row%s after the last: %.8g, from %.8g", own->series.horizon,
         own->series.horizon == 1 ? "" : "s", last + job->results[count * job->windows.y.width - 1],
         last);
}

static outcome predict_series(predict_job *job) {
    const row_set *windows = &job->windows.x;
    if (run_model(&job->model, windows, (row_range){0, windows->count}, &job->results) ||
        write_forecasts(job) || commit_outputs(&job->files))
        return FAILURE;
    summarise_forecasts(job);
    return SUCCESS;
}

static outcome run_predict(operands arguments) {
    predict_job job = {.settings.output = "-"};
    outcome result = parse_arguments(&predict_command, &arguments, &job.settings);
    if (result) return result;
    job.settings.source.path = arguments.values[1];
    job.settings.source.labels = arguments.count > 2 ? arguments.values[2] : NULL;
    job.settings.device.work = work_of_passes(&job.settings.source, 1);
    result = open_device(&job.settings.device, &job.context);
    if (!result) result = load_model(job.context, arguments.values[0], &job.model);
    if (!result) result = load_samples(&job);
    if (!result) result = open_output(&job.files, job.settings.output, true, &job.file);
    if (!result) result = job.model.series.window ? predict_series(&job) : predict_samples(&job);
    release_outputs(&job.files);
    release_model(&job.model);
    kw_context_destroy(job.context);
    release_dataset(&job.given);
    release_dataset(&job.windows);
    free(job.results);
    return result;
}

const command predict_command = {
    .name = "predict",
    .summary = "Run a trained network, or forecast a time series",
    .usage = "MODEL DATA [TARGETS | --target COLUMN] [OPTIONS]",
    .details = "The result is each sample's class or outputs; targets, if given, score it. For a\n"
               "series it is each window's forecast, and the last of them looks past the data.\n",
    .examples = "kernweld predict model.safetensors images.npy labels.npy -o classes.csv\n"
                "kernweld predict prices.safetensors prices.csv -o forecasts.csv\n",
    .groups = {{predict_options, 0},
               {csv_options, FIELD(source.csv)},
               {device_options, FIELD(device)}},
    .least_operands = 2,
    .most_operands = 3,
    .run = run_predict};
