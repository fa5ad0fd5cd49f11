#include "devices/cpu/kernels/amx.h"

#include <immintrin.h>

#include "devices/cpu/kernels/tiles.h"

enum {
    HEIGHT = 96, /* its sums are half of L1 */
    SIDE = 16,   /* of a register, in cells */
    COLUMNS = 4 * SIDE,
    CELL_BYTES = 4,
    SIDE_BYTES = SIDE * CELL_BYTES,
    ROW_BYTES = COLUMNS * CELL_BYTES,
    FEWEST_CELLS = 8 /* fewer do not repay setting the registers up */
};

/* Registers 0 to 3 hold two by two squares of sums, 4 and 5 their rows, and 6 and 7 their columns.
 * Each product takes `depth` cells. */
static void configure(int64_t depth) {
    _Alignas(64) struct {
        uint8_t palette, reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {.palette = 1};
    KW_UNROLL for (int i = 0; i < 8; i++) {
        shapes.row_bytes[i] = (uint16_t)(i == 4 || i == 5 ? depth * CELL_BYTES : SIDE_BYTES);
        shapes.rows[i] = (uint8_t)(i >= 6 ? depth : SIDE);
    }
    __asm__ volatile("" : : "r"(&shapes) : "memory"); /* GCC 12 believes that 8 bytes are read */
    _tile_loadconfig(&shapes);
}

/* Two squares side by side, and if `tall`, the two below them. */
KW_INLINE void fold_squares(bool tall, int64_t cells, int64_t depth, kw_rows a, const char *panel,
                            char *sums, bool resume) {
    const int64_t below = (int64_t)SIDE * ROW_BYTES;
    if (resume) {
        _tile_loadd(0, sums, ROW_BYTES);
        _tile_loadd(1, sums + SIDE_BYTES, ROW_BYTES);
        if (tall) _tile_loadd(2, sums + below, ROW_BYTES);
        if (tall) _tile_loadd(3, sums + below + SIDE_BYTES, ROW_BYTES);
    } else {
        _tile_zero(0);
        _tile_zero(1);
        _tile_zero(2);
        _tile_zero(3);
    }
    for (int64_t c = 0; c < cells; c += depth) {
        _tile_loadd(4, a.data + c * CELL_BYTES, a.pitch);
        _tile_loadd(6, panel + c * ROW_BYTES, ROW_BYTES);
        _tile_dpbusd(0, 4, 6);
        _tile_loadd(7, panel + c * ROW_BYTES + SIDE_BYTES, ROW_BYTES);
        _tile_dpbusd(1, 4, 7);
        if (!tall) continue;
        _tile_loadd(5, a.data + SIDE * a.pitch + c * CELL_BYTES, a.pitch);
        _tile_dpbusd(2, 5, 6);
        _tile_dpbusd(3, 5, 7);
    }
    _tile_stored(0, sums, ROW_BYTES);
    _tile_stored(1, sums + SIDE_BYTES, ROW_BYTES);
    if (tall) _tile_stored(2, sums + below, ROW_BYTES);
    if (tall) _tile_stored(3, sums + below + SIDE_BYTES, ROW_BYTES);
}

static void fold_edge(kw_range rows, kw_range cells, kw_rows a, const char *panel, char *sums,
                      bool resume) {
    for (int64_t i = 0; i * KW_TILE_ROWS < rows.count && cells.count > 0; i++) {
        const kw_range some = kw_range_piece(rows, i, KW_TILE_ROWS);
        const kw_rows from = {a.data + some.first * a.pitch + cells.first * CELL_BYTES, a.pitch};
        kw_tiles_avx512.bytes[KW_FOLD_PRODUCT].run(some.count, cells.count, from,
                                                   panel + cells.first * ROW_BYTES,
                                                   sums + some.first * ROW_BYTES, resume);
    }
}

/* The registers are released each time, so the caller's thread is left as it was. The rows and
 * cells that do not fill one go to AVX-512. */
static void fold_tile(int64_t rows, int64_t cells, kw_rows a, const char *panel, char *sums,
                      bool resume) {
    const int64_t whole_rows = cells < FEWEST_CELLS ? 0 : rows / SIDE * SIDE;
    const int64_t depth = cells / kw_ceil_div(cells, SIDE), whole_cells = cells / depth * depth;
    if (whole_rows > 0) configure(depth);
    for (int64_t i = 0; i < whole_rows; i += (int64_t)2 * SIDE)
        for (int64_t at = 0; at < ROW_BYTES; at += (int64_t)2 * SIDE_BYTES)
            fold_squares(whole_rows - i > SIDE, whole_cells, depth,
                         (kw_rows){a.data + i * a.pitch, a.pitch}, panel + at,
                         sums + i * ROW_BYTES + at, resume);
    if (whole_rows > 0) _tile_release();
    fold_edge((kw_range){0, whole_rows}, (kw_range){whole_cells, cells - whole_cells}, a, panel,
              sums, true);
    fold_edge((kw_range){whole_rows, rows - whole_rows}, (kw_range){0, cells}, a, panel, sums,
              resume);
}

const kw_tile kw_amx_tile = {
    .run = fold_tile, .columns = COLUMNS, .cell_bytes = CELL_BYTES, .height = HEIGHT};
