#include "devices/cpu/kernels/wide.h"

#include <float.h>
#include <math.h>

#include "devices/cpu/simd/simd.h"

enum { WIDTH = TILE_VECTORS * LANES64 };

/* One element, without reading past it. */
KW_INLINE double load_one(kw_type type, const char *from) {
    char padded[VEC_BYTES] = {0};
    double lanes[LANES64];
    switch (type) {
    case KW_F64: return *(const double *)from;
    case KW_F32: return *(const float *)from;
    case KW_U8: return *(const uint8_t *)from;
    case KW_I8: return *(const int8_t *)from;
    default:
        memcpy(padded, from, 2);
        vec_store(lanes, f64_load_as(KW_F16, padded));
        return lanes[0];
    }
}

KW_INLINE void widen_as(kw_type type, double *to, const char *from, int64_t count) {
    const int64_t size = kw_type_size(type);
    int64_t c = 0;
    for (; c + LANES64 <= count; c += LANES64)
        vec_store(to + c, f64_load_as(type, from + c * size));
    for (; c < count; c++)
        to[c] = load_one(type, from + c * size);
}

static void widen(double *to, const char *from, kw_type type, int64_t count) {
    switch (type) {
    case KW_F64: widen_as(KW_F64, to, from, count); break;
    case KW_F32: widen_as(KW_F32, to, from, count); break;
    case KW_F16: widen_as(KW_F16, to, from, count); break;
    case KW_U8: widen_as(KW_U8, to, from, count); break;
    default: widen_as(KW_I8, to, from, count);
    }
}

/* Fills one vector's worth of a panel's columns. */
KW_INLINE void pack_lanes(kw_type type, double *panel, const char *const rows[LANES64],
                          int64_t cells) {
    const int64_t size = kw_type_size(type);
    if (cells < LANES64) {
        for (int64_t c = 0; c < cells; c++) {
            KW_UNROLL for (int j = 0; j < LANES64; j++) {
                panel[c * WIDTH + j] = load_one(type, rows[j] + c * size);
            }
        }
        return;
    }
    for (int64_t next = 0; next < cells; next += LANES64) {
        const int64_t c =
            kw_min(next, cells - LANES64); /* the last square overlaps its neighbour */
        vec square[LANES64];
        KW_UNROLL for (int j = 0; j < LANES64; j++) {
            square[j] = f64_load_as(type, rows[j] + c * size);
        }
        f64_transpose(square);
        KW_UNROLL for (int j = 0; j < LANES64; j++) {
            vec_store(panel + (c + j) * WIDTH, square[j]);
        }
    }
}

KW_INLINE void pack_panel_as(kw_type type, double *panel, const char *const *rows, int64_t count,
                             int64_t cells) {
    int64_t first = 0;
    for (; first < count; first += LANES64) {
        const char *lanes[LANES64];
        KW_UNROLL for (int j = 0; j < LANES64; j++) {
            lanes[j] = rows[kw_min(first + j, count - 1)];
        }
        pack_lanes(type, panel + first, lanes, cells);
    }
    for (; first < WIDTH; first += LANES64)
        for (int64_t c = 0; c < cells; c++)
            vec_store(panel + c * WIDTH + first, vec_zero());
}

static void pack_panel(double *panel, const char *const *rows, int64_t count, kw_type type,
                       int64_t cells) {
    switch (type) {
    case KW_F64: pack_panel_as(KW_F64, panel, rows, count, cells); break;
    case KW_F32: pack_panel_as(KW_F32, panel, rows, count, cells); break;
    case KW_F16: pack_panel_as(KW_F16, panel, rows, count, cells); break;
    case KW_U8: pack_panel_as(KW_U8, panel, rows, count, cells); break;
    default: pack_panel_as(KW_I8, panel, rows, count, cells);
    }
}

static void scale_panel(double *panel, int64_t cells, const double *units, double *squares) {
    vec sums[TILE_VECTORS];
    KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
        sums[j] = vec_load(squares + j * LANES64);
    }
    for (int64_t c = 0; c < cells; c++, panel += WIDTH) {
        KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
            const vec x = f64_mul(vec_load(panel + j * LANES64), vec_load(units + j * LANES64));
            vec_store(panel + j * LANES64, x);
            sums[j] = f64_fma(x, x, sums[j]);
        }
    }
    KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
        vec_store(squares + j * LANES64, sums[j]);
    }
}

static bool select_sums(const double *sums, int64_t rows, const double *weights,
                        const double *limits, uint64_t *masks) {
    uint64_t any = 0;
    for (int64_t i = 0; i < rows; i++, sums += WIDTH) {
        uint64_t mask = 0;
        KW_UNROLL for (int j = 0; j < WIDTH; j += LANES64) {
            const vec value = f64_mul(vec_load(sums + j), vec_load(weights + j));
            mask |= f64_not_above(value, f64_set(limits[i])) << j;
        }
        any |= masks[i] = mask;
    }
    return any;
}

/* A lane follows one row, so that its sum takes the cells in order. */
KW_INLINE void squared_gaps_as(kw_type type, double *sums, const char *query,
                               const char *const *rows, int64_t cells) {
    enum { VECTORS = KW_GAP_ROWS / LANES64 };
    const int64_t size = kw_type_size(type);
    vec sum[VECTORS];
    KW_UNROLL for (int v = 0; v < VECTORS; v++) {
        sum[v] = vec_zero();
    }
    int64_t c = 0;
    for (; c + LANES64 <= cells; c += LANES64) {
        const vec q = f64_load_as(type, query + c * size);
        KW_UNROLL for (int v = 0; v < VECTORS; v++) {
            vec gaps[LANES64];
            KW_UNROLL for (int j = 0; j < LANES64; j++) {
                gaps[j] = f64_sub(q, f64_load_as(type, rows[v * LANES64 + j] + c * size));
            }
            f64_transpose(gaps);
            KW_UNROLL for (int j = 0; j < LANES64; j++) {
                sum[v] = f64_fma(gaps[j], gaps[j], sum[v]);
            }
        }
    }
    KW_UNROLL for (int64_t v = 0; v < VECTORS; v++) {
        vec_store(sums + v * LANES64, sum[v]);
    }
    for (; c < cells; c++)
        for (int j = 0; j < KW_GAP_ROWS; j++) {
            const double gap =
                load_one(type, query + c * size) - load_one(type, rows[j] + c * size);
            sums[j] = fma(gap, gap, sums[j]);
        }
}

static void squared_gaps(double sums[KW_GAP_ROWS], const char *query,
                         const char *const rows[KW_GAP_ROWS], kw_type type, int64_t cells) {
    switch (type) {
    case KW_F64: squared_gaps_as(KW_F64, sums, query, rows, cells); break;
    case KW_F32: squared_gaps_as(KW_F32, sums, query, rows, cells); break;
    case KW_F16: squared_gaps_as(KW_F16, sums, query, rows, cells); break;
    case KW_U8: squared_gaps_as(KW_U8, sums, query, rows, cells); break;
    default: squared_gaps_as(KW_I8, sums, query, rows, cells);
    }
}

KW_INLINE void products_as(kw_type type, double *sums, double *squares, const char *query,
                           const char *const *rows, int64_t cells) {
    enum { VECTORS = KW_GAP_ROWS / LANES64 };
    const int64_t size = kw_type_size(type);
    vec sum[VECTORS], square[VECTORS];
    KW_UNROLL for (int v = 0; v < VECTORS; v++) {
        sum[v] = square[v] = vec_zero();
    }
    int64_t c = 0;
    for (; c + LANES64 <= cells; c += LANES64) {
        double q[LANES64];
        vec_store(q, f64_load_as(type, query + c * size));
        KW_UNROLL for (int v = 0; v < VECTORS; v++) {
            vec x[LANES64];
            KW_UNROLL for (int j = 0; j < LANES64; j++) {
                x[j] = f64_load_as(type, rows[v * LANES64 + j] + c * size);
            }
            f64_transpose(x);
            KW_UNROLL for (int j = 0; j < LANES64; j++) {
                sum[v] = f64_fma(f64_set(q[j]), x[j], sum[v]);
                square[v] = f64_fma(x[j], x[j], square[v]);
            }
        }
    }
    KW_UNROLL for (int64_t v = 0; v < VECTORS; v++) {
        vec_store(sums + v * LANES64, sum[v]);
        vec_store(squares + v * LANES64, square[v]);
    }
    for (; c < cells; c++)
        for (int j = 0; j < KW_GAP_ROWS; j++) {
            const double x = load_one(type, rows[j] + c * size);
            sums[j] = fma(load_one(type, query + c * size), x, sums[j]);
            squares[j] = fma(x, x, squares[j]);
        }
}

static void products(double sums[KW_GAP_ROWS], double squares[KW_GAP_ROWS], const char *query,
                     const char *const rows[KW_GAP_ROWS], kw_type type, int64_t cells) {
    switch (type) {
    case KW_F64: products_as(KW_F64, sums, squares, query, rows, cells); break;
    case KW_F32: products_as(KW_F32, sums, squares, query, rows, cells); break;
    case KW_F16: products_as(KW_F16, sums, squares, query, rows, cells); break;
    case KW_U8: products_as(KW_U8, sums, squares, query, rows, cells); break;
    default: products_as(KW_I8, sums, squares, query, rows, cells);
    }
}

static void clear_rungs(char *rungs, int64_t count, double key) {
    for (int64_t rung = 0; rung < count; rung++, rungs += TILE_BYTES + TILE_BYTES) {
        KW_UNROLL for (int at = 0; at < TILE_BYTES; at += VEC_BYTES) {
            vec_store(rungs + at, f64_set(key));
            vec_store(rungs + TILE_BYTES + at, i32_set(-1));
        }
    }
}

/* kw_metric_key, bit for bit. */
KW_INLINE vec keys_of(kw_metric metric, vec sums, const kw_length *length, const double *others) {
    if (metric == KW_EUCLIDEAN) return f64_sqrt(sums);
    if (metric == KW_DOT) return f64_mul(sums, f64_set(-1));
    if (metric != KW_COSINE) return sums;
    const vec squares = f64_mul(f64_set(length->squares), vec_load(others));
    vec keys = f64_sub(f64_set(1), f64_div(sums, f64_sqrt(squares)));
    keys = f64_if_below(keys, vec_zero(), vec_zero(), keys);
    keys = f64_if_below(f64_set(2), keys, f64_set(2), keys);
    return f64_if_below(squares, f64_set(DBL_TRUE_MIN), f64_set(1), keys);
}

/* For a lone rung, only a tile's least square needs its root. That fails if an earlier row's root
 * may be the same, which takes squares within 2^-51 of each other; the tile can then climb anew. */
static bool enter_least_square(char *rung, kw_metric metric, const double *sums, kw_range rows) {
    vec least[TILE_VECTORS], displaced[TILE_VECTORS], index[TILE_VECTORS];
    KW_UNROLL for (int64_t v = 0; v < TILE_VECTORS; v++) {
        least[v] = displaced[v] = f64_set(INFINITY);
        index[v] = vec_zero();
    }
    for (int64_t row = rows.first; row < kw_range_end(rows); row++, sums += WIDTH) {
        KW_UNROLL for (int64_t v = 0; v < TILE_VECTORS; v++) {
            const vec square = vec_load(sums + v * LANES64);
            index[v] = f64_if_below(square, least[v], vec_splat64(&row), index[v]);
            displaced[v] = f64_if_below(square, least[v], least[v], displaced[v]);
            least[v] = f64_if_below(square, least[v], square, least[v]);
        }
    }
    KW_UNROLL for (int64_t v = 0; v < TILE_VECTORS; v++) {
        if (f64_not_above(displaced[v], f64_mul(least[v], f64_set(1 + 0x1p-50)))) return false;
        char *at = rung + v * VEC_BYTES;
        const vec key = metric == KW_EUCLIDEAN ? f64_sqrt(least[v]) : least[v], old = vec_load(at);
        vec_store(at, f64_if_below(key, old, key, old));
        vec_store(at + TILE_BYTES, f64_if_below(key, old, index[v], vec_load(at + TILE_BYTES)));
    }
    return true;
}

/* From the rung that a key takes on, each gets what stood on the one before. */
static void climb(char *rungs, int64_t k, kw_metric metric, const double *sums, kw_range rows,
                  const kw_length *lengths, const double *squares) {
    const bool sums_are_squares = metric == KW_EUCLIDEAN || metric == KW_SQEUCLIDEAN;
    if (k == 1 && sums_are_squares && enter_least_square(rungs, metric, sums, rows)) return;
    for (int64_t row = rows.first; row < kw_range_end(rows); row++, sums += WIDTH) {
        vec own[TILE_VECTORS], key[TILE_VECTORS], index[TILE_VECTORS];
        KW_UNROLL for (int64_t v = 0; v < TILE_VECTORS; v++) {
            key[v] = own[v] =
                keys_of(metric, vec_load(sums + v * LANES64), lengths + row, squares + v * LANES64);
            index[v] = vec_splat64(&row);
        }
        char *rung = rungs;
        for (int64_t left = kw_min(k, row + 1); left > 0; left--, rung += TILE_BYTES + TILE_BYTES) {
            KW_UNROLL for (int64_t v = 0; v < TILE_VECTORS; v++) {
                char *at = rung + v * VEC_BYTES;
                const vec old = vec_load(at), old_index = vec_load(at + TILE_BYTES);
                vec_store(at, f64_if_below(own[v], old, key[v], old));
                vec_store(at + TILE_BYTES, f64_if_below(own[v], old, index[v], old_index));
                key[v] = f64_if_below(own[v], old, old, key[v]);
                index[v] = f64_if_below(own[v], old, old_index, index[v]);
            }
        }
    }
}

static double dot(const double *a, const double *b, int64_t count) {
    vec even = vec_zero();
    vec odd = vec_zero();
    for (int64_t c = 0; c < count; c += (int64_t)2 * LANES64) {
        even = f64_fma(vec_load(a + c), vec_load(b + c), even);
        odd = f64_fma(vec_load(a + c + LANES64), vec_load(b + c + LANES64), odd);
    }
    return f64_sum(f64_add(even, odd));
}

const kw_wide_kernels FOR_ISA(kw_wide_kernels) = {
    widen, pack_panel, scale_panel, select_sums, squared_gaps, products, clear_rungs, climb, dot};
