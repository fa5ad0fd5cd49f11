/* Plans a search of one part: whether to screen, its working memory, and its blocks of queries. */
#include "devices/cuda/search/search.h"

#include "devices/cuda/search/rounds.h"
#include "devices/cuda/search/short_base.h"
#include "devices/cuda/search/walk.h"
#include "devices/cuda/sketch.h"

/* For the queries of a block. A masked part's biases take up to 64 MiB more. */
static const int64_t WORKING_BYTES = 100 * KW_MIB;

/* Multiply-adds in one screen, which cannot be cancelled: a small GPU takes a few tenths of a
 * second. */
static const int64_t SCREEN_WORK = (int64_t)1 << 42;

/* Whether a screen, with a frame fitted for it, beats the plain path. The costs were measured on an
 * H100, in steps of the plain fold. */
static bool screen_pays(const kw_gpu *gpu, const kw_search_job *job) {
    const int64_t m = job->queries.rows, n = job->base.rows;
    const double launches = 2e8, steps = (double)m * (double)n * (double)(job->base.columns + 8);
    if (m * job->base.columns <= KW_TENSOR_CHUNK) return false; /* less than coding a point */
    if (kw_guess_plainly(gpu, job).first.capacity > 0) return false;
    return kw_gpu_can_sketch(&job->base, job->metric) && kw_rounds_screens(job->k, n) &&
           (steps > launches || n > kw_rounds_capacity(gpu, job));
}

/* Carves the memory for `queries` at a time out of `memory`, which may be NULL; returns its size.
 */
static int64_t lay_out(kw_rounds *rounds, int64_t queries, void *memory) {
    kw_round_arguments *round = &rounds->round;
    const int64_t entries =
        queries * kw_max(rounds->capacity, rounds->sketch ? 0 : rounds->guess.first.capacity);
    const int64_t candidates =
        kw_max(queries * rounds->guess.first.capacity, rounds->guess.second.capacity);
    rounds->list_bytes = kw_max(entries * KW_KEYED_BYTES, candidates * KW_SIZE_OF(kw_candidate));
    kw_arena arena = {memory, 0};
    round->list_counts = kw_arena_take(&arena, queries, sizeof(int32_t));
    round->slots = kw_arena_take(&arena, queries * round->slot_count, sizeof(uint32_t));
    round->report = kw_arena_take(&arena, 1, sizeof(kw_round_report)); /* ends what starts as 0 */
    round->candidates = kw_arena_take(&arena, rounds->list_bytes, 1);
    round->list_keys = (double *)round->candidates; /* no round uses both */
    round->list_rows = memory ? (uint32_t *)(round->list_keys + entries) : NULL;
    for (int way = 0; way < KW_COUNT_OF(rounds->deferred); way++)
        rounds->deferred[way] = kw_arena_take(&arena, queries, sizeof(int32_t));
    if (round->k == 0) round->found = kw_arena_take(&arena, entries, sizeof(kw_found));
    if (rounds->sketch) {
        round->query_codes = kw_arena_take(&arena, queries, kw_code_bytes(round->base.columns));
        round->coded_queries = kw_arena_take(&arena, queries, sizeof(kw_coded_query));
        round->thresholds = kw_arena_take(&arena, queries, sizeof(float));
    }
    return arena.bytes;
}

/* Cuts the queries into equal blocks that fit the working memory. */
static int64_t queries_per_block(kw_rounds *rounds) {
    enum { TRIAL = 1024 };
    const int64_t allowed = kw_min(WORKING_BYTES, kw_gpu_spare_bytes(rounds->gpu) / 2);
    const kw_matrix *base = &rounds->job->base;
    const int64_t most = kw_clamp(SCREEN_WORK / base->rows / (base->columns + 8), 1,
                                  kw_max(1, allowed * TRIAL / lay_out(rounds, TRIAL, NULL)));
    const int64_t queries = rounds->job->queries.rows;
    return kw_ceil_div(queries, kw_ceil_div(queries, most));
}

static kw_status search_blocks(kw_rounds *rounds, kw_error *error) {
    kw_gpu *gpu = rounds->gpu;
    const kw_search_job *job = rounds->job;
    kw_round_arguments *round = &rounds->round;
    const int64_t block = queries_per_block(rounds), bytes = lay_out(rounds, block, NULL);
    void *memory = NULL;
    kw_status status = kw_gpu_allocate(gpu, bytes, &memory, error);
    if (status) return status;
    lay_out(rounds, block, memory);

    status = kw_gpu_zero(gpu, memory, (char *)round->report - (char *)memory, error);
    for (int64_t first = 0; !status && first < job->queries.rows; first += block) {
        kw_rounds_take(round, job, first, block);
        status = kw_rounds_run(rounds, error);
    }
    kw_gpu_release(gpu, memory, bytes);
    return status;
}

static int64_t masked_bytes(const kw_search_job *job) {
    return kw_round_up(job->base.rows, KW_TENSOR_TILE) * KW_SIZE_OF(float);
}

/* `sketch` may be NULL. */
static kw_status search_with(kw_gpu *gpu, const kw_search_job *job, const kw_gpu_sketch *sketch,
                             kw_error *error) {
    kw_rounds rounds = {.gpu = gpu,
                        .job = job,
                        .sketch = sketch,
                        .capacity = kw_rounds_capacity(gpu, job),
                        .round = kw_rounds_arguments(job)};
    rounds.guess = sketch ? kw_guess_for(gpu, job, !sketch->codes) : kw_guess_plainly(gpu, job);
    if (sketch) {
        rounds.round.slot_count = rounds.guess.slot_count;
        rounds.round.hopeless_slots = rounds.guess.hopeless_slots;
        rounds.round.frame = sketch->frame;
        rounds.round.base_codes = sketch->codes;
        rounds.round.biases = sketch->biases;
    }
    if (!sketch || !sketch->biases || !job->mask) return search_blocks(&rounds, error);

    const int64_t bytes = masked_bytes(job);
    void *masked = NULL;
    kw_status status = kw_gpu_allocate(gpu, bytes, &masked, error);
    if (status) return status;
    kw_mask_arguments arguments = {kw_shuffle_of(job->base.rows), job->mask, sketch->biases,
                                   masked};
    rounds.round.biases = masked;
    status = kw_gpu_launch(gpu, KW_KERNEL_mask, kw_grid_flat(job->base.rows), &arguments, error);
    if (!status) status = search_blocks(&rounds, error);
    kw_gpu_release(gpu, masked, bytes);
    return status;
}

static kw_status search_part(kw_gpu *gpu, const kw_search_job *job, kw_error *error) {
    if (job->method != KW_METHOD_AUTO) return search_with(gpu, job, NULL, error);
    const kw_gpu_sketch *kept = (const kw_gpu_sketch *)job->sketch;
    bool walked = false;
    if ((!kept || kept->boxes.memory.data) &&
        kw_gpu_try_walk(gpu, job, kept ? &kept->boxes : NULL, &walked, error))
        return error->status;
    if (walked) return KW_OK;
    const bool has_room = !job->mask || masked_bytes(job) <= kw_gpu_spare_bytes(gpu) / 2;
    if (kept && kept->codes && has_room) return search_with(gpu, job, kept, error);
    /* The raw screen codes the base again for each of its tiles of queries. */
    const int64_t m = job->queries.rows;
    const bool can_be_raw = job->base.type != KW_F64;
    const bool sketches = m > (can_be_raw ? 2 * KW_RAW_ROWS : KW_UNTILED_QUERIES) &&
                          kw_gpu_sketch_bytes(&job->base) <= kw_gpu_spare_bytes(gpu) / 2;
    if (!screen_pays(gpu, job) || !(sketches || can_be_raw))
        return search_with(gpu, job, NULL, error);

    kw_gpu_sketch sketch;
    kw_status status = kw_gpu_sketch_make(gpu, &job->base, job->metric, !sketches, &sketch, error);
    if (!status) status = search_with(gpu, job, &sketch, error);
    kw_gpu_release(gpu, sketch.memory.data, sketch.memory.bytes);
    return status;
}

static kw_status run_job(kw_gpu *gpu, const kw_search_job *job, kw_error *error) {
    if (kw_gpu_base_is_short(gpu, job) && !kw_gpu_may_walk(gpu, job))
        return kw_gpu_search_short(gpu, job, error);
    kw_results_arguments results = {job->metric, job->bound, job->queries.rows * job->k,
                                    job->distances, job->indices};
    const kw_grid grid = kw_grid_flat(results.count);
    kw_status status = KW_OK;
    if (job->k > 0 && job->opens)
        status = kw_gpu_launch(gpu, KW_KERNEL_open_results, grid, &results, error);
    if (!status && job->base.rows > 0) status = search_part(gpu, job, error);
    const bool keys_are_distances = job->metric != KW_DOT && job->bound == INFINITY;
    if (!status && job->k > 0 && job->closes && !keys_are_distances)
        status = kw_gpu_launch(gpu, KW_KERNEL_close_results, grid, &results, error);
    return status;
}

static kw_status search(kw_device *device, const kw_search_job *job, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, run_job(gpu, job, error));
}

/* Makes boxes if they serve, and codes in the room that is left: some searches are quicker so. */
static kw_status make_lasting(kw_gpu *gpu, const kw_matrix *base, kw_metric metric,
                              kw_gpu_sketch *sketch, kw_error *error) {
    kw_gpu_boxes boxes;
    kw_status status = kw_gpu_try_boxes(gpu, base, metric, &boxes, error);
    int64_t room = base->rows * kw_sketch_allowance(base) - boxes.memory.bytes;
    if (boxes.memory.data) room = kw_min(room, kw_gpu_spare_bytes(gpu) / 2);
    if (!status && kw_gpu_can_sketch(base, metric) && kw_gpu_sketch_bytes(base) <= room)
        status = kw_gpu_sketch_make(gpu, base, metric, false, sketch, error);
    sketch->boxes = boxes;
    return status;
}

static void discard_sketch(kw_device *device, kw_sketch *kept) {
    kw_gpu_sketch *sketch = (kw_gpu_sketch *)kept;
    if (!sketch) return;
    const kw_scratch blocks[] = {sketch->memory, sketch->boxes.memory};
    for (int i = 0; i < KW_COUNT_OF(blocks); i++)
        if (blocks[i].data) device->table->release(device, blocks[i].data, blocks[i].bytes);
    kw_free(sketch);
}

static kw_status keep_sketch(kw_device *device, const kw_matrix *base, kw_metric metric,
                             kw_sketch **kept, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    *kept = NULL;
    kw_gpu_sketch *sketch = kw_allocate_zeroed(device->host.memory, sizeof *sketch, error);
    if (!sketch) return KW_NO_MEMORY;
    const kw_status status = KW_ON_GPU(gpu, error, make_lasting(gpu, base, metric, sketch, error));
    if (!status && (sketch->codes || sketch->boxes.memory.data))
        *kept = (kw_sketch *)sketch;
    else
        discard_sketch(device, (kw_sketch *)sketch);
    return status;
}

const kw_search_table kw_cuda_search = {keep_sketch, discard_sketch, search,
                                        .likes_large_parts = true};
