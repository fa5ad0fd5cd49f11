#include "devices/cpu/nest.h"

#include "base/memory.h"

enum {
    PANEL_BYTES = 32768,            /* a panel stays in L1 while the block's rows stream past it */
    SLAB_BYTES = 1024,              /* of one row, so that the block's rows stay in L2 */
    BLOCK_ROWS = 40 * KW_TILE_ROWS, /* enough to make packing a panel a few percent of its use */
    BLOCK_COLUMN_BYTES = 2048,      /* of one row of sums, kept from slab to slab */
    FORESEEN_CELLS = 32             /* at each tile: about as many lines as a core can await */
};

/* A run in progress. */
typedef struct walk {
    const kw_nest *nest;
    const kw_blocking *blocking;
    void *operation;
    char *rows, *panels, *sums; /* scratch */
    bool keeps_sums;            /* from slab to slab; else one tile's are reused */
    kw_range cells;             /* of the slab in turn */
    bool resumes, finishes;
} walk;

static int64_t height_of(const kw_tile *tile) {
    return tile->height ? tile->height : KW_TILE_ROWS;
}

static void lay_out(walk *self, kw_arena *arena) {
    const kw_tile *tile = self->nest->tile;
    const kw_blocking *cut = self->blocking;
    self->keeps_sums = self->nest->cells > cut->slab_cells;
    const int64_t sums =
        self->keeps_sums ? cut->block_rows * cut->block_columns : height_of(tile) * tile->columns;
    self->rows =
        kw_arena_take(arena, cut->strip_rows * cut->slab_cells + KW_SPILL_CELLS, tile->cell_bytes);
    self->panels = kw_arena_take(arena, cut->slab_cells * cut->group_columns + KW_SPILL_CELLS,
                                 tile->cell_bytes);
    self->sums = kw_arena_take(arena, sums, tile->cell_bytes);
}

/* Runs a strip against a group, and returns where the next sums lie. */
static char *run_tiles(const walk *self, kw_range strip, kw_rows packed, kw_range group,
                       const char *panel, char *sums, kw_range next_strip) {
    const kw_tile *tile = self->nest->tile;
    const int64_t row_bytes = tile->columns * tile->cell_bytes;
    const int64_t height = height_of(tile);
    int64_t foreseen = 0;
    for (int64_t j = 0; j * tile->columns < group.count; j++) {
        const kw_range columns = kw_range_piece(group, j, tile->columns);
        for (int64_t i = 0; i * height < strip.count; i++) {
            if (next_strip.count > 0 && foreseen * FORESEEN_CELLS < self->cells.count)
                self->blocking->foresee_rows(
                    self->operation, next_strip,
                    kw_range_piece(self->cells, foreseen++, FORESEEN_CELLS));
            const kw_range rows = kw_range_piece(strip, i, height);
            const kw_rows a = {packed.data + i * height * packed.pitch, packed.pitch};
            if (tile->run)
                tile->run(rows.count, self->cells.count, a, panel, sums, self->resumes);
            else
                tile->run_for(self->operation, rows.count, self->cells.count, a, panel, sums,
                              self->resumes);
            for (int64_t part = 0; self->finishes && part * KW_TILE_ROWS < rows.count; part++)
                self->nest->finish(self->operation, kw_range_piece(rows, part, KW_TILE_ROWS),
                                   columns, sums + part * KW_TILE_ROWS * row_bytes);
            if (self->keeps_sums) sums += rows.count * row_bytes;
        }
        panel += self->cells.count * row_bytes;
    }
    return sums;
}

static void run_slab(const walk *self, kw_range rows, kw_range columns) {
    const kw_nest *nest = self->nest;
    const kw_blocking *cut = self->blocking;
    char *sums = self->sums;
    kw_rows packed = {0};
    for (int64_t j = 0; j * cut->group_columns < columns.count; j++) {
        const kw_range group = kw_range_piece(columns, j, cut->group_columns);
        const char *panels = nest->pack_panel(self->operation, group, self->cells, self->panels);
        for (int64_t i = 0; i * cut->strip_rows < rows.count; i++) {
            const kw_range strip = kw_range_piece(rows, i, cut->strip_rows);
            if (j == 0 || rows.count > cut->strip_rows)
                packed = nest->pack_rows(self->operation, strip, self->cells, self->rows);
            const kw_range next =
                cut->foresee_rows ? kw_range_piece(rows, i + 1, cut->strip_rows) : (kw_range){0};
            sums = run_tiles(self, strip, packed, group, panels, sums, next);
        }
    }
}

int64_t kw_blocked_scratch(const kw_nest *nest, const kw_blocking *blocking) {
    kw_arena arena = {0};
    lay_out(&(walk){.nest = nest, .blocking = blocking}, &arena);
    return arena.bytes;
}

void kw_blocked_run(const kw_nest *nest, const kw_blocking *blocking, void *operation,
                    kw_range rows, kw_range columns, kw_range cells, char *scratch) {
    walk self = {.nest = nest, .blocking = blocking, .operation = operation};
    lay_out(&self, &(kw_arena){scratch, 0});
    /* With one slab no sums are kept, so a block can take all the columns. */
    const int64_t block_columns = self.keeps_sums ? blocking->block_columns : columns.count;
    for (int64_t i = 0; i * blocking->block_rows < rows.count; i++) {
        for (int64_t j = 0; j * block_columns < columns.count; j++) {
            for (int64_t slab = 0; slab * blocking->slab_cells < cells.count; slab++) {
                if (blocking->progress && kw_progress_cancelled(blocking->progress)) return;
                self.cells = kw_range_piece(cells, slab, blocking->slab_cells);
                self.resumes = slab > 0;
                self.finishes = kw_range_end(self.cells) == kw_range_end(cells);
                run_slab(&self, kw_range_piece(rows, i, blocking->block_rows),
                         kw_range_piece(columns, j, block_columns));
            }
        }
    }
}

static kw_blocking panel_by_panel(const kw_nest *nest, int64_t rows) {
    const kw_tile *tile = nest->tile;
    const int64_t most_cells = kw_min(PANEL_BYTES / tile->columns, SLAB_BYTES) / tile->cell_bytes;
    const int64_t block_rows = kw_min(BLOCK_ROWS, kw_round_up(rows, KW_TILE_ROWS));
    return (kw_blocking){.slab_cells = kw_even_step(nest->cells, most_cells, 8),
                         .block_rows = block_rows,
                         .strip_rows = block_rows,
                         .block_columns = BLOCK_COLUMN_BYTES / tile->cell_bytes,
                         .group_columns = tile->columns};
}

int64_t kw_nest_scratch(const kw_nest *nest, int64_t rows) {
    const kw_blocking blocking = panel_by_panel(nest, rows);
    return kw_blocked_scratch(nest, &blocking);
}

void kw_nest_run(const kw_nest *nest, void *operation, kw_range rows, kw_range columns,
                 char *scratch) {
    const kw_blocking blocking = panel_by_panel(nest, rows.count);
    kw_blocked_run(nest, &blocking, operation, rows, columns, (kw_range){0, nest->cells}, scratch);
}
