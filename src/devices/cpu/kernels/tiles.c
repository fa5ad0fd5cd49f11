#include "devices/cpu/kernels/tiles.h"

#include "devices/cpu/simd/simd.h"

typedef vec step_function(vec sum, vec a, vec b);

KW_INLINE void fold_rows(step_function *step, int64_t cell_bytes, int rows, int64_t cells,
                         kw_rows a, const char *panel, char *sums, bool resume) {
    vec sum[KW_TILE_ROWS][TILE_VECTORS];
    KW_UNROLL for (int64_t i = 0; i < rows; i++) {
        KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
            sum[i][j] = resume ? vec_load(sums + i * TILE_BYTES + j * VEC_BYTES) : vec_zero();
        }
    }
    const char *cell = a.data;
    const char *const end = cell + cells * cell_bytes;
    do {
        vec b[TILE_VECTORS];
        KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
            b[j] = vec_load(panel + j * VEC_BYTES);
        }
        KW_UNROLL for (int64_t i = 0; i < rows; i++) {
            const vec row =
                cell_bytes == 8 ? vec_splat64(cell + i * a.pitch) : vec_splat32(cell + i * a.pitch);
            KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
                sum[i][j] = vec_pin(step(sum[i][j], row, b[j]));
            }
        }
        panel += TILE_BYTES;
    } while ((cell += cell_bytes) != end);
    KW_UNROLL for (int64_t i = 0; i < rows; i++) {
        KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
            vec_store(sums + i * TILE_BYTES + j * VEC_BYTES, sum[i][j]);
        }
    }
}

/* Registers need a constant row count: a short tile goes two rows at a time, then one. */
KW_INLINE void fold_tile(step_function *step, int64_t cell_bytes, int64_t rows, int64_t cells,
                         kw_rows a, const char *panel, char *sums, bool resume) {
    if (rows == KW_TILE_ROWS) {
        fold_rows(step, cell_bytes, KW_TILE_ROWS, cells, a, panel, sums, resume);
        return;
    }
    for (; rows >= 2; rows -= 2, a.data += 2 * a.pitch, sums += (int64_t)2 * TILE_BYTES)
        fold_rows(step, cell_bytes, 2, cells, a, panel, sums, resume);
    if (rows == 1) fold_rows(step, cell_bytes, 1, cells, a, panel, sums, resume);
}

KW_INLINE vec f64_product(vec sum, vec a, vec b) {
    return f64_fma(a, b, sum);
}

KW_INLINE vec f64_squared_gap(vec sum, vec a, vec b) {
    const vec gap = f64_sub(a, b);
    return f64_fma(gap, gap, sum);
}

KW_INLINE vec f64_gap(vec sum, vec a, vec b) {
    return f64_add(sum, f64_abs(f64_sub(a, b)));
}

/* Magnitudes order as their bits do, with NaN last; a floating-point maximum would lose it. */
KW_INLINE vec f64_max_gap(vec sum, vec a, vec b) {
    return i64_max(sum, f64_abs(f64_sub(a, b)));
}

KW_INLINE vec f32_product(vec sum, vec a, vec b) {
    return f32_mul_add(a, b, sum);
}

#define DEFINE_TILE(step, cell_bytes)                                                              \
    enum { step##_cell_bytes = (cell_bytes) };                                                     \
    static void step##_tile(int64_t rows, int64_t cells, kw_rows a, const char *panel, char *sums, \
                            bool resume) {                                                         \
        fold_tile(step, cell_bytes, rows, cells, a, panel, sums, resume);                          \
    }
#define TILE(step)                                                                                 \
    { step##_tile, TILE_BYTES / step##_cell_bytes, step##_cell_bytes }

DEFINE_TILE(f64_product, 8)
DEFINE_TILE(f64_squared_gap, 8)
DEFINE_TILE(f64_gap, 8)
DEFINE_TILE(f64_max_gap, 8)
DEFINE_TILE(f32_product, 4)
DEFINE_TILE(u8_dot, 4)
DEFINE_TILE(u8_gap_sum, 8)
DEFINE_TILE(u8_gap_max, 4)

const kw_tiles FOR_ISA(kw_tiles) = {
    .f64 = {[KW_FOLD_PRODUCT] = TILE(f64_product),
            [KW_FOLD_SQUARED_GAP] = TILE(f64_squared_gap),
            [KW_FOLD_GAP] = TILE(f64_gap),
            [KW_FOLD_MAX_GAP] = TILE(f64_max_gap)},
    .f32_product = TILE(f32_product),
    .bytes = {[KW_FOLD_PRODUCT] = TILE(u8_dot),
              [KW_FOLD_GAP] = TILE(u8_gap_sum),
              [KW_FOLD_MAX_GAP] = TILE(u8_gap_max)},
    .largest_row_code = U8_DOT_MAX,
};
