/* k-means. Finding the nearest centres is nearly all of its work, and is a search on the device.
 * The rest is f64 arithmetic in a fixed order, which the CPU device does on a copy of the points.
 */
#include <string.h>

#include "devices/portable/copy.h"
#include "devices/portable/families.h"
#include "devices/portable/memory.h"
#include "devices/portable/search/search.h"

enum { BLOCK_BYTES = 16 << 20 }; /* of the rows that are surveyed or gathered at a time */

/* The job's results on the device are kept equal to the copy's, since src/ops reads them there. It
 * also writes centres there, and labels before a `forget`. */
struct kw_clustering {
    kw_portable *device;
    const kw_kmeans_job *job;
    kw_kmeans_job copy; /* on the host */
    kw_clustering *inner;
    bool stale_labels; /* the copy's */
    bool hinted;       /* the labels are those of an earlier assignment */
    int64_t *nearest;  /* for each point, from the latest search */
    double *least_costs, *totals;
    char *memory;
};

static kw_matrix dense_like(const kw_matrix *matrix, const char *data, int64_t rows) {
    return (kw_matrix){data, rows, matrix->columns, matrix->columns * kw_type_size(matrix->type),
                       matrix->type};
}

/* Rows on their way through the host, each with room for its factor, its number and its f64 form.
 */
typedef struct ferry {
    int64_t most;
    char *values;
    double *factors, *widened;
    int64_t *list;
    uint32_t *rows;
} ferry;

static void lay_out_ferry(ferry *self, const kw_matrix *matrix, kw_arena *arena) {
    self->values = kw_arena_take(arena, self->most * matrix->columns, kw_type_size(matrix->type));
    self->widened = kw_arena_take(arena, self->most * matrix->columns, sizeof(double));
    self->factors = kw_arena_take(arena, self->most, sizeof(double));
    self->list = kw_arena_take(arena, self->most, sizeof(int64_t));
    self->rows = kw_arena_take(arena, self->most, sizeof(uint32_t));
}

/* Free its `values`. */
static kw_status open_ferry(kw_portable *device, const kw_matrix *matrix, int64_t rows, ferry *self,
                            kw_error *error) {
    const int64_t room = kw_portable_allowance(device, 2 * (int64_t)BLOCK_BYTES) / 2;
    *self = (ferry){.most = kw_clamp(room / (16 * matrix->columns + 20), 1, kw_max(rows, 1))};
    kw_arena arena = {0};
    lay_out_ferry(self, matrix, &arena);
    arena = (kw_arena){kw_allocate(device->device.host.memory, arena.bytes, error), 0};
    lay_out_ferry(self, matrix, &arena);
    return arena.base ? KW_OK : KW_NO_MEMORY;
}

static kw_status survey_block(kw_portable *self, const kw_points *points, const ferry *boat,
                              int64_t first, kw_survey *survey, kw_error *error) {
    const int64_t count = kw_min(boat->most, points->rows.rows - first);
    kw_matrix far = points->rows;
    far.data = kw_matrix_row(&far, first);
    const kw_points near = {dense_like(&far, boat->values, count),
                            points->factors ? boat->factors : NULL};
    kw_survey found;
    if (kw_portable_fetch_rows(self, &far, NULL, count, boat->values, error) ||
        self->cpu->table->kmeans->survey(self->cpu, &near, &found, error))
        return error->status;
    survey->zeros += found.zeros;
    if (found.first_flawed != INT64_MAX) survey->first_flawed = first + found.first_flawed;
    if (!points->factors || found.first_flawed != INT64_MAX) return KW_OK;
    return kw_portable_upload(&self->device, points->factors + first, near.factors,
                              count * KW_SIZE_OF(double), error);
}

static kw_status survey(kw_device *device, const kw_points *points, kw_survey *survey,
                        kw_error *error) {
    kw_portable *self = kw_portable_of(device);
    ferry boat;
    kw_status status = open_ferry(self, &points->rows, points->rows.rows, &boat, error);
    *survey = (kw_survey){.first_flawed = INT64_MAX};
    for (int64_t first = 0;
         first < points->rows.rows && !status && survey->first_flawed == INT64_MAX;
         first += boat.most)
        status = survey_block(self, points, &boat, first, survey, error);
    kw_free(boat.values);
    return status;
}

/* Of the rows that the ferry lists. */
static kw_status gather_block(kw_portable *self, const kw_points *points, const ferry *boat,
                              int64_t count, double *to, kw_error *error) {
    const kw_matrix factors = {(const char *)points->factors, points->rows.rows, 1, sizeof(double),
                               KW_F64};
    const kw_points near = {dense_like(&points->rows, boat->values, count),
                            points->factors ? boat->factors : NULL};
    if (kw_portable_fetch_rows(self, &points->rows, boat->rows, count, boat->values, error) ||
        (near.factors &&
         kw_portable_fetch_rows(self, &factors, boat->rows, count, near.factors, error)) ||
        self->cpu->table->kmeans->gather(self->cpu, &near, NULL, count, boat->widened, error))
        return error->status;
    return kw_portable_upload(&self->device, to, boat->widened,
                              count * points->rows.columns * KW_SIZE_OF(double), error);
}

static kw_status gather(kw_device *device, const kw_points *points, const int64_t *list,
                        int64_t count, double *to, kw_error *error) {
    kw_portable *self = kw_portable_of(device);
    ferry boat;
    kw_status status = open_ferry(self, &points->rows, count, &boat, error);
    for (int64_t first = 0; first < count && !status; first += boat.most) {
        const int64_t some = kw_min(boat.most, count - first);
        if (list && kw_portable_download(device, boat.list, list + first, some * 8, error)) {
            status = error->status;
            break;
        }
        for (int64_t i = 0; i < some; i++)
            boat.rows[i] = (uint32_t)(list ? boat.list[i] : first + i);
        status = gather_block(self, points, &boat, some, to + first * points->rows.columns, error);
    }
    kw_free(boat.values);
    return status;
}

/* ---- The clustering ---- */

static const kw_kmeans_table *cpu_table(const kw_clustering *self) {
    return self->device->cpu->table->kmeans;
}

static int64_t point_count(const kw_clustering *self) {
    return self->job->points.rows.rows;
}

/* Everything that passes between the job and its copy has 8 bytes an element. */
static kw_status fetch(const kw_clustering *self, void *to, const void *from, int64_t count,
                       kw_error *error) {
    return from ? kw_portable_download(&self->device->device, to, from, 8 * count, error) : KW_OK;
}

static kw_status send(const kw_clustering *self, void *to, const void *from, int64_t count,
                      kw_error *error) {
    return kw_portable_upload(&self->device->device, to, from, 8 * count, error);
}

static void lay_out(kw_clustering *self, kw_arena *arena) {
    const kw_kmeans_job *job = self->job;
    const kw_matrix *rows = &job->points.rows;
    kw_kmeans_job *copy = &self->copy;
    const int64_t n = rows->rows;
    copy->points.rows =
        dense_like(rows, kw_arena_take(arena, n * rows->columns, kw_type_size(rows->type)), n);
    copy->points.factors = job->points.factors ? kw_arena_take(arena, n, sizeof(double)) : NULL;
    copy->weights = job->weights ? kw_arena_take(arena, n, sizeof(double)) : NULL;
    copy->centres = kw_arena_take(arena, job->k * rows->columns, sizeof(double));
    copy->labels = kw_arena_take(arena, n, sizeof(int64_t));
    copy->costs = kw_arena_take(arena, n, sizeof(double));
    self->nearest = kw_arena_take(arena, n, sizeof(int64_t));
    self->least_costs = kw_arena_take(arena, n, sizeof(double));
    self->totals = kw_arena_take(arena, kw_ceil_div(n, KW_TOTAL_RUN), sizeof(double));
}

static kw_status open_clustering(kw_device *device, const kw_kmeans_job *job,
                                 kw_clustering **clustering, kw_error *error) {
    kw_clustering *self = *clustering = kw_allocate(device->host.memory, sizeof *self, error);
    if (!self) return KW_NO_MEMORY;
    *self = (kw_clustering){kw_portable_of(device), job, *job, .stale_labels = true};
    kw_kmeans_job *copy = &self->copy;
    copy->method = KW_METHOD_PLAIN; /* so that it prepares no screen */
    kw_arena arena = {0};
    lay_out(self, &arena);
    if (!(self->memory = kw_allocate(device->host.memory, arena.bytes, error))) return KW_NO_MEMORY;
    lay_out(self, &(kw_arena){self->memory, 0});
    const int64_t n = point_count(self);
    if (kw_portable_fetch_rows(self->device, &job->points.rows, NULL, n,
                               (char *)copy->points.rows.data, error) ||
        fetch(self, copy->points.factors, job->points.factors, n, error) ||
        fetch(self, (double *)copy->weights, job->weights, n, error))
        return error->status;
    return cpu_table(self)->open(self->device->cpu, copy, &self->inner, error);
}

static void close_clustering(kw_clustering *self) {
    if (self->inner) cpu_table(self)->close(self->inner);
    kw_free(self->memory);
    kw_free(self);
}

static kw_status fetch_centres(const kw_clustering *self, int64_t first, int64_t count,
                               kw_error *error) {
    const int64_t d = self->job->points.rows.columns;
    return fetch(self, self->copy.centres + first * d, self->job->centres + first * d, count * d,
                 error);
}

static kw_status refresh_labels(kw_clustering *self, kw_error *error) {
    if (!self->stale_labels) return KW_OK;
    self->stale_labels = false;
    return fetch(self, self->copy.labels, self->job->labels, point_count(self), error);
}

/* Fills `nearest`, among `count` centres from `first`. */
static kw_status find_nearest(kw_clustering *self, int64_t first, int64_t count, bool hinted,
                              kw_error *error) {
    const kw_kmeans_job *job = self->job;
    const int64_t d = job->points.rows.columns;
    kw_search_tally tally = {0};
    const kw_search_job search = {
        .metric = job->metric,
        .method = job->method,
        .queries = job->points.rows,
        .base = {(const char *)(job->centres + first * d), count, d, d * 8, KW_F64},
        .first_index = first,
        .bound = INFINITY,
        .k = 1,
        .opens = true,
        .tally = &tally};
    const kw_labelling labelling = {self->copy.points.rows, self->nearest, hinted};
    const kw_status status = kw_portable_find(self->device, &search, &labelling, error);
    job->tally->screen = tally.screen;
    job->tally->components = tally.components;
    return status;
}

static kw_status approach(kw_clustering *self, int64_t first, int64_t count, kw_error *error) {
    const int64_t n = point_count(self);
    if (find_nearest(self, first, count, false, error) || fetch_centres(self, first, count, error))
        return error->status;
    memcpy(self->copy.labels, self->nearest, (size_t)n * sizeof(int64_t));
    self->stale_labels = true;
    self->hinted = false;
    if (cpu_table(self)->measure(self->inner, self->totals, error)) return error->status;
    for (int64_t i = 0; i < n; i++)
        if (first == 0 || self->copy.costs[i] < self->least_costs[i])
            self->least_costs[i] = self->copy.costs[i];
    return send(self, self->job->costs, self->least_costs, n, error);
}

static kw_status assign(kw_clustering *self, bool *changed, kw_error *error) {
    const int64_t n = point_count(self);
    kw_kmeans_tally *tally = self->job->tally;
    if (refresh_labels(self, error) || find_nearest(self, 0, self->job->k, self->hinted, error))
        return error->status;
    tally->visits += n;
    *(tally->screen ? &tally->doubtful : &tally->plain) += n;
    self->hinted = true;
    *changed = memcmp(self->copy.labels, self->nearest, (size_t)n * sizeof(int64_t)) != 0;
    memcpy(self->copy.labels, self->nearest, (size_t)n * sizeof(int64_t));
    return send(self, self->job->labels, self->nearest, n, error);
}

static kw_status group(kw_clustering *self, int32_t *starts, kw_error *error) {
    if (refresh_labels(self, error)) return error->status;
    return cpu_table(self)->group(self->inner, starts, error);
}

static kw_status move(kw_clustering *self, double *shifts, kw_error *error) {
    const kw_kmeans_job *job = self->job;
    cpu_table(self)->forget(self->inner); /* it has not seen which labels changed */
    if (fetch_centres(self, 0, job->k, error) || cpu_table(self)->move(self->inner, shifts, error))
        return error->status;
    return send(self, job->centres, self->copy.centres, job->k * job->points.rows.columns, error);
}

static kw_status measure(kw_clustering *self, double *totals, kw_error *error) {
    if (refresh_labels(self, error) || fetch_centres(self, 0, self->job->k, error) ||
        cpu_table(self)->measure(self->inner, totals, error))
        return error->status;
    return send(self, self->job->costs, self->copy.costs, point_count(self), error);
}

static void forget(kw_clustering *self) {
    self->stale_labels = true;
}

const kw_kmeans_table kw_portable_kmeans = {.survey = survey,
                                            .gather = gather,
                                            .open = open_clustering,
                                            .close = close_clustering,
                                            .approach = approach,
                                            .assign = assign,
                                            .group = group,
                                            .move = move,
                                            .measure = measure,
                                            .forget = forget};
