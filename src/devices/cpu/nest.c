#include "devices/cpu/nest.h"

#include "base/memory.h"

enum {
    PANEL_BYTES = 32768,            /* a panel stays in L1 while the block's rows stream past it */
    SLAB_BYTES = 1024,              /* of one row, so that the block's rows stay in L2 */
    BLOCK_ROWS = 40 * KW_TILE_ROWS, /* enough to make packing a panel a few percent of its use */
    BLOCK_COLUMN_BYTES = 2048       /* of one row of sums, kept from slab to slab */
};

/* How a run is cut up, and where its scratch lies. */
typedef struct plan {
    int64_t slabs, slab_cells, block_rows, block_columns;
    int64_t row_bytes; /* of one tile's row of sums */
    char *rows, *panel, *sums;
} plan;

static plan make_plan(const kw_nest *nest, int64_t rows, kw_arena *arena) {
    const kw_tile *tile = nest->tile;
    plan cut = {.row_bytes = tile->columns * tile->cell_bytes};
    const int64_t most_cells = kw_min(PANEL_BYTES / cut.row_bytes, SLAB_BYTES / tile->cell_bytes);
    /* Even slabs of whole vectors. */
    cut.slab_cells = kw_round_up(kw_ceil_div(nest->cells, kw_ceil_div(nest->cells, most_cells)), 8);
    cut.slabs = kw_ceil_div(nest->cells, cut.slab_cells);
    cut.block_rows = kw_min(BLOCK_ROWS, kw_round_up(rows, KW_TILE_ROWS));
    cut.block_columns = BLOCK_COLUMN_BYTES / tile->cell_bytes;
    cut.rows = kw_arena_take(arena, cut.block_rows * cut.slab_cells, tile->cell_bytes);
    cut.panel = kw_arena_take(arena, cut.slab_cells, cut.row_bytes);
    cut.sums = cut.slabs > 1 ? kw_arena_take(arena, cut.block_rows, BLOCK_COLUMN_BYTES)
                             : kw_arena_take(arena, KW_TILE_ROWS, cut.row_bytes);
    return cut;
}

int64_t kw_nest_scratch(const kw_nest *nest, int64_t rows) {
    kw_arena arena = {0};
    make_plan(nest, rows, &arena);
    return arena.bytes;
}

static void run_slab(const kw_nest *nest, void *operation, const plan *cut, kw_range rows,
                     kw_range columns, int64_t slab) {
    const kw_range cells = kw_range_piece((kw_range){0, nest->cells}, slab, cut->slab_cells);
    const kw_rows packed = nest->pack_rows(operation, rows, cells, cut->rows);
    const int64_t width = nest->tile->columns;
    char *sums = cut->sums;
    for (int64_t j = 0; j * width < columns.count; j++) {
        const kw_range tile_columns = kw_range_piece(columns, j, width);
        const char *panel = nest->pack_panel(operation, tile_columns, cells, cut->panel);
        for (int64_t i = 0; i * KW_TILE_ROWS < rows.count; i++) {
            const kw_range tile_rows = kw_range_piece(rows, i, KW_TILE_ROWS);
            const kw_rows a = {packed.data + i * KW_TILE_ROWS * packed.pitch, packed.pitch};
            nest->tile->run(tile_rows.count, cells.count, a, panel, sums, slab > 0);
            if (slab == cut->slabs - 1) nest->finish(operation, tile_rows, tile_columns, sums);
            if (cut->slabs > 1) sums += tile_rows.count * cut->row_bytes;
        }
    }
}

void kw_nest_run(const kw_nest *nest, void *operation, kw_range rows, kw_range columns,
                 char *scratch) {
    if (rows.count == 0 || columns.count == 0) return;
    const plan cut = make_plan(nest, rows.count, &(kw_arena){scratch, 0});
    /* With one slab no sums are kept, so the rows are packed once for all columns. */
    const int64_t block_columns = cut.slabs > 1 ? cut.block_columns : columns.count;
    for (int64_t i = 0; i * cut.block_rows < rows.count; i++)
        for (int64_t j = 0; j * block_columns < columns.count; j++)
            for (int64_t slab = 0; slab < cut.slabs; slab++)
                run_slab(nest, operation, &cut, kw_range_piece(rows, i, cut.block_rows),
                         kw_range_piece(columns, j, block_columns), slab);
}
