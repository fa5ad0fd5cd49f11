#include "devices/cpu/kernels/rough.h"

#include "base/bits.h"
#include "devices/cpu/simd/real.h"

/* In cells. Shorter rows are read as quickly a few together, and a longer one's sum would stall. */
enum { SHORT_ROW = 96, LONG_ROW = 128 * LANES32 };
enum { MOST_QUERIES = TILE_VECTORS == 4 ? 6 : 2 }; /* whose sums fit the registers */

/* What a tile is made from; all of it is constant. */
typedef struct rough_form {
    kw_fold fold;
    kw_type real, query_type, row_type;
    int queries;
    bool squares; /* the rows meet themselves too, as one more query */
} rough_form;

KW_INLINE vec step(rough_form form, vec sum, vec q, vec x) {
    if (form.fold == KW_FOLD_PRODUCT) return real_mul_add(form.real, q, x, sum);
    const vec gap = real_sub(form.real, q, x);
    if (form.fold == KW_FOLD_SQUARED_GAP) return real_mul_add(form.real, gap, gap, sum);
    return real_add(form.real, sum, form.real == KW_F64 ? f64_abs(gap) : f32_abs(gap));
}

KW_INLINE void prefetch(const char *at, int64_t ahead) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside the array */
    KW_PREFETCH((const char *)((uintptr_t)at + (uintptr_t)ahead));
}

KW_INLINE void add_sums(rough_form form, float *to, vec sums[KW_ROUGH_ROWS]) {
    KW_UNROLL for (int j = 0; j < KW_ROUGH_ROWS; j++) {
        if (form.real == KW_F64) sums[j] = f32_from_f64(sums[j], vec_zero());
    }
    f32_add_4_sums(to, sums);
}

/* Takes `count` cells from `c` on, or a vector's worth. */
KW_INLINE void fold_vector(rough_form form, vec sums[][KW_ROUGH_ROWS], kw_rows queries,
                           const char *const *rows, int64_t c, int64_t count, int64_t ahead) {
    vec x[KW_ROUGH_ROWS];
    KW_UNROLL for (int j = 0; j < KW_ROUGH_ROWS; j++) {
        const char *at = rows[j] + c * kw_type_size(form.row_type);
        x[j] = vec_pin(real_load(form.real, form.row_type, at, count));
        if (ahead) prefetch(at, ahead);
        if (form.squares)
            sums[form.queries][j] = vec_pin(step(form, sums[form.queries][j], x[j], x[j]));
    }
    KW_UNROLL for (int i = 0; i < form.queries; i++) {
        const vec q = vec_pin(
            real_load(form.real, form.query_type,
                      queries.data + i * queries.pitch + c * kw_type_size(form.query_type), count));
        KW_UNROLL for (int j = 0; j < KW_ROUGH_ROWS; j++) {
            sums[i][j] = vec_pin(step(form, sums[i][j], q, x[j]));
        }
    }
}

KW_INLINE void fold_tile(rough_form form, int queries, const kw_rough_slab *slab, int64_t query,
                         int64_t row, const char *const *rows, int64_t ahead) {
    form.queries = queries;
    form.squares = form.fold == KW_FOLD_PRODUCT && queries < 2;
    const int height = queries + form.squares;
    const int64_t lanes = real_lanes(form.real), end = slab->cells.count;
    const kw_rows own = {slab->queries.data + query * slab->queries.pitch, slab->queries.pitch};
    vec sums[MOST_QUERIES][KW_ROUGH_ROWS];
    KW_UNROLL for (int i = 0; i < height; i++) {
        KW_UNROLL for (int j = 0; j < KW_ROUGH_ROWS; j++) {
            sums[i][j] = vec_zero();
        }
    }
    int64_t c = 0;
    for (; (ahead || queries == 1) && c <= end - lanes; c += lanes)
        fold_vector(form, sums, own, rows, c, lanes, ahead);
    for (; queries != 1 && c <= end - lanes; c += lanes)
        fold_vector(form, sums, own, rows, c, lanes, 0);
    if (c < end) fold_vector(form, sums, own, rows, c, kw_min(end - c, lanes - 1), ahead);
    float *to = slab->sums + row, *squares = slab->squares + row;
    const int64_t pitch = slab->pitch;
    KW_UNROLL for (int i = 0; i < height; i++) {
        add_sums(form, i < queries ? to + (query + i) * pitch : squares, sums[i]);
    }
}

KW_INLINE void fold_one(rough_form form, vec *sum, vec *square, const char *query, const char *row,
                        int64_t c, int64_t count, int64_t ahead) {
    const char *at = row + c * kw_type_size(form.row_type);
    const vec x = vec_pin(real_load(form.real, form.row_type, at, count));
    const vec q =
        real_load(form.real, form.query_type, query + c * kw_type_size(form.query_type), count);
    prefetch(at, ahead);
    *sum = vec_pin(step(form, *sum, q, x));
    if (form.fold == KW_FOLD_PRODUCT) *square = vec_pin(step(form, *square, x, x));
}

/* A lone query waits for memory, which is quickest when it is read strictly in order. */
KW_INLINE void fold_in_order(rough_form form, const kw_rough_slab *slab) {
    const int64_t lanes = real_lanes(form.real), end = slab->cells.count, ahead = slab->ahead;
    const char *query = slab->queries.data;
    for (int64_t row = 0; row < slab->row_count; row += KW_ROUGH_ROWS) {
        vec sums[KW_ROUGH_ROWS], squares[KW_ROUGH_ROWS];
        KW_UNROLL for (int j = 0; j < KW_ROUGH_ROWS; j++) {
            const char *own = slab->rows[row + j] + slab->cells.first * kw_type_size(form.row_type);
            sums[j] = squares[j] = vec_zero();
            int64_t c = 0;
            for (; c <= end - lanes; c += lanes)
                fold_one(form, &sums[j], &squares[j], query, own, c, lanes, ahead);
            if (c < end)
                fold_one(form, &sums[j], &squares[j], query, own, c, kw_min(end - c, lanes - 1),
                         ahead);
        }
        add_sums(form, slab->sums + row, sums);
        if (form.fold == KW_FOLD_PRODUCT) add_sums(form, slab->squares + row, squares);
    }
}

/* The first tile of each few rows fetches later ones, and the last takes the squares. */
KW_INLINE void fold_slab(rough_form form, const kw_rough_slab *slab) {
    if (slab->query_count == 1 && slab->cells.count >= SHORT_ROW && slab->cells.count <= LONG_ROW) {
        fold_in_order(form, slab);
        return;
    }
    for (int64_t row = 0; row < slab->row_count; row += KW_ROUGH_ROWS) {
        const char *rows[KW_ROUGH_ROWS];
        KW_UNROLL for (int j = 0; j < KW_ROUGH_ROWS; j++) {
            rows[j] = slab->rows[row + j] + slab->cells.first * kw_type_size(form.row_type);
        }
        int64_t query = 0, ahead = slab->ahead;
        for (; query + MOST_QUERIES <= slab->query_count; query += MOST_QUERIES, ahead = 0)
            fold_tile(form, MOST_QUERIES, slab, query, row, rows, ahead);
        for (; MOST_QUERIES > 2 && query + 2 <= slab->query_count; query += 2, ahead = 0)
            fold_tile(form, 2, slab, query, row, rows, ahead);
        if (query < slab->query_count)
            fold_tile(form, 1, slab, query, row, rows, ahead);
        else if (form.fold == KW_FOLD_PRODUCT)
            fold_tile(form, 0, slab, 0, row, rows, 0);
    }
}

static int64_t sift(uint64_t *masks, const float *scores, int64_t count, float limit) {
    int64_t passed = 0;
    for (const float *end = scores + count; scores < end; scores += KW_SIFTED_TOGETHER) {
        uint64_t mask = 0;
        KW_UNROLL for (int j = 0; j < KW_SIFTED_TOGETHER; j += LANES32) {
            mask |= f32_not_below(f32_set(limit), vec_load(scores + j)) << j;
        }
        passed += kw_count_bits(*masks++ = mask);
    }
    return passed;
}

static void take_roots(float *values, int64_t count, float least, float most) {
    const vec nan = f32_set(NAN);
    for (int64_t j = 0; j < count; j += LANES32) {
        const vec value = vec_load(values + j);
        const vec root = f32_if_below(f32_set(least), value, f32_sqrt(value), nan);
        vec_store(values + j, f32_if_below(value, f32_set(most), root, nan));
    }
}

static void keep_two(kw_podium *podium, const float *products, kw_range rows, const float *halves) {
    KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS * LANES32; j += LANES32) {
        vec first = vec_load(podium->firsts + j), second = vec_load(podium->seconds + j);
        vec winner = vec_load(podium->winners + j);
        for (int64_t i = 0; i < rows.count; i++) {
            const vec score = f32_sub(f32_set(halves[rows.first + i]),
                                      vec_load(products + i * TILE_VECTORS * LANES32 + j));
            const vec loser = f32_if_below(score, first, first, score);
            second = f32_if_below(loser, second, loser, second);
            winner = f32_if_below(score, first, i32_set((int32_t)(rows.first + i)), winner);
            first = f32_if_below(score, first, score, first);
        }
        vec_store(podium->firsts + j, first);
        vec_store(podium->seconds + j, second);
        vec_store(podium->winners + j, winner);
    }
}

#define DEFINE_KERNEL(name, fold, real, query_type, row_type)                                      \
    static void name(const kw_rough_slab *slab) {                                                  \
        fold_slab((rough_form){fold, real, query_type, row_type, 0, false}, slab);                 \
    }
#define DEFINE_FOLDS(name, ...)                                                                    \
    DEFINE_KERNEL(name##_product, KW_FOLD_PRODUCT, __VA_ARGS__)                                    \
    DEFINE_KERNEL(name##_squared_gap, KW_FOLD_SQUARED_GAP, __VA_ARGS__)                            \
    DEFINE_KERNEL(name##_gap, KW_FOLD_GAP, __VA_ARGS__)
#define FOLDS(name)                                                                                \
    { name##_product, name##_squared_gap, name##_gap, NULL }

DEFINE_FOLDS(f64, KW_F64, KW_F64, KW_F64)
DEFINE_FOLDS(mixed, KW_F64, KW_F64, KW_F32)
DEFINE_FOLDS(f32, KW_F32, KW_F32, KW_F32)
DEFINE_FOLDS(f16, KW_F32, KW_F16, KW_F16)

const kw_rough_kernels FOR_ISA(kw_rough_kernels) = {
    .fold = {[KW_F64] = {[KW_F64] = FOLDS(f64), [KW_F32] = FOLDS(mixed)},
             [KW_F32] = {[KW_F32] = FOLDS(f32)},
             [KW_F16] = {[KW_F16] = FOLDS(f16)}},
    .sift = sift,
    .take_roots = take_roots,
    .keep_two = keep_two,
    .lanes = LANES32};
