#include "devices/cpu/kernels/floats.h"

#include "devices/cpu/simd/real.h"

enum {
    STREAMS = 8, /* rows read side by side: as many as a core's prefetcher follows well */
    DOT_ROWS = 4 /* with two sums each, enough to hide an addition's delay */
};

KW_INLINE void put(kw_type real, char *to, vec a, int32_t sign) {
    vec_store(to, sign ? real_mul_add(real, real_set(real, sign), a, vec_load(to)) : a);
}

/* Returns how many columns it has packed: those that fill runs of `vectors`. */
KW_INLINE int64_t pack_wide(kw_type real, int64_t vectors, kw_cells to, const char *from,
                            int64_t pitch, int64_t rows, int64_t columns, int32_t sign) {
    const int64_t step = vectors * real_lanes(real);
    for (int64_t j = step, within = 0; j <= columns; j += step, from += vectors * VEC_BYTES) {
        char *target = to.data + within * real_bytes(real);
        for (int64_t i = 0; i < rows; i++) {
            KW_UNROLL for (int64_t at = 0; at < vectors * VEC_BYTES; at += VEC_BYTES) {
                put(real, target + i * to.pitch + at, vec_load(from + i * pitch + at), sign);
            }
        }
        if ((within += step) < to.width) continue;
        within = 0;
        to.data += to.panel_bytes;
    }
    return columns - columns % step;
}

KW_INLINE void pack_lines(kw_type real, kw_cells to, kw_operand from, int64_t rows, int64_t columns,
                          int32_t sign) {
    const int64_t size = kw_type_size(from.type);
    const int64_t pitch = from.row_stride * size;
    for (; rows > 0; rows -= STREAMS, from.data += STREAMS * pitch, to.data += STREAMS * to.pitch) {
        const int64_t count = kw_min(rows, STREAMS);
        int64_t j = 0;
        const bool is_plain = from.type == real && from.column_stride == 1;
        if (is_plain && to.width >= TILE_VECTORS * real_lanes(real))
            j = sign ? pack_wide(real, TILE_VECTORS, to, from.data, pitch, count, columns, sign)
                     : pack_wide(real, TILE_VECTORS, to, from.data, pitch, count, columns, 0);
        else if (is_plain && !sign)
            j = pack_wide(real, 1, to, from.data, pitch, count, columns, 0);
        if (j == columns) continue;
        char *panel = j < to.width ? to.data : to.data + j / to.width * to.panel_bytes;
        for (int64_t within = j < to.width ? j : j % to.width; j < columns; j += real_lanes(real)) {
            const char *source = from.data + j * from.column_stride * size;
            for (int64_t i = 0; i < count; i++)
                put(real, panel + i * to.pitch + within * real_bytes(real),
                    real_gather(real, from.type, source + i * pitch, from.column_stride,
                                columns - j),
                    sign);
            if ((within += real_lanes(real)) < to.width) continue;
            within = 0;
            panel += to.panel_bytes;
        }
    }
}

/* A square of lanes, whose columns lie `pitch` bytes apart. */
KW_INLINE void pack_square(kw_type real, char *to, int64_t to_pitch, const char *from,
                           int64_t pitch, int32_t sign) {
    vec square[LANES32];
    KW_UNROLL for (int64_t j = 0; j < real_lanes(real); j++) {
        square[j] = vec_load(from + j * pitch);
    }
    real_transpose(real, square);
    KW_UNROLL for (int64_t i = 0; i < real_lanes(real); i++) {
        put(real, to + i * to_pitch, square[i], sign);
    }
}

/* The same for part of a square, or for narrower elements. */
KW_INLINE void pack_odd_square(kw_type real, kw_type type, char *to, int64_t to_pitch,
                               const char *from, int64_t pitch, int64_t rows, int64_t columns,
                               int32_t sign) {
    vec square[LANES32];
    for (int64_t j = 0; j < real_lanes(real); j++)
        square[j] = j < columns ? real_gather(real, type, from + j * pitch, 1, rows) : vec_zero();
    real_transpose(real, square);
    for (int64_t i = 0; i < kw_min(rows, real_lanes(real)); i++)
        put(real, to + i * to_pitch, square[i], sign);
}

KW_INLINE void pack_transposed(kw_type real, kw_cells to, const kw_operand *from, int64_t rows,
                               int64_t columns, int32_t sign) {
    const kw_type type = from->type;
    const int64_t lanes = real_lanes(real);
    const int64_t pitch = from->column_stride * kw_type_size(type);
    for (int64_t j = 0, within = 0; j < columns; j += lanes, within += lanes) {
        if (within == to.width) {
            to.data += to.panel_bytes;
            within = 0;
        }
        for (int64_t i = 0; i < rows; i += lanes) {
            char *target = to.data + i * to.pitch + within * real_bytes(real);
            const char *source = from->data + j * pitch + i * kw_type_size(type);
            if (type == real && i + lanes <= rows && j + lanes <= columns)
                pack_square(real, target, to.pitch, source, pitch, sign);
            else
                pack_odd_square(real, type, target, to.pitch, source, pitch, rows - i, columns - j,
                                sign);
        }
    }
}

KW_INLINE void pack(kw_type real, const kw_cells *to, const kw_operand *from, int64_t rows,
                    int64_t columns, int32_t sign) {
    if (from->row_stride == 1 && from->column_stride != 1 && columns > 1)
        pack_transposed(real, *to, from, rows, columns, sign);
    else
        pack_lines(real, *to, *from, rows, columns, sign);
}

/* These two write whole vectors, so runs must be written in order. The pin keeps the compiler from
 * calling memset or memcpy, which is slow on short runs. */
KW_INLINE void zero_run(kw_type real, char *to, int64_t count) {
    for (int64_t j = 0; j < count; j += real_lanes(real))
        vec_store(to + j * real_bytes(real), vec_pin(vec_zero()));
}

KW_INLINE void copy_run(kw_type real, kw_type type, char *to, const char *from, int64_t count) {
    const int64_t lanes = real_lanes(real);
    for (; count >= lanes; count -= lanes, to += VEC_BYTES, from += lanes * kw_type_size(type))
        vec_store(to, vec_pin(real_widen(real, type, from)));
    if (count > 0) vec_store(to, real_gather(real, type, from, 1, count));
}

/* Under each line of taps, a patch has one run of the image's elements, between two of zeros. */
KW_INLINE void gather_patch(kw_type real, kw_type type, char *to, const kw_patches *p,
                            kw_pixel corner, int64_t first, int64_t count) {
    const int64_t run = p->taps.x * p->channels;
    const int64_t line = p->size.x * p->channels;
    const int64_t left = kw_clamp(corner.x, -p->taps.x, p->size.x) * p->channels;
    const bool fits = left >= 0 && left + run <= line;
    const char *image = p->images + corner.image * p->size.y * line * kw_type_size(type);
    for (int64_t y = corner.y; count > 0; y++, first = 0) {
        const int64_t end = kw_min(run, first + count);
        const bool inside = y >= 0 && y < p->size.y;
        if (inside && fits) {
            copy_run(real, type, to, image + (y * line + left + first) * kw_type_size(type),
                     end - first);
        } else {
            const int64_t low = inside ? kw_clamp(-left, first, end) : end;
            const int64_t high = kw_clamp(line - left, low, end);
            zero_run(real, to, low - first);
            if (high > low)
                copy_run(real, type, to + (low - first) * real_bytes(real),
                         image + (y * line + left + low) * kw_type_size(type), high - low);
            zero_run(real, to + (high - first) * real_bytes(real), end - high);
        }
        to += (end - first) * real_bytes(real);
        count -= end - first;
    }
}

KW_INLINE void gather_as(kw_type real, kw_type type, kw_cells to, kw_patches p, kw_range rows,
                         kw_range columns) {
    const int64_t run = p.taps.x * p.channels;
    const int64_t first_line = columns.first / run;
    const int64_t member = rows.first % (p.pool.y * p.pool.x);
    kw_pixel window = kw_window_pixel(&p, rows.first / (p.pool.y * p.pool.x));
    kw_pair within = {member / p.pool.x, member % p.pool.x};
    for (int64_t i = 0; i < rows.count; i++) {
        kw_pixel corner = kw_member_corner(&p, window, within);
        corner.y += first_line;
        gather_patch(real, type, to.data + i * to.pitch, &p, corner,
                     columns.first - first_line * run, columns.count);
        if (++within.x < p.pool.x) continue;
        within.x = 0;
        if (++within.y < p.pool.y) continue;
        within.y = 0;
        window = kw_next_window(&p, window);
    }
}

KW_INLINE void gather(kw_type real, const kw_cells *to, const kw_patches *from, kw_range rows,
                      kw_range columns) {
    if (from->type == real)
        gather_as(real, real, *to, *from, rows, columns);
    else
        gather_as(real, from->type, *to, *from, rows, columns);
}

/* The types and column strides of a finish's two arrays. */
typedef struct finish_form {
    kw_type type, bias_type;
    int64_t stride, bias_stride;
    bool extras; /* anything but alpha may apply */
} finish_form;

/* Columns `first` and on: `vectors` vectors, of which a lone one may be cut short at `count`. */
KW_INLINE void finish_columns(kw_type real, finish_form form, int vectors, const kw_target *target,
                              const kw_finish *how, kw_rows sums, int64_t rows, int64_t first,
                              int64_t count) {
    const kw_target to = *target;
    const vec alpha = real_set(real, how->alpha);
    const vec beta = real_set(real, how->beta);
    const bool adds = how->beta != 0;
    const bool relu = how->relu;
    const int64_t step = form.stride * kw_type_size(form.type);
    const int64_t bias_step = form.bias_stride * kw_type_size(form.bias_type);
    const int64_t bias_pitch = how->bias.row_stride * kw_type_size(form.bias_type);
    const int64_t lanes = real_lanes(real);
    const char *sum = sums.data + first * real_bytes(real);
    char *row = to.data + first * step;
    for (int64_t i = 0; i < rows; i++, sum += sums.pitch, row += to.pitch) {
        KW_UNROLL for (int64_t j = 0; j < vectors; j++) {
            char *at = row + j * lanes * step;
            vec v = real_mul(real, alpha, vec_load(sum + j * VEC_BYTES));
            if (form.extras) {
                if (adds)
                    v = real_mul_add(real, beta,
                                     real_gather(real, form.type, at, form.stride, count), v);
                if (to.bias)
                    v = real_add(
                        real, v,
                        real_gather(real, form.bias_type,
                                    to.bias + i * bias_pitch + (first + j * lanes) * bias_step,
                                    form.bias_stride, count));
                if (relu) v = real_larger(real, vec_zero(), v);
                if (i >= to.plain_rows)
                    v = real_larger(real, real_gather(real, form.type, at, form.stride, count), v);
            }
            real_scatter(real, form.type, at, form.stride, v, count);
        }
    }
}

KW_INLINE void finish(kw_type real, const kw_target *to, const kw_finish *how, kw_rows sums,
                      int64_t rows, int64_t columns) {
    const kw_operand *bias = &how->bias;
    const int64_t lanes = real_lanes(real);
    int64_t j = 0;
    if (to->type != real || to->stride != 1 ||
        (to->bias && (bias->type != real || bias->column_stride != 1))) {
        const finish_form any = {to->type, bias->type, to->stride, bias->column_stride, true};
        for (; j < columns; j += lanes)
            finish_columns(real, any, 1, to, how, sums, rows, j, columns - j);
        return;
    }
    const finish_form bare = {real, real, 1, 1, false};
    const finish_form usual = {real, real, 1, 1, true};
    const bool extras = how->beta != 0 || to->bias || how->relu || to->plain_rows < rows;
    for (; j + TILE_VECTORS * lanes <= columns; j += TILE_VECTORS * lanes) {
        if (extras)
            finish_columns(real, usual, TILE_VECTORS, to, how, sums, rows, j, lanes);
        else
            finish_columns(real, bare, TILE_VECTORS, to, how, sums, rows, j, lanes);
    }
    for (; !extras && j + lanes <= columns; j += lanes)
        finish_columns(real, bare, 1, to, how, sums, rows, j, lanes);
    for (; j < columns; j += lanes)
        finish_columns(real, usual, 1, to, how, sums, rows, j, columns - j);
}

/* Adds up to a vector of each row's terms, from byte `at` on. */
KW_INLINE void dot_step(kw_type real, int rows, vec *sums, kw_rows x, const char *vector,
                        int64_t at, int64_t count) {
    const vec other = vector ? real_load(real, real, vector + at, count) : vec_zero();
    KW_UNROLL for (int i = 0; i < rows; i++) {
        const vec own = real_load(real, real, x.data + i * x.pitch + at, count);
        sums[i] = vec_pin(real_mul_add(real, own, vector ? other : own, sums[i]));
    }
}

/* A row's sum does not depend on how many rows go with it. */
KW_INLINE void dot_rows(kw_type real, int rows, char *sums, kw_rows x, const char *vector,
                        int64_t columns) {
    const int64_t lanes = real_lanes(real);
    vec even[DOT_ROWS];
    vec odd[DOT_ROWS];
    KW_UNROLL for (int i = 0; i < rows; i++) {
        even[i] = odd[i] = vec_zero();
    }
    int64_t j = 0;
    for (; j + 2 * lanes <= columns; j += 2 * lanes) {
        dot_step(real, rows, even, x, vector, j * real_bytes(real), lanes);
        dot_step(real, rows, odd, x, vector, j * real_bytes(real) + VEC_BYTES, lanes);
    }
    for (; j < columns; j += lanes)
        dot_step(real, rows, even, x, vector, j * real_bytes(real), columns - j);
    KW_UNROLL for (int i = 0; i < rows; i++) {
        real_add_lanes(real, sums + i * real_bytes(real), real_add(real, even[i], odd[i]));
    }
}

KW_INLINE void along_rows(kw_type real, char *sums, kw_rows x, const char *vector, int64_t rows,
                          int64_t columns) {
    for (int64_t i = 0, count = 0; i < rows; i += count) {
        char *own = sums + i * real_bytes(real);
        const kw_rows rest = {x.data + i * x.pitch, x.pitch};
        count = i + DOT_ROWS <= rows ? DOT_ROWS : 1;
        if (count == 1)
            dot_rows(real, 1, own, rest, vector, columns);
        else if (vector)
            dot_rows(real, DOT_ROWS, own, rest, vector, columns);
        else
            dot_rows(real, DOT_ROWS, own, rest, NULL, columns);
    }
}

/* Adds up to a vector of each row, from byte `at` on. NULL factors stand for the rows. */
KW_INLINE void add_step(kw_type real, int rows, char *sums, kw_rows x, const vec *factors,
                        int64_t at, int64_t count) {
    vec sum = vec_load(sums + at);
    KW_UNROLL for (int i = 0; i < rows; i++) {
        const vec own = real_load(real, real, x.data + i * x.pitch + at, count);
        sum = real_mul_add(real, own, factors ? factors[i] : own, sum);
    }
    vec_store(sums + at, sum);
}

KW_INLINE void add_rows(kw_type real, int rows, char *sums, kw_rows x, const char *vector,
                        int64_t columns) {
    const int64_t lanes = real_lanes(real);
    vec factors[STREAMS];
    KW_UNROLL for (int i = 0; i < rows; i++) {
        factors[i] = vector ? real_splat(real, vector + i * real_bytes(real)) : vec_zero();
    }
    int64_t j = 0;
    for (; vector && j + lanes <= columns; j += lanes)
        add_step(real, rows, sums, x, factors, j * real_bytes(real), lanes);
    for (; j < columns; j += lanes) {
        if (vector)
            add_step(real, rows, sums, x, factors, j * real_bytes(real), columns - j);
        else
            add_step(real, rows, sums, x, NULL, j * real_bytes(real), columns - j);
    }
}

KW_INLINE void along_columns(kw_type real, char *sums, kw_rows x, const char *vector, int64_t rows,
                             int64_t columns) {
    for (int64_t i = 0, count = 0; i < rows; i += count) {
        const char *factors = vector ? vector + i * real_bytes(real) : NULL;
        const kw_rows rest = {x.data + i * x.pitch, x.pitch};
        count = i + STREAMS <= rows ? STREAMS : 1;
        if (count == 1)
            add_rows(real, 1, sums, rest, factors, columns);
        else
            add_rows(real, STREAMS, sums, rest, factors, columns);
    }
}

#define DEFINE_KERNELS(name, real)                                                                 \
    static void name##_pack(const kw_cells *to, const kw_operand *from, int64_t rows,              \
                            int64_t columns, int32_t sign) {                                       \
        pack(real, to, from, rows, columns, sign);                                                 \
    }                                                                                              \
    static void name##_gather(const kw_cells *to, const kw_patches *from, kw_range rows,           \
                              kw_range columns) {                                                  \
        gather(real, to, from, rows, columns);                                                     \
    }                                                                                              \
    static void name##_finish(const kw_target *to, const kw_finish *how, kw_rows sums,             \
                              int64_t rows, int64_t columns) {                                     \
        finish(real, to, how, sums, rows, columns);                                                \
    }                                                                                              \
    static void name##_along_rows(char *sums, kw_rows x, const char *vector, int64_t rows,         \
                                  int64_t columns) {                                               \
        along_rows(real, sums, x, vector, rows, columns);                                          \
    }                                                                                              \
    static void name##_along_columns(char *sums, kw_rows x, const char *vector, int64_t rows,      \
                                     int64_t columns) {                                            \
        along_columns(real, sums, x, vector, rows, columns);                                       \
    }
#define KERNELS(name)                                                                              \
    {                                                                                              \
        name##_pack, name##_gather, name##_finish, name##_along_rows, name##_along_columns,        \
            (VEC_BYTES == 64 ? 512 : 256) << 10                                                    \
    }

DEFINE_KERNELS(f64, KW_F64)
DEFINE_KERNELS(f32, KW_F32)

const kw_float_kernels FOR_ISA(kw_float_kernels)[2] = {
    [KW_F64] = KERNELS(f64), [KW_F32] = KERNELS(f32)};
