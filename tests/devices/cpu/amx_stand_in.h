/* The tile instructions that kernels/amx.c uses, in plain C. Where the processor would fault, these
 * abort. Include it before that file. */
#ifndef KW_TESTS_DEVICES_CPU_AMX_STAND_IN_H
#define KW_TESTS_DEVICES_CPU_AMX_STAND_IN_H

#include <immintrin.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local struct {
    uint8_t palette, reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
    int32_t cells[8][16][16];
} stand_in;

static void require(bool holds) {
    if (!holds || stand_in.palette != 1) abort();
}

static void configure_unit(const void *shapes) {
    memset(&stand_in, 0, sizeof stand_in);
    memcpy(&stand_in, shapes, 64);
    for (int i = 0; i < 15; i++)
        require(stand_in.reserved[i] == 0);
    for (int i = 0; i < 16; i++)
        require(stand_in.rows[i] <= (i < 8 ? 16 : 0) && stand_in.row_bytes[i] <= (i < 8 ? 64 : 0) &&
                !stand_in.rows[i] == !stand_in.row_bytes[i]);
}

static void zero_tile(int tile) {
    require(stand_in.rows[tile] > 0);
    memset(stand_in.cells[tile], 0, sizeof stand_in.cells[tile]);
}

static void load_tile(int tile, const char *from, int64_t pitch) {
    zero_tile(tile);
    for (int i = 0; i < stand_in.rows[tile]; i++)
        memcpy(stand_in.cells[tile][i], from + i * pitch, stand_in.row_bytes[tile]);
}

static void store_tile(int tile, char *to, int64_t pitch) {
    require(stand_in.rows[tile] > 0);
    for (int i = 0; i < stand_in.rows[tile]; i++)
        memcpy(to + i * pitch, stand_in.cells[tile][i], stand_in.row_bytes[tile]);
}

static void multiply_tiles(int sums, int a, int b) {
    require(sums != a && sums != b && a != b && stand_in.rows[sums] == stand_in.rows[a] &&
            stand_in.row_bytes[sums] == stand_in.row_bytes[b] &&
            stand_in.row_bytes[a] == 4 * stand_in.rows[b]);
    for (int i = 0; i < stand_in.rows[sums]; i++) {
        for (int c = 0; c < stand_in.rows[b]; c++) {
            const uint8_t *x = (const uint8_t *)&stand_in.cells[a][i][c];
            const int8_t *y = (const int8_t *)stand_in.cells[b][c];
            for (int j = 0; j < stand_in.row_bytes[sums] / 4; j++, y += 4)
                stand_in.cells[sums][i][j] += x[0] * y[0] + x[1] * y[1] + x[2] * y[2] + x[3] * y[3];
        }
    }
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
#undef _tile_loadd
#undef _tile_stored
#undef _tile_zero
#undef _tile_dpbusd
#define _tile_loadconfig configure_unit
#define _tile_release() (stand_in.palette = 0)
#define _tile_loadd load_tile
#define _tile_stored store_tile
#define _tile_zero zero_tile
#define _tile_dpbusd multiply_tiles
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

#endif
