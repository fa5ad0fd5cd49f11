/* Each pass is one call on the device, which remembers what it can from one to the next. */
#include "ops/kmeans/means.h"
#include "ops/kmeans/passes.h"
#include "runtime/streamer.h"

/* Working memory is the input's size and 256 MiB. This much of that is not kept for seeding. */
static const int64_t SPARE_BYTES = 48 * KW_MIB;

typedef struct resident {
    const kw_kmeans_table *table;
    kw_lane lane;
    kw_streamer streamer; /* of one block */
    kw_buffer factors, weights;
    kw_mirror costs;
    kw_kmeans_job job;
    kw_clustering *clustering;

    /* With ranks, a second clustering of the same labels finds this rank's own means. */
    kw_kmeans_job own_job;
    kw_clustering *own_clustering;
    kw_buffer own_centres;
    double *own_means;

    int32_t *starts;
    double *totals;
    char *memory;
} resident;

static int64_t count_totals(const kw_problem *problem) {
    return kw_ceil_div(problem->n, KW_TOTAL_RUN);
}

static void lay_out(const kw_problem *problem, resident *self, kw_arena *arena) {
    self->starts = kw_arena_take(arena, problem->k + 1, sizeof *self->starts);
    self->totals = kw_arena_take(arena, count_totals(problem), sizeof *self->totals);
    self->own_means =
        kw_arena_take(arena, problem->peers ? problem->k * (problem->d + 1) : 0, sizeof(double));
}

static kw_status stage_vectors(kw_problem *problem, resident *self, kw_error *error) {
    kw_device *device = problem->device;
    const kw_problem_views *views = &problem->views;
    if (views->weights.rank > 0 &&
        (kw_vector_create(device, KW_F64, problem->n, &self->weights, error) ||
         kw_transfer(device, &self->weights.view, &views->weights, error)))
        return error->status;
    if (kw_stage_output(device, KW_ON_DEVICE, &views->labels, &problem->labels.far, error) ||
        kw_vector_create(device, KW_F64, problem->n, &self->costs.far, error))
        return error->status;
    return kw_zero(device, &problem->labels.far.view, error);
}

/* What the promise on memory, and the context's limit, leave to the device. */
static int64_t budget_of(const kw_problem *problem, const resident *self) {
    const kw_view *points = &self->lane.ready;
    const kw_buffer *held[] = {&self->lane.rooms[0], &self->factors,   &self->weights,
                               &problem->centres,    &self->costs.far, &problem->labels.far};
    /* The host's vectors: the pulls, and its copies of a GPU's labels and costs. */
    const int64_t vectors = (problem->pulls != NULL) + (points->on_device ? 2 : 0);
    int64_t promised =
        kw_view_bytes(points) + SPARE_BYTES - vectors * problem->n * KW_SIZE_OF(double);
    /* A GPU's copy of host points is the input, as far as the GPU goes. */
    for (int i = points->on_device; i < KW_COUNT_OF(held); i++)
        promised -= held[i]->owned ? kw_view_bytes(&held[i]->view) : 0;
    return kw_min(promised, kw_memory_spare(problem->device->host.memory) / 2);
}

static kw_status open_own_means(kw_problem *problem, resident *self, kw_error *error) {
    kw_device *device = problem->device;
    if (kw_buffer_create(device, KW_ON_DEVICE, &problem->centres.view, &self->own_centres, error) ||
        kw_zero(device, &self->own_centres.view, error))
        return error->status;
    self->own_job = self->job;
    self->own_job.metric = KW_SQEUCLIDEAN;
    self->own_job.method = KW_METHOD_PLAIN;
    self->own_job.centres = (double *)self->own_centres.view.data;
    self->own_job.budget = 0;
    return self->table->open(device, &self->own_job, &self->own_clustering, error);
}

/* Points that take most of the room would leave none for the passes. */
static kw_status check_room(const kw_problem *problem, kw_error *error) {
    const kw_view *points = &problem->views.points;
    const int64_t held = kw_stream_weight(problem->device, points, KW_ADJACENT_COLUMNS) / 2;
    const int64_t vectors =
        problem->n * KW_SIZE_OF(double) * (kw_device_has_own_memory(problem->device) ? 4 : 1);
    if (kw_stream_fits(problem->device, kw_size_sum(held, vectors) / 3 * 4)) return KW_OK;
    return kw_fail(error, KW_NO_MEMORY, "the points do not fit at once");
}

static kw_status open_passes(kw_problem *problem, kw_error *error) {
    kw_device *device = problem->device;
    if (check_room(problem, error)) return KW_NO_MEMORY;
    resident *self = problem->state = kw_allocate_zeroed(device->host.memory, sizeof *self, error);
    if (!self) return KW_NO_MEMORY;
    self->table = device->table->kmeans;
    self->lane = (kw_lane){problem->views.points, .layout = KW_ADJACENT_COLUMNS};
    self->streamer = kw_streamer_by_rows(device, &self->lane, 1, problem->n);
    kw_arena arena = {0};
    lay_out(problem, self, &arena);
    if (!(self->memory = kw_allocate(device->host.memory, arena.bytes, error))) return KW_NO_MEMORY;
    lay_out(problem, self, &(kw_arena){self->memory, 0});
    if (kw_streamer_take(&self->streamer, 0, error) ||
        (problem->options->metric == KW_COSINE &&
         kw_vector_create(device, KW_F64, problem->n, &self->factors, error)))
        return error->status;

    const kw_points points = {kw_view_matrix(&self->lane.ready), (double *)self->factors.view.data};
    if (kw_problem_survey(problem, &points, 0, error) || stage_vectors(problem, self, error))
        return error->status;
    self->job = kw_problem_job(problem, points);
    self->job.weights = (double *)self->weights.view.data;
    self->job.labels = (int64_t *)problem->labels.far.view.data;
    self->job.costs = (double *)self->costs.far.view.data;
    if (problem->peers && open_own_means(problem, self, error)) return error->status;
    self->job.budget = budget_of(problem, self);
    return self->table->open(device, &self->job, &self->clustering, error);
}

static void close_passes(kw_problem *problem) {
    resident *self = problem->state;
    if (!self) return;
    if (self->clustering) self->table->close(self->clustering);
    if (self->own_clustering) self->table->close(self->own_clustering);
    kw_buffer *buffers[] = {&self->factors,       &self->weights,     &self->costs.far,
                            &self->costs.near,    &self->own_centres, &problem->labels.far,
                            &problem->labels.near};
    for (int i = 0; i < KW_COUNT_OF(buffers); i++)
        kw_buffer_destroy(problem->device, buffers[i]);
    kw_streamer_close(&self->streamer);
    kw_free(self->memory);
    kw_free(self);
    problem->state = NULL;
}

static kw_status gather(kw_problem *problem, const int64_t *rows, int64_t count, double *to,
                        kw_error *error) {
    const resident *self = problem->state;
    const kw_view given = kw_vector_view(rows, KW_I64, count);
    kw_buffer list;
    kw_status status = kw_stage_input(problem->device, &given, KW_DENSE, &list, error);
    if (!status)
        status = self->table->gather(problem->device, &self->job.points,
                                     (const int64_t *)list.view.data, count, to, error);
    kw_buffer_destroy(problem->device, &list);
    return status;
}

static kw_status approach(kw_problem *problem, int64_t first, int64_t count, const double **costs,
                          kw_error *error) {
    resident *self = problem->state;
    if (self->table->approach(self->clustering, first, count, error) ||
        kw_mirror_fetch(problem->device, &self->costs, error))
        return error->status;
    *costs = (const double *)self->costs.near.view.data;
    return KW_OK;
}

static kw_status assign(kw_problem *problem, bool *changed, kw_error *error) {
    const resident *self = problem->state;
    return self->table->assign(self->clustering, changed, error);
}

static kw_status group(kw_problem *problem, int64_t *sizes, kw_error *error) {
    const resident *self = problem->state;
    if (self->table->group(problem->peers ? self->own_clustering : self->clustering, self->starts,
                           error))
        return error->status;
    for (int64_t j = 0; j < problem->k; j++)
        sizes[j] = self->starts[j + 1] - self->starts[j];
    return KW_OK;
}

/* Ends each of this rank's means in its weight. */
static kw_status weigh_own_means(kw_problem *problem, kw_error *error) {
    const resident *self = problem->state;
    const bool weighted = problem->views.weights.rank > 0;
    const int64_t width = problem->d + 1;
    double *weights = self->own_means + problem->d;
    for (int64_t j = 0; j < problem->k; j++)
        weights[j * width] = weighted ? 0 : self->starts[j + 1] - self->starts[j];
    if (!weighted) return KW_OK;
    if (kw_mirror_fetch(problem->device, &problem->labels, error)) return error->status;
    const int64_t *labels = (const int64_t *)problem->labels.near.view.data;
    for (int64_t row = 0; row < problem->n; row++)
        weights[labels[row] * width] += problem->pulls[row];
    return KW_OK;
}

static void forget(kw_problem *problem) {
    const resident *self = problem->state;
    if (self->table->forget) self->table->forget(self->clustering);
}

static kw_status move(kw_problem *problem, double *shifts, kw_error *error) {
    const resident *self = problem->state;
    const kw_kmeans_table *table = self->table;
    if (!problem->peers) return table->move(self->clustering, shifts, error);
    kw_view means = kw_view_dense(self->own_means, KW_F64, 2, self->own_centres.view.shape);
    means.strides[0]++;
    if (table->forget) table->forget(self->own_clustering);
    if (table->move(self->own_clustering, shifts, error) ||
        kw_transfer(problem->device, &means, &self->own_centres.view, error) ||
        weigh_own_means(problem, error) ||
        kw_move_to_means(problem, self->own_means, shifts, error))
        return error->status;
    if (table->drift)
        table->drift(self->clustering, shifts);
    else
        forget(problem);
    return KW_OK;
}

static kw_status measure(kw_problem *problem, kw_cost_reader *reader, double *total,
                         kw_error *error) {
    resident *self = problem->state;
    if (self->table->measure(self->clustering, self->totals, error) ||
        (reader && kw_mirror_fetch(problem->device, &self->costs, error)))
        return error->status;
    if (reader) reader->read(reader, 0, problem->n, (const double *)self->costs.near.view.data);
    *total = kw_add_up(0, self->totals, count_totals(problem));
    return KW_OK;
}

static kw_status advance(kw_problem *problem, kw_stretch *stretch, kw_error *error) {
    const resident *self = problem->state;
    if (problem->peers || !self->table->advance) return KW_OK;
    return self->table->advance(self->clustering, stretch, error);
}

const kw_passes kw_resident_passes = {open_passes, close_passes, gather,  approach, assign,
                                      group,       move,         measure, forget,   advance};
