#include "ops/kmeans/problem.h"

#include <inttypes.h>
#include <stdio.h>

#include "devices/common/means.h"

/* Working memory is the input's size and 256 MiB. This much of that is not kept for seeding. */
static const int64_t SPARE_BYTES = 48 * KW_MIB;

typedef struct array_name {
    char text[64];
} array_name;

static array_name name_of(const kw_problem *problem, const char *array) {
    array_name name;
    if (problem->number < 0)
        (void)snprintf(name.text, sizeof name.text, "%s", array);
    else
        (void)snprintf(name.text, sizeof name.text, "%s of problem %" PRId64, array,
                       problem->number);
    return name;
}

static kw_status create_vector(kw_device *device, kw_type type, int64_t count, kw_buffer *buffer,
                               kw_error *error) {
    const kw_view like = kw_vector_view(NULL, type, count);
    return kw_buffer_create(device, KW_ON_DEVICE, &like, buffer, error);
}

/* Says what is wrong with a row that a survey found. */
static kw_status refuse_row(const kw_problem *problem, const kw_view *rows, const char *array,
                            int64_t row, kw_error *error) {
    double *values =
        kw_allocate(problem->device->host.memory, problem->d * KW_SIZE_OF(double), error);
    if (!values) return KW_NO_MEMORY;
    const kw_view from = kw_view_slice(rows, row, 1);
    const kw_view to = kw_view_dense(values, KW_F64, 2, from.shape);
    kw_status status = kw_transfer(problem->device, &to, &from, error);
    for (int64_t c = 0; c < problem->d && !status; c++)
        if (!(fabs(values[c]) <= KW_GREATEST_VALUE))
            status = kw_fail(error, KW_INVALID,
                             "row %" PRId64 " of the %s has %g in column %" PRId64
                             ", but values must be finite, and within %g of 0",
                             row, name_of(problem, array).text, values[c], c, KW_GREATEST_VALUE);
    kw_free(values);
    if (status) return status;
    return kw_fail(error, KW_INVALID,
                   "row %" PRId64 " of the %s is shorter than %g, but cosine needs that or zero",
                   row, name_of(problem, array).text, sqrt(KW_LEAST_SQUARES));
}

/* Rows on the device, with the memory behind them. */
typedef struct staged_points {
    kw_buffer rows, factors;
    kw_points points;
    kw_survey survey;
} staged_points;

static kw_status stage_points(const kw_problem *problem, const kw_view *given, const char *array,
                              staged_points *staged, kw_error *error) {
    kw_device *device = problem->device;
    kw_status status = kw_stage_input(device, given, KW_ADJACENT_COLUMNS, &staged->rows, error);
    if (!status && problem->options->metric == KW_COSINE)
        status = create_vector(device, KW_F64, given->shape[0], &staged->factors, error);
    if (status) return status;
    staged->points =
        (kw_points){kw_view_matrix(&staged->rows.view), (double *)staged->factors.view.data};
    status = problem->table->survey(device, &staged->points, &staged->survey, error);
    if (status || staged->survey.first_flawed == INT64_MAX) return status;
    return refuse_row(problem, given, array, staged->survey.first_flawed, error);
}

static kw_status load_weights(kw_problem *problem, kw_error *error) {
    const kw_view pulls = kw_vector_view(problem->pulls, KW_F64, problem->n);
    const kw_status status = kw_transfer(problem->device, &pulls, &problem->views.weights, error);
    if (status) return status;
    for (int64_t i = 0; i < problem->n; i++)
        if (!(problem->pulls[i] >= 0 && problem->pulls[i] <= KW_GREATEST_WEIGHT))
            return kw_fail(error, KW_INVALID,
                           "row %" PRId64 " of the %s is %g, but must be from 0 to %g", i,
                           name_of(problem, "weights").text, problem->pulls[i], KW_GREATEST_WEIGHT);
    if (create_vector(problem->device, KW_F64, problem->n, &problem->weights, error))
        return error->status;
    return kw_transfer(problem->device, &problem->weights.view, &pulls, error);
}

static kw_status drop_zero_points(kw_problem *problem, kw_error *error) {
    kw_mirror factors = {.far = problem->factors};
    const kw_status status = kw_mirror_fetch(problem->device, &factors, error);
    const double *values = status ? NULL : (const double *)factors.near.view.data;
    for (int64_t i = 0; values && i < problem->n; i++)
        if (values[i] == 0) problem->pulls[i] = 0;
    kw_buffer_destroy(problem->device, &factors.near);
    return status;
}

static kw_status find_pulls(kw_problem *problem, bool has_zeros, kw_error *error) {
    const bool weighted = problem->views.weights.rank > 0;
    if (!weighted && !has_zeros) return KW_OK;
    problem->pulls =
        kw_allocate(problem->device->host.memory, problem->n * KW_SIZE_OF(double), error);
    if (!problem->pulls) return KW_NO_MEMORY;
    for (int64_t i = 0; i < problem->n && !weighted; i++)
        problem->pulls[i] = 1;
    kw_status status = weighted ? load_weights(problem, error) : KW_OK;
    if (!status && has_zeros) status = drop_zero_points(problem, error);
    if (status) return status;
    for (int64_t i = 0; i < problem->n; i++)
        if (problem->pulls[i] > 0) return KW_OK;
    return kw_fail(error, KW_INVALID, "none of the %s has %s", name_of(problem, "points").text,
                   !has_zeros ? "a positive weight"
                   : weighted ? "both a direction and a positive weight"
                              : "a direction: all are zero");
}

static kw_status stage_results(kw_problem *problem, kw_error *error) {
    kw_device *device = problem->device;
    const kw_problem_views *views = &problem->views;
    kw_buffer *labels = &problem->labels.far;
    if (kw_stage_output(device, KW_ON_DEVICE, &views->centres, &problem->centres, error) ||
        kw_stage_output(device, KW_ON_DEVICE, &views->labels, labels, error) ||
        create_vector(device, KW_F64, problem->n, &problem->costs.far, error))
        return error->status;
    const int64_t bytes = kw_view_bytes(&labels->view);
    if (labels->view.on_device) return device->table->zero(device, labels->view.data, bytes, error);
    memset(labels->view.data, 0, (size_t)bytes);
    return KW_OK;
}

/* What the promise on memory, and the context's limit, leave to the device. */
static int64_t budget_of(const kw_problem *problem) {
    const kw_buffer *held[] = {&problem->points,  &problem->factors,   &problem->weights,
                               &problem->centres, &problem->costs.far, &problem->labels.far};
    /* The host's vectors: the pulls, and its copies of a GPU's labels and costs. */
    const int64_t vectors = (problem->pulls != NULL) + (problem->points.view.on_device ? 2 : 0);
    int64_t promised = kw_view_bytes(&problem->points.view) + SPARE_BYTES -
                       vectors * problem->n * KW_SIZE_OF(double);
    /* A GPU's copy of host points is the input, as far as the GPU goes. */
    for (int i = problem->points.view.on_device; i < KW_COUNT_OF(held); i++)
        promised -= held[i]->owned ? kw_view_bytes(&held[i]->view) : 0;
    const kw_memory *memory = problem->device->host.memory;
    return kw_min(promised, (memory->limit - memory->used) / 2);
}

kw_status kw_problem_open(kw_problem *problem, kw_error *error) {
    problem->table = problem->device->table->kmeans;
    problem->n = problem->views.points.shape[0];
    problem->d = problem->views.points.shape[1];
    problem->k = problem->views.centres.shape[0];
    staged_points staged = {0};
    kw_status status = stage_points(problem, &problem->views.points, "points", &staged, error);
    problem->points = staged.rows;
    problem->factors = staged.factors;
    if (!status) status = find_pulls(problem, staged.survey.zeros > 0, error);
    if (!status) status = stage_results(problem, error);
    if (status) return status;
    problem->job = (kw_kmeans_job){.metric = problem->options->metric,
                                   .method = problem->options->method,
                                   .points = staged.points,
                                   .weights = (double *)problem->weights.view.data,
                                   .k = problem->k,
                                   .centres = (double *)problem->centres.view.data,
                                   .labels = (int64_t *)problem->labels.far.view.data,
                                   .costs = (double *)problem->costs.far.view.data,
                                   .budget = budget_of(problem),
                                   .tally = &problem->tally};
    return problem->table->open(problem->device, &problem->job, &problem->clustering, error);
}

void kw_problem_close(kw_problem *problem) {
    if (problem->clustering) problem->table->close(problem->clustering);
    kw_buffer *buffers[] = {&problem->points,    &problem->factors,    &problem->weights,
                            &problem->centres,   &problem->labels.far, &problem->labels.near,
                            &problem->costs.far, &problem->costs.near};
    for (int i = 0; i < KW_COUNT_OF(buffers); i++)
        kw_buffer_destroy(problem->device, buffers[i]);
    kw_free(problem->pulls);
}

kw_status kw_problem_load_start(kw_problem *problem, kw_error *error) {
    staged_points start = {0};
    kw_status status = stage_points(problem, &problem->views.start, "start", &start, error);
    if (!status)
        status = problem->table->gather(problem->device, &start.points, NULL, problem->k,
                                        problem->job.centres, error);
    kw_buffer_destroy(problem->device, &start.factors);
    kw_buffer_destroy(problem->device, &start.rows);
    return status;
}

kw_status kw_problem_gather(const kw_problem *problem, const int64_t *rows, int64_t count,
                            double *to, kw_error *error) {
    const kw_view given = kw_vector_view(rows, KW_I64, count);
    kw_buffer list;
    kw_status status = kw_stage_input(problem->device, &given, KW_DENSE, &list, error);
    if (!status)
        status = problem->table->gather(problem->device, &problem->job.points,
                                        (const int64_t *)list.view.data, count, to, error);
    kw_buffer_destroy(problem->device, &list);
    return status;
}

kw_status kw_mirror_fetch(kw_device *device, kw_mirror *mirror, kw_error *error) {
    if (!mirror->near.view.data &&
        kw_stage_output(device, KW_ON_HOST, &mirror->far.view, &mirror->near, error))
        return error->status;
    if (!mirror->near.owned) return KW_OK;
    return kw_transfer(device, &mirror->near.view, &mirror->far.view, error);
}

void kw_problem_forget(const kw_problem *problem) {
    if (problem->table->forget) problem->table->forget(problem->clustering);
}

kw_status kw_problem_reach(kw_problem *problem, double fraction, kw_error *error) {
    const int64_t reached = kw_max(problem->reported, (int64_t)(fraction * (double)problem->share));
    kw_progress_advance(problem->device->host.progress, reached - problem->reported);
    problem->reported = reached;
    return kw_progress_check(problem->device->host.progress, error);
}
