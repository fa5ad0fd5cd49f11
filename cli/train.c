/* `kernweld train`: fits a network to samples or to a time series. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "canvas.h"
#include "devices.h"
#include "lesson.h"
#include "loss_plot.h"
#include "progress.h"

typedef struct train_settings {
    lesson_settings lesson;
    kw_train_options training;
    int64_t optimizer;
    const char *output, *plot;
    bool keep_state;
    device_settings device;
} train_settings;

#define FIELD(name) offsetof(train_settings, name)

static const option train_options[] = {
    {"--output", "MODEL", OPTION_TEXT, FIELD(output), .help = "the safetensors file to write",
     .alias = "-o"},
    {"--layers", "TEXT", OPTION_TEXT, FIELD(lesson.layers),
     .help = "the network; default for a series: lstm 32, dense 1"},
    {"--target", "COLUMN", OPTION_TEXT, FIELD(lesson.source.target),
     .help = "the column to predict, by name or from 1"},
    {"--shape", "LIST", OPTION_TEXT, FIELD(lesson.shape),
     .help = "take each row as a sample of this shape, as in 28,28,1"},
    {"--window", "N", OPTION_INTEGER, FIELD(lesson.series.window),
     .help = "DATA is a time series: forecast from N rows", .least = 1},
    {"--horizon", "N", OPTION_INTEGER, FIELD(lesson.series.horizon),
     .help = "forecast N rows ahead; default: 1", .least = 1},
    {"--newest-first", "", OPTION_FLAG, FIELD(lesson.series.newest_first),
     .help = "the series runs back in time"},
    {"--loss", "auto|mse|cross-entropy", OPTION_CHOICE, FIELD(lesson.loss),
     .help = "auto: cross-entropy if one target faces several outputs"},
    {"--epochs", "N", OPTION_INTEGER, FIELD(training.epochs), .help = "in all; default: 10",
     .least = 1},
    {"--batch", "N", OPTION_INTEGER, FIELD(training.batch_size), .help = "default: 128",
     .least = 1},
    {"--optimizer", "momentum|adam|adamw", OPTION_CHOICE, FIELD(optimizer),
     .help = "default: adam"},
    {"--rate", "R", OPTION_REAL, FIELD(training.learning_rate),
     .help = "the learning rate; default: 0.001"},
    {"--weight-decay", "R", OPTION_REAL, FIELD(training.weight_decay),
     .help = "default: 0.01 for adamw, else 0"},
    {"--validation", "SHARE", OPTION_REAL, FIELD(lesson.validation),
     .help = "hold out this share: of a series, its end; default: 0.1"},
    {"--no-scaling", "", OPTION_FLAG, FIELD(lesson.unscaled),
     .help = "do not standardise the inputs and targets"},
    {"--precision", "f32|f16|f64", OPTION_CHOICE, FIELD(lesson.precision), .help = "default: f32"},
    {"--seed", "N", OPTION_INTEGER, FIELD(lesson.seed), .help = "default: 0"},
    {"--plot", "FILE.png", OPTION_TEXT, FIELD(plot), .help = "draw the loss curves"},
    {"--keep-state", "", OPTION_FLAG, FIELD(keep_state),
     .help = "save the optimiser's state too, for --resume"},
    {"--resume", "MODEL", OPTION_TEXT, FIELD(lesson.resume),
     .help = "go on from a model or a checkpoint"},
    {0}};

typedef struct train_job {
    train_settings settings;
    kw_context *context;
    lesson lesson;
    kw_array *x, *y, *held_x, *held_y;
    outputs files;
    kw_output *plot_file;
    epoch_losses *losses;
    int64_t epochs_before, epochs_done; /* the second counts this run's */
} train_job;

static outcome check_settings(train_settings *settings, operands files) {
    lesson_settings *own = &settings->lesson;
    own->source.path = files.values[0];
    own->source.labels = files.count > 1 ? files.values[1] : NULL;
    if (!settings->output) return misuse("give -o, the model file to write");
    if (!own->layers && !own->resume && !own->series.window) return misuse("give --layers");
    if (own->source.labels && (own->source.target || own->series.window))
        return misuse("a file of targets goes with neither --target nor --window");
    if (!own->series.window && (own->series.horizon || own->series.newest_first))
        return misuse("--horizon and --newest-first need --window");
    if (own->series.window && (own->shape || own->loss == LOSS_CROSS_ENTROPY))
        return misuse("a series takes neither --shape nor cross-entropy");
    if (!(own->validation >= 0 && own->validation < 1))
        return misuse("--validation must be at least 0 and below 1");
    const char *const others[] = {settings->plot, own->source.path, own->source.labels};
    for (int i = 0; i < COUNT_OF(others); i++)
        if (others[i] && strcmp(others[i], settings->output) == 0)
            return misuse("the model would overwrite %s", others[i]);
    if (own->series.window && !own->series.horizon) own->series.horizon = 1;
    return SUCCESS;
}

static outcome open_outputs(train_job *job) {
    outputs trial = {0}; /* finds a bad name before the work, and not after it */
    kw_output *unused = NULL;
    const outcome result = open_raw_output(&trial, job->settings.output, &unused);
    release_outputs(&trial);
    if (result || !job->settings.plot) return result;
    return open_picture(&job->files, job->settings.plot, &job->plot_file);
}

static outcome upload_samples(train_job *job) {
    const lesson *own = &job->lesson;
    const dataset *data = own->samples;
    const bool failed =
        upload_rows(job->context, &data->x, own->learnt.first, own->learnt.count, &job->x) ||
        upload_rows(job->context, &data->y, own->learnt.first, own->learnt.count, &job->y) ||
        upload_rows(job->context, &data->x, own->held.first, own->held.count, &job->held_x) ||
        upload_rows(job->context, &data->y, own->held.first, own->held.count, &job->held_y);
    return failed ? FAILURE : SUCCESS;
}

static kw_status start_epoch(const train_job *job, epoch_losses *losses) {
    kw_net *net = job->lesson.model.net;
    kw_train_options options = job->settings.training;
    options.epochs = 1;
    options.loss = job->lesson.model.classifies ? KW_CROSS_ENTROPY : KW_SQUARED_ERROR;
    options.optimizer = (kw_optimizer)job->settings.optimizer;
    kw_array *training = NULL, *validation = NULL;
    losses->validation = NAN;
    kw_status status = kw_array_wrap(job->context, KW_F64, 1, &options.epochs, NULL,
                                     &losses->training, 0, &training);
    if (!status)
        status =
            kw_array_wrap(job->context, KW_F64, 0, NULL, NULL, &losses->validation, 0, &validation);
    if (!status) status = kw_net_fit(net, job->x, job->y, &options, training);
    if (!status && job->lesson.split.held > 0)
        status = kw_net_evaluate(net, job->held_x, job->held_y, &options, validation);
    kw_array_destroy(training);
    kw_array_destroy(validation);
    return status;
}

static outcome run_epochs(train_job *job) {
    const int64_t total = job->settings.training.epochs;
    if (check(job->context,
              kw_net_read(job->lesson.model.net, "training.epoch", KW_I64, &job->epochs_before, 1)))
        return FAILURE;
    if (job->epochs_before >= total)
        return fail("the model has had %" PRId64 " epochs already: ask for more with --epochs",
                    job->epochs_before);
    if (!(job->losses = allocate(total - job->epochs_before, 1, sizeof *job->losses)))
        return FAILURE;
    for (int64_t epoch = job->epochs_before + 1; epoch <= total; epoch++) {
        epoch_losses *losses = &job->losses[job->epochs_done];
        progress bar;
        if (progress_begin(&bar, job->context) || progress_end(&bar, start_epoch(job, losses)))
            return FAILURE;
        job->epochs_done++;
        char held[48] = "";
        if (job->lesson.split.held)
            (void)snprintf(held, sizeof held, ", held out %.6g", losses->validation);
        note("epoch %" PRId64 " of %" PRId64 ": loss %.6g%s, %.2f s", epoch, total,
             losses->training, held, seconds_now() - bar.start);
    }
    return SUCCESS;
}

/* Beside the model's file, which may hold a finished network. */
static void leave_checkpoint(const train_job *job) {
    static const char suffix[] = ".checkpoint";
    const size_t size = strlen(job->settings.output) + sizeof suffix;
    char *path = allocate((int64_t)size, 1, 1);
    if (!path) return;
    (void)snprintf(path, size, "%s%s", job->settings.output, suffix);
    if (!save_model(&job->lesson.model, path, true))
        note("saved the network so far; to go on, add --resume %s", path);
    free(path);
}

static outcome train(train_job *job) {
    note("training on %" PRId64 " samples, with %" PRId64 " held out, on %s",
         job->lesson.split.learnt, job->lesson.split.held, workplace_of(job->context).text);
    if (run_epochs(job) || score_lesson(&job->lesson)) {
        if (was_interrupted() && is_first_rank()) leave_checkpoint(job);
        return FAILURE;
    }
    if (!is_first_rank()) return SUCCESS;
    if (save_model(&job->lesson.model, job->settings.output, job->settings.keep_state) ||
        (job->plot_file &&
         plot_losses(job->losses, job->epochs_before + 1, job->epochs_done, job->plot_file)))
        return FAILURE;
    return job->plot_file ? commit_outputs(&job->files) : SUCCESS;
}

static outcome choose_device(train_job *job) {
    train_settings *settings = &job->settings;
    settings->device.work =
        work_of_passes(&settings->lesson.source, 3 * (double)settings->training.epochs);
    settings->device.needs_f64 = settings->lesson.precision == 2;
    return open_shared_device(&settings->device, &job->context);
}

static outcome run_train(operands arguments) {
    train_job job = {.settings = {.lesson.validation = 0.1, .optimizer = KW_ADAM}};
    kw_train_options_init(&job.settings.training, sizeof job.settings.training);
    job.settings.training.epochs = 10;
    outcome result = parse_arguments(&train_command, &arguments, &job.settings);
    if (!result) result = check_settings(&job.settings, arguments);
    if (!result) result = choose_device(&job);
    if (!result) result = prepare_lesson(job.context, &job.settings.lesson, &job.lesson);
    if (!result) result = upload_samples(&job);
    if (!result && is_first_rank()) result = open_outputs(&job);
    if (!result) result = train(&job);
    if (result && job.x) (void)kw_context_wait(job.context); /* a fit may still read the samples */
    release_outputs(&job.files);
    kw_array *const arrays[] = {job.x, job.y, job.held_x, job.held_y};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        kw_array_destroy(arrays[i]);
    release_lesson(&job.lesson);
    free(job.losses);
    return close_shared_device(job.context, result);
}

const command train_command = {
    .name = "train",
    .summary = "Train a neural network on samples or a time series",
    .usage = "DATA [TARGETS | --target COLUMN] -o MODEL [OPTIONS]",
    .details = "Ctrl-C leaves MODEL as it was, and writes MODEL.checkpoint. With --resume, the\n"
               "layers, precision, seed, scaling and window are those of the file.\n",
    .examples =
        "kernweld train images.npy labels.npy -o model.safetensors \\\n"
        "    --layers 'conv 16 3x3 relu, pool 2, dense 10' --plot loss.png\n"
        "kernweld train prices.csv --target close --window 32 --horizon 5 -o prices.safetensors\n",
    .groups = {{train_options, 0},
               {csv_options, FIELD(lesson.source.csv)},
               {device_options, FIELD(device)}},
    .least_operands = 1,
    .most_operands = 2,
    .run = run_train};
