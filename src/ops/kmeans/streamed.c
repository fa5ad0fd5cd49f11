/* A pass takes each block through a clustering of its own, and the host sums the clusters as the
 * blocks go by. So an iteration reads the points once. Only the labels stay, on the host; while
 * the centres are seeded, their memory holds the costs. */
#include "ops/kmeans/means.h"
#include "ops/kmeans/passes.h"
#include "runtime/streamer.h"

enum {
    ROW_BYTES = 64,       /* for a row's label, cost, factor and weight, on both sides */
    FAULT_BYTES = 1 << 16 /* of a mapped file that come in with any one row */
};

typedef struct streamed {
    kw_sums sums;
    bool summed; /* they are those of the labels */
    bool seeded; /* the labels are costs */
} streamed;

enum { LABELS, COSTS, FACTORS, WEIGHTS, VECTORS };

typedef struct block {
    kw_problem *problem;
    kw_lane lane;
    int64_t first, rows;
    kw_buffer padded;           /* a short block, with zeros up to k rows */
    kw_mirror vectors[VECTORS]; /* with room for any block */
    kw_kmeans_job job;
    kw_clustering *clustering;
} block;

typedef kw_status block_body(block *self, void *argument, kw_error *error);

static int64_t *labels_from(const kw_problem *problem, int64_t row) {
    return (int64_t *)problem->labels.far.view.data + row;
}

/* ---- Blocks ---- */

static kw_status send(const block *self, int vector, kw_view from, kw_error *error) {
    const kw_view to = kw_view_slice(&self->vectors[vector].far.view, 0, self->rows);
    return kw_transfer(self->problem->device, &to, &from, error);
}

/* NULL on failure. */
static const void *fetch(block *self, int vector, kw_error *error) {
    kw_mirror *mirror = &self->vectors[vector];
    return kw_mirror_fetch(self->problem->device, mirror, error) ? NULL : mirror->near.view.data;
}

/* A device takes no fewer points than centres. */
static kw_status pad(block *self, kw_error *error) {
    kw_device *device = self->problem->device;
    kw_view like = self->lane.ready;
    like.shape[0] = self->problem->k;
    if (kw_buffer_create(device, KW_ON_DEVICE, &like, &self->padded, error) ||
        kw_zero(device, &self->padded.view, error))
        return error->status;
    const kw_view head = kw_view_slice(&self->padded.view, 0, self->rows);
    self->job.points.rows = kw_view_matrix(&self->padded.view);
    return kw_transfer(device, &head, &self->lane.ready, error);
}

static kw_status open_clustering(block *self, kw_error *error) {
    kw_device *device = self->problem->device;
    const kw_kmeans_table *table = device->table->kmeans;
    if ((self->rows < self->job.k && pad(self, error)) ||
        (self->job.points.factors &&
         table->survey(device, &self->job.points, &(kw_survey){0}, error)))
        return error->status;
    self->job.budget = kw_stream_room(device) / 2;
    return table->open(device, &self->job, &self->clustering, error);
}

/* Whole runs of a total, so that the size changes no bit. */
static int64_t rows_per_block(const kw_problem *problem) {
    const kw_view row = kw_view_slice(&problem->views.points, 0, 1);
    const int64_t copy = row.on_device ? kw_view_bytes(&row) : 0;
    const int64_t bytes = kw_size_sum(kw_stream_weight(problem->device, &row, KW_ADJACENT_COLUMNS),
                                      copy + ROW_BYTES + problem->d / 8);
    const int64_t rows = kw_min(kw_stream_room(problem->device) / 2 / bytes, INT32_MAX / 2);
    return kw_round_up(kw_max(rows, problem->k), KW_TOTAL_RUN);
}

static kw_status create_vectors(block *self, int64_t rows, kw_error *error) {
    const kw_problem *problem = self->problem;
    for (int i = 0; i < VECTORS; i++) {
        kw_buffer *vector = &self->vectors[i].far;
        if ((i == FACTORS && problem->options->metric != KW_COSINE) ||
            (i == WEIGHTS && problem->views.weights.rank == 0))
            continue;
        if (kw_vector_create(problem->device, i == LABELS ? KW_I64 : KW_F64, rows, vector, error) ||
            kw_zero(problem->device, &vector->view, error))
            return error->status;
    }
    return KW_OK;
}

static kw_status each_block(kw_problem *problem, block_body *body, void *argument,
                            kw_error *error) {
    if (problem->n == 0) return KW_OK;
    kw_device *device = problem->device;
    block self = {problem, .lane = {problem->views.points, .layout = KW_ADJACENT_COLUMNS}};
    kw_streamer streamer = kw_streamer_by_rows(device, &self.lane, 1, rows_per_block(problem));
    const kw_mirror *vectors = self.vectors;
    kw_status status =
        create_vectors(&self, kw_max(problem->k, kw_min(streamer.rows, problem->n)), error);
    for (int64_t number = 0; number < streamer.blocks && !status; number++) {
        if ((status = kw_streamer_take(&streamer, number, error))) break;
        self.first = number * streamer.rows;
        self.rows = self.lane.block.shape[0];
        self.job = kw_problem_job(problem, (kw_points){kw_view_matrix(&self.lane.ready),
                                                       (double *)vectors[FACTORS].far.view.data});
        self.job.labels = (int64_t *)vectors[LABELS].far.view.data;
        self.job.costs = (double *)vectors[COSTS].far.view.data;
        status = body(&self, argument, error);
        if (self.clustering) device->table->kmeans->close(self.clustering);
        self.clustering = NULL;
        kw_buffer_destroy(device, &self.padded);
    }
    kw_streamer_close(&streamer);
    for (int i = 0; i < VECTORS; i++) {
        kw_buffer_destroy(device, &self.vectors[i].near);
        kw_buffer_destroy(device, &self.vectors[i].far);
    }
    return status;
}

/* Any factors have been found. */
static kw_status add_to_sums(block *self, kw_error *error) {
    const kw_problem *problem = self->problem;
    const streamed *state = problem->state;
    const kw_lane *lane = &self->lane;
    kw_buffer rows = {.view = lane->ready.on_device ? lane->block : lane->ready};
    kw_points points = {0};
    if (self->job.points.factors && !(points.factors = (double *)fetch(self, FACTORS, error)))
        return error->status;
    kw_status status = KW_OK;
    if (rows.view.on_device || (problem->d > 1 && rows.view.strides[1] != 1)) {
        status = kw_buffer_create(problem->device, KW_ON_HOST, &lane->block, &rows, error);
        if (!status) status = kw_transfer(problem->device, &rows.view, &lane->block, error);
    }
    points.rows = kw_view_matrix(&rows.view);
    if (!status) kw_sums_add(&state->sums, &points, labels_from(problem, self->first), self->first);
    kw_buffer_destroy(problem->device, &rows);
    return status;
}

/* ---- The passes ---- */

static kw_status survey_block(block *self, void *argument, kw_error *error) {
    (void)argument;
    const kw_status status =
        kw_problem_survey(self->problem, &self->job.points, self->first, error);
    return status || !kw_problem_needs_variance(self->problem) ? status : add_to_sums(self, error);
}

static kw_status open_passes(kw_problem *problem, kw_error *error) {
    kw_device *device = problem->device;
    streamed *self = problem->state = kw_allocate_zeroed(device->host.memory, sizeof *self, error);
    if (!self || kw_sums_create(problem, &self->sums, error) ||
        kw_stage_output(device, KW_ON_HOST, &problem->views.labels, &problem->labels.far, error))
        return error->status;
    (void)kw_zero(device, &problem->labels.far.view, error);
    kw_sums_clear(&self->sums);
    self->summed = kw_problem_needs_variance(problem);
    return each_block(problem, survey_block, NULL, error);
}

static void close_passes(kw_problem *problem) {
    streamed *self = problem->state;
    kw_buffer_destroy(problem->device, &problem->labels.near);
    kw_buffer_destroy(problem->device, &problem->labels.far);
    if (self) kw_free(self->sums.memory);
    kw_free(self);
}

static kw_status gather(kw_problem *problem, const int64_t *rows, int64_t count, double *to,
                        kw_error *error) {
    kw_device *device = problem->device;
    const kw_view *points = &problem->views.points;
    const kw_view far = kw_problem_rows_at(problem, to, count);
    const int64_t between_drops = kw_max(1, kw_stream_room(device) / 4 / FAULT_BYTES);
    kw_buffer near;
    kw_status status = kw_stage_output(device, KW_ON_HOST, &far, &near, error);
    for (int64_t i = 0; i < count && !status; i++) {
        const kw_view from = kw_view_slice(points, rows[i], 1);
        const kw_view place = kw_view_slice(&near.view, i, 1);
        status = kw_transfer(device, &place, &from, error);
        if (problem->options->metric == KW_COSINE)
            kw_take_direction((double *)place.data, problem->d);
        if ((count - 1 - i) % between_drops == 0) kw_stream_let_go(device, points);
    }
    if (!status) status = kw_stage_deliver(device, &far, &near, error);
    kw_buffer_destroy(device, &near);
    return status;
}

/* A new clustering knows no earlier costs. So it is given only the new centres. */
static kw_status approach_block(block *self, void *argument, kw_error *error) {
    const int64_t *centres = argument; /* the first, and their count */
    const kw_problem *problem = self->problem;
    self->job.centres = kw_problem_centre(problem, centres[0]);
    self->job.k = centres[1];
    const double *found;
    if (open_clustering(self, error) ||
        problem->device->table->kmeans->approach(self->clustering, 0, self->job.k, error) ||
        !(found = fetch(self, COSTS, error)))
        return error->status;
    double *costs = (double *)labels_from(problem, self->first);
    for (int64_t row = 0; row < self->rows; row++)
        if (centres[0] == 0 || found[row] < costs[row]) costs[row] = found[row];
    return KW_OK;
}

static kw_status approach(kw_problem *problem, int64_t first, int64_t count, const double **costs,
                          kw_error *error) {
    ((streamed *)problem->state)->seeded = true;
    *costs = (const double *)problem->labels.far.view.data;
    return each_block(problem, approach_block, (int64_t[]){first, count}, error);
}

static kw_status send_labels(const block *self, kw_error *error) {
    return send(self, LABELS,
                kw_vector_view(labels_from(self->problem, self->first), KW_I64, self->rows), error);
}

static kw_status assign_block(block *self, void *changed, kw_error *error) {
    const int64_t *found;
    if (send_labels(self, error) || open_clustering(self, error) ||
        self->problem->device->table->kmeans->assign(self->clustering, &(bool){false}, error) ||
        !(found = fetch(self, LABELS, error)))
        return error->status;
    int64_t *labels = labels_from(self->problem, self->first);
    const size_t bytes = (size_t)self->rows * sizeof *labels;
    *(bool *)changed |= memcmp(labels, found, bytes) != 0;
    memcpy(labels, found, bytes);
    return add_to_sums(self, error);
}

static kw_status assign(kw_problem *problem, bool *changed, kw_error *error) {
    streamed *self = problem->state;
    if (self->seeded) (void)kw_zero(problem->device, &problem->labels.far.view, error);
    self->seeded = *changed = false;
    kw_sums_clear(&self->sums);
    self->summed = true;
    return each_block(problem, assign_block, changed, error);
}

static kw_status sum_block(block *self, void *argument, kw_error *error) {
    (void)argument;
    kw_device *device = self->problem->device;
    if (self->job.points.factors &&
        device->table->kmeans->survey(device, &self->job.points, &(kw_survey){0}, error))
        return error->status;
    return add_to_sums(self, error);
}

static kw_status group(kw_problem *problem, int64_t *sizes, kw_error *error) {
    streamed *self = problem->state;
    if (!self->summed) {
        kw_sums_clear(&self->sums);
        if (each_block(problem, sum_block, NULL, error)) return error->status;
    }
    self->summed = true;
    memcpy(sizes, self->sums.sizes, (size_t)problem->k * sizeof *sizes);
    return KW_OK;
}

static void forget(kw_problem *problem) {
    ((streamed *)problem->state)->summed = false;
}

static kw_status move(kw_problem *problem, double *shifts, kw_error *error) {
    forget(problem);
    return kw_move_to_means(problem, kw_sums_close(&((streamed *)problem->state)->sums), shifts,
                            error);
}

typedef struct measuring {
    kw_cost_reader *reader;
    double total;
} measuring;

static kw_status measure_block(block *self, void *argument, kw_error *error) {
    measuring *work = argument;
    const kw_problem *problem = self->problem;
    const kw_view *weights = &problem->views.weights;
    const int64_t runs = kw_ceil_div(kw_max(self->rows, problem->k), KW_TOTAL_RUN);
    if (weights->rank > 0 &&
        send(self, WEIGHTS, kw_view_slice(weights, self->first, self->rows), error))
        return error->status;
    self->job.method = KW_METHOD_PLAIN; /* no screen need be made */
    double *totals = kw_allocate(problem->device->host.memory, runs * KW_SIZE_OF(double), error);
    const double *costs = NULL;
    if (totals && !send_labels(self, error) && !open_clustering(self, error) &&
        !problem->device->table->kmeans->measure(self->clustering, totals, error))
        costs = fetch(self, COSTS, error);
    kw_free(totals);
    if (!costs) return error->status;

    /* The device's totals would take in any padding. */
    const double *scales = weights->rank > 0 ? fetch(self, WEIGHTS, error) : NULL;
    if (weights->rank > 0 && !scales) return error->status;
    for (int64_t first = 0; first < self->rows; first += KW_TOTAL_RUN) {
        double sum = 0;
        for (int64_t row = first; row < kw_min(first + KW_TOTAL_RUN, self->rows); row++)
            sum = scales ? fma(scales[row], costs[row], sum) : sum + costs[row];
        work->total += sum;
    }
    if (work->reader) work->reader->read(work->reader, self->first, self->rows, costs);
    return KW_OK;
}

static kw_status measure(kw_problem *problem, kw_cost_reader *reader, double *total,
                         kw_error *error) {
    measuring work = {reader, 0};
    const kw_status status = each_block(problem, measure_block, &work, error);
    *total = work.total;
    return status;
}

const kw_passes kw_streamed_passes = {open_passes, close_passes, gather,  approach, assign,
                                      group,       move,         measure, forget,   NULL};
