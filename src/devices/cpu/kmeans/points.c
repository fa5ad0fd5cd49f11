#include "devices/cpu/kmeans/points.h"

#include "runtime/pool.h"

enum { VALUES_PER_ITEM = 1 << 16 };

static int64_t rows_per_item(int64_t columns) {
    return kw_ceil_div(VALUES_PER_ITEM, columns + 8);
}

typedef struct surveying {
    const kw_cpu *cpu;
    const kw_points *points;
    double *origin; /* a row of zeros */
    _Atomic int64_t first_flawed, zeros;
} surveying;

static bool all_within(const kw_matrix *rows, int64_t row, double greatest) {
    for (int64_t c = 0; c < rows->columns; c++) {
        double value;
        kw_widen(&value, kw_matrix_row(rows, row) + c * kw_type_size(rows->type), rows->type, 1);
        if (!(fabs(value) <= greatest)) return false;
    }
    return true;
}

/* The sum of squares vouches for nearly every row. */
static bool survey_row(surveying *work, int64_t row) {
    const kw_points *points = work->points;
    const kw_matrix *rows = &points->rows;
    const double squares = work->cpu->isa->means->gap[rows->type](kw_matrix_row(rows, row), 1,
                                                                  work->origin, rows->columns);
    if (!(squares < KW_GREATEST_VALUE) && !all_within(rows, row, KW_GREATEST_VALUE)) return false;
    if (!points->factors || (points->factors[row] = kw_direction_factor(squares)) != 0) return true;
    work->zeros++;
    return all_within(rows, row, 0);
}

static void survey_rows(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    surveying *work = argument;
    const kw_matrix *matrix = &work->points->rows;
    const kw_range rows =
        kw_range_piece((kw_range){0, matrix->rows}, item, rows_per_item(matrix->columns));
    if (kw_progress_cancelled(work->cpu->device.host.progress)) return;
    for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
        if (survey_row(work, row)) continue;
        int64_t first = work->first_flawed;
        while (row < first && !atomic_compare_exchange_weak(&work->first_flawed, &first, row)) {
        }
        return;
    }
}

kw_status kw_cpu_survey(kw_device *device, const kw_points *points, kw_survey *survey,
                        kw_error *error) {
    const kw_matrix *rows = &points->rows;
    const int64_t items = kw_ceil_div(rows->rows, rows_per_item(rows->columns));
    const int64_t bytes = kw_size_product(rows->columns, sizeof(double));
    surveying work = {(kw_cpu *)device, points,
                      kw_allocate_zeroed(device->host.memory, bytes, error), INT64_MAX, 0};
    if (!work.origin) return KW_NO_MEMORY;
    kw_pool_run(device->host.pool, items, survey_rows, &work);
    *survey = (kw_survey){work.first_flawed, work.zeros};
    kw_free(work.origin);
    return kw_progress_check(device->host.progress, error);
}

typedef struct gathering {
    const kw_isa *isa;
    const kw_points *points;
    const int64_t *list;
    int64_t count;
    double *to;
} gathering;

static void gather_rows(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const gathering *work = argument;
    const kw_matrix *rows = &work->points->rows;
    const int64_t d = rows->columns;
    const kw_range places = kw_range_piece((kw_range){0, work->count}, item, rows_per_item(d));
    for (int64_t i = places.first; i < places.first + places.count; i++) {
        const int64_t row = work->list ? work->list[i] : i;
        const double factor = kw_point_factor(work->points, row);
        double *to = work->to + i * d;
        work->isa->wide->widen(to, kw_matrix_row(rows, row), rows->type, d);
        for (int64_t c = 0; c < d && factor != 1; c++)
            to[c] *= factor;
        if (factor == 0) to[0] = 1;
    }
}

kw_status kw_cpu_gather(kw_device *device, const kw_points *points, const int64_t *list,
                        int64_t count, double *to, kw_error *error) {
    gathering work = {((kw_cpu *)device)->isa, points, list, count, to};
    kw_pool_run(device->host.pool, kw_ceil_div(count, rows_per_item(points->rows.columns)),
                gather_rows, &work);
    return kw_progress_check(device->host.progress, error);
}

typedef struct measuring {
    const kw_clustering *self;
    double *totals;
    int64_t item_rows; /* whole runs */
} measuring;

static void measure_rows(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const measuring *work = argument;
    const kw_clustering *self = work->self;
    const kw_kmeans_job *job = self->job;
    const kw_isa *isa = self->cpu->isa;
    const kw_range rows = kw_range_piece((kw_range){0, self->n}, item, work->item_rows);
    const int64_t end = rows.first + rows.count;
    if (kw_progress_cancelled(self->cpu->device.host.progress)) return;
    for (int64_t row = rows.first; row < end; row++)
        job->costs[row] = kw_point_cost(self, row, job->centres + job->labels[row] * self->d);
    for (int64_t row = rows.first; row < end; row += KW_TOTAL_RUN)
        work->totals[row / KW_TOTAL_RUN] =
            isa->means->total(job->weights ? job->weights + row : NULL, job->costs + row,
                              kw_min(KW_TOTAL_RUN, end - row));
}

kw_status kw_cpu_measure(kw_clustering *self, double *totals, kw_error *error) {
    const kw_host *host = &self->cpu->device.host;
    measuring work = {self, totals, kw_round_up(rows_per_item(self->d), KW_TOTAL_RUN)};
    kw_pool_run_on(host->pool, self->workers, kw_ceil_div(self->n, work.item_rows), measure_rows,
                   &work);
    return kw_progress_check(host->progress, error);
}
