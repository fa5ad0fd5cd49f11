/* Deals a map's elements out to threads, and launches them. */
#include <stdlib.h>

#include "devices/cuda/formulas/compiled.h"
#include "devices/cuda/formulas/formulas.h"
#include "devices/cuda/formulas/map_code.h"

/* Indexing is unrolled over the axes, so each rank is compiled when it first comes. */
typedef struct map_kernel {
    const kw_map_recipe *recipe;
    double piece_work;
    int32_t latest_rank;
    kw_compiled ranks[KW_MAX_RANK];
} map_kernel;

static kw_status compile(kw_device *device, const kw_map_recipe *recipe, kw_runnable **made,
                         kw_error *error) {
    enum { OVERHEAD = 8 };
    (void)device;
    map_kernel *kernel = *made = calloc(1, sizeof *kernel);
    if (!kernel) return kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel");
    kernel->recipe = recipe;
    kernel->piece_work = KW_PIECE * (double)(kw_ptx_cost(recipe->program) + OVERHEAD);
    kernel->latest_rank = 1;
    return KW_OK;
}

static void discard(kw_device *device, kw_runnable *made) {
    kw_gpu *gpu = kw_gpu_of(device);
    map_kernel *kernel = made;
    kw_error ignored;
    if (!kw_gpu_enter(gpu, &ignored)) {
        for (int i = 0; i < KW_MAX_RANK; i++)
            kw_compiled_discard(gpu, &kernel->ranks[i]);
        (void)kw_gpu_leave(gpu, KW_OK);
    }
    free(kernel);
}

static void describe(kw_device *device, const kw_runnable *made, kw_text *text) {
    const map_kernel *kernel = made;
    const kw_splice splice =
        kw_map_splice(kernel->recipe, kernel->latest_rank, kw_gpu_of(device)->capability);
    kw_splice_describe(&splice, text);
}

/* Whether adjacent results read adjacent memory, as the sums of a matrix's columns do. */
static bool reads_across(const map_kernel *kernel, const kw_map_job *job) {
    const kw_map_recipe *recipe = kernel->recipe;
    for (int32_t i = 0; job->kept > 0 && i < recipe->program->input_count; i++)
        if (recipe->inputs[i].step == KW_STEP_ANY &&
            llabs(job->inputs[i].strides[job->kept - 1]) == 1)
            return true;
    return false;
}

/* Enough splits to fill the GPU a few times over, and to keep every thread's work short. */
static int64_t count_splits(const kw_gpu *gpu, const map_kernel *kernel,
                            const kw_map_arguments *map) {
    enum { THREADS_PER_MULTIPROCESSOR = 4096, LEAST_PIECES = 8, MOST_WORK = 1 << 22 };
    const int64_t pieces = kw_ceil_div(map->result_pieces, map->lanes);
    const int64_t teams = (int64_t)gpu->multiprocessors * THREADS_PER_MULTIPROCESSOR / map->lanes;
    const int64_t filling = kw_min(teams / map->totals.count, pieces / LEAST_PIECES);
    return kw_clamp((int64_t)((double)pieces * kernel->piece_work / MOST_WORK), kw_max(filling, 1),
                    kw_max(teams, 1));
}

/* Returns the number of threads. */
static int64_t arrange(const kw_gpu *gpu, const map_kernel *kernel, const kw_map_job *job,
                       kw_map_arguments *map) {
    kw_totals *totals = &map->totals;
    *totals = (kw_totals){
        .collect = kernel->recipe->collect,
        .count = 1,
        .splits = 1,
        .output = {job->output.data, kernel->recipe->output.type, job->kept, .on_device = true}};
    map->length = job->shape[job->rank - 1];
    map->spread = (int32_t)kw_min(KW_WARP, kw_ceil_div(map->length, KW_PIECE));
    map->line_pieces = kw_ceil_div(map->length, KW_PIECE * map->spread) * map->spread;
    map->result_pieces = map->line_pieces;
    map->lanes = 1;
    const bool reduces = totals->collect != KW_COLLECT_EACH;
    for (int32_t axis = 0; axis < job->rank; axis++) {
        map->shape[axis] = totals->output.shape[axis] = job->shape[axis];
        totals->output.strides[axis] = job->output.strides[axis];
        if (reduces && axis < job->kept)
            totals->count *= job->shape[axis];
        else if (axis < job->rank - 1)
            map->result_pieces *= job->shape[axis];
    }
    if (!reduces) return map->result_pieces;

    /* Few results cannot fill a warp's loads, so some lanes still share each. */
    const int64_t across = reads_across(kernel, job) ? job->shape[job->kept - 1] : 1;
    while (map->lanes * across < KW_WARP && map->lanes < map->result_pieces)
        map->lanes *= 2;
    totals->splits = count_splits(gpu, kernel, map);
    return totals->count * totals->splits * map->lanes;
}

static kw_status launch_threads(kw_gpu *gpu, map_kernel *kernel, const kw_map_job *job,
                                kw_words *words, kw_map_arguments *map, int64_t threads,
                                kw_error *error) {
    int64_t elements = 1;
    for (int32_t axis = 0; axis < job->rank; axis++)
        elements *= job->shape[axis];
    const double thread_work = kernel->piece_work * (double)map->totals.count *
                               (double)map->result_pieces / (double)threads;
    const int64_t most = (int64_t)(kw_launch_work(gpu) / thread_work) / KW_FLAT_THREADS;
    const int64_t at_once = kw_clamp(most, gpu->multiprocessors, 1 << 22) * KW_FLAT_THREADS;
    const kw_splice splice = kw_map_splice(kernel->recipe, job->rank, gpu->capability);

    double backlog = 0;
    for (int64_t first = 0; first < threads; first += at_once) {
        const int64_t count = kw_min(at_once, threads - first);
        map->first_thread = first, map->end_thread = first + count;
        kw_status status = kw_pace(gpu, &backlog, thread_work * (double)count, error);
        if (!status)
            status = kw_compiled_launch(gpu, &kernel->ranks[job->rank - 1], &splice,
                                        kw_grid_flat(count), words, map, error);
        if (status) return status;
        const int64_t share = elements / kw_ceil_div(threads - first, at_once);
        if (!job->quiet) kw_progress_advance(gpu->device.host.progress, share);
        elements -= share;
    }
    return kw_totals_gather(gpu, map->totals, error);
}

static kw_status upload_words(kw_gpu *gpu, const kw_map_recipe *recipe, const kw_map_job *job,
                              void *to, int64_t bytes, kw_error *error) {
    uint64_t *words = kw_allocate(gpu->device.host.memory, bytes, error);
    if (!words) return KW_NO_MEMORY;
    kw_map_words_pack(recipe, job, words);
    const kw_status status = kw_gpu_upload(gpu, to, words, bytes, error);
    kw_free(words);
    return status;
}

static kw_status run_job(kw_gpu *gpu, map_kernel *kernel, const kw_map_job *job, kw_error *error) {
    kw_words words = {0};
    kw_map_arguments map = {0};
    const int64_t threads = arrange(gpu, kernel, job, &map);
    const int64_t word_bytes =
        kw_map_word_count(kernel->recipe->program, job->rank) * KW_SIZE_OF(uint64_t);
    const int64_t part_bytes = map.totals.count * map.totals.splits * KW_SIZE_OF(kw_total);
    kernel->latest_rank = job->rank;

    kw_scratch many_words = {0}, parts = {0};
    kw_status status = KW_OK;
    if (word_bytes <= KW_SIZE_OF(words))
        kw_map_words_pack(kernel->recipe, job, words.at);
    else if (!(status = kw_gpu_borrow(gpu, word_bytes, &many_words, error)))
        status = upload_words(gpu, kernel->recipe, job, many_words.data, word_bytes, error);
    if (!status && map.totals.splits > 1) status = kw_gpu_borrow(gpu, part_bytes, &parts, error);
    map.words = many_words.data;
    map.totals.parts = parts.data;
    if (!status) status = launch_threads(gpu, kernel, job, &words, &map, threads, error);
    kw_gpu_give_back(gpu, parts);
    kw_gpu_give_back(gpu, many_words);
    return status;
}

static kw_status run(kw_device *device, const kw_runnable *kernel, const kw_map_job *job,
                     kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, run_job(gpu, (map_kernel *)kernel, job, error));
}

const kw_map_table kw_cuda_map = {compile, discard, describe, run};
