/* `kernweld kmeans`: divides points into clusters. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "canvas.h"
#include "devices.h"
#include "kmeans_plot.h"
#include "progress.h"

typedef struct kmeans_settings {
    int64_t k, metric, seeding, seed, max_iterations; /* k is 0 and seeding is -1 unless given */
    double tolerance;
    const char *start, *weights, *output, *centres, *plot;
    bool explain;
    csv_settings csv;
    device_settings device;
} kmeans_settings;

#define FIELD(name) offsetof(kmeans_settings, name)

static const kw_metric METRICS[] = {KW_EUCLIDEAN, KW_SQEUCLIDEAN, KW_COSINE};

static const option kmeans_options[] = {
    {"-k", "N", OPTION_INTEGER, FIELD(k), .help = "the number of clusters", .least = 1},
    {"--metric", "euclidean|sqeuclidean|cosine", OPTION_CHOICE, FIELD(metric),
     .help = "default: euclidean"},
    {"--init", "k-means++|random", OPTION_CHOICE, FIELD(seeding),
     .help = "how to choose the first centres; default: k-means++"},
    {"--start", "FILE", OPTION_TEXT, FIELD(start), .help = "start from these centres instead"},
    {"--seed", "N", OPTION_INTEGER, FIELD(seed), .help = "for the first centres; default: 0"},
    {"--max-iter", "N", OPTION_INTEGER, FIELD(max_iterations),
     .help = "default: 300; 0 only labels the points"},
    {"--tol", "T", OPTION_REAL, FIELD(tolerance),
     .help = "stop at squared moves of T times the variance; default: 1e-4"},
    {"--weights", "FILE", OPTION_TEXT, FIELD(weights), .help = "a weight for each point"},
    {"--output", "FILE", OPTION_TEXT, FIELD(output),
     .help = "write the labels in the format of FILE's extension", .alias = "-o"},
    {"--centers", "FILE", OPTION_TEXT, FIELD(centres), .help = "write the centres too, a row each"},
    {"--plot", "FILE.png", OPTION_TEXT, FIELD(plot),
     .help = "draw the centres of images, or else a scatter plot"},
    {"--explain", "", OPTION_FLAG, FIELD(explain), .help = "say how the labels were found"},
    {0}};

enum { CENTRES, LABELS, INERTIA, ITERATIONS, RESULT_COUNT };

typedef struct kmeans_job {
    kmeans_settings settings;
    kw_context *context;
    input points, start, weights;
    outputs files;
    kw_output *labels_file, *centres_file, *plot_file;
    clustering found;
    double inertia, seconds;
    int64_t iterations;
} kmeans_job;

static bool are_same(const char *path, const char *other) {
    return path && other && strcmp(path, other) == 0;
}

static outcome check_settings(const kmeans_settings *settings) {
    if (settings->k == 0 && !settings->start) return misuse("give -k or --start");
    if (settings->start && settings->seeding >= 0) return misuse("give either --init or --start");
    if (are_same(settings->output, settings->centres) || are_same(settings->output, settings->plot))
        return misuse("the labels and another result both go to %s", settings->output);
    if (are_same(settings->centres, settings->plot))
        return misuse("--centers and --plot both go to %s", settings->plot);
    return SUCCESS;
}

static outcome load_start(kmeans_job *job) {
    /* As --centers wrote it, and not as the points' file is. */
    if (load_points(job->context, job->settings.start, &(csv_settings){0}, &job->start) ||
        check_same_columns(&job->points, &job->start))
        return FAILURE;
    if (job->found.k == 0) job->found.k = job->start.rows;
    if (job->found.k == job->start.rows) return SUCCESS;
    return fail("k is %" PRId64 ", but %s has %" PRId64 " centres", job->found.k, job->start.path,
                job->start.rows);
}

static outcome load_inputs(kmeans_job *job, const char *path) {
    const kmeans_settings *settings = &job->settings;
    job->found.k = settings->k;
    if (load_own_points(job->context, path, &settings->csv, &job->points) ||
        (settings->start && load_start(job)) ||
        (settings->weights &&
         load_vector(job->context, settings->weights, &job->points, &job->weights)))
        return FAILURE;
    if (job->found.k <= job->points.rows) return SUCCESS;
    return fail("k is %" PRId64 ", but %s has only %" PRId64 " points", job->found.k, path,
                job->points.rows);
}

static outcome open_outputs(kmeans_job *job) {
    const kmeans_settings *settings = &job->settings;
    if (open_output(&job->files, settings->output, false, &job->labels_file) ||
        (settings->centres &&
         open_output(&job->files, settings->centres, true, &job->centres_file)))
        return FAILURE;
    return settings->plot ? open_picture(&job->files, settings->plot, &job->plot_file) : SUCCESS;
}

static kw_status start_kmeans(kmeans_job *job) {
    const kmeans_settings *settings = &job->settings;
    kw_kmeans_options options;
    kw_kmeans_options_init(&options, sizeof options);
    options.metric = METRICS[settings->metric];
    options.max_iterations = settings->max_iterations;
    options.tolerance = settings->tolerance;
    if (settings->seeding >= 0) options.seeding = settings->seeding;
    options.seed = (uint64_t)settings->seed;
    options.start = job->start.array;
    options.weights = job->weights.array;

    const struct {
        kw_type type;
        int32_t rank;
        int64_t shape[2];
        void *data;
    } forms[RESULT_COUNT] = {{KW_F64, 2, {job->found.k, job->points.columns}, job->found.centres},
                             {KW_I64, 1, {job->points.own.count}, job->found.labels},
                             {KW_F64, 0, {0}, &job->inertia},
                             {KW_I64, 0, {0}, &job->iterations}};
    kw_array *results[RESULT_COUNT] = {0};
    kw_status status = KW_OK;
    for (int i = 0; i < RESULT_COUNT && !status; i++)
        status = kw_array_wrap(job->context, forms[i].type, forms[i].rank, forms[i].shape, NULL,
                               forms[i].data, 0, &results[i]);
    if (!status)
        status =
            kw_kmeans(job->context, job->points.array, job->found.k, &options, results[CENTRES],
                      results[LABELS], results[INERTIA], results[ITERATIONS]);
    for (int i = 0; i < RESULT_COUNT; i++)
        kw_array_destroy(results[i]);
    return status;
}

static outcome find_clusters(kmeans_job *job) {
    clustering *found = &job->found;
    const input *points = &job->points;
    found->by_direction = METRICS[job->settings.metric] == KW_COSINE;
    if (!(found->centres = allocate(found->k, job->points.columns, sizeof(double))) ||
        !(found->labels =
              allocate(is_first_rank() ? points->rows : points->own.count, 1, sizeof(int64_t))))
        return FAILURE;
    progress bar;
    if (progress_begin(&bar, job->context) || progress_end(&bar, start_kmeans(job))) return FAILURE;
    job->seconds = seconds_now() - bar.start;
    if (job->settings.explain && explain(job->context)) return FAILURE;
    return gather_rows(found->labels, points->own.count, sizeof(int64_t), found->labels,
                       points->rows);
}

/* The labels go last: they may be for standard output, where nothing can be taken back. */
static outcome write_outputs(kmeans_job *job) {
    const int64_t shape[] = {job->found.k, job->points.columns};
    if ((job->centres_file &&
         write_array(job->centres_file, KW_F64, 2, shape, job->found.centres)) ||
        (job->plot_file &&
         plot_clustering(job->context, &job->points, &job->found, job->plot_file)) ||
        write_array(job->labels_file, KW_I64, 1, &job->points.rows, job->found.labels))
        return FAILURE;
    return commit_outputs(&job->files);
}

static void summarise(const kmeans_job *job) {
    note("clustered %" PRId64 " x %" PRId64 " points in %.3f s on %s", job->points.rows,
         job->points.columns, job->seconds, workplace_of(job->context).text);
    note("k = %" PRId64 ": inertia %.10g after %" PRId64 " iteration%s", job->found.k, job->inertia,
         job->iterations, job->iterations == 1 ? "" : "s");
}

static outcome choose_device(kmeans_job *job, const char *path) {
    enum { TYPICAL_ITERATIONS = 25 };
    kmeans_settings *settings = &job->settings;
    settings->device.work =
        glimpse_of(path, &settings->csv).values * (double)settings->k * TYPICAL_ITERATIONS;
    return open_shared_device(&settings->device, &job->context);
}

static outcome run_kmeans(operands arguments) {
    kw_kmeans_options defaults;
    kw_kmeans_options_init(&defaults, sizeof defaults);
    kmeans_job job = {.settings = {.seeding = -1,
                                   .max_iterations = defaults.max_iterations,
                                   .tolerance = defaults.tolerance,
                                   .output = "-"}};
    outcome result = parse_arguments(&kmeans_command, &arguments, &job.settings);
    if (!result) result = check_settings(&job.settings);
    if (!result) result = choose_device(&job, arguments.values[0]);
    if (!result) result = load_inputs(&job, arguments.values[0]);
    if (!result && is_first_rank()) result = open_outputs(&job);
    if (!result) result = find_clusters(&job);
    if (!result && is_first_rank()) result = write_outputs(&job);
    if (!result) summarise(&job);
    release_outputs(&job.files);
    free(job.found.centres);
    free(job.found.labels);
    release_input(&job.points);
    release_input(&job.start);
    release_input(&job.weights);
    return close_shared_device(job.context, result);
}

const command kmeans_command = {
    .name = "kmeans",
    .summary = "Divide points into clusters by k-means",
    .usage = "DATA (-k N | --start FILE) [OPTIONS]",
    .details = "The result is a label for each point: the number of its nearest centre, from 0.\n",
    .examples =
        "kernweld kmeans images-idx3-ubyte.gz -k 100 -o clusters.npy --plot centres.png\n"
        "kernweld kmeans places.csv --columns x,y -k 12 --centers centres.csv --plot map.png\n"
        "kernweld kmeans new.csv --start centres.csv --max-iter 0\n",
    .groups = {{kmeans_options, 0}, {csv_options, FIELD(csv)}, {device_options, FIELD(device)}},
    .least_operands = 1,
    .most_operands = 1,
    .run = run_kmeans};
