#include "devices/cpu/kernels/tiles.h"

#include "devices/cpu/simd/simd.h"

typedef vec step_function(vec sum, vec a, vec b);

/* What a tile is made from; all of it is constant. */
typedef struct tile_form {
    step_function *step;
    /* NULL: a resumed fold carries on from the sums. Else it starts from zero, and this joins it to
     * them at the end. */
    vec (*join)(vec sum, vec earlier);
    int64_t cell_bytes, vectors;
} tile_form;

KW_INLINE void fold_rows(tile_form form, int rows, int64_t cells, kw_rows a, const char *panel,
                         char *sums, bool resume) {
    const int64_t row_bytes = form.vectors * VEC_BYTES;
    vec sum[KW_TILE_ROWS][TILE_VECTORS];
    KW_UNROLL for (int64_t i = 0; i < rows; i++) {
        KW_UNROLL for (int64_t j = 0; j < form.vectors; j++) {
            sum[i][j] =
                resume && !form.join ? vec_load(sums + i * row_bytes + j * VEC_BYTES) : vec_zero();
        }
    }
    const char *cell = a.data;
    const char *const end = cell + cells * form.cell_bytes;
    do {
        vec b[TILE_VECTORS];
        KW_UNROLL for (int64_t j = 0; j < form.vectors; j++) {
            b[j] = vec_load(panel + j * VEC_BYTES);
        }
        KW_UNROLL for (int64_t i = 0; i < rows; i++) {
            const char *at = cell + i * a.pitch;
            const vec row = form.cell_bytes == 8 ? vec_splat64(at) : vec_splat32(at);
            KW_UNROLL for (int64_t j = 0; j < form.vectors; j++) {
                sum[i][j] = vec_pin(form.step(sum[i][j], row, b[j]));
            }
            if (form.join) vec_keep(row);
        }
        KW_UNROLL for (int64_t j = 0; j < form.vectors; j++) {
            if (form.join) vec_keep(b[j]);
        }
        panel += row_bytes;
    } while ((cell += form.cell_bytes) != end);
    KW_UNROLL for (int64_t i = 0; i < rows; i++) {
        KW_UNROLL for (int64_t j = 0; j < form.vectors; j++) {
            char *at = sums + i * row_bytes + j * VEC_BYTES;
            vec_store(at, resume && form.join ? form.join(sum[i][j], vec_load(at)) : sum[i][j]);
        }
    }
}

/* Registers need a constant row count: a short tile goes in parts. A product's step is so quick
 * that it needs four rows to hide its delay. */
KW_INLINE void fold_tile(tile_form form, int64_t rows, int64_t cells, kw_rows a, const char *panel,
                         char *sums, bool resume) {
    const int64_t row_bytes = form.vectors * VEC_BYTES;
    if (rows == KW_TILE_ROWS) {
        fold_rows(form, KW_TILE_ROWS, cells, a, panel, sums, resume);
        return;
    }
    for (; form.join && rows >= 4; rows -= 4, a.data += 4 * a.pitch, sums += 4 * row_bytes)
        fold_rows(form, 4, cells, a, panel, sums, resume);
    for (; rows >= 2; rows -= 2, a.data += 2 * a.pitch, sums += 2 * row_bytes)
        fold_rows(form, 2, cells, a, panel, sums, resume);
    if (rows == 1) fold_rows(form, 1, cells, a, panel, sums, resume);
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

KW_INLINE vec f64_quick_product(vec sum, vec a, vec b) {
    return f64_mul_add(a, b, sum);
}

#define DEFINE_FORM(name, step, join, cell_bytes, vectors)                                         \
    enum {                                                                                         \
        name##_cell_bytes = (cell_bytes),                                                          \
        name##_columns = (vectors)*VEC_BYTES / (cell_bytes)                                        \
    };                                                                                             \
    static void name##_tile(int64_t rows, int64_t cells, kw_rows a, const char *panel, char *sums, \
                            bool resume) {                                                         \
        fold_tile((tile_form){step, join, cell_bytes, vectors}, rows, cells, a, panel, sums,       \
                  resume);                                                                         \
    }
#define DEFINE_TILE(step, cell_bytes) DEFINE_FORM(step, step, NULL, cell_bytes, TILE_VECTORS)
#define TILE(name)                                                                                 \
    { name##_tile, name##_columns, name##_cell_bytes, NULL, 0 }

DEFINE_TILE(f64_product, 8)
DEFINE_TILE(f64_squared_gap, 8)
DEFINE_TILE(f64_gap, 8)
DEFINE_TILE(f64_max_gap, 8)
DEFINE_TILE(u8_dot, 4)
DEFINE_TILE(u8_gap_sum, 8)
DEFINE_TILE(u8_gap_max, 4)
DEFINE_FORM(f64_wide, f64_quick_product, f64_add, 8, TILE_VECTORS)
DEFINE_FORM(f64_half, f64_quick_product, f64_add, 8, TILE_VECTORS / 2)
DEFINE_FORM(f64_narrow, f64_quick_product, f64_add, 8, 1)
DEFINE_FORM(f32_wide, f32_product, f32_add, 4, TILE_VECTORS)
DEFINE_FORM(f32_half, f32_product, f32_add, 4, TILE_VECTORS / 2)
DEFINE_FORM(f32_narrow, f32_product, f32_add, 4, 1)

const kw_tiles FOR_ISA(kw_tiles) = {
    .f64 = {[KW_FOLD_PRODUCT] = TILE(f64_product),
            [KW_FOLD_SQUARED_GAP] = TILE(f64_squared_gap),
            [KW_FOLD_GAP] = TILE(f64_gap),
            [KW_FOLD_MAX_GAP] = TILE(f64_max_gap)},
    .products = {[KW_F64] = {TILE(f64_wide), TILE(f64_half), TILE(f64_narrow)},
                 [KW_F32] = {TILE(f32_wide), TILE(f32_half), TILE(f32_narrow)}},
    .bytes = {[KW_FOLD_PRODUCT] = TILE(u8_dot),
              [KW_FOLD_GAP] = TILE(u8_gap_sum),
              [KW_FOLD_MAX_GAP] = TILE(u8_gap_max)},
    .largest_row_code = U8_DOT_MAX,
};
