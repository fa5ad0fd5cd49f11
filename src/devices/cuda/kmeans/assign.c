/* Takes points to their nearest centres, a block of them at a time. */
#include "devices/cuda/hopper.h"
#include "devices/cuda/kmeans/clustering.h"
#include "devices/search.h"

enum {
    MOST_BLOCK_ROWS = 1 << 21,
    DOUBT_BYTES = sizeof(kw_ranking) + sizeof(int32_t) + sizeof(kw_doubt), /* for each of them */
    FOUND_BYTES = sizeof(int64_t) + sizeof(double),
    LEAST_BYTES = 4 << 20, /* whatever the budget */
    MANY_CENTRES = 6000,   /* of few columns: a search's boxes beat scoring them all */
    FEWEST_STEPS = 1 << 20 /* a plain pass of fewer ends before the screen's launches do */
};

/* Steps of a fold between two checks for cancelling: a GPU with slow f64 takes a second or two. */
static const int64_t MOST_STEPS[] = {[KW_NO_SCREEN] = (int64_t)1 << 38,
                                     [KW_NARROW_SCREEN] = (int64_t)1 << 40,
                                     [KW_TENSOR_SCREEN] = (int64_t)1 << 43};

/* What a pack of the tensor nest can address. */
static const int64_t MOST_CODE_BYTES = (int64_t)1 << 32;

static int64_t steps_per_point(const kw_gpu_clustering *self) {
    return kw_max(1, kw_size_product(self->job->k, self->d + 8));
}

static int64_t coded_bytes(const kw_gpu_clustering *self) {
    return kw_code_bytes(self->d) + KW_SIZE_OF(kw_code_size);
}

static int64_t centre_bytes(const kw_gpu_clustering *self) {
    return self->job->k * (coded_bytes(self) + KW_SIZE_OF(float));
}

static int64_t one_wave(const kw_gpu *gpu) {
    return (int64_t)gpu->multiprocessors * KW_NEST_BLOCKS * KW_TENSOR_TILE;
}

/* The points that may go that way between two checks for cancelling. */
static int64_t unchecked_rows(const kw_gpu_clustering *self, kw_kmeans_screen screen) {
    return kw_max(MOST_STEPS[screen] / steps_per_point(self), one_wave(self->gpu));
}

static kw_kmeans_screen choose_screen(const kw_gpu_clustering *self, int64_t spare) {
    const kw_kmeans_job *job = self->job;
    if (job->method != KW_METHOD_AUTO || !kw_gpu_can_sketch(&job->points.rows, job->metric) ||
        kw_size_product(self->n, steps_per_point(self)) < FEWEST_STEPS)
        return KW_NO_SCREEN;
    if (self->d <= KW_NARROW_COLUMNS) return KW_NARROW_SCREEN;
    return centre_bytes(self) <= kw_min(spare, MOST_CODE_BYTES) ? KW_TENSOR_SCREEN : KW_NO_SCREEN;
}

static bool are_searched(const kw_gpu_clustering *self, int64_t centres) {
    return self->screen == KW_NARROW_SCREEN && centres >= MANY_CENTRES &&
           centres <= kw_part_rows(self->d);
}

bool kw_gpu_assignment_waits(const kw_gpu_clustering *self) {
    return self->n > self->plain_rows || are_searched(self, self->job->k);
}

/* The budget goes to the centres' codes, then to the clearances, and then to the points' codes. */
void kw_gpu_assign_plan(kw_gpu_clustering *self, int64_t spare) {
    const int64_t least = kw_min(LEAST_BYTES, kw_gpu_spare_bytes(self->gpu) / 4);
    self->screen = choose_screen(self, kw_max(spare, least / 2));
    self->plain_rows = unchecked_rows(self, KW_NO_SCREEN);
    const bool has_codes = self->screen == KW_TENSOR_SCREEN;
    if (has_codes) spare -= centre_bytes(self);
    self->keeps_clearances = self->job->method == KW_METHOD_AUTO &&
                             !are_searched(self, self->job->k) &&
                             self->n * KW_SIZE_OF(float) <= spare / 2;
    if (self->keeps_clearances) spare -= self->n * KW_SIZE_OF(float);

    int64_t rows = kw_min(kw_min(unchecked_rows(self, self->screen), MOST_BLOCK_ROWS), self->n);
    rows = kw_min(rows, MOST_CODE_BYTES / coded_bytes(self));
    int64_t row_bytes = KW_SIZE_OF(int32_t) + (has_codes ? DOUBT_BYTES : 0);
    if (are_searched(self, self->job->k)) row_bytes += FOUND_BYTES;
    const int64_t all_codes = self->n * coded_bytes(self);
    self->keeps_codes =
        has_codes && all_codes + kw_min(rows, one_wave(self->gpu)) * row_bytes <= spare;
    if (self->keeps_codes)
        spare -= all_codes;
    else if (has_codes)
        row_bytes += coded_bytes(self);
    rows = kw_max(1, kw_min(rows, kw_max(spare, least) / row_bytes));
    self->block_rows = kw_ceil_div(self->n, kw_ceil_div(self->n, rows));
}

void kw_gpu_assign_lay_out(kw_gpu_clustering *self, kw_arena *arena) {
    const int64_t k = self->job->k, coded = self->keeps_codes ? self->n : self->block_rows;
    kw_assign_arguments *lists = &self->lists;
    self->course = kw_arena_take(arena, 1, sizeof *self->course);
    lists->listed = kw_arena_take(arena, self->block_rows, sizeof *lists->listed);
    if (self->keeps_clearances) self->clearances = kw_arena_take(arena, self->n, sizeof(float));
    if (self->screen == KW_NO_SCREEN) return;
    self->sketch.frame = kw_gpu_frame_lay_out(arena, self->d);
    if (are_searched(self, k)) lists->found = kw_arena_take(arena, self->block_rows, FOUND_BYTES);
    if (self->screen == KW_NARROW_SCREEN) return;
    lists->rankings = kw_arena_take(arena, self->block_rows, sizeof *lists->rankings);
    lists->runners = kw_arena_take(arena, self->block_rows, sizeof *lists->runners);
    lists->doubts = kw_arena_take(arena, self->block_rows, sizeof *lists->doubts);
    self->sketch.codes = kw_arena_take(arena, k, kw_code_bytes(self->d));
    self->sketch.biases = kw_arena_take(arena, kw_round_up(k, KW_TENSOR_TILE), sizeof(float));
    self->centre_sizes = kw_arena_take(arena, k, sizeof *self->centre_sizes);
    self->point_codes = kw_arena_take(arena, coded, kw_code_bytes(self->d));
    self->point_sizes = kw_arena_take(arena, coded, sizeof *self->point_sizes);
}

/* ---- One block ---- */

/* For a kernel that strides over a list which is usually short. */
static kw_grid strided_grid(const kw_gpu *gpu, int64_t blocks, int32_t at_once, int32_t threads) {
    return (kw_grid){{kw_min(blocks, (int64_t)gpu->multiprocessors * at_once), 1}, threads, 0};
}

/* Runs a finish of kmeans_rank.cu, on the GPU's own nest. */
static kw_status score(kw_gpu *gpu, kw_gpu_kernel kernel, kw_gpu_kernel on_hopper,
                       kw_assign_arguments *block, kw_error *error) {
    const int64_t rows = block->points.rows, chunks = kw_code_chunks(block->points.columns);
    if (!gpu->is_hopper) {
        int32_t span;
        return kw_gpu_launch(gpu, kernel, kw_grid_tensor(gpu, rows, KW_TENSOR_TILE, &span), block,
                             error);
    }
    const int64_t items =
        kw_ceil_div(rows, KW_HOPPER_ROWS) * kw_ceil_div(block->centres.rows, KW_TENSOR_TILE);
    kw_hopper_assignment mapped = {.job = *block};
    if (kw_hopper_map_rows(gpu, block->point_codes, rows, chunks, KW_HOPPER_ROWS,
                           &mapped.point_codes, error) ||
        kw_hopper_map_rows(gpu, block->centre_codes, block->centres.rows, chunks, KW_TENSOR_TILE,
                           &mapped.centre_codes, error))
        return error->status;
    return kw_gpu_launch(gpu, on_hopper, kw_grid_hopper(gpu, items), &mapped, error);
}

static kw_status screen_codes(kw_gpu *gpu, kw_assign_arguments *block, kw_error *error) {
    const int64_t rows = block->points.rows, team = kw_gap_threads(block->points.columns);
    const kw_grid teams = strided_grid(gpu, kw_ceil_div(rows * team, KW_FLAT_THREADS),
                                       KW_ELECT_BLOCKS, KW_FLAT_THREADS);
    const kw_grid judges = strided_grid(gpu, kw_ceil_div(rows, KW_JUDGE_THREADS),
                                        KW_JUDGE_BLOCKS(gpu->capability), KW_JUDGE_THREADS);
    /* The copy engine takes all rows sooner than threads gather most of them. */
    if (gpu->is_hopper) block->nearly_all = (int32_t)(rows - rows / 16);
    if (score(gpu, KW_KERNEL_kmeans_rank, KW_KERNEL_kmeans_rank_hopper, block, error) ||
        kw_gpu_launch(gpu, KW_KERNEL_kmeans_judge, judges, block, error) ||
        score(gpu, KW_KERNEL_kmeans_shortlist, KW_KERNEL_kmeans_shortlist_hopper, block, error))
        return error->status;
    return kw_gpu_launch(gpu, KW_KERNEL_kmeans_elect, teams, block, error);
}

static kw_status search_centres(kw_gpu *gpu, kw_assign_arguments *block, kw_error *error) {
    const kw_search_job job = {.metric = block->metric,
                               .method = KW_METHOD_AUTO,
                               .queries = block->points,
                               .base = block->centres,
                               .bound = INFINITY,
                               .k = 1,
                               .distances = (double *)(block->found + block->points.rows),
                               .indices = block->found,
                               .opens = true,
                               .closes = true,
                               .tally = &(kw_search_tally){0}};
    if (gpu->device.table->search->search(&gpu->device, &job, error)) return error->status;
    return kw_gpu_launch(gpu, KW_KERNEL_kmeans_adopt, kw_grid_flat(block->points.rows), block,
                         error);
}

/* Reads the list's length, if it may be more than one launch should take. */
static kw_status label_plainly(const kw_gpu_clustering *self, kw_assign_arguments *block,
                               kw_error *error) {
    kw_gpu *gpu = self->gpu;
    const kw_gpu_kernel kernel =
        block->metric == KW_COSINE ? KW_KERNEL_kmeans_plain_cosine : KW_KERNEL_kmeans_plain;
    block->most_plain = (int32_t)kw_min(block->points.rows, self->plain_rows);
    const kw_grid grid = strided_grid(gpu, kw_ceil_div(block->most_plain, KW_SCALAR_ROWS),
                                      KW_NEST_BLOCKS, KW_SCALAR_THREADS);
    for (;;) {
        if (kw_gpu_launch(gpu, kernel, grid, block, error)) return error->status;
        if ((block->first_plain += block->most_plain) >= block->points.rows) return KW_OK;
        kw_assign_report report;
        if (kw_gpu_download(gpu, &report, block->report, sizeof report, error) ||
            kw_progress_check(gpu->device.host.progress, error))
            return error->status;
        if (block->first_plain >= report.plain) return KW_OK;
    }
}

/* Takes `pass`, which spans all points, through the block that starts at row `first`. */
static kw_status assign_block(kw_gpu_clustering *self, kw_assign_arguments pass, int64_t first,
                              kw_error *error) {
    kw_gpu *gpu = self->gpu;
    const int64_t rows = kw_min(self->block_rows, self->n - first);
    pass.points.data = kw_matrix_row(&pass.points, first);
    pass.points.rows = rows;
    pass.first = first;
    pass.labels += first;
    if (pass.factors) pass.factors += first;
    if (pass.clearances) pass.clearances += first;
    pass.report = &self->course->reports[self->blocks % 2];
    pass.next_report = &self->course->reports[++self->blocks % 2];

    if (self->screen == KW_TENSOR_SCREEN) {
        const int64_t place = self->keeps_codes ? first : 0;
        char *codes = self->point_codes + place * kw_code_bytes(self->d);
        kw_code_size *sizes = self->point_sizes + place;
        pass.point_codes = codes;
        pass.point_sizes = sizes;
        if (!self->encoded &&
            kw_gpu_encode_sized(gpu, &self->sketch, &pass.points, codes, sizes, error))
            return error->status;
    }
    if (kw_gpu_launch(gpu, KW_KERNEL_kmeans_carry, kw_grid_flat(kw_ceil_div(rows, KW_CARRIED_ROWS)),
                      &pass, error))
        return error->status;
    if (pass.found && are_searched(self, pass.centres.rows))
        return search_centres(gpu, &pass, error);
    if (self->screen == KW_NARROW_SCREEN)
        return kw_gpu_launch(gpu, KW_KERNEL_kmeans_narrow,
                             kw_grid_flat(kw_ceil_div(rows, KW_NARROW_ROWS)), &pass, error);
    if (self->screen == KW_TENSOR_SCREEN && screen_codes(gpu, &pass, error)) return error->status;
    return label_plainly(self, &pass, error);
}

/* ---- All blocks ---- */

/* Labels the points by `count` centres from `first_centre`, counting from there. */
static kw_status launch_pass(kw_gpu_clustering *self, int64_t first_centre, int64_t count,
                             kw_error *error) {
    const kw_kmeans_job *job = self->job;
    const int64_t d = self->d;
    kw_assign_arguments pass = self->lists;
    pass.metric = job->metric;
    pass.screen = self->screen;
    pass.points = job->points.rows;
    pass.factors = job->points.factors;
    pass.centres = (kw_matrix){(const char *)(job->centres + first_centre * d), count, d,
                               d * KW_SIZE_OF(double), KW_F64};
    pass.ruler = kw_ruler_of(job->metric, d, self->screen == KW_NO_SCREEN ? 1 : self->scale);
    pass.labels = job->labels;
    pass.stirred = self->stirred;
    pass.moved = self->ledger.use == KW_LEDGER_CURRENT ? self->ledger.moved : NULL;
    pass.all_rows = self->n;
    pass.clearances = self->clearances;
    pass.shifts = self->clearances && self->remembers ? self->shifts : NULL;
    pass.largest_shift = self->largest_shift;
    pass.origin = self->sketch.frame.centre;
    pass.centre_codes = self->sketch.codes;
    pass.centre_sizes = self->centre_sizes;
    pass.biases = self->sketch.biases;
    pass.lifts = self->gpu->is_hopper;
    pass.nearly_all = INT32_MAX;
    pass.course = self->course;

    if (self->screen == KW_TENSOR_SCREEN &&
        kw_gpu_encode_sized(self->gpu, &self->sketch, &pass.centres, self->sketch.codes,
                            self->centre_sizes, error))
        return error->status;
    for (int64_t first = 0, checked = 0; first < self->n; first += self->block_rows) {
        if (first > 0 && kw_min(first + self->block_rows, self->n) - checked > self->plain_rows) {
            if (kw_gpu_synchronize(self->gpu, error) ||
                kw_progress_check(self->gpu->device.host.progress, error))
                return error->status;
            checked = first;
        }
        if (assign_block(self, pass, first, error)) return error->status;
    }
    self->encoded = self->keeps_codes;
    return KW_OK;
}

kw_status kw_gpu_open_course(kw_gpu_clustering *self, kw_error *error) {
    self->blocks = 0;
    return kw_gpu_zero(self->gpu, self->course, sizeof *self->course, error);
}

kw_status kw_gpu_launch_assignment(kw_gpu_clustering *self, kw_error *error) {
    const kw_status status = launch_pass(self, 0, self->job->k, error);
    self->remembers = true;
    return status;
}

kw_status kw_gpu_close_course(kw_gpu_clustering *self, int64_t passes, kw_course *course,
                              kw_error *error) {
    if (kw_gpu_download(self->gpu, course, self->course, sizeof *course, error))
        return error->status;
    kw_kmeans_tally *tally = self->job->tally;
    const int64_t visits = (passes + course->moves) * self->n;
    tally->visits += visits;
    tally->bounded += visits - (self->screen == KW_NO_SCREEN ? course->plain : course->visited);
    tally->doubtful += course->doubtful;
    tally->plain += course->plain;
    return kw_progress_check(self->gpu->device.host.progress, error);
}

kw_status kw_gpu_approach(kw_gpu_clustering *self, int64_t first, int64_t count, kw_error *error) {
    self->remembers = false;
    if (kw_gpu_open_course(self, error) || launch_pass(self, first, count, error))
        return error->status;
    return kw_gpu_find_costs(self, first, error);
}

kw_status kw_gpu_assign(kw_gpu_clustering *self, bool *changed, kw_error *error) {
    kw_course course;
    if (kw_gpu_open_course(self, error) || kw_gpu_launch_assignment(self, error) ||
        kw_gpu_close_course(self, 1, &course, error))
        return error->status;
    *changed = course.changed;
    return KW_OK;
}
