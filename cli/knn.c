/* `kernweld knn`: exact nearest neighbours, and classification by them. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bindings.h"
#include "devices.h"
#include "neighbours.h"
#include "output.h"
#include "progress.h"

typedef struct knn_settings {
    int64_t k, limit;            /* k is 0 and limit is -1 unless given */
    double radius, max_distance; /* NaN unless given */
    const char *metric, *mask, *labels, *truth, *output, *distances;
    bool pairs_once, explain;
    csv_settings csv;
    device_settings device;
} knn_settings;

#define FIELD(name) offsetof(knn_settings, name)
#define METRICS "euclidean|sqeuclidean|manhattan|chebyshev|cosine|dot" /* as in kw_metric */

static const option knn_options[] = {
    {"-k", "N", OPTION_INTEGER, FIELD(k), .help = "find the N nearest points", .least = 1},
    {"--radius", "R", OPTION_REAL, FIELD(radius), .help = "find every point within R, inclusive"},
    {"--metric", METRICS "|FORMULA", OPTION_TEXT, FIELD(metric),
     .help = "default: euclidean; with dot, larger is nearer"},
    {"--max-distance", "D", OPTION_REAL, FIELD(max_distance),
     .help = "with -k: leave out points farther than D"},
    {"--limit", "N", OPTION_INTEGER, FIELD(limit),
     .help = "with --radius: fail if there are over N results"},
    {"--pairs-once", "", OPTION_FLAG, FIELD(pairs_once),
     .help = "with --radius and no QUERIES: list each pair once"},
    {"--mask", "FILE", OPTION_TEXT, FIELD(mask), .help = "leave out base points whose entry is 0"},
    {"--labels", "FILE", OPTION_TEXT, FIELD(labels),
     .help = "the base's labels: classify by majority vote"},
    {"--truth", "FILE", OPTION_TEXT, FIELD(truth),
     .help = "true labels, for accuracy; or neighbours, for recall"},
    {"--output", "FILE", OPTION_TEXT, FIELD(output),
     .help = "write the result in the format of FILE's extension", .alias = "-o"},
    {"--distances", "FILE", OPTION_TEXT, FIELD(distances),
     .help = "write the distances too, a row for each query"},
    {"--explain", "", OPTION_FLAG, FIELD(explain), .help = "say how the search ran"},
    {0}};

typedef struct knn_job {
    knn_settings settings;
    kw_metric metric;
    kw_formula *formula; /* NULL unless it stands in for the metric */
    kw_context *context;
    input base, separate_queries, mask, labels, truth;
    const input *queries; /* the base, in a self-search */
    kw_array *mask_array;
    outputs files;
    kw_output *result_file, *distances_file;
    search_arrays arrays;
    neighbours found;
    int64_t *predicted;
    double seconds;
} knn_job;

static outcome check_settings(const knn_settings *settings, bool self_search) {
    const bool by_radius = !isnan(settings->radius);
    if (by_radius == (settings->k > 0)) return misuse("give either -k or --radius");
    if (by_radius && !isnan(settings->max_distance))
        return misuse("--max-distance goes with -k, not --radius");
    if (!by_radius && settings->limit >= 0) return misuse("--limit goes with --radius, not -k");
    if (settings->pairs_once && !(by_radius && self_search))
        return misuse("--pairs-once goes with --radius, and no QUERIES");
    if (settings->distances && strcmp(settings->distances, settings->output) == 0)
        return misuse("the result and --distances both go to %s", settings->output);
    return SUCCESS;
}

/* A lone name is no use as a formula, so it is a metric's, however it is spelled. */
static outcome read_metric(knn_job *job) {
    const char *text = job->settings.metric;
    if (!text) return SUCCESS;
    if (text[name_length(text)]) return read_formula(text, &job->formula);
    if ((job->metric = (kw_metric)find_choice(METRICS, text)) >= 0) return SUCCESS;
    return misuse("--metric takes " METRICS " or a formula in x and y, not \"%s\"", text);
}

static outcome load_mask(knn_job *job) {
    if (load_column(job->context, job->settings.mask, &job->base, &job->mask)) return FAILURE;
    const int64_t count = job->base.own.count;
    for (int64_t i = 0; i < count; i++)
        job->mask.integers[i] = job->mask.integers[job->base.own.first + i] != 0;
    kw_status status = kw_array_create(job->context, KW_U8, 1, &count, &job->mask_array);
    if (!status) status = kw_array_write(job->mask_array, KW_I64, job->mask.integers, count);
    return check(job->context, status);
}

static outcome load_truth(knn_job *job) {
    input *truth = &job->truth;
    if (job->settings.labels)
        return load_column(job->context, job->settings.truth, job->queries, truth);
    if (load_integers(job->context, job->settings.truth, job->queries, truth)) return FAILURE;
    for (int64_t i = 0; i < truth->rows * truth->columns; i++)
        if (truth->integers[i] >= job->base.rows)
            return fail("%s: row %" PRId64 " names point %" PRId64 ", but %s has only %" PRId64,
                        truth->path, i / truth->columns, truth->integers[i], job->base.path,
                        job->base.rows);
    return SUCCESS;
}

static outcome load_inputs(knn_job *job, operands paths) {
    const knn_settings *settings = &job->settings;
    job->queries = paths.count > 1 ? &job->separate_queries : &job->base;
    if (load_own_points(job->context, paths.values[0], &settings->csv, &job->base)) return FAILURE;
    if (paths.count > 1 &&
        (load_points(job->context, paths.values[1], &settings->csv, &job->separate_queries) ||
         check_same_columns(&job->base, job->queries)))
        return FAILURE;
    if (settings->mask && load_mask(job)) return FAILURE;
    if (!is_first_rank()) return SUCCESS;
    if (settings->labels && load_column(job->context, settings->labels, &job->base, &job->labels))
        return FAILURE;
    return settings->truth ? load_truth(job) : SUCCESS;
}

static outcome open_outputs(knn_job *job) {
    if (open_output(&job->files, job->settings.output, false, &job->result_file)) return FAILURE;
    if (!job->settings.distances) return SUCCESS;
    return open_output(&job->files, job->settings.distances, true, &job->distances_file);
}

static kw_status start_search(knn_job *job) {
    const knn_settings *settings = &job->settings;
    kw_index_options index;
    kw_index_options_init(&index, sizeof index);
    index.metric = job->metric;
    index.formula = job->formula;
    kw_search_options search;
    kw_search_options_init(&search, sizeof search);
    search.max_distance = settings->max_distance;
    search.mask = job->mask_array;
    search.pairs_once = settings->pairs_once;
    if (settings->limit >= 0) search.limit = settings->limit;

    const kw_array *base = job->base.array, *queries = job->separate_queries.array;
    search_arrays *out = &job->arrays;
    if (settings->k == 0)
        return kw_radius(job->context, base, queries, settings->radius, &index, &search,
                         &out->offsets, &out->distances, &out->indices);
    const int64_t shape[] = {job->queries->own.count, settings->k};
    kw_status status = kw_array_wrap(job->context, KW_F64, 2, shape, NULL, job->found.distances, 0,
                                     &out->distances);
    if (!status)
        status = kw_array_wrap(job->context, KW_I64, 2, shape, NULL, job->found.indices, 0,
                               &out->indices);
    if (status) return status;
    return kw_knn(job->context, base, queries, settings->k, &index, &search, out->distances,
                  out->indices);
}

/* In a self-search, each rank has found the neighbours of its own rows. */
static outcome gather_neighbours(const knn_job *job) {
    const neighbours *found = &job->found;
    const int64_t rows = job->base.own.count, row_size = found->width * (int64_t)sizeof(double);
    if (gather_rows(found->distances, rows, row_size, found->distances, job->base.rows))
        return FAILURE;
    return gather_rows(found->indices, rows, row_size, found->indices, job->base.rows);
}

static outcome search(knn_job *job) {
    const int64_t k = job->settings.k;
    const int64_t rows = is_first_rank() ? job->queries->rows : job->queries->own.count;
    if (k > 0 && allocate_neighbours(rows, k, &job->found)) return FAILURE;
    progress bar;
    if (progress_begin(&bar, job->context) || progress_end(&bar, start_search(job))) return FAILURE;
    job->seconds = seconds_now() - bar.start;
    if (job->settings.explain && explain(job->context)) return FAILURE;
    if (k > 0) return job->queries == &job->base ? gather_neighbours(job) : SUCCESS;
    const outcome result = read_neighbours(job->context, &job->arrays, &job->found);
    release_search_arrays(&job->arrays);
    return result;
}

static outcome write_result(knn_job *job) {
    const neighbours *found = &job->found;
    if (job->settings.labels) {
        job->predicted = allocate(found->queries, 1, sizeof *job->predicted);
        if (!job->predicted || vote(found, job->labels.integers, job->predicted)) return FAILURE;
        return write_array(job->result_file, KW_I64, 1, &found->queries, job->predicted);
    }
    if (kw_output_is_text(job->result_file)) return write_pairs(job->result_file, found);
    return write_indices(job->result_file, found);
}

/* The distances go first: the result may be for standard output, where nothing can be taken back.
 */
static outcome write_outputs(knn_job *job) {
    const double worst = job->metric == KW_DOT ? -INFINITY : INFINITY;
    if (job->distances_file && write_distances(job->distances_file, &job->found, worst))
        return FAILURE;
    return write_result(job) ? FAILURE : commit_outputs(&job->files);
}

static void note_share(int64_t part, int64_t whole, const char *words, const char *measure) {
    const double percent = whole > 0 ? 100 * (double)part / (double)whole : 100;
    /* Rounding must not pass off a miss as a perfect score. */
    note("%" PRId64 " of %" PRId64 " %s (%s%.2f%%)", part, whole, words, measure,
         part < whole ? fmin(percent, 99.99) : percent);
}

static outcome summarise(const knn_job *job) {
    note("searched %" PRId64 " x %" PRId64 " points for %" PRId64 " %s in %.3f s on %s",
         job->base.rows, job->base.columns, job->queries->rows,
         job->queries->rows == 1 ? "query" : "queries", job->seconds,
         workplace_of(job->context).text);
    if (!job->settings.truth) return SUCCESS;
    if (job->settings.labels) {
        note_share(count_right(&job->found, job->predicted, job->truth.integers),
                   job->found.queries, "right", "");
        return SUCCESS;
    }
    const int64_t k = job->settings.k, given = job->truth.columns;
    int64_t recalled, total;
    if (count_recalled(&job->found, &job->truth, k > 0 && k < given ? k : given, job->base.rows,
                       &recalled, &total))
        return FAILURE;
    note_share(recalled, total, "true neighbours found", "recall ");
    return SUCCESS;
}

static void release_job(knn_job *job) {
    release_outputs(&job->files);
    release_search_arrays(&job->arrays);
    release_neighbours(&job->found);
    free(job->predicted);
    kw_array_destroy(job->mask_array);
    kw_formula_destroy(job->formula);
    input *const inputs[] = {&job->base, &job->separate_queries, &job->mask, &job->labels,
                             &job->truth};
    for (int i = 0; i < COUNT_OF(inputs); i++)
        release_input(inputs[i]);
}

static outcome choose_device(knn_job *job, operands paths) {
    knn_settings *settings = &job->settings;
    settings->device.work = glimpse_of(paths.values[0], &settings->csv).values *
                            glimpse_of(paths.values[paths.count - 1], &settings->csv).rows;
    settings->device.needs_f64 = job->formula;
    return open_shared_device(&settings->device, &job->context);
}

static outcome run_knn(operands arguments) {
    knn_job job = {.settings = {.limit = -1, .radius = NAN, .max_distance = NAN, .output = "-"}};
    outcome result = parse_arguments(&knn_command, &arguments, &job.settings);
    if (!result) result = check_settings(&job.settings, arguments.count == 1);
    if (!result) result = read_metric(&job);
    if (!result) result = choose_device(&job, arguments);
    if (!result) result = load_inputs(&job, arguments);
    if (!result && is_first_rank()) result = open_outputs(&job);
    if (!result) result = search(&job);
    if (!result && is_first_rank()) result = write_outputs(&job);
    if (!result && is_first_rank()) result = summarise(&job);
    release_job(&job);
    return close_shared_device(job.context, result);
}

const command knn_command = {
    .name = "knn",
    .summary = "Find exact nearest neighbours, or classify by them",
    .usage = "BASE [QUERIES] (-k N | --radius R) [OPTIONS]",
    .details =
        "Without QUERIES, each point of BASE is searched for among the others. As CSV, the\n"
        "result is a header, then query,rank,index,distance, counted from 0; an array format\n"
        "gets the indices. With --labels, the result is a label for each query.\n",
    .examples =
        "kernweld knn base.npy queries.npy -k 10 -o indices.npy --distances distances.npy\n"
        "kernweld knn places.csv --columns x,y --radius 0.5 --pairs-once\n"
        "kernweld knn base.npy queries.npy -k 3 --metric 'sum(abs(x - y)**3)'\n"
        "kernweld knn train.npy test.npy -k 5 --labels train-y.npy --truth test-y.npy\n"
        "kernweld knn base.fvecs query.fvecs -k 100 --truth groundtruth.ivecs -o found.ivecs\n",
    .groups = {{knn_options, 0}, {csv_options, FIELD(csv)}, {device_options, FIELD(device)}},
    .least_operands = 1,
    .most_operands = 2,
    .run = run_knn};
