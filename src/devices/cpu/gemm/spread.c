/* Shares a product among threads. Blocks of the result may be cut in any way, as no sum's order
 * depends on them. A small result with long sums is also cut along the sums, by its shape alone. */
#include <string.h>

#include "devices/cpu/gemm/plan.h"
#include "runtime/pool.h"

enum {
    SCRATCH_BYTES = 48 << 20, /* for all threads together */
    BLOCK_ROWS = 2048,        /* packing the panels then costs under 1% */
    THREAD_WORK = 1 << 19,    /* multiply-adds that repay waking a thread */
    SMALL_RESULT = 1 << 16,   /* elements: too few tiles to keep many threads busy */
    PARTIAL_BYTES = 2 << 20,
    STRETCH_CELLS = 2048,
    MOST_STRETCHES = 64
};

typedef struct spread {
    const kw_product_plan *plan;
    kw_nest nest;
    kw_blocking blocking;
    int64_t items_at_once, piece_rows, row_blocks, column_blocks;
    int64_t stretches, stretch_cells;
    int64_t partial_cells; /* of one stretch: [item][panel][row][width] */
    char *partials, *scratch;
    int64_t scratch_bytes; /* for each worker */
} spread;

typedef struct stretch_item {
    kw_product_item product;
    char *partials;
} stretch_item;

static char *partial_tile(const stretch_item *self, kw_range rows, kw_range columns) {
    const kw_gemm_job *job = self->product.plan->job;
    const kw_tile *tile = self->product.plan->nest.tile;
    const int64_t column = self->product.item * kw_round_up(job->n, tile->columns) + columns.first;
    return self->partials + (column * job->m + rows.first * tile->columns) * tile->cell_bytes;
}

static void keep_partial(void *operation, kw_range rows, kw_range columns, const char *sums) {
    const stretch_item *self = operation;
    const kw_tile *tile = self->product.plan->nest.tile;
    memcpy(partial_tile(self, rows, columns), sums,
           (size_t)(rows.count * tile->columns * tile->cell_bytes));
}

static void finish_partials(const spread *self) {
    const kw_product_plan *plan = self->plan;
    const kw_gemm_job *job = plan->job;
    const kw_cells total = {self->partials, 0, self->partial_cells, 0};
    const kw_operand stretches = {.data = self->partials,
                                  .row_stride = self->partial_cells,
                                  .column_stride = 1,
                                  .type = job->sums};
    const kw_operand later = kw_operand_from(stretches, 0, 1, 0);
    plan->kernels->pack(&total, &later, self->stretches - 1, self->partial_cells, 1);
    const int64_t width = plan->nest.tile->columns;
    for (stretch_item at = {{plan, 0}, self->partials}; at.product.item < job->items;
         at.product.item++) {
        for (int64_t j = 0; j * width < job->n; j++) {
            for (int64_t i = 0; i * KW_TILE_ROWS < job->m; i++) {
                const kw_range rows = kw_range_piece((kw_range){0, job->m}, i, KW_TILE_ROWS);
                const kw_range columns = kw_range_piece((kw_range){0, job->n}, j, width);
                plan->nest.finish(&at.product, rows, columns, partial_tile(&at, rows, columns));
            }
        }
    }
}

static void cut_sums(spread *self) {
    const kw_gemm_job *job = self->plan->job;
    const kw_tile *tile = self->nest.tile;
    int64_t stretches = 1;
    if (self->nest.cells >= 2 * STRETCH_CELLS && job->items * job->m * job->n <= SMALL_RESULT) {
        self->partial_cells = job->items * job->m * kw_round_up(job->n, tile->columns);
        while (stretches < MOST_STRETCHES && 2 * stretches * STRETCH_CELLS <= self->nest.cells &&
               2 * stretches * self->partial_cells * tile->cell_bytes <= PARTIAL_BYTES)
            stretches *= 2;
    }
    self->stretch_cells = kw_round_up(kw_ceil_div(self->nest.cells, stretches), KW_CELL_PADDING);
    self->stretches = kw_ceil_div(self->nest.cells, self->stretch_cells);
    if (self->stretches > 1) self->nest.finish = keep_partial;
}

/* Blocks as large as the caches and the scratch allow, then halved until each thread has as many
 * as the others, or so many that a remainder hardly matters. */
static void cut_result(spread *self, int64_t threads) {
    const kw_product_plan *plan = self->plan;
    const kw_gemm_job *job = plan->job;
    const kw_tile *tile = self->nest.tile;
    const int64_t share = SCRATCH_BYTES / 2 / threads / tile->cell_bytes; /* for panels or sums */
    const int64_t panel_cells = kw_min(plan->kernels->cache_bytes / tile->cell_bytes, share);
    const int64_t most_columns = kw_max(panel_cells / plan->slab_cells, tile->columns);
    int64_t columns = kw_even_step(job->n, most_columns, tile->columns);
    const int64_t most_rows = kw_clamp(share / columns, plan->strip_rows, BLOCK_ROWS);
    int64_t unit = plan->strip_rows;
    while (unit % plan->joined_rows && unit < job->m)
        unit += plan->strip_rows;
    int64_t rows = kw_even_step(job->m, most_rows, unit);
    for (;;) {
        self->row_blocks = kw_ceil_div(job->m, rows);
        self->column_blocks = kw_ceil_div(job->n, columns);
        const int64_t pieces =
            job->items * self->stretches * self->row_blocks * self->column_blocks;
        if (pieces % threads == 0 || pieces >= 8 * threads) break;
        /* A row of the panels costs about twice as much to fetch as a strip's. */
        if (rows > unit && (rows >= 2 * columns || columns == tile->columns))
            rows = kw_round_up(kw_ceil_div(rows, 2), unit);
        else if (columns > tile->columns)
            columns = kw_round_up(kw_ceil_div(columns, 2), tile->columns);
        else
            break;
    }
    self->piece_rows = rows;
    self->blocking.block_rows = kw_min(rows, kw_round_up(most_rows, plan->strip_rows));
    self->blocking.block_columns = self->blocking.group_columns = columns;
    const int64_t work = kw_size_product(job->m * job->n, self->nest.cells);
    self->items_at_once = kw_clamp(THREAD_WORK / work, 1, job->items);
}

static void run_piece(void *argument, int64_t piece, int32_t worker) {
    const spread *self = argument;
    const kw_gemm_job *job = self->plan->job;
    const kw_blocking *blocking = &self->blocking;
    const kw_range columns =
        kw_range_piece((kw_range){0, job->n}, piece % self->column_blocks, blocking->block_columns);
    piece /= self->column_blocks;
    const kw_range rows =
        kw_range_piece((kw_range){0, job->m}, piece % self->row_blocks, self->piece_rows);
    piece /= self->row_blocks;
    const int64_t stretch = piece % self->stretches;
    const kw_range cells =
        kw_range_piece((kw_range){0, self->nest.cells}, stretch, self->stretch_cells);
    const kw_range items =
        kw_range_piece((kw_range){0, job->items}, piece / self->stretches, self->items_at_once);
    stretch_item at = {{self->plan, items.first},
                       self->partials +
                           stretch * self->partial_cells * self->nest.tile->cell_bytes};
    for (; at.product.item < kw_range_end(items); at.product.item++)
        kw_blocked_run(&self->nest, blocking, &at, rows, columns, cells,
                       self->scratch + worker * self->scratch_bytes);
    const int64_t results = items.count * (rows.count / self->plan->joined_rows) * columns.count;
    if (job->counts && !kw_progress_cancelled(blocking->progress))
        kw_progress_advance(blocking->progress, results / self->stretches);
}

static kw_blocking uncut(const kw_product_plan *plan, kw_progress *progress) {
    const int64_t columns = kw_round_up(plan->job->n, plan->nest.tile->columns);
    return (kw_blocking){.slab_cells = plan->slab_cells,
                         .block_rows = kw_round_up(plan->job->m, plan->strip_rows),
                         .strip_rows = plan->strip_rows,
                         .block_columns = columns,
                         .group_columns = columns,
                         .foresee_rows = plan->foresee_rows,
                         .progress = progress};
}

/* For a product so small that to plan its cuts would show. */
static kw_status run_whole(kw_cpu *cpu, const kw_product_plan *plan, kw_error *error) {
    const kw_gemm_job *job = plan->job;
    const kw_blocking blocking = uncut(plan, NULL);
    char *scratch = kw_cpu_borrow(cpu, kw_blocked_scratch(&plan->nest, &blocking), error);
    if (!scratch) return KW_NO_MEMORY;
    for (kw_product_item at = {plan, 0}; at.item < job->items; at.item++)
        kw_blocked_run(&plan->nest, &blocking, &at, (kw_range){0, job->m}, (kw_range){0, job->n},
                       (kw_range){0, plan->nest.cells}, scratch);
    kw_cpu_return(cpu);
    return KW_OK;
}

kw_status kw_product_spread(kw_cpu *cpu, const kw_product_plan *plan, kw_error *error) {
    const kw_host *host = &cpu->device.host;
    const kw_gemm_job *job = plan->job;
    /* Few rows or columns cost as much as a tile's, and storing a result as a few products. */
    const int64_t work = kw_size_product(
        kw_size_product(job->items * (job->m + KW_TILE_ROWS), job->n + KW_CELL_PADDING),
        plan->nest.cells + KW_CELL_PADDING);
    if (work < THREAD_WORK && plan->nest.cells < STRETCH_CELLS) return run_whole(cpu, plan, error);

    spread self = {.plan = plan, .nest = plan->nest, .blocking = uncut(plan, host->progress)};
    const int64_t threads = kw_clamp(work / THREAD_WORK, 1, kw_pool_size(host->pool));
    cut_sums(&self);
    cut_result(&self, threads);
    const int64_t pieces = kw_ceil_div(job->items, self.items_at_once) * self.stretches *
                           self.row_blocks * self.column_blocks;
    self.scratch_bytes = kw_blocked_scratch(&self.nest, &self.blocking);
    const int64_t workers =
        kw_clamp(SCRATCH_BYTES / self.scratch_bytes, 1, kw_min(threads, pieces));
    const int64_t partial_bytes =
        self.stretches > 1 ? self.stretches * self.partial_cells * self.nest.tile->cell_bytes : 0;
    self.scratch = kw_cpu_borrow(cpu, workers * self.scratch_bytes + partial_bytes, error);
    if (!self.scratch) return KW_NO_MEMORY;
    self.partials = self.scratch + workers * self.scratch_bytes;
    kw_pool_run_on(host->pool, workers, pieces, run_piece, &self);
    const kw_status status = kw_progress_check(host->progress, error);
    if (!status && self.stretches > 1) finish_partials(&self);
    kw_cpu_return(cpu);
    return status;
}
