/* The table: each entry visits the GPU's context for one call. */
#include "devices/cuda/kmeans/kmeans.h"

#include "devices/cuda/kmeans/clustering.h"

static kw_status run_survey(kw_gpu *gpu, const kw_points *points, kw_survey *found,
                            kw_error *error) {
    *found = (kw_survey){.first_flawed = INT64_MAX};
    if (kw_type_size(points->rows.type) == 1 && !points->factors) return KW_OK; /* all are finite */
    void *memory = NULL;
    kw_status status = kw_gpu_allocate(gpu, sizeof *found, &memory, error);
    kw_survey_arguments arguments = {*points, memory};
    if (!status) status = kw_gpu_zero(gpu, memory, sizeof *found, error);
    if (!status)
        status = kw_gpu_launch(gpu, KW_KERNEL_kmeans_survey, kw_grid_gaps(&points->rows),
                               &arguments, error);
    if (!status) status = kw_gpu_download(gpu, found, memory, sizeof *found, error);
    if (!status) found->first_flawed = INT64_MAX - found->first_flawed;
    kw_gpu_release(gpu, memory, sizeof *found);
    return status;
}

static kw_status survey(kw_device *device, const kw_points *points, kw_survey *found,
                        kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, run_survey(gpu, points, found, error));
}

static kw_status gather(kw_device *device, const kw_points *points, const int64_t *list,
                        int64_t count, double *to, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    kw_gather_arguments arguments = {*points, list, count, to};
    const kw_grid grid = kw_grid_flat(count * points->rows.columns);
    return KW_ON_GPU(gpu, error,
                     kw_gpu_launch(gpu, KW_KERNEL_kmeans_gather, grid, &arguments, error));
}

static kw_status prepare(kw_gpu_clustering *self, kw_error *error) {
    const kw_kmeans_job *job = self->job;
    kw_arena arena = {0};
    kw_gpu_means_lay_out(self, &arena);
    kw_gpu_ledger_plan(self, job->budget - arena.bytes);
    kw_gpu_ledger_lay_out(self, &arena);
    kw_gpu_assign_plan(self, job->budget - arena.bytes);
    kw_gpu_assign_lay_out(self, &arena);
    self->bytes = arena.bytes;
    if (kw_gpu_allocate(self->gpu, self->bytes, &self->memory, error)) return error->status;
    arena = (kw_arena){self->memory, 0};
    kw_gpu_means_lay_out(self, &arena);
    kw_gpu_ledger_lay_out(self, &arena);
    kw_gpu_assign_lay_out(self, &arena);
    if (self->screen == KW_NO_SCREEN) return KW_OK;
    job->tally->screen = self->screen == KW_NARROW_SCREEN ? "f32" : "f16 tensor-core";
    job->tally->components = self->d;
    return kw_gpu_fit_frame(self->gpu, &job->points.rows, &self->sketch, &self->scale, error);
}

static kw_status open_clustering(kw_device *device, const kw_kmeans_job *job,
                                 kw_clustering **clustering, kw_error *error) {
    kw_gpu_clustering *self = kw_allocate(device->host.memory, sizeof *self, error);
    *clustering = (kw_clustering *)self;
    if (!self) return KW_NO_MEMORY;
    *self = (kw_gpu_clustering){.gpu = kw_gpu_of(device),
                                .job = job,
                                .n = job->points.rows.rows,
                                .d = job->points.rows.columns,
                                .sketch.metric = job->metric,
                                .all_stirred = true};
    return KW_ON_GPU(self->gpu, error, prepare(self, error));
}

static void close_clustering(kw_clustering *clustering) {
    kw_gpu_clustering *self = (kw_gpu_clustering *)clustering;
    kw_device *device = &self->gpu->device;
    device->table->release(device, self->memory, self->bytes);
    kw_free(self);
}

static kw_status approach(kw_clustering *clustering, int64_t first, int64_t count,
                          kw_error *error) {
    kw_gpu_clustering *self = (kw_gpu_clustering *)clustering;
    return KW_ON_GPU(self->gpu, error, kw_gpu_approach(self, first, count, error));
}

static kw_status assign(kw_clustering *clustering, bool *changed, kw_error *error) {
    kw_gpu_clustering *self = (kw_gpu_clustering *)clustering;
    return KW_ON_GPU(self->gpu, error, kw_gpu_assign(self, changed, error));
}

static kw_status group(kw_clustering *clustering, int32_t *starts, kw_error *error) {
    kw_gpu_clustering *self = (kw_gpu_clustering *)clustering;
    return KW_ON_GPU(self->gpu, error, kw_gpu_group(self, starts, error));
}

static kw_status move(kw_clustering *clustering, double *shifts, kw_error *error) {
    kw_gpu_clustering *self = (kw_gpu_clustering *)clustering;
    return KW_ON_GPU(self->gpu, error, kw_gpu_move(self, shifts, error));
}

static kw_status measure(kw_clustering *clustering, double *totals, kw_error *error) {
    kw_gpu_clustering *self = (kw_gpu_clustering *)clustering;
    return KW_ON_GPU(self->gpu, error, kw_gpu_measure(self, totals, error));
}

/* What is launched after a halt is wasted, so courses start short. */
static kw_status run_course(kw_gpu_clustering *self, kw_stretch *stretch, kw_error *error) {
    enum { FEWEST = 4, MOST = 16 };
    if (kw_gpu_assignment_waits(self)) return KW_OK;
    const int64_t count = kw_min(stretch->most, kw_clamp(2 * self->moves, FEWEST, MOST));
    const bool all_stirred = self->all_stirred;
    /* The host adds the shifts in another order, which changes their sum by less than this. */
    const double least_total = stretch->least_shift * (1 + 0x1p-20);
    if (kw_gpu_open_course(self, error)) return error->status;
    for (int64_t i = 0; i < count; i++) {
        /* The first two moves change too many labels, and opening one takes two more to repay. */
        const bool may_open_ledger = self->moves + i >= 2 && i + 2 < stretch->most;
        if (kw_gpu_launch_move(self, least_total, may_open_ledger, error) ||
            kw_gpu_launch_assignment(self, error))
            return error->status;
    }
    kw_course course;
    if (kw_gpu_close_course(self, 0, &course, error)) return error->status;
    kw_gpu_ledger_review(self, &course);
    self->moves += stretch->taken = course.moves;
    if (course.moves == 0) {
        self->all_stirred = all_stirred;
        return KW_OK;
    }
    stretch->changed = course.changed;
    stretch->is_unsettled = course.total_shift > least_total;
    return stretch->is_unsettled ? KW_OK : kw_gpu_read_shifts(self, stretch->shifts, error);
}

static kw_status advance(kw_clustering *clustering, kw_stretch *stretch, kw_error *error) {
    kw_gpu_clustering *self = (kw_gpu_clustering *)clustering;
    return KW_ON_GPU(self->gpu, error, run_course(self, stretch, error));
}

static void forget(kw_clustering *clustering) {
    kw_gpu_clustering *self = (kw_gpu_clustering *)clustering;
    kw_gpu_ledger_lapse(self);
    self->remembers = false;
    self->all_stirred = true;
}

const kw_kmeans_table kw_cuda_kmeans = {.survey = survey,
                                        .gather = gather,
                                        .open = open_clustering,
                                        .close = close_clustering,
                                        .approach = approach,
                                        .assign = assign,
                                        .group = group,
                                        .move = move,
                                        .measure = measure,
                                        .forget = forget,
                                        .advance = advance};
