#include "devices/cpu/search/search.h"

#include "devices/cpu/search/costs.h"
#include "devices/cpu/search/ladder.h"
#include "devices/cpu/search/reference.h"
#include "devices/cpu/search/rough.h"
#include "devices/cpu/search/scout.h"
#include "devices/cpu/search/walk.h"
#include "runtime/pool.h"

enum {
    MOST_QUERIES = 480,  /* in a block: their codes stay in L2 */
    FEWEST_QUERIES = 48, /* in a block, if there is a choice: packing the part must be shared */
    FEWEST_ROWS = 256,   /* in a split, which must find k neighbours of its own */
    WORK_PER_THREAD = 1 << 19, /* fewer column steps take less time than waking a thread */
    WORKER_BYTES = 64 << 20,   /* the threads' memory for their queries, together */
    SPLIT_BYTES = 32 << 20,    /* the extra heaps of a split part */
    BACKLOG_BYTES = 8 << 20,   /* of a thread, if there is a choice */
    LEAST_GUESSED_K = 32       /* the scout serves less */
};

typedef struct worker_state {
    kw_results results;
    kw_exact exact;
    kw_rough rough;
    kw_screen screen;
    kw_heap guesses; /* the first of (queries) */
    int32_t *plain_queries, *plain_rows;
    int64_t uncoded_pairs, plain_pairs;
} worker_state;

/* The job is cut into blocks of queries. If those are fewer than the threads, the part is split
 * too; each further split has its own heaps, which are merged at the end. */
typedef struct search_plan {
    const kw_cpu *cpu;
    const kw_search_job *job;
    const kw_sketch *sketch; /* or NULL */
    bool is_trial;
    int64_t block_queries, blocks, split_rows, splits, worker_count, backlog;
    int64_t uncoded_pairs;      /* that no byte codes ruled on */
    kw_heap heaps, split_heaps; /* the first of (queries) and of (splits - 1, queries) */
    worker_state *workers;
} search_plan;

/* How many neighbours to find in a sample, to guess the job's bounds; or 0. */
static int64_t guessed_rank(const kw_search_job *job) {
    const bool guesses = job->method == KW_METHOD_AUTO && job->opens && !job->mask &&
                         job->k >= LEAST_GUESSED_K && job->base.rows > 3 * job->k;
    return guesses ? kw_clamp(job->k / 16, 16, KW_SHORT_LIST) : 0;
}

/* A query's backlog takes all that it will meet, where that is known to be few. */
static int64_t backlog_of(const kw_search_job *job, int64_t bytes) {
    if (job->k <= KW_SHORT_LIST) return 0;
    const bool takes_all = guessed_rank(job) || job->base.rows <= 3 * job->k;
    const int64_t wanted = takes_all ? kw_min(job->base.rows, 3 * job->k) : job->k / 2;
    return kw_clamp(kw_min(wanted, bytes / KW_SIZE_OF(kw_neighbour)), 1, KW_MOST_BACKLOG);
}

static void divide(search_plan *plan, int64_t most_threads, int64_t room) {
    const kw_search_job *job = plan->job;
    const int64_t queries = job->queries.rows;
    const int64_t work =
        kw_size_product(kw_size_product(queries, job->base.rows + job->k), job->base.columns + 8);
    const int64_t threads = kw_clamp(work / WORK_PER_THREAD, 1, most_threads);

    const int64_t share = kw_min(WORKER_BYTES, room / 2) / threads;
    plan->backlog = backlog_of(job, share / 4);
    const int64_t backlog_bytes = plan->backlog * KW_SIZE_OF(kw_neighbour);
    const int64_t query_bytes =
        8192 + 2 * kw_min(job->base.columns, KW_SCREEN_MAX_COLUMNS) + backlog_bytes;
    const int64_t fitting = kw_min(share / query_bytes, BACKLOG_BYTES / kw_max(1, backlog_bytes));
    const int64_t most = job->method == KW_METHOD_REFERENCE
                             ? kw_clamp(fitting, 1, 8) /* so that cancelling stays prompt */
                             : kw_clamp(fitting, 1, MOST_QUERIES);
    int64_t blocks =
        kw_max(kw_ceil_div(queries, most), kw_clamp(queries / FEWEST_QUERIES, 1, threads));
    if (blocks > threads) blocks = kw_round_up(blocks, threads);
    plan->block_queries = kw_ceil_div(queries, blocks);
    plan->blocks = kw_ceil_div(queries, plan->block_queries);

    const int64_t heap_bytes = kw_size_product(queries * job->k, sizeof(double) + sizeof(int64_t));
    const int64_t splits = kw_clamp(threads / plan->blocks, 1,
                                    1 + kw_min(SPLIT_BYTES, room / 4) / kw_max(1, heap_bytes));
    plan->split_rows =
        kw_round_up(kw_max(FEWEST_ROWS, kw_ceil_div(job->base.rows, splits)), KW_MOST_TILE_COLUMNS);
    plan->splits = kw_max(1, kw_ceil_div(job->base.rows, plan->split_rows));
    plan->worker_count = kw_min(plan->blocks * plan->splits, most_threads);
}

static void lay_out(search_plan *plan, kw_arena *arena) {
    const kw_search_job *job = plan->job;
    const int64_t entries = (plan->splits - 1) * job->queries.rows * job->k;
    plan->heaps = (kw_heap){job->distances, job->indices, job->k};
    plan->split_heaps.size = job->k;
    plan->split_heaps.keys = kw_arena_take(arena, entries, sizeof(double));
    plan->split_heaps.indices = kw_arena_take(arena, entries, sizeof(int64_t));
    plan->workers = kw_arena_take(arena, plan->worker_count, sizeof *plan->workers);
    for (int64_t i = 0; i < plan->worker_count; i++) {
        worker_state unused;
        worker_state *worker = arena->base ? &plan->workers[i] : &unused;
        *worker = (worker_state){.results.job = job};
        worker->plain_queries = kw_arena_take(arena, plan->block_queries, sizeof(int32_t));
        worker->plain_rows = kw_arena_take(arena, KW_BLOCK_ROWS, sizeof(int32_t));
        kw_exact_init(&worker->exact, plan->cpu->isa, &worker->results, plan->block_queries, arena);
        kw_rough_init(&worker->rough, &worker->exact, plan->block_queries, arena);
        worker->results.backlog = kw_backlog_take(arena, plan->block_queries, plan->backlog);
        const int64_t guesses = plan->block_queries * (worker->guesses.size = guessed_rank(job));
        worker->guesses.keys = kw_arena_take(arena, guesses, sizeof(double));
        worker->guesses.indices = kw_arena_take(arena, guesses, sizeof(int64_t));
        if (plan->sketch)
            kw_screen_init(&worker->screen, plan->sketch, &worker->exact, plan->block_queries,
                           arena);
    }
}

/* Divides the job among as many threads as have room, and returns the bytes that they take. Some of
 * a thread's buffers do not shrink with its block. */
static int64_t fit_threads(search_plan *plan) {
    const int64_t spare = kw_memory_spare(plan->cpu->device.host.memory);
    const int64_t room =
        kw_min(KW_SEARCH_JOB_BYTES - (plan->sketch ? plan->sketch->bytes : 0), spare);
    int64_t threads = kw_pool_size(plan->cpu->device.host.pool);
    for (;; threads = plan->worker_count * 7 / 8) {
        kw_arena arena = {0};
        divide(plan, threads, spare);
        lay_out(plan, &arena);
        if (arena.bytes <= room || plan->worker_count == 1) return arena.bytes;
    }
}

static kw_range queries_of(const search_plan *plan, int64_t block) {
    return kw_range_piece((kw_range){0, plan->job->queries.rows}, block, plan->block_queries);
}

static kw_heap heap_of(const search_plan *plan, int64_t split, int64_t query) {
    return split == 0
               ? kw_heap_at(plan->heaps, query)
               : kw_heap_at(plan->split_heaps, (split - 1) * plan->job->queries.rows + query);
}

static void open_heaps(void *argument, int64_t block, int32_t worker) {
    (void)worker;
    const search_plan *plan = argument;
    const kw_range queries = queries_of(plan, block);
    for (int64_t query = queries.first; query < queries.first + queries.count; query++) {
        const double bound = plan->job->opens ? plan->job->bound : heap_of(plan, 0, query).keys[0];
        for (int64_t split = plan->job->opens ? 0 : 1; split < plan->splits; split++)
            kw_best_open(heap_of(plan, split, query), bound);
    }
}

static void close_heaps(void *argument, int64_t block, int32_t worker) {
    const search_plan *plan = argument;
    const kw_range queries = queries_of(plan, block);
    kw_results *results = &plan->workers[worker].results;
    for (int64_t query = queries.first; query < queries.first + queries.count; query++) {
        if (kw_progress_cancelled(plan->cpu->device.host.progress)) return;
        results->heaps = heap_of(plan, 0, query);
        for (int64_t split = 1; split < plan->splits; split++) {
            const kw_heap heap = heap_of(plan, split, query);
            for (int64_t i = heap.size - 1; i >= 0 && heap.indices[i] >= 0; i--)
                kw_results_enter(results, 0, heap.keys[i], heap.indices[i]);
        }
        kw_results_settle(results, 0);
        if (plan->job->closes) kw_best_close(results->heaps, plan->job->metric);
    }
}

static int64_t list_allowed_rows(const search_plan *plan, kw_range positions, int32_t *rows) {
    const uint8_t *mask = plan->job->mask;
    if (!mask && !plan->sketch) {
        for (int32_t i = 0; i < positions.count; i++)
            rows[i] = (int32_t)positions.first + i;
        return positions.count;
    }
    const int64_t run = plan->sketch ? 1 << plan->sketch->run_bits : positions.count;
    int64_t count = 0;
    for (int64_t i = 0; i * run < positions.count; i++) {
        kw_range next = kw_range_piece(positions, i, run);
        if (plan->sketch) next.first = kw_sketch_row(plan->sketch, next.first);
        for (int64_t row = next.first; row < next.first + next.count; row++) {
            rows[count] = (int32_t)row;
            count += !mask || mask[row];
        }
    }
    return count;
}

/* Takes the first `queries` of the worker's list past a block, without byte codes. */
static void scan_block(const search_plan *plan, worker_state *worker, int64_t queries,
                       kw_range positions) {
    if (queries == 0) return;
    const int64_t rows = list_allowed_rows(plan, positions, worker->plain_rows);
    worker->uncoded_pairs += queries * rows;
    queries =
        kw_rough_run(&worker->rough, worker->plain_queries, queries, worker->plain_rows, rows);
    if (plan->job->method == KW_METHOD_REFERENCE)
        kw_reference_search(&worker->results, worker->plain_rows, rows);
    else if (queries > 0)
        kw_exact_run(&worker->exact, worker->plain_queries, queries, worker->plain_rows, rows);
    worker->plain_pairs += queries * rows;
}

static void search_block(const search_plan *plan, worker_state *worker, kw_range queries,
                         kw_range positions, bool screened) {
    int64_t left = queries.count;
    if (screened) {
        left = kw_screen_block(&worker->screen, queries, positions, worker->plain_queries);
    } else {
        for (int32_t i = 0; i < left; i++)
            worker->plain_queries[i] = (int32_t)queries.first + i;
    }
    scan_block(plan, worker, left, positions);
    if (!plan->is_trial)
        kw_progress_advance(plan->cpu->device.host.progress, queries.count * positions.count);
}

/* Searches the first of the positions behind a scout, and returns how many. */
static int64_t search_scouted(const search_plan *plan, worker_state *worker, kw_range positions) {
    const kw_range all = {0, worker->results.queries.count};
    positions.count = kw_scout_reach(&worker->screen, positions.count);
    if (positions.count == 0) return 0;
    const int64_t party = kw_scout_party(&worker->screen, positions.count);
    for (int64_t i = 0; i * party < all.count; i++) {
        if (kw_progress_cancelled(plan->cpu->device.host.progress)) break;
        const kw_range queries = kw_range_piece(all, i, party);
        kw_scout(&worker->screen, queries, positions);
        for (int64_t block = 0; block * KW_BLOCK_ROWS < positions.count; block++)
            search_block(plan, worker, queries, kw_range_piece(positions, block, KW_BLOCK_ROWS),
                         true);
    }
    return positions.count;
}

/* Takes the worker's queries past the positions. Their bounds may be tight already. */
static void search_positions(const search_plan *plan, worker_state *worker, kw_range positions,
                             bool is_bounded) {
    kw_progress *progress = plan->cpu->device.host.progress;
    const int64_t queries = worker->results.queries.count;
    int64_t warm_up = plan->sketch ? kw_screen_warm_up(plan->cpu->isa, plan->job) : positions.count;
    const bool screens = warm_up < positions.count;
    if (screens) kw_screen_begin(&worker->screen);
    int64_t done = screens && !is_bounded ? search_scouted(plan, worker, positions) : 0;
    if (screens && (is_bounded || done > 0)) warm_up = 0;
    /* Bounds tighten fastest at the start, so no block is longer than all before it. */
    while (done < positions.count && !kw_progress_cancelled(progress)) {
        const int64_t wanted = done < warm_up ? warm_up - done : is_bounded ? KW_BLOCK_ROWS : done;
        const int64_t count =
            kw_min(kw_round_up(kw_clamp(wanted, 1, KW_BLOCK_ROWS), KW_MOST_TILE_COLUMNS),
                   positions.count - done);
        search_block(plan, worker, (kw_range){0, queries},
                     (kw_range){positions.first + done, count}, done >= warm_up);
        done += count;
    }
    if (screens) kw_screen_end(&worker->screen);
    for (int64_t query = 0; query < queries; query++)
        kw_results_settle(&worker->results, query);
}

/* Evenly spaced rows: up to `most`, and at least one. */
static kw_matrix thin_out(kw_matrix matrix, int64_t most) {
    const int64_t step = kw_ceil_div(matrix.rows, most) | 1; /* odd, since data often has periods */
    matrix.rows = kw_ceil_div(matrix.rows, step);
    matrix.pitch *= step;
    return matrix;
}

/* Met in order, n points change a query's k best about k ln(n / k) times. So a long list opens at
 * the bound of a short one in a sample: one that about 2k points should beat, and too few for at
 * most three queries in a thousand. */
static void guess_bounds(const search_plan *plan, worker_state *worker, kw_range positions) {
    const kw_results results = worker->results;
    const double rank = (double)worker->guesses.size;
    const double share = (rank - 2.5 * sqrt(rank)) / (double)plan->job->k;
    kw_range sample = {positions.first, (int64_t)(share * (double)positions.count) + 1};
    kw_search_job job = *plan->job;
    job.k = worker->guesses.size;
    if (!plan->sketch) {
        job.base.data = kw_matrix_row(&job.base, positions.first);
        job.base.rows = positions.count;
        job.base = thin_out(job.base, sample.count);
        sample = (kw_range){0, job.base.rows};
    }
    worker->results = (kw_results){&job, results.queries, .heaps = worker->guesses};
    for (int64_t query = 0; query < results.queries.count; query++)
        kw_best_open(kw_heap_at(worker->guesses, query), job.bound);
    search_positions(&(search_plan){plan->cpu, &job, plan->sketch, .is_trial = true}, worker,
                     sample, false);
    worker->results = results;
    for (int64_t query = 0; query < results.queries.count; query++)
        kw_best_open(kw_heap_at(results.heaps, query), kw_heap_at(worker->guesses, query).keys[0]);
}

/* Searches again for the queries whose guess has left their list unfilled. */
static void mend_guesses(const search_plan *plan, worker_state *worker, kw_range positions) {
    int32_t failed[MOST_QUERIES];
    int64_t count = 0;
    for (int32_t query = 0; query < worker->results.queries.count; query++) {
        const kw_heap heap = kw_heap_at(worker->results.heaps, query);
        if (heap.indices[0] >= 0 || heap.keys[0] == plan->job->bound) continue;
        kw_best_open(heap, plan->job->bound);
        failed[count++] = query;
    }
    for (int64_t block = 0; count > 0 && block * KW_BLOCK_ROWS < positions.count; block++) {
        if (kw_progress_cancelled(plan->cpu->device.host.progress)) return;
        memcpy(worker->plain_queries, failed, (size_t)count * sizeof *failed);
        scan_block(plan, worker, count, kw_range_piece(positions, block, KW_BLOCK_ROWS));
    }
    for (int64_t i = 0; i < count; i++)
        kw_results_settle(&worker->results, failed[i]);
}

static void search_piece(void *argument, int64_t item, int32_t worker_number) {
    const search_plan *plan = argument;
    if (kw_progress_cancelled(plan->cpu->device.host.progress)) return;
    worker_state *worker = &plan->workers[worker_number];
    const kw_range queries = queries_of(plan, item / plan->splits);
    const kw_range positions =
        kw_range_piece((kw_range){0, plan->job->base.rows}, item % plan->splits, plan->split_rows);
    worker->results.queries = queries;
    if (plan->job->k > 0) worker->results.heaps = heap_of(plan, item % plan->splits, queries.first);
    kw_exact_begin(&worker->exact);
    const bool guesses = worker->guesses.size > 0 && positions.count > 3 * plan->job->k;
    if (guesses) guess_bounds(plan, worker, positions);
    search_positions(plan, worker, positions, guesses);
    if (guesses) mend_guesses(plan, worker, positions);
    kw_results_flush(&worker->results);
}

static void add_to_tally(search_plan *plan) {
    kw_search_tally *tally = plan->job->tally;
    for (const worker_state *worker = plan->workers; worker < plan->workers + plan->worker_count;
         worker++) {
        plan->uncoded_pairs += worker->uncoded_pairs;
        tally->plain += worker->plain_pairs;
        tally->reranked += worker->screen.reranked + worker->rough.reranked;
    }
    if (plan->sketch) {
        tally->screen = "8-bit";
        tally->components = kw_code_columns(&plan->sketch->book, plan->sketch->form);
    } else if (plan->workers->rough.fold && !tally->screen) {
        tally->screen = "f32";
        tally->components = plan->job->base.columns;
    }
}

static kw_status run(search_plan *plan, kw_error *error) {
    const kw_host *host = &plan->cpu->device.host;
    kw_arena arena = {kw_allocate(host->memory, fit_threads(plan), error), 0};
    if (!arena.base) return KW_NO_MEMORY;
    lay_out(plan, &arena);

    const int64_t heap_blocks = plan->job->k > 0 ? plan->blocks : 0;
    kw_pool_run(host->pool, heap_blocks, open_heaps, plan);
    kw_pool_run_on(host->pool, plan->worker_count, plan->blocks * plan->splits, search_piece, plan);
    kw_pool_run_on(host->pool, plan->worker_count, heap_blocks, close_heaps, plan);
    add_to_tally(plan);
    kw_free(arena.base);
    return kw_progress_check(host->progress, error);
}

static kw_status sketch_and_run(search_plan *plan, kw_error *error) {
    const kw_search_job *job = plan->job;
    kw_sketch *own = job->memo ? *job->memo : NULL;
    const int64_t allowed = kw_memory_spare(plan->cpu->device.host.memory) / 4 * 3;
    const kw_demand demand = {kw_max(job->base.rows, job->all_rows), job->queries.rows};
    kw_status status =
        own ? kw_sketch_refill(plan->cpu, own, &job->base, error)
            : kw_sketch_create(plan->cpu, &job->base, job->metric, demand, allowed, &own, error);
    plan->sketch = status ? NULL : own;
    if (status == KW_NO_MEMORY) status = KW_OK; /* it only saves time */
    if (!status) status = run(plan, error);

    /* Points may drift away from the codebook, and the next part then fits its own. */
    const bool has_served = 4 * plan->uncoded_pairs < job->queries.rows * job->base.rows;
    if (job->memo) *job->memo = has_served ? own : NULL;
    if (!job->memo || !has_served) kw_sketch_destroy(own);
    return status;
}

/* Tries the screen on a sample of the job, so that data which defeats it is not sketched in vain.
 */
static kw_status try_screen(const search_plan *plan, bool *works, kw_error *error) {
    enum { QUERIES = 2 * KW_TILE_ROWS, POINTS = 2 * KW_BLOCK_ROWS, MANY_COLUMNS = 1024 };
    const kw_search_job *job = plan->job;
    *works = true;
    const int64_t columns = job->base.columns;
    const int64_t fewest = columns < MANY_COLUMNS ? POINTS / 4 : POINTS / 6;
    if (job->base.rows < (columns < MANY_COLUMNS ? 8 : 3) * fewest) return KW_OK;
    double distances[QUERIES];
    int64_t indices[QUERIES];
    kw_search_tally tally = {0};
    const kw_search_job sample = {
        .metric = job->metric,
        .queries = thin_out(job->queries, QUERIES),
        .base = thin_out(job->base, kw_clamp(job->base.rows / 32, fewest, POINTS)),
        .bound = job->bound,
        .k = 1,
        .distances = distances,
        .indices = indices,
        .opens = true,
        .tally = &tally};
    search_plan trial = {.cpu = plan->cpu, .job = &sample, .is_trial = true};
    const kw_status status = sketch_and_run(&trial, error);
    const kw_isa *isa = plan->cpu->isa;
    const double pairs = (double)(sample.queries.rows * sample.base.rows);
    const double uncoded = (double)trial.uncoded_pairs / pairs;
    /* Survivors that are no neighbours thin out as the wanted share of the points shrinks. */
    const double wanted = (double)(kw_max(job->k, 1) * sample.base.rows) / (double)job->base.rows;
    const double strays = (double)(tally.reranked - 2 * sample.queries.rows) / pairs;
    const double waste = strays * kw_rerank_cost(isa, columns) + uncoded * kw_scan_cost(isa, job);
    *works = uncoded < 0.75 &&
             kw_screen_cost(isa, job) + waste * fmin(1, sqrt(wanted)) < kw_scan_cost(isa, job);
    return status;
}

static kw_status scan(const kw_cpu *cpu, const kw_search_job *job, kw_error *error) {
    const bool has_codes = job->sketch && !job->sketch->tree;
    search_plan plan = {.cpu = cpu, .job = job, .sketch = has_codes ? job->sketch : NULL};
    bool sketches = !job->sketch && job->method == KW_METHOD_AUTO &&
                    kw_screen_repays_sketch(plan.cpu->isa, job);
    const bool is_known = job->memo && *job->memo;
    const kw_status status = sketches && !is_known ? try_screen(&plan, &sketches, error) : KW_OK;
    if (status) return status;
    return sketches ? sketch_and_run(&plan, error) : run(&plan, error);
}

static kw_status search(kw_device *device, const kw_search_job *job, kw_error *error) {
    const kw_cpu *cpu = (kw_cpu *)device;
    if (kw_ladders_suit_job(cpu->isa, job)) return kw_ladder_job(cpu, job, error);
    if (job->sketch)
        return job->sketch->tree && kw_walk_suits_mask(job)
                   ? kw_walk_job(cpu, job->sketch->tree, job, error)
                   : scan(cpu, job, error);
    kw_tree *tree = NULL;
    kw_status status = KW_OK;
    if (job->method == KW_METHOD_AUTO &&
        kw_tree_pays(&job->base, job->metric, job->queries.rows, job->k) &&
        kw_walk_suits_mask(job)) {
        const int64_t own = job->base.rows * job->base.columns * kw_type_size(job->base.type);
        const int64_t room =
            kw_min(KW_SEARCH_JOB_BYTES + own, kw_memory_spare(device->host.memory) / 8 * 7);
        status = kw_tree_try(cpu, &job->base, job->metric, room, &tree, error);
    }
    if (status == KW_NO_MEMORY) status = KW_OK; /* it only saves time */
    if (!status) status = tree ? kw_walk_job(cpu, tree, job, error) : scan(cpu, job, error);
    kw_free(tree);
    return status;
}

static kw_status sketch(kw_device *device, const kw_matrix *base, kw_metric metric,
                        kw_sketch **created, kw_error *error) {
    enum { TYPICAL_K = 8 };
    const kw_cpu *cpu = (kw_cpu *)device;
    const int64_t allowed = base->rows * kw_sketch_allowance(base);
    *created = NULL;
    kw_tree *tree = NULL;
    if (kw_tree_pays(base, metric, INT64_MAX, TYPICAL_K) &&
        kw_tree_try(cpu, base, metric, allowed, &tree, error))
        return error->status;
    if (!tree)
        return kw_sketch_create(cpu, base, metric, (kw_demand){base->rows, INT64_MAX}, allowed,
                                created, error);
    if (!(*created = kw_allocate_zeroed(device->host.memory, sizeof **created, error))) {
        kw_free(tree);
        return KW_NO_MEMORY;
    }
    (*created)->tree = tree;
    return KW_OK;
}

static void discard(kw_device *device, kw_sketch *unwanted) {
    (void)device;
    kw_sketch_destroy(unwanted);
}

const kw_search_table kw_cpu_search = {.sketch = sketch, .discard = discard, .search = search};
