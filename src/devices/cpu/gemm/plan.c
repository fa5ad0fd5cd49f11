#include "devices/cpu/gemm/plan.h"

#include <string.h>

#include "devices/cpu/prefetch.h"

enum {
    SLAB_CELLS = 256, /* starting and ending a tile then cost about 1% */
    /* Where a's rows must be transposed: whole tiles, and whole squares of any vector's lanes. */
    TRANSPOSED_STRIP_ROWS = 48,
    SUMMED_ROWS = 16 /* of a sum of blocks at a time, so that each block finds the cells in L1 */
};

kw_cells kw_strip_cells(const kw_product_plan *plan, char *buffer) {
    return (kw_cells){buffer, plan->slab_cells * plan->nest.tile->cell_bytes, plan->slab_cells, 0};
}

kw_cells kw_panel_cells(const kw_product_plan *plan, kw_range cells, char *buffer) {
    const kw_tile *tile = plan->nest.tile;
    const int64_t pitch = tile->columns * tile->cell_bytes;
    return (kw_cells){buffer, pitch, tile->columns, cells.count * pitch};
}

static bool covers(const kw_block *block, kw_range rows, kw_range columns) {
    return kw_range_end(rows) <= block->rows && kw_range_end(columns) <= block->columns;
}

static int64_t part_within(kw_range range, int64_t extent) {
    return kw_min(range.count, extent - range.first);
}

/* Packs the signed sum of an operand's blocks. */
static void pack_blocks(const kw_product_item *self, const kw_operand *x, const kw_blocks *blocks,
                        kw_range rows, kw_range columns, kw_cells to, int64_t bytes) {
    const bool first_fills = blocks->at[0].sign > 0 && covers(&blocks->at[0], rows, columns);
    if (!first_fills) memset(to.data, 0, (size_t)bytes);
    const int64_t step = blocks->count > 1 && x->column_stride == 1 ? SUMMED_ROWS : rows.count;
    for (int64_t i = 0; i * step < rows.count; i++, to.data += step * to.pitch) {
        const kw_range some = kw_range_piece(rows, i, step);
        for (const kw_block *block = blocks->at; block < blocks->at + blocks->count; block++) {
            const int64_t height = part_within(some, block->rows);
            const int64_t width = part_within(columns, block->columns);
            if (height <= 0 || width <= 0) continue;
            const kw_operand from = kw_operand_from(*x, self->item, block->row + some.first,
                                                    block->column + columns.first);
            self->plan->kernels->pack(&to, &from, height, width,
                                      first_fills && block == blocks->at ? 0 : block->sign);
        }
    }
}

static kw_rows pack_a(void *operation, kw_range rows, kw_range cells, char *buffer) {
    const kw_product_item *self = operation;
    const kw_gemm_job *job = self->plan->job;
    const kw_block *block = job->a_blocks.at;
    if (job->a_blocks.count == 1 && block->sign > 0 && covers(block, rows, cells) &&
        job->a.type == job->sums && job->a.column_stride == 1)
        return (kw_rows){kw_operand_at(&job->a, self->item, block->row + rows.first,
                                       block->column + cells.first),
                         job->a.row_stride * kw_type_size(job->sums)};
    const kw_cells to = kw_strip_cells(self->plan, buffer);
    pack_blocks(self, &job->a, &job->a_blocks, rows, cells, to, rows.count * to.pitch);
    return (kw_rows){buffer, to.pitch};
}

static const char *pack_b(void *operation, kw_range columns, kw_range cells, char *buffer) {
    const kw_product_item *self = operation;
    const kw_gemm_job *job = self->plan->job;
    const kw_cells to = kw_panel_cells(self->plan, cells, buffer);
    const int64_t bytes = kw_ceil_div(columns.count, to.width) * to.panel_bytes;
    /* Stale bytes past the last column could be subnormal, and so slow. */
    if (columns.count % to.width)
        memset(buffer + bytes - to.panel_bytes, 0, (size_t)to.panel_bytes);
    pack_blocks(self, &job->b, &job->b_blocks, cells, columns, to, bytes);
    return buffer;
}

static void foresee_a(void *operation, kw_range rows, kw_range cells) {
    const kw_product_item *self = operation;
    const kw_operand *a = &self->plan->job->a;
    const kw_blocks *blocks = &self->plan->job->a_blocks;
    const bool by_rows = a->column_stride == 1;
    const int64_t size = kw_type_size(a->type);
    const int64_t pitch = (by_rows ? a->row_stride : a->column_stride) * size;
    for (const kw_block *block = blocks->at; block < blocks->at + blocks->count; block++) {
        if (!covers(block, rows, cells)) continue;
        const char *first =
            kw_operand_at(a, self->item, block->row + rows.first, block->column + cells.first);
        for (int64_t line = 0; line < (by_rows ? rows : cells).count; line++)
            kw_prefetch(first + line * pitch, (by_rows ? cells : rows).count * size);
    }
}

static void finish_c(void *operation, kw_range rows, kw_range columns, const char *sums) {
    const kw_product_item *self = operation;
    const kw_gemm_job *job = self->plan->job;
    const kw_tile *tile = self->plan->nest.tile;
    const kw_blocks *blocks = &job->c_blocks;
    for (const kw_block *block = blocks->at; block < blocks->at + blocks->count; block++) {
        const int64_t height = part_within(rows, block->rows);
        const int64_t width = part_within(columns, block->columns);
        if (height <= 0 || width <= 0) continue;
        const int64_t row = block->row + rows.first;
        const int64_t column = block->column + columns.first;
        kw_finish how = {.alpha = job->finish.alpha * block->sign,
                         .beta = block->opens ? job->finish.beta : 1,
                         .relu = block->closes && job->finish.relu};
        if (block->opens) how.bias = kw_operand_from(job->finish.bias, self->item, row, column);
        kw_targets to = {.stride = job->c.column_stride, .type = job->c.type};
        to.rows[0] = kw_operand_at(&job->c, self->item, row, column);
        for (int64_t i = 1; i < height; i++)
            to.rows[i] = to.rows[i - 1] + job->c.row_stride * kw_type_size(to.type);
        self->plan->kernels->finish(&to, &how, (kw_rows){sums, tile->columns * tile->cell_bytes},
                                    height, width);
    }
}

/* The width that wastes least. A narrow tile loads more for each product. */
static const kw_tile *tile_for(const kw_tile tiles[KW_PRODUCT_WIDTHS], int64_t columns) {
    static const double costs[KW_PRODUCT_WIDTHS] = {1, 1.1, 1.5};
    int best = 0;
    for (int i = 1; i < KW_PRODUCT_WIDTHS; i++)
        if (costs[i] * kw_round_up(columns, tiles[i].columns) <
            costs[best] * kw_round_up(columns, tiles[best].columns))
            best = i;
    return &tiles[best];
}

kw_product_plan kw_product_plan_of(const kw_isa *isa, const kw_gemm_job *job) {
    const int64_t cells = kw_max(job->k, 1); /* an empty sum is one product of zeros */
    const bool transposed = job->a.column_stride != 1 && job->a.row_stride == 1;
    return (kw_product_plan){.job = job,
                             .kernels = &isa->floats[job->sums],
                             .nest = {tile_for(isa->tiles->products[job->sums], job->n), cells,
                                      pack_a, pack_b, finish_c},
                             .slab_cells = kw_even_step(cells, SLAB_CELLS, KW_CELL_PADDING),
                             .strip_rows = transposed ? TRANSPOSED_STRIP_ROWS : KW_TILE_ROWS,
                             .foresee_rows =
                                 transposed || job->a.column_stride == 1 ? foresee_a : NULL,
                             .joined_rows = 1};
}
