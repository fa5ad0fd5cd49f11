/* The CPU's one loop nest: pack, tile, finish.
 *
 *     sum[i][j] = fold over cells c of step(a[i][c], b[j][c])
 *
 * A cell is 4 or 8 bytes: a number, or a few byte codes. An operation brings two packs and a
 * finish, and picks a tile; the sums are never stored beyond one block. */
#ifndef KW_DEVICES_CPU_NEST_H
#define KW_DEVICES_CPU_NEST_H

#include <stdbool.h>

#include "base/sizes.h"
#include "runtime/progress.h"

typedef struct kw_range {
    int64_t first, count;
} kw_range;

/* Piece `piece` of `whole`, cut every `step`. */
static inline kw_range kw_range_piece(kw_range whole, int64_t piece, int64_t step) {
    return (kw_range){whole.first + piece * step, kw_min(step, whole.count - piece * step)};
}

static inline int64_t kw_range_end(kw_range range) {
    return range.first + range.count;
}

/* The multiple of `unit` that cuts `count` into the fewest even pieces of about `most` or less. */
static inline int64_t kw_even_step(int64_t count, int64_t most, int64_t unit) {
    return kw_round_up(kw_ceil_div(count, kw_ceil_div(count, most)), unit);
}

/* Rows of adjacent cells, `pitch` bytes apart. */
typedef struct kw_rows {
    const char *data;
    int64_t pitch;
} kw_rows;

enum {
    KW_TILE_ROWS = 6,
    KW_MOST_TILE_COLUMNS = 64,
    KW_SPILL_CELLS = 16 /* that a pack may write past the end of its buffer: a vector */
};

/* Folds `cells` cells of 1 to KW_TILE_ROWS rows of `a` with a panel, which is [cells][columns].
 * `sums` is [rows][columns], each the size of a cell; the fold starts from them if `resume`, else
 * from zero. Each sum takes its cells in order. */
typedef void kw_tile_kernel(int64_t rows, int64_t cells, kw_rows a, const char *panel, char *sums,
                            bool resume);

typedef struct kw_tile {
    kw_tile_kernel *run;
    int64_t columns, cell_bytes;
    /* Where `run` is NULL: a tile that needs its operation's state, as a formula's does. */
    void (*run_for)(void *operation, int64_t rows, int64_t cells, kw_rows a, const char *panel,
                    char *sums, bool resume);
    /* If not 0, it takes up to this multiple of KW_TILE_ROWS rows. A finish still gets no more. */
    int64_t height;
} kw_tile;

typedef struct kw_nest {
    const kw_tile *tile;
    int64_t cells; /* at least 1 */
    /* Each pack fills `buffer`, or points at data that is packed already. Rows in the buffer are
     * dense. A panel has the tile's full width: columns past the range may hold anything finite. */
    kw_rows (*pack_rows)(void *operation, kw_range rows, kw_range cells, char *buffer);
    const char *(*pack_panel)(void *operation, kw_range columns, kw_range cells, char *buffer);
    /* Takes one tile's finished sums. */
    void (*finish)(void *operation, kw_range rows, kw_range columns, const char *sums);
} kw_nest;

/* Bytes of scratch for runs of up to `rows` rows. */
int64_t kw_nest_scratch(const kw_nest *nest, int64_t rows);

/* Runs on the calling thread. Panels start at `columns.first` and every tile's width after it. */
void kw_nest_run(const kw_nest *nest, void *operation, kw_range rows, kw_range columns,
                 char *scratch);

/* How a run is cut up, for an operation that chooses. Each block of sums takes its cells a slab at
 * a time. Within a slab, a group of panels and a strip of rows are packed at once, and each panel
 * of the group meets each tile of the strip. Two orders are useful:
 *
 *   - one panel, in L1, against all the block's rows. kw_nest_run does this;
 *   - all the block's panels, in L2, against a few rows. Blocks can then be far taller. */
typedef struct kw_blocking {
    int64_t slab_cells;
    int64_t block_rows, strip_rows;       /* multiples of KW_TILE_ROWS */
    int64_t block_columns, group_columns; /* multiples of the tile's width */
    /* Told, a few cells at a time, of the strip that is packed next. May be NULL. */
    void (*foresee_rows)(void *operation, kw_range rows, kw_range cells);
    kw_progress *progress; /* if not NULL, a cancelled run ends early */
} kw_blocking;

/* As above, for a range of the cells. pack_panel fills a group's panels one after another, and
 * pack_rows may space its rows up to `slab_cells` apart. */
int64_t kw_blocked_scratch(const kw_nest *nest, const kw_blocking *blocking);
void kw_blocked_run(const kw_nest *nest, const kw_blocking *blocking, void *operation,
                    kw_range rows, kw_range columns, kw_range cells, char *scratch);

#endif
