/* Takes points to their nearest centres, a block of them at a time. */
#include "devices/cuda/kmeans/clustering.h"

enum {
    MOST_BLOCK_ROWS = 1 << 21,
    LIST_BYTES = sizeof(int32_t) + sizeof(kw_ranking) + sizeof(kw_doubt), /* for each of them */
    LEAST_BLOCK_BYTES = 4 << 20,                                          /* whatever the budget */
    FEWEST_STEPS = 1 << 20 /* a plain pass of fewer ends before the screen's launches do */
};

/* Steps of a fold in one block's plain tiles: a GPU with slow f64 takes a second or two. */
static const int64_t BLOCK_WORK = (int64_t)1 << 38;

/* What a pack of the tensor nest can address. */
static const int64_t MOST_CODE_BYTES = (int64_t)1 << 32;

/* The budget goes to the centres' codes, then to the clearances, and then to the points' codes. */
void kw_gpu_assign_plan(kw_gpu_clustering *self, int64_t spare) {
    const kw_kmeans_job *job = self->job;
    const int64_t coded_bytes = kw_code_bytes(self->d) + KW_SIZE_OF(kw_code_size);
    const int64_t centre_bytes = job->k * (coded_bytes + KW_SIZE_OF(float));
    const int64_t point_steps = kw_max(1, kw_size_product(job->k, self->d + 8));
    self->screens = job->method == KW_METHOD_AUTO &&
                    kw_gpu_can_sketch(&job->points.rows, job->metric) &&
                    kw_size_product(self->n, point_steps) >= FEWEST_STEPS &&
                    centre_bytes <= kw_min(spare, MOST_CODE_BYTES);
    if (self->screens) spare -= centre_bytes;
    self->keeps_clearances =
        job->method == KW_METHOD_AUTO && self->n * KW_SIZE_OF(float) <= spare / 2;
    if (self->keeps_clearances) spare -= self->n * KW_SIZE_OF(float);

    const int64_t one_wave = (int64_t)self->gpu->multiprocessors * KW_NEST_BLOCKS * KW_TENSOR_TILE;
    int64_t rows = kw_min(kw_max(BLOCK_WORK / point_steps, one_wave), MOST_BLOCK_ROWS);
    rows = kw_min(kw_min(rows, self->n), MOST_CODE_BYTES / coded_bytes);
    self->keeps_codes =
        self->screens && self->n * coded_bytes + kw_min(rows, one_wave) * LIST_BYTES <= spare;
    if (self->keeps_codes) spare -= self->n * coded_bytes;
    const int64_t row_bytes = LIST_BYTES + (self->screens && !self->keeps_codes ? coded_bytes : 0);
    const int64_t least = kw_min(LEAST_BLOCK_BYTES, kw_gpu_spare_bytes(self->gpu) / 4);
    rows = kw_max(1, kw_min(rows, kw_max(spare, least) / row_bytes));
    self->block_rows = kw_ceil_div(self->n, kw_ceil_div(self->n, rows));
}

void kw_gpu_assign_lay_out(kw_gpu_clustering *self, kw_arena *arena) {
    const int64_t k = self->job->k, coded = self->keeps_codes ? self->n : self->block_rows;
    kw_assign_arguments *lists = &self->lists;
    lists->report = kw_arena_take(arena, 1, sizeof *lists->report);
    lists->listed = kw_arena_take(arena, self->block_rows, sizeof *lists->listed);
    if (self->keeps_clearances) self->clearances = kw_arena_take(arena, self->n, sizeof(float));
    if (!self->screens) return;
    lists->rankings = kw_arena_take(arena, self->block_rows, sizeof *lists->rankings);
    lists->doubts = kw_arena_take(arena, self->block_rows, sizeof *lists->doubts);
    self->sketch.frame = kw_gpu_frame_lay_out(arena, self->d);
    self->sketch.codes = kw_arena_take(arena, k, kw_code_bytes(self->d));
    self->sketch.biases = kw_arena_take(arena, kw_round_up(k, KW_TENSOR_TILE), sizeof(float));
    self->centre_sizes = kw_arena_take(arena, k, sizeof *self->centre_sizes);
    self->point_codes = kw_arena_take(arena, coded, kw_code_bytes(self->d));
    self->point_sizes = kw_arena_take(arena, coded, sizeof *self->point_sizes);
}

/* For a kernel that strides over a list which is usually short. */
static kw_grid strided_grid(const kw_gpu *gpu, int64_t blocks, int32_t threads) {
    return (kw_grid){
        {kw_min(blocks, (int64_t)gpu->multiprocessors * KW_NEST_BLOCKS), 1}, threads, 0};
}

static kw_status screen(kw_gpu *gpu, kw_assign_arguments *block, kw_error *error) {
    const int64_t rows = block->points.rows;
    int32_t span;
    const kw_grid tensor = kw_grid_tensor(gpu, rows, KW_TENSOR_TILE, &span);
    const struct {
        kw_gpu_kernel kernel;
        kw_grid grid;
    } steps[] = {
        {KW_KERNEL_kmeans_bias,
         {{kw_ceil_div(block->centres.rows, KW_TENSOR_TILE), 1}, KW_TENSOR_TILE, 0}},
        {KW_KERNEL_kmeans_rank, tensor},
        {KW_KERNEL_kmeans_judge, kw_grid_flat(rows)},
        {KW_KERNEL_kmeans_shortlist, tensor},
        {KW_KERNEL_kmeans_elect,
         strided_grid(gpu, kw_ceil_div(rows * KW_ELECTORS, KW_FLAT_THREADS), KW_FLAT_THREADS)},
    };
    kw_status status = KW_OK;
    for (int i = 0; i < KW_COUNT_OF(steps) && !status; i++)
        status = kw_gpu_launch(gpu, steps[i].kernel, steps[i].grid, block, error);
    return status;
}

/* Takes `pass`, which spans all points, through the block that starts at row `first`. */
static kw_status assign_block(const kw_gpu_clustering *self, kw_assign_arguments pass,
                              int64_t first, kw_assign_report *report, kw_error *error) {
    kw_gpu *gpu = self->gpu;
    const int64_t rows = kw_min(self->block_rows, self->n - first);
    pass.points.data = kw_matrix_row(&pass.points, first);
    pass.points.rows = rows;
    pass.labels += first;
    if (pass.clearances) pass.clearances += first;

    kw_status status = kw_gpu_zero(gpu, pass.report, sizeof *report, error);
    if (!status && self->screens) {
        const int64_t place = self->keeps_codes ? first : 0;
        char *codes = self->point_codes + place * kw_code_bytes(self->d);
        kw_code_size *sizes = self->point_sizes + place;
        pass.point_codes = codes;
        pass.point_sizes = sizes;
        if (!self->encoded)
            status = kw_gpu_encode_sized(gpu, &self->sketch, &pass.points, codes, sizes, error);
    }
    if (!status)
        status = kw_gpu_launch(gpu, KW_KERNEL_kmeans_carry, kw_grid_flat(rows), &pass, error);
    if (!status && self->screens) status = screen(gpu, &pass, error);
    if (!status)
        status = kw_gpu_launch(
            gpu, pass.metric == KW_COSINE ? KW_KERNEL_kmeans_plain_cosine : KW_KERNEL_kmeans_plain,
            strided_grid(gpu, kw_ceil_div(rows, KW_SCALAR_ROWS), KW_SCALAR_THREADS), &pass, error);
    if (!status) status = kw_gpu_download(gpu, report, pass.report, sizeof *report, error);
    return status ? status : kw_progress_check(gpu->device.host.progress, error);
}

/* Labels the points by `count` centres from `first_centre`, counting from there. */
static kw_status run_pass(kw_gpu_clustering *self, int64_t first_centre, int64_t count,
                          kw_kmeans_tally *tally, bool *changed, kw_error *error) {
    const kw_kmeans_job *job = self->job;
    const int64_t d = self->d;
    kw_assign_arguments pass = self->lists;
    pass.metric = job->metric;
    pass.points = job->points.rows;
    pass.centres = (kw_matrix){(const char *)(job->centres + first_centre * d), count, d,
                               d * KW_SIZE_OF(double), KW_F64};
    pass.ruler = kw_ruler_of(job->metric, d, self->screens ? self->scale : 1);
    pass.labels = job->labels;
    pass.stirred = self->stirred;
    pass.clearances = self->clearances;
    pass.shifts = self->clearances && self->remembers ? self->shifts : NULL;
    pass.largest_shift = self->largest_shift;
    pass.centre_codes = self->sketch.codes;
    pass.centre_sizes = self->centre_sizes;
    pass.biases = self->sketch.biases;

    kw_status status = KW_OK;
    if (self->screens)
        status = kw_gpu_encode_sized(self->gpu, &self->sketch, &pass.centres, self->sketch.codes,
                                     self->centre_sizes, error);
    *changed = false;
    tally->visits += self->n;
    tally->bounded += self->n;
    for (int64_t first = 0; first < self->n && !status; first += self->block_rows) {
        kw_assign_report report = {0};
        status = assign_block(self, pass, first, &report, error);
        *changed |= report.changed;
        tally->bounded -= self->screens ? report.visited : report.plain;
        tally->doubtful += self->screens ? report.doubtful - report.plain : 0;
        tally->plain += report.plain;
    }
    self->encoded = self->keeps_codes;
    return status;
}

kw_status kw_gpu_approach(kw_gpu_clustering *self, int64_t first, int64_t count, kw_error *error) {
    bool changed;
    self->remembers = false;
    const kw_status status = run_pass(self, first, count, &(kw_kmeans_tally){0}, &changed, error);
    return status ? status : kw_gpu_find_costs(self, first, error);
}

kw_status kw_gpu_assign(kw_gpu_clustering *self, bool *changed, kw_error *error) {
    const kw_status status = run_pass(self, 0, self->job->k, self->job->tally, changed, error);
    self->remembers = true;
    return status;
}
