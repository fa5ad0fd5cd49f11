/* A pairwise job: each item is a block of one batch's rows against a span of its columns, which it
 * meets a chunk at a time. Spans and chunks fix the order of a sum, so they follow from the job
 * alone; blocks do not, and may suit the threads. */
#include "devices/cpu/formulas/pairwise.h"

#include <stdlib.h>

#include "devices/cpu/cpu.h"
#include "devices/cpu/formulas/fold.h"
#include "runtime/pool.h"

/* Work is counted in pairs times instructions. */
enum {
    BLOCK_ROWS = 40 * KW_TILE_ROWS, /* unless a fold wants more */
    CHUNK_WORK = 1 << 28,           /* of such a block and a chunk: between looks at cancelling */
    LONGEST_CHUNK_WORK = INT32_MAX, /* past this, blocks get fewer rows */
    ITEM_WORK = 1 << 22,            /* worth waking a thread for */
    WANTED_ITEMS = 64,              /* with fewer blocks than this, the columns are cut too */
    MOST_STANDINGS = 1 << 16,       /* entries for a block, or for a job's spans together */
};

typedef struct pairwise_kernel {
    const kw_pairwise_recipe *recipe;
    kw_routine step, finish;
} pairwise_kernel;

typedef struct workspace {
    kw_tally tally;
    kw_folder folder;
    kw_standings standings;
} workspace;

typedef struct pairing {
    const pairwise_kernel *kernel;
    const kw_pairwise_job *job;
    kw_progress *progress;
    kw_environment environment;
    kw_fold_method method;
    int64_t width;                   /* of the standings */
    int64_t block_rows, span, chunk; /* rows, and columns */
    int64_t blocks, spans, workers;  /* the first two are of a batch */
    kw_standings partial;            /* (spans, batches, rows), if there are several spans */
    workspace *workspaces;
} pairing;

static void run_item(void *argument, int64_t item, int32_t worker) {
    const pairing *self = argument;
    const kw_pairwise_job *job = self->job;
    workspace *own = &self->workspaces[worker];
    const int64_t span = item % self->spans;
    const int64_t block = item / self->spans;
    const int64_t batch = block / self->blocks;
    const kw_range rows =
        kw_range_piece((kw_range){0, job->rows.count}, block % self->blocks, self->block_rows);
    const kw_range columns = kw_range_piece((kw_range){0, job->columns.count}, span, self->span);
    const int64_t first = batch * job->rows.count + rows.first;
    if (kw_progress_cancelled(self->progress)) return;

    kw_tally_open(
        &own->tally, batch, rows,
        self->spans == 1
            ? own->standings
            : kw_standings_from(self->partial, span * job->batches * job->rows.count + first));
    for (int64_t j = 0; j * self->chunk < columns.count; j++) {
        if (kw_progress_cancelled(self->progress)) return;
        const kw_range chunk = kw_range_piece(columns, j, self->chunk);
        if (self->kernel->recipe->step)
            kw_folder_run(&own->folder, chunk);
        else
            kw_tally_take(&own->tally, rows, chunk, NULL);
        kw_tally_settle(&own->tally, chunk.count);
        kw_progress_advance(self->progress, rows.count * chunk.count);
    }
    for (int64_t i = 0; self->spans == 1 && i < rows.count; i++)
        kw_tally_publish(&own->tally, first + i, kw_standings_from(own->standings, i), 1, 0);
}

/* What the cuts go by. */
typedef struct estimate {
    int64_t lanes; /* of a tile */
    int64_t pair_work;
    int64_t most_items; /* that are each worth a thread */
    int64_t whole_rows; /* of a block, if nothing limits it */
} estimate;

static estimate estimate_of(const pairing *self) {
    const kw_program *step = self->kernel->recipe->step;
    const kw_loop *finish = &self->kernel->finish.loop;
    const kw_pairwise_job *job = self->job;
    const int64_t lanes = kw_max(1, kw_loop_width(finish) / kw_type_size(finish->program->type));
    const int64_t pair_work =
        kw_size_sum(finish->program->count, step ? kw_size_product(job->depth, step->count) : 0);
    const int64_t pairs =
        kw_size_product(job->batches * job->rows.count, kw_max(job->columns.count, lanes));
    return (estimate){lanes, pair_work, kw_max(kw_size_product(pairs, pair_work) / ITEM_WORK, 1),
                      step ? kw_fold_rows(step->type, job->depth) : BLOCK_ROWS};
}

static void cut_columns(pairing *self, const estimate *guess) {
    const kw_pairwise_job *job = self->job;
    /* Each span fills heaps of its own, which have no order to keep: the fewer, the better. */
    const int64_t wanted = self->kernel->recipe->collect == KW_COLLECT_SMALLEST
                               ? self->workers
                               : kw_min(WANTED_ITEMS, guess->most_items);
    const int64_t blocks = job->batches * kw_ceil_div(job->rows.count, guess->whole_rows);
    const int64_t standings = kw_size_product(job->batches * job->rows.count, self->width);
    const int64_t spans = kw_min(wanted / blocks, MOST_STANDINGS / kw_max(standings, 1));
    self->span = kw_round_up(kw_ceil_div(job->columns.count, kw_max(spans, 1)), guess->lanes);
    self->spans = kw_ceil_div(job->columns.count, self->span);

    const int64_t run = KW_TALLY_RUN * guess->lanes / kw_loop_vectors(&self->kernel->finish.loop);
    const int64_t chunk = kw_clamp(CHUNK_WORK / BLOCK_ROWS / guess->pair_work, 1, run);
    self->chunk = kw_even_step(self->span, chunk, guess->lanes);
}

/* The threads get equal numbers of blocks, where the rows allow it. */
static void cut_rows(pairing *self, const estimate *guess) {
    const int64_t rows = self->job->rows.count;
    const int64_t others = self->job->batches * self->spans; /* items for each block */
    int64_t most = kw_min(guess->whole_rows, MOST_STANDINGS / kw_max(self->width, 1));
    most = kw_clamp(LONGEST_CHUNK_WORK / self->chunk / guess->pair_work, 1, kw_max(most, 1));
    const int64_t blocks = kw_round_up(kw_ceil_div(rows, most), kw_ceil_div(self->workers, others));
    self->block_rows = kw_min(kw_round_up(kw_ceil_div(rows, blocks), KW_TILE_ROWS), rows);
    self->blocks = kw_ceil_div(rows, self->block_rows);
}

static void cut_up(pairing *self, int64_t threads) {
    const estimate guess = estimate_of(self);
    self->width = kw_standings_width(self->kernel->recipe, self->job);
    self->workers = kw_min(threads, guess.most_items);
    cut_columns(self, &guess);
    cut_rows(self, &guess);
    self->workers = kw_min(self->workers, self->job->batches * self->blocks * self->spans);
}

static kw_standings take_standings(kw_arena *arena, int64_t rows, int64_t width) {
    double *keys = kw_arena_take(arena, rows * width, sizeof(double));
    return (kw_standings){keys, kw_arena_take(arena, rows * width, sizeof(int64_t)), width};
}

static void lay_out(pairing *self, kw_arena *arena) {
    const pairwise_kernel *kernel = self->kernel;
    const kw_pairwise_job *job = self->job;
    if (self->spans > 1)
        self->partial =
            take_standings(arena, self->spans * job->batches * job->rows.count, self->width);
    self->workspaces = kw_arena_take(arena, self->workers, sizeof(workspace));
    for (int64_t worker = 0; worker < self->workers; worker++) {
        workspace measured;
        workspace *own = arena->base ? &self->workspaces[worker] : &measured;
        kw_tally_init(&own->tally, kernel->recipe, &kernel->finish, job, &self->environment,
                      self->block_rows, arena);
        if (kernel->recipe->step)
            kw_folder_init(&own->folder, &own->tally, &kernel->step, self->method,
                           (kw_extent){self->block_rows, self->chunk}, arena);
        if (self->spans == 1) own->standings = take_standings(arena, self->block_rows, self->width);
    }
}

/* Cuts the job for as many threads as the limit has room for, and returns their bytes. */
static int64_t fit_threads(pairing *self, const kw_host *host) {
    for (int64_t threads = kw_pool_size(host->pool);; threads = self->workers / 2) {
        kw_arena arena = {0};
        cut_up(self, threads);
        lay_out(self, &arena);
        if (arena.bytes <= kw_memory_spare(host->memory) || self->workers == 1) return arena.bytes;
    }
}

static kw_status run(kw_device *device, const kw_runnable *kernel, const kw_pairwise_job *job,
                     kw_error *error) {
    pairing self = {.kernel = kernel, .job = job, .progress = device->host.progress};
    const kw_pairwise_recipe *recipe = self.kernel->recipe;
    kw_environment_fill(&self.environment, recipe->finish, job->uniforms);
    if (recipe->step) self.method = kw_fold_method_for(recipe, ((kw_cpu *)device)->isa, job);
    char *memory = kw_cpu_borrow((kw_cpu *)device, fit_threads(&self, &device->host), error);
    if (!memory) return KW_NO_MEMORY;
    lay_out(&self, &(kw_arena){memory, 0});

    kw_pool_run_on(device->host.pool, self.workers, job->batches * self.blocks * self.spans,
                   run_item, &self);
    const kw_status status = kw_progress_check(self.progress, error);
    const int64_t rows = job->batches * job->rows.count;
    for (int64_t row = 0; !status && self.spans > 1 && row < rows; row++)
        kw_tally_publish(&self.workspaces->tally, row, kw_standings_from(self.partial, row),
                         self.spans, rows);
    kw_cpu_return((kw_cpu *)device);
    return status;
}

static void discard(kw_device *device, kw_runnable *kernel) {
    (void)device;
    pairwise_kernel *self = kernel;
    kw_routine_free(&self->step);
    kw_routine_free(&self->finish);
    free(self);
}

static kw_status compile(kw_device *device, const kw_pairwise_recipe *recipe, kw_runnable **kernel,
                         kw_error *error) {
    pairwise_kernel *self = calloc(1, sizeof *self);
    if (!self) return kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel");
    self->recipe = recipe;
    const kw_isa *isa = ((kw_cpu *)device)->isa;
    const kw_collect collect =
        recipe->collect == KW_COLLECT_SMALLEST ? KW_COLLECT_EACH : recipe->collect;
    kw_status status = kw_routine_init(
        &self->finish, &(kw_loop){isa, recipe->finish, KW_SHAPE_PAIRS, collect}, error);
    const kw_loop tile = {isa, recipe->step, KW_SHAPE_TILE, KW_COLLECT_EACH};
    self->step.loop = tile;
    if (!status && recipe->step && recipe->form != KW_STEP_DOT)
        status = kw_routine_init(&self->step, &tile, error);
    if (status)
        discard(device, self);
    else
        *kernel = self;
    return status;
}

static void describe(kw_device *device, const kw_runnable *kernel, kw_text *text) {
    (void)device;
    const pairwise_kernel *self = kernel;
    const kw_pairwise_recipe *recipe = self->recipe;
    if (recipe->step && recipe->form == KW_STEP_DOT) {
        kw_text_add(text, "fold: the matrix tile\n");
    } else if (recipe->step) {
        if (recipe->form == KW_STEP_SQDIST)
            kw_text_add(text, "fold: the matrix tile on centred points, if they are long and few "
                              "pairs are close; otherwise the step\n");
        kw_routine_describe(&self->step, "step", text);
    }
    kw_routine_describe(&self->finish, "finish", text);
}

const kw_pairwise_table kw_cpu_pairwise = {true, compile, discard, describe, run, NULL};
