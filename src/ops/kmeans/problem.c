#include "ops/kmeans/problem.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"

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

kw_status kw_vector_create(kw_device *device, kw_type type, int64_t count, kw_buffer *vector,
                           kw_error *error) {
    const kw_view like = kw_vector_view(NULL, type, count);
    return kw_buffer_create(device, KW_ON_DEVICE, &like, vector, error);
}

kw_status kw_mirror_fetch(kw_device *device, kw_mirror *mirror, kw_error *error) {
    if (!mirror->near.view.data &&
        kw_stage_output(device, KW_ON_HOST, &mirror->far.view, &mirror->near, error))
        return error->status;
    if (!mirror->near.owned) return KW_OK;
    return kw_transfer(device, &mirror->near.view, &mirror->far.view, error);
}

kw_view kw_problem_rows_at(const kw_problem *problem, double *data, int64_t count) {
    kw_view view = kw_view_dense(data, KW_F64, 2, (int64_t[]){count, problem->d});
    view.on_device = kw_device_has_own_memory(problem->device);
    return view;
}

kw_kmeans_job kw_problem_job(kw_problem *problem, kw_points points) {
    return (kw_kmeans_job){.metric = problem->options->metric,
                           .method = problem->options->method,
                           .points = points,
                           .k = problem->k,
                           .centres = kw_problem_centre(problem, 0),
                           .tally = &problem->tally};
}

/* ---- Checking ---- */

/* Says what is wrong with a row that a survey found. Messages call it `number`. */
static kw_status refuse_row(const kw_problem *problem, const kw_view *rows, const char *array,
                            int64_t row, int64_t number, kw_error *error) {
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
                             number, name_of(problem, array).text, values[c], c, KW_GREATEST_VALUE);
    kw_free(values);
    if (status) return status;
    return kw_fail(error, KW_INVALID,
                   "row %" PRId64 " of the %s is shorter than %g, but cosine needs that or zero",
                   number, name_of(problem, array).text, sqrt(KW_LEAST_SQUARES));
}

static kw_status create_pulls(kw_problem *problem, kw_error *error) {
    problem->pulls =
        kw_allocate(problem->device->host.memory, problem->n * KW_SIZE_OF(double), error);
    for (int64_t i = 0; problem->pulls && i < problem->n; i++)
        problem->pulls[i] = 1;
    return problem->pulls ? KW_OK : KW_NO_MEMORY;
}

static kw_status load_weights(kw_problem *problem, kw_error *error) {
    if (create_pulls(problem, error)) return KW_NO_MEMORY;
    const kw_view pulls = kw_vector_view(problem->pulls, KW_F64, problem->n);
    if (kw_transfer(problem->device, &pulls, &problem->views.weights, error)) return error->status;
    for (int64_t i = 0; i < problem->n; i++)
        if (!(problem->pulls[i] >= 0 && problem->pulls[i] <= KW_GREATEST_WEIGHT))
            return kw_fail(error, KW_INVALID,
                           "row %" PRId64 " of the %s is %g, but must be from 0 to %g",
                           problem->shard.first + i, name_of(problem, "weights").text,
                           problem->pulls[i], KW_GREATEST_WEIGHT);
    return KW_OK;
}

static kw_status drop_zero_points(kw_problem *problem, const kw_points *points, int64_t first,
                                  kw_error *error) {
    if (!problem->pulls && create_pulls(problem, error)) return KW_NO_MEMORY;
    problem->has_zeros = true;
    kw_mirror factors = {.far.view = kw_vector_view(points->factors, KW_F64, points->rows.rows)};
    factors.far.view.on_device = kw_device_has_own_memory(problem->device);
    const kw_status status = kw_mirror_fetch(problem->device, &factors, error);
    const double *values = status ? NULL : (const double *)factors.near.view.data;
    for (int64_t i = 0; values && i < points->rows.rows; i++)
        if (values[i] == 0) problem->pulls[first + i] = 0;
    kw_buffer_destroy(problem->device, &factors.near);
    return status;
}

kw_status kw_problem_survey(kw_problem *problem, const kw_points *points, int64_t first,
                            kw_error *error) {
    kw_survey found;
    if (problem->device->table->kmeans->survey(problem->device, points, &found, error))
        return error->status;
    if (found.first_flawed < INT64_MAX)
        return refuse_row(problem, &problem->views.points, "points", first + found.first_flawed,
                          problem->shard.first + first + found.first_flawed, error);
    return found.zeros > 0 ? drop_zero_points(problem, points, first, error) : KW_OK;
}

kw_status kw_problem_weigh(const kw_problem *problem, double *pulls, kw_error *error) {
    double sums[] = {problem->pulls ? kw_add_up(0, problem->pulls, problem->n) : (double)problem->n,
                     problem->has_zeros};
    if (kw_peers_fold(problem->peers, sums, 1, sizeof sums, kw_add_f64, error))
        return error->status;
    if ((*pulls = sums[0]) > 0) return KW_OK;
    return kw_fail(error, KW_INVALID, "none of the %s has %s", name_of(problem, "points").text,
                   sums[1] == 0                      ? "a positive weight"
                   : problem->views.weights.rank > 0 ? "both a direction and a positive weight"
                                                     : "a direction: all are zero");
}

/* ---- Opening and closing ---- */

static kw_status meet(kw_problem *problem, kw_error *error) {
    const kw_kmeans_options *options = problem->options;
    const int64_t choices[] = {options->metric, options->max_iterations,
                               options->start ? -1 : options->seeding, (int64_t)options->seed};
    kw_agenda agenda = {"k-means",
                        {{"the count of columns", problem->d}, {"k", problem->k}},
                        "the options",
                        kw_hash_real(0, options->tolerance)};
    for (int i = 0; i < KW_COUNT_OF(choices); i++)
        agenda.digest = kw_hash(agenda.digest, (uint64_t)choices[i]);
    if (kw_peers_meet(problem->peers, &agenda, problem->n, &problem->shard, error))
        return error->status;
    if (problem->k <= problem->shard.total) return KW_OK;
    return kw_fail(error, KW_INVALID, "k is %" PRId64 ", but there are only %" PRId64 " points",
                   problem->k, problem->shard.total);
}

kw_status kw_problem_open(kw_problem *problem, kw_error *error) {
    problem->n = problem->views.points.shape[0];
    problem->d = problem->views.points.shape[1];
    problem->k = problem->views.centres.shape[0];
    if (meet(problem, error) || (problem->views.weights.rank > 0 && load_weights(problem, error)))
        return error->status;
    return kw_stage_output(problem->device, KW_ON_DEVICE, &problem->views.centres,
                           &problem->centres, error);
}

void kw_problem_close(kw_problem *problem) {
    kw_buffer_destroy(problem->device, &problem->centres);
    kw_free(problem->pulls);
}

/* ---- Centres from rows ---- */

/* Ranks all take rank 0's. */
static kw_status share_centres(kw_problem *problem, kw_error *error) {
    kw_mirror centres = {.far = problem->centres};
    kw_status status = kw_mirror_fetch(problem->device, &centres, error);
    if (!status)
        status = kw_peers_broadcast(problem->peers, centres.near.view.data,
                                    kw_view_bytes(&centres.near.view), 0, error);
    if (!status)
        status = kw_stage_deliver(problem->device, &centres.far.view, &centres.near, error);
    kw_buffer_destroy(problem->device, &centres.near);
    return status;
}

kw_status kw_problem_load_start(kw_problem *problem, kw_error *error) {
    kw_device *device = problem->device;
    const kw_kmeans_table *table = device->table->kmeans;
    const kw_view *given = &problem->views.start;
    kw_buffer rows, factors = {0};
    kw_survey found;
    kw_status status = kw_stage_input(device, given, KW_ADJACENT_COLUMNS, &rows, error);
    if (!status && problem->options->metric == KW_COSINE)
        status = kw_vector_create(device, KW_F64, problem->k, &factors, error);
    const kw_points start = {kw_view_matrix(&rows.view), (double *)factors.view.data};
    if (!status) status = table->survey(device, &start, &found, error);
    if (!status && found.first_flawed < INT64_MAX)
        status = refuse_row(problem, given, "start", found.first_flawed, found.first_flawed, error);
    if (!status)
        status =
            table->gather(device, &start, NULL, problem->k, kw_problem_centre(problem, 0), error);
    kw_buffer_destroy(device, &factors);
    kw_buffer_destroy(device, &rows);
    return status || !problem->peers ? status : share_centres(problem, error);
}

/* Moves this rank's points, which lead `all`, to their places, and zeroes the rest. */
static void spread_out(const kw_problem *problem, const int64_t *rows, int64_t count, int64_t own,
                       double *all) {
    const size_t bytes = (size_t)problem->d * sizeof *all;
    for (int64_t i = count - 1; i >= 0; i--) {
        if (kw_problem_own_row(problem, rows[i]) >= 0)
            memmove(all + i * problem->d, all + --own * problem->d, bytes);
        else
            memset(all + i * problem->d, 0, bytes);
    }
}

kw_status kw_problem_gather(kw_problem *problem, const int64_t *rows, int64_t count, double *to,
                            kw_error *error) {
    if (!problem->peers) return problem->passes->gather(problem, rows, count, to, error);
    kw_device *device = problem->device;
    int64_t *own_rows = kw_allocate(device->host.memory, count * KW_SIZE_OF(int64_t), error);
    if (!own_rows) return KW_NO_MEMORY;
    int64_t own = 0;
    for (int64_t i = 0; i < count; i++)
        own += (own_rows[own] = kw_problem_own_row(problem, rows[i])) >= 0;
    kw_status status = own ? problem->passes->gather(problem, own_rows, own, to, error) : KW_OK;
    kw_free(own_rows);

    kw_mirror all = {.far.view = kw_problem_rows_at(problem, to, count)};
    if (!status) status = kw_mirror_fetch(device, &all, error);
    if (!status) {
        assert(all.near.view.data);
        spread_out(problem, rows, count, own, (double *)all.near.view.data);
        status = kw_peers_fold(problem->peers, all.near.view.data, count,
                               problem->d * KW_SIZE_OF(double), kw_merge_bits, error);
    }
    if (!status) status = kw_stage_deliver(device, &all.far.view, &all.near, error);
    kw_buffer_destroy(device, &all.near);
    return status;
}

kw_status kw_problem_reach(kw_problem *problem, double fraction, kw_error *error) {
    const int64_t reached = kw_max(problem->reported, (int64_t)(fraction * (double)problem->share));
    kw_progress_advance(problem->device->host.progress, reached - problem->reported);
    problem->reported = reached;
    return kw_progress_check(problem->device->host.progress, error);
}
