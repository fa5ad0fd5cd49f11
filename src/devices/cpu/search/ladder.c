#include "devices/cpu/search/ladder.h"

#include "devices/cpu/search/costs.h"
#include "devices/cpu/search/reference.h"
#include "runtime/pool.h"

enum {
    MOST_POINTS = 512,
    MOST_RUNGS = 64,
    BLOCK_RUNGS = 2048, /* of a block of queries together: they stay in L1 */
    WORK_PER_THREAD = 1 << 19
};

bool kw_ladders_suit(const kw_isa *isa, const kw_matrix *points, int64_t k) {
    if (points->rows == 0 || points->rows > MOST_POINTS || k > MOST_RUNGS) return false;
    const double n = (double)points->rows, columns = (double)points->columns;
    /* Either screen would save most of a pair's columns, but re-rank a batch or two. */
    const double reranks = (double)(KW_GAP_ROWS + 2 * k) * kw_rerank_cost(isa, points->columns);
    return n * (0.75 * columns + 8 + 3 * (double)k) < reranks + 200 * kw_tile_width(isa);
}

static int64_t width_of(const kw_ladders *ladders) {
    return ladders->exact.nest.tile->columns;
}

static char *rungs_of(const kw_ladders *ladders, int64_t first_query) {
    return ladders->rungs + first_query * ladders->k * KW_SIZE_OF(kw_neighbour);
}

static void climb(void *operation, kw_range points, kw_range queries, const char *sums) {
    const kw_ladders *ladders = operation;
    const kw_exact *exact = &ladders->exact;
    exact->isa->wide->climb(rungs_of(ladders, queries.first), ladders->k, ladders->swapped.metric,
                            (const double *)sums, points, exact->query_lengths,
                            exact->squares + queries.first);
}

void kw_ladders_init(kw_ladders *ladders, const kw_isa *isa, kw_metric metric,
                     const kw_matrix *queries, const kw_matrix *points, int64_t k,
                     int64_t most_queries, kw_arena *arena) {
    ladders->swapped = (kw_search_job){.metric = metric, .queries = *points, .base = *queries};
    ladders->results.job = &ladders->swapped;
    ladders->k = k;
    kw_exact_init(&ladders->exact, isa, &ladders->results, points->rows, arena);
    ladders->exact.nest.finish = climb;
    ladders->points = kw_arena_take(arena, points->rows, sizeof *ladders->points);
    ladders->rungs = kw_arena_take(arena, kw_round_up(most_queries, width_of(ladders)) * k,
                                   sizeof(kw_neighbour));
    for (int32_t j = 0; arena->base && j < points->rows; j++)
        ladders->points[j] = j;
}

void kw_ladders_begin(kw_ladders *ladders, const kw_matrix *points) {
    ladders->swapped.queries = *points;
    ladders->results.queries = (kw_range){0, points->rows};
    kw_exact_begin(&ladders->exact);
}

void kw_ladders_run(kw_ladders *ladders, const int32_t *queries, int64_t count, double ceiling,
                    kw_heap found) {
    const kw_wide_kernels *wide = ladders->exact.isa->wide;
    const int64_t width = width_of(ladders), k = ladders->k = found.size;
    wide->clear_rungs(ladders->rungs, kw_ceil_div(count, width) * k, ceiling);
    kw_exact_fold(&ladders->exact, ladders->points, ladders->results.queries.count, queries, count);
    for (int64_t first = 0; first < count; first += width) {
        const double *keys = (const double *)rungs_of(ladders, first);
        const int64_t lanes = kw_min(width, count - first);
        if (k == 1) {
            memcpy(found.keys + first, keys, (size_t)lanes * sizeof *found.keys);
            memcpy(found.indices + first, keys + width, (size_t)lanes * sizeof *found.indices);
            continue;
        }
        for (int64_t rung = 0; rung < k; rung++, keys += 2 * width) {
            const int64_t *indices = (const int64_t *)(keys + width);
            for (int64_t lane = 0, at = first * k + rung; lane < lanes; lane++, at += k) {
                found.keys[at] = keys[lane];
                found.indices[at] = indices[lane];
            }
        }
    }
}

/* ---- A job ---- */

typedef struct climber {
    kw_ladders ladders;
    bool has_begun;
} climber;

typedef struct sharing {
    const kw_cpu *cpu;
    const kw_search_job *job;
    int64_t block_queries, worker_count;
    int32_t *numbers; /* 0, 1, 2, ... */
    climber *workers;
} sharing;

bool kw_ladders_suit_job(const kw_isa *isa, const kw_search_job *job) {
    return job->method == KW_METHOD_AUTO && job->k > 0 && job->opens && job->closes && !job->mask &&
           job->skip == KW_SKIP_NONE && 2 * (double)job->queries.rows >= kw_tile_width(isa) &&
           kw_ladders_suit(isa, &job->base, job->k);
}

static void lay_out(sharing *shared, kw_arena *arena) {
    const kw_search_job *job = shared->job;
    shared->numbers = kw_arena_take(arena, shared->block_queries, sizeof *shared->numbers);
    shared->workers = kw_arena_take(arena, shared->worker_count, sizeof *shared->workers);
    for (int64_t i = 0; i < shared->worker_count; i++) {
        climber unused;
        climber *worker = arena->base ? &shared->workers[i] : &unused;
        worker->has_begun = false;
        kw_ladders_init(&worker->ladders, shared->cpu->isa, job->metric, &job->queries, &job->base,
                        job->k, shared->block_queries, arena);
    }
    for (int32_t i = 0; arena->base && i < shared->block_queries; i++)
        shared->numbers[i] = i;
}

/* No ceiling lies above an infinite key, so those are found here. */
static void add_infinite_keys(const kw_search_job *job, int64_t query, kw_heap found) {
    int64_t rung = 0;
    while (found.indices[rung] >= 0)
        rung++;
    for (int64_t row = 0; row < job->base.rows && rung < found.size; row++)
        if (kw_reference_key(job, kw_matrix_row(&job->queries, query), row) == INFINITY)
            found.indices[rung++] = row;
}

static bool any_missing(const int64_t *indices, int64_t count, int64_t step) {
    int64_t bits = 0;
    for (int64_t i = 0; i < count; i++)
        bits |= indices[i * step];
    return bits < 0;
}

static void climb_block(void *argument, int64_t block, int32_t number) {
    const sharing *shared = argument;
    const kw_search_job *job = shared->job;
    kw_progress *progress = shared->cpu->device.host.progress;
    if (kw_progress_cancelled(progress)) return;
    climber *worker = &shared->workers[number];
    if (!worker->has_begun) kw_ladders_begin(&worker->ladders, &job->base);
    worker->has_begun = true;
    const kw_range queries =
        kw_range_piece((kw_range){0, job->queries.rows}, block, shared->block_queries);
    const kw_heap found =
        kw_heap_at((kw_heap){job->distances, job->indices, job->k}, queries.first);
    worker->ladders.swapped.base.data = kw_matrix_row(&job->queries, queries.first);
    kw_ladders_run(&worker->ladders, shared->numbers, queries.count,
                   nextafter(job->bound, INFINITY), found);

    const int64_t *lasts = found.indices + kw_min(job->k, job->base.rows) - 1;
    if (job->bound == INFINITY && any_missing(lasts, queries.count, job->k))
        for (int64_t i = 0; i < queries.count; i++)
            if (lasts[i * job->k] < 0)
                add_infinite_keys(job, queries.first + i, kw_heap_at(found, i));
    if (job->bound < INFINITY || job->metric == KW_DOT || job->first_index != 0)
        for (int64_t i = 0; i < queries.count * job->k; i++) {
            const bool is_missing = found.indices[i] < 0;
            found.keys[i] = kw_metric_flip(job->metric, is_missing ? INFINITY : found.keys[i]);
            found.indices[i] += is_missing ? 0 : job->first_index;
        }
    kw_progress_advance(progress, queries.count * job->base.rows);
}

kw_status kw_ladder_job(const kw_cpu *cpu, const kw_search_job *job, kw_error *error) {
    const kw_host *host = &cpu->device.host;
    const int64_t queries = job->queries.rows, pairs = queries * job->base.rows;
    const int64_t work = kw_size_product(queries * (job->base.rows + 8), job->base.columns + 16);
    const int64_t threads = kw_clamp(work / WORK_PER_THREAD, 1, kw_pool_size(host->pool));
    const int64_t most = kw_min(kw_min(BLOCK_RUNGS / job->k, KW_BLOCK_ROWS), queries / threads + 1);
    sharing shared = {cpu, job, .block_queries = kw_round_up(most, KW_MOST_TILE_COLUMNS)};
    const int64_t blocks = kw_ceil_div(queries, shared.block_queries);
    const int64_t room = kw_min(KW_SEARCH_JOB_BYTES, kw_memory_spare(host->memory));
    kw_arena arena;
    for (shared.worker_count = kw_min(threads, blocks);; shared.worker_count /= 2) {
        arena = (kw_arena){0};
        lay_out(&shared, &arena);
        if (arena.bytes <= room || shared.worker_count == 1) break;
    }
    arena = (kw_arena){kw_allocate(host->memory, arena.bytes, error), 0};
    if (!arena.base) return KW_NO_MEMORY;
    lay_out(&shared, &arena);
    kw_pool_run_on(host->pool, shared.worker_count, blocks, climb_block, &shared);
    kw_free(arena.base);
    job->tally->plain += pairs;
    return kw_progress_check(host->progress, error);
}
