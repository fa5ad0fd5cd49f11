/* Runs a pairwise job, a launch at a time. */
#include <stdlib.h>

#include "devices/cuda/formulas/compiled.h"
#include "devices/cuda/formulas/formulas.h"
#include "devices/cuda/formulas/packing.h"
#include "devices/cuda/formulas/tiling.h"
#include "devices/cuda/hopper.h"

/* The templates index a tile's cells in 32 bits. */
enum { MOST_DEPTH = 1 << 25 };

/* Each is compiled when a job first needs it. Lists of the k > 1 smallest are kept by kw_smallest,
 * behind the one that stores each value. */
typedef enum { FUSED, FOR_MANY, ON_HOPPER, STORING, VARIANTS } variant;

typedef struct pairwise_kernel {
    const kw_pairwise_recipe *recipe;
    kw_pairwise_recipe storing;
    int64_t costs[2];
    kw_compiled variants[VARIANTS];
    variant latest;
} pairwise_kernel;

/* One job on its way. */
typedef struct pairwise_run {
    kw_gpu *gpu;
    pairwise_kernel *kernel;
    const kw_pairwise_job *job;
    kw_tiling tiling;
    kw_words words;
    kw_pairs_arguments pairs;
    int64_t segments;  /* of a row's stored values: few rows need several lists each */
    void *list_values; /* those lists */
    int64_t *list_columns;
    double backlog;
} pairwise_run;

static kw_status compile(kw_device *device, const kw_pairwise_recipe *recipe, kw_runnable **made,
                         kw_error *error) {
    enum { STEP_LEAVES = 3 };
    (void)device;
    pairwise_kernel *kernel = *made = calloc(1, sizeof *kernel);
    if (!kernel) return kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel");
    kernel->recipe = recipe;
    kernel->storing = *recipe;
    kernel->storing.collect = KW_COLLECT_EACH;
    if (recipe->step) kernel->costs[0] = kw_max(1, kw_ptx_cost(recipe->step) - STEP_LEAVES);
    kernel->costs[1] = kw_ptx_cost(recipe->finish) + 1;
    return KW_OK;
}

static void discard(kw_device *device, kw_runnable *made) {
    kw_gpu *gpu = kw_gpu_of(device);
    pairwise_kernel *kernel = made;
    kw_error ignored;
    if (!kw_gpu_enter(gpu, &ignored)) {
        for (int i = 0; i < VARIANTS; i++)
            kw_compiled_discard(gpu, &kernel->variants[i]);
        (void)kw_gpu_leave(gpu, KW_OK);
    }
    free(kernel);
}

static const kw_gpu_packing *packing_of(const kw_pairwise_job *job) {
    return (const kw_gpu_packing *)*job->packing;
}

static variant variant_for(const kw_pairwise_recipe *recipe, const kw_pairwise_job *job) {
    if (kw_keeps_lists(recipe, job)) return STORING;
    if (recipe->step && packing_of(job)->takes_hopper) return ON_HOPPER;
    const bool differs = kw_pairs_template_for_many(recipe) != kw_pairs_template_of(recipe);
    return differs && kw_has_many_pairs(job) ? FOR_MANY : FUSED;
}

static kw_pairs_template latest_kind(const pairwise_kernel *kernel) {
    if (kernel->latest == ON_HOPPER) return KW_PAIRS_HOPPER;
    return kernel->latest == FOR_MANY ? kw_pairs_template_for_many(kernel->recipe)
                                      : kw_pairs_template_of(kernel->recipe);
}

static kw_splice latest_splice(const kw_gpu *gpu, const pairwise_kernel *kernel) {
    return kw_pairs_splice(kernel->latest == STORING ? &kernel->storing : kernel->recipe,
                           latest_kind(kernel), gpu->capability);
}

static void describe(kw_device *device, const kw_runnable *made, kw_text *text) {
    static const char *const METHODS[] = {
        [KW_PAIRS_DIRECT] = "rows in registers, and columns through the cache",
        [KW_PAIRS_STAGED] = "rows in registers, and columns staged in shared memory",
        [KW_PAIRS_STEPS] = "tiles of 128 x 128 folds, from shared memory",
        [KW_PAIRS_UNROLLED] = "tiles of 128 x 128 folds, from shared memory, 8 depths at a time",
        [KW_PAIRS_PRODUCTS] = "tiles of 128 x 128 on the tensor cores, from split f16 operands",
        [KW_PAIRS_HOPPER] = "tiles of 256 x 128 on Hopper's tensor cores, from split f16 operands"};
    const pairwise_kernel *kernel = made;
    const kw_splice splice = latest_splice(kw_gpu_of(device), kernel);
    kw_text_add(text, "  %s\n", METHODS[latest_kind(kernel)]);
    kw_splice_describe(&splice, text);
}

static kw_type type_of(const pairwise_run *run) {
    return run->kernel->recipe->finish->type;
}

static int64_t count_segments(const pairwise_run *run) {
    enum { BLOCKS_PER_MULTIPROCESSOR = 4, LEAST_LENGTH = 4096, LEAST_LISTS = 16 };
    const int64_t blocks = (int64_t)run->gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    const int64_t length = kw_max(LEAST_LENGTH, kw_size_product(LEAST_LISTS, run->job->k));
    return kw_max(1, kw_min(blocks / run->tiling.rows, run->tiling.width / length));
}

/* Carves the working memory out of `memory`, which may be NULL; returns its size. */
static int64_t lay_out(pairwise_run *run, void *memory) {
    const kw_pairwise_recipe *recipe = run->kernel->recipe;
    const int64_t rows = run->tiling.rows, size = kw_type_size(type_of(run));
    kw_totals *totals = &run->pairs.totals;
    kw_arena arena = {memory, 0};
    if (kw_keeps_lists(recipe, run->job)) {
        run->pairs.values = kw_arena_take(&arena, rows * run->tiling.width, size);
        run->segments = count_segments(run);
        const int64_t entries = run->segments > 1 ? rows * run->segments * run->job->k : 0;
        run->list_values = kw_arena_take(&arena, entries, size);
        run->list_columns = kw_arena_take(&arena, entries, sizeof(int64_t));
    } else if (recipe->collect != KW_COLLECT_EACH && totals->splits > 1) {
        totals->parts = kw_arena_take(&arena, rows * recipe->finish->output_count * totals->splits,
                                      sizeof(kw_total));
    }
    return arena.bytes;
}

/* Points the kernel at the results of `rows` rows, from its first on. */
static void aim(pairwise_run *run, int64_t rows) {
    const kw_pairwise_recipe *recipe = run->kernel->recipe;
    const kw_pairwise_job *job = run->job;
    kw_pairs_arguments *pairs = &run->pairs;
    const int64_t width = recipe->collect == KW_COLLECT_EACH       ? job->columns.count
                          : recipe->collect == KW_COLLECT_SMALLEST ? job->k
                                                                   : recipe->finish->output_count;
    char *values = (char *)job->values + pairs->first_row * width * kw_type_size(type_of(run));
    pairs->totals.count = rows * width;
    pairs->totals.output = kw_view_dense(values, type_of(run), 1, &pairs->totals.count);
    if (recipe->collect == KW_COLLECT_EACH) pairs->values = values;
    if (recipe->collect == KW_COLLECT_SMALLEST)
        pairs->totals.indices = job->indices + pairs->first_row * width;
}

static kw_status launch_smallest(kw_gpu *gpu, int64_t rows, kw_smallest_arguments *arguments,
                                 kw_error *error) {
    const kw_grid grid = {{rows * arguments->segments, 1}, KW_FLAT_THREADS, 0};
    return kw_gpu_launch(gpu, KW_KERNEL_smallest, grid, arguments, error);
}

/* Merges the values that a launch stored into its rows' results. */
static kw_status update_lists(pairwise_run *run, int64_t rows, kw_error *error) {
    const kw_pairs_arguments *pairs = &run->pairs;
    kw_smallest_arguments results = {.type = type_of(run),
                                     .values = pairs->values,
                                     .width = pairs->end_column - pairs->first_column,
                                     .first_column = pairs->first_column,
                                     .segments = 1,
                                     .k = run->job->k,
                                     .opens = pairs->first_column == 0,
                                     .list_values = pairs->totals.output.data,
                                     .list_columns = pairs->totals.indices};
    if (run->segments > 1) {
        kw_smallest_arguments segments = results;
        segments.segments = run->segments;
        segments.opens = true;
        results.values = segments.list_values = run->list_values;
        results.columns = segments.list_columns = run->list_columns;
        results.width = run->segments * results.k;
        const kw_status status = launch_smallest(run->gpu, rows, &segments, error);
        if (status) return status;
    }
    return launch_smallest(run->gpu, rows, &results, error);
}

static kw_status launch_pairs(pairwise_run *run, int64_t groups, int64_t spans, kw_error *error) {
    kw_gpu *gpu = run->gpu;
    kw_compiled *compiled = &run->kernel->variants[run->kernel->latest];
    const kw_splice splice = latest_splice(gpu, run->kernel);
    if (run->kernel->latest != ON_HOPPER) {
        const kw_grid grid = {{groups, spans}, run->tiling.threads, run->tiling.shared_bytes};
        return kw_compiled_launch(gpu, compiled, &splice, grid, &run->words, &run->pairs, error);
    }
    kw_hopper_pairs_arguments mapped = {
        .pairs = run->pairs, .groups = (int32_t)groups, .spans = (int32_t)spans};
    const kw_status status =
        kw_gpu_map_halves(gpu, packing_of(run->job), run->job->depth, &mapped, error);
    if (status) return status;
    kw_grid grid = kw_grid_hopper(gpu, groups * spans);
    grid.shared_bytes -= KW_HOPPER_SPARE_BYTES;
    return kw_compiled_launch(gpu, compiled, &splice, grid, &run->words, &mapped, error);
}

static kw_status launch(pairwise_run *run, int64_t groups, int64_t rows, kw_error *error) {
    kw_gpu *gpu = run->gpu;
    const kw_tiling *tiling = &run->tiling;
    const bool lists = run->kernel->latest == STORING;
    const int64_t width = run->pairs.end_column - run->pairs.first_column;
    const double work = tiling->pair_work * (double)groups * tiling->tile_rows * (double)width;
    kw_status status = kw_pace(gpu, &run->backlog, work, error);
    if (!status) status = launch_pairs(run, groups, kw_ceil_div(width, tiling->span), error);
    if (status) return status;
    kw_progress_advance(gpu->device.host.progress, rows * width);
    return lists ? update_lists(run, rows, error) : kw_totals_gather(gpu, run->pairs.totals, error);
}

/* Counting through the batches. */
static int64_t first_row_of(const pairwise_run *run, int64_t group) {
    const kw_tiling *tiling = &run->tiling;
    return group / tiling->batch_groups * run->job->rows.count +
           group % tiling->batch_groups * tiling->tile_rows;
}

static kw_status launch_all(pairwise_run *run, kw_error *error) {
    kw_pairs_arguments *pairs = &run->pairs;
    const int64_t all = run->job->batches * run->tiling.batch_groups;
    const int64_t columns = run->job->columns.count;
    kw_status status = KW_OK;
    for (int64_t group = 0; !status && group < all; group += run->tiling.groups) {
        const int64_t groups = kw_min(run->tiling.groups, all - group);
        pairs->first_group = group;
        pairs->first_row = first_row_of(run, group);
        const int64_t rows = first_row_of(run, group + groups) - pairs->first_row;
        aim(run, rows);
        for (int64_t column = 0; !status && column < columns; column += run->tiling.width) {
            pairs->first_column = column;
            pairs->end_column = kw_min(column + run->tiling.width, columns);
            status = launch(run, groups, rows, error);
        }
    }
    return status;
}

static kw_points points_of(const kw_side *side) {
    return (kw_points){.count = side->count,
                       .features = side->features,
                       .feature_batch = side->feature_batch,
                       .pitch = (uint32_t)(side->pitch / KW_FEATURE_PADDING)};
}

static kw_status run_job(kw_gpu *gpu, pairwise_kernel *kernel, const kw_pairwise_job *job,
                         kw_error *error) {
    const kw_pairwise_recipe *recipe = kernel->recipe;
    if (recipe->step && job->depth > MOST_DEPTH)
        return kw_fail(error, KW_LIMIT, "a vector has %lld components, and %s folds at most %d",
                       (long long)job->depth, gpu->device.name, MOST_DEPTH);
    kw_status status = recipe->step ? kw_gpu_pack(gpu, recipe, job, error) : KW_OK;
    if (status) return status;

    kernel->latest = variant_for(recipe, job);
    const kw_tiling tiling = kw_tiling_of(gpu, recipe, latest_kind(kernel), kernel->costs, job);
    pairwise_run run = {gpu, kernel, job, tiling,
                        .pairs = {.rows = points_of(&job->rows),
                                  .columns = points_of(&job->columns),
                                  .batch_groups = tiling.batch_groups,
                                  .span = tiling.span,
                                  .depth = (int32_t)job->depth,
                                  .tile_rows = tiling.tile_rows,
                                  .start = recipe->start,
                                  .totals = {.collect = recipe->collect,
                                             .splits = kw_ceil_div(tiling.width, tiling.span)}}};
    if (recipe->step) {
        run.pairs.rows.cells = packing_of(job)->rows;
        run.pairs.columns.cells = packing_of(job)->columns;
    }
    kw_uniforms_pack(recipe->finish, &job->uniforms, run.words.at);

    const int64_t bytes = lay_out(&run, NULL);
    void *memory = NULL;
    if (bytes > 0 && (status = kw_gpu_allocate(gpu, bytes, &memory, error))) return status;
    lay_out(&run, memory);
    status = launch_all(&run, error);
    kw_gpu_release(gpu, memory, bytes);
    return status;
}

static kw_status run(kw_device *device, const kw_runnable *kernel, const kw_pairwise_job *job,
                     kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, run_job(gpu, (pairwise_kernel *)kernel, job, error));
}

const kw_pairwise_table kw_cuda_pairwise = {true, compile, discard, describe, run, kw_gpu_unpack};
