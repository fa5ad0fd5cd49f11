#include "devices/cpu/gemm/plan.h"

#include <string.h>

#include "devices/cpu/prefetch.h"

enum {
    SLAB_CELLS = 256,       /* starting and ending a tile then cost about 1% */
    CACHED_CELLS = 1 << 14, /* an a this small gains nothing from being fetched early */
    /* Where a's rows must be transposed: whole tiles, and whole squares of any vector's lanes. */
    TRANSPOSED_STRIP_ROWS = 48,
    SUMMED_ROWS = 8 /* of a sum of blocks at a time, so that each block finds the cells in L1 */
};

kw_cells kw_strip_cells(const kw_product_plan *plan, char *buffer) {
    return (kw_cells){buffer, plan->slab_cells * plan->nest.tile->cell_bytes, plan->slab_cells, 0};
}

kw_cells kw_cleared_panels(const kw_product_plan *plan, kw_range columns, kw_range cells,
                           char *buffer) {
    const kw_tile *tile = plan->nest.tile;
    const int64_t pitch = tile->columns * tile->cell_bytes;
    const kw_cells to = {buffer, pitch, tile->columns, cells.count * pitch};
    if (columns.count % to.width)
        memset(buffer + columns.count / to.width * to.panel_bytes, 0, (size_t)to.panel_bytes);
    return to;
}

static bool covers(const kw_block *block, kw_range rows, kw_range columns) {
    return kw_range_end(rows) <= block->rows && kw_range_end(columns) <= block->columns;
}

static int64_t part_within(kw_range range, int64_t extent) {
    return kw_min(range.count, extent - range.first);
}

static void pack_block(const kw_product_item *self, const kw_operand *x, const kw_block *block,
                       kw_range rows, kw_range columns, const kw_cells *to, int32_t sign) {
    const int64_t height = part_within(rows, block->rows);
    const int64_t width = part_within(columns, block->columns);
    if (height <= 0 || width <= 0) return;
    const kw_operand from =
        kw_operand_from(*x, self->item, block->row + rows.first, block->column + columns.first);
    self->plan->kernels->pack(to, &from, height, width, sign);
}

void kw_pack_blocks(const kw_product_item *self, const kw_operand *x, const kw_blocks *blocks,
                    kw_range rows, kw_range columns, kw_cells to) {
    const bool first_fills = blocks->at[0].sign > 0 && covers(&blocks->at[0], rows, columns);
    if (first_fills && blocks->count == 1) {
        pack_block(self, x, blocks->at, rows, columns, &to, 0);
        return;
    }
    if (!first_fills)
        memset(to.data, 0, (size_t)(kw_ceil_div(columns.count, to.width) * rows.count * to.pitch));
    const int64_t step = x->column_stride == 1 ? SUMMED_ROWS : rows.count;
    for (int64_t i = 0; i * step < rows.count; i++, to.data += step * to.pitch)
        for (int32_t b = 0; b < blocks->count; b++)
            pack_block(self, x, &blocks->at[b], kw_range_piece(rows, i, step), columns, &to,
                       first_fills && b == 0 ? 0 : blocks->at[b].sign);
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
    kw_pack_blocks(self, &job->a, &job->a_blocks, rows, cells, to);
    return (kw_rows){buffer, to.pitch};
}

static const char *pack_b(void *operation, kw_range columns, kw_range cells, char *buffer) {
    const kw_product_item *self = operation;
    const kw_gemm_job *job = self->plan->job;
    const kw_cells to = kw_cleared_panels(self->plan, columns, cells, buffer);
    kw_pack_blocks(self, &job->b, &job->b_blocks, cells, columns, to);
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
    const int64_t pitch = job->c.row_stride * kw_type_size(job->c.type);
    for (int32_t i = 0; i < job->c_blocks.count; i++) {
        const kw_block *block = &job->c_blocks.at[i];
        const int64_t height = part_within(rows, block->rows);
        const int64_t width = part_within(columns, block->columns);
        if (height <= 0 || width <= 0) continue;
        const int64_t row = block->row + rows.first;
        const int64_t column = block->column + columns.first;
        const kw_finish *how = &self->plan->finishes[i];
        const kw_target to = {kw_operand_at(&job->c, self->item, row, column),
                              pitch,
                              job->c.column_stride,
                              job->c.type,
                              KW_TILE_ROWS,
                              how->bias.data ? kw_operand_at(&how->bias, self->item, row, column)
                                             : NULL};
        self->plan->kernels->finish(&to, how, (kw_rows){sums, tile->columns * tile->cell_bytes},
                                    height, width);
    }
}

static kw_finish finish_of(kw_finish whole, const kw_block *block) {
    whole.alpha *= block->sign;
    whole.relu &= block->closes;
    if (block->opens) return whole;
    whole.beta = 1;
    whole.bias.data = NULL;
    return whole;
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

void kw_product_plan_init(kw_product_plan *plan, const kw_isa *isa, const kw_gemm_job *job) {
    const int64_t cells = kw_max(job->k, 1); /* an empty sum is one product of zeros */
    const bool transposed = job->a.column_stride != 1 && job->a.row_stride == 1;
    plan->job = job;
    plan->kernels = &isa->floats[job->sums];
    plan->nest = (kw_nest){tile_for(isa->tiles->products[job->sums], job->n), cells, pack_a, pack_b,
                           finish_c};
    plan->slab_cells = kw_even_step(cells, SLAB_CELLS, KW_CELL_PADDING);
    plan->strip_rows = transposed ? TRANSPOSED_STRIP_ROWS : KW_TILE_ROWS;
    const bool is_far = kw_size_product(job->m, cells) > CACHED_CELLS;
    plan->foresee_rows = is_far && (transposed || job->a.column_stride == 1) ? foresee_a : NULL;
    plan->joined_rows = 1;
    for (int32_t i = 0; i < job->c_blocks.count; i++)
        plan->finishes[i] = finish_of(job->finish, &job->c_blocks.at[i]);
}
