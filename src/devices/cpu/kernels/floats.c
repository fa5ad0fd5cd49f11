/* Each kernel has a copy for elements that are the sums' type and adjacent, and one for the rest.
 */
#include "devices/cpu/kernels/floats.h"

#include "devices/cpu/simd/real.h"

enum { ROWS_AT_ONCE = 4 }; /* of a matrix-vector product: enough sums to hide an addition's delay */

KW_INLINE void put(kw_type real, char *to, vec a, int32_t sign) {
    vec_store(to, sign ? real_mul_add(real, real_set(real, sign), a, vec_load(to)) : a);
}

KW_INLINE void pack_lines(kw_type real, kw_type type, int64_t stride, kw_cells to,
                          const kw_operand *from, int64_t rows, int64_t columns, int32_t sign) {
    const int64_t step = stride * kw_type_size(type);
    const int64_t pitch = from->row_stride * kw_type_size(type);
    const char *line = from->data;
    for (int64_t i = 0; i < rows; i++) {
        char *panel = to.data + i * to.pitch;
        for (int64_t first = 0; first < columns; first += to.width, panel += to.panel_bytes) {
            const int64_t count = kw_min(to.width, columns - first);
            for (int64_t j = 0; j < count; j += real_lanes(real))
                put(real, panel + j * real_bytes(real),
                    real_gather(real, type, line + i * pitch + (first + j) * step, stride,
                                count - j),
                    sign);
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
    const int64_t stride = columns == 1 ? 1 : from->column_stride;
    const bool transposed = stride != 1 && from->row_stride == 1;
    if (from->type == real && stride == 1 && sign == 0)
        pack_lines(real, real, 1, *to, from, rows, columns, 0);
    else if (from->type == real && stride == 1)
        pack_lines(real, real, 1, *to, from, rows, columns, sign);
    else if (transposed)
        pack_transposed(real, *to, from, rows, columns, sign);
    else
        pack_lines(real, from->type, stride, *to, from, rows, columns, sign);
}

/* Writes whole vectors, so runs must be written in order. */
KW_INLINE void copy_run(kw_type real, kw_type type, char *to, const char *from, int64_t count) {
    for (int64_t j = 0; j < count; j += real_lanes(real))
        vec_store(to + j * real_bytes(real),
                  from ? real_gather(real, type, from + j * kw_type_size(type), 1, count - j)
                       : vec_zero());
}

/* Under each line of taps, a patch has one run of the image's elements, between two of zeros. */
KW_INLINE void gather_patch(kw_type real, kw_type type, char *to, const kw_patches *p,
                            kw_pixel corner, int64_t first, int64_t count) {
    const int64_t run = p->taps.x * p->channels;
    const int64_t line = p->size.x * p->channels;
    const int64_t left = kw_clamp(corner.x, -p->taps.x, p->size.x) * p->channels;
    for (int64_t y = corner.y; count > 0; y++, first = 0) {
        const int64_t end = kw_min(run, first + count);
        const bool inside = y >= 0 && y < p->size.y;
        const int64_t low = inside ? kw_clamp(-left, first, end) : end;
        const int64_t high = kw_clamp(line - left, low, end);
        copy_run(real, type, to, NULL, low - first);
        if (high > low)
            copy_run(real, type, to + (low - first) * real_bytes(real),
                     p->images +
                         ((corner.image * p->size.y + y) * line + left + low) * kw_type_size(type),
                     high - low);
        copy_run(real, type, to + (high - first) * real_bytes(real), NULL, end - high);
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
} finish_form;

KW_INLINE void finish_as(kw_type real, finish_form form, const kw_targets *to, const kw_finish *how,
                         kw_rows sums, int64_t rows, int64_t columns) {
    const vec alpha = real_set(real, how->alpha);
    const vec beta = real_set(real, how->beta);
    const bool adds = how->beta != 0;
    const bool relu = how->relu;
    const kw_operand bias = how->bias;
    for (int64_t i = 0; i < rows; i++) {
        const bool pools = to->pooled >> i & 1;
        char *const row = to->rows[i];
        for (int64_t j = 0; j < columns; j += real_lanes(real)) {
            const int64_t count = columns - j;
            char *at = row + j * form.stride * kw_type_size(form.type);
            const vec old =
                adds || pools ? real_gather(real, form.type, at, form.stride, count) : vec_zero();
            vec v =
                real_mul(real, alpha, vec_load(sums.data + i * sums.pitch + j * real_bytes(real)));
            if (adds) v = real_mul_add(real, beta, old, v);
            if (bias.data) {
                const char *own = bias.data + (i * bias.row_stride + j * form.bias_stride) *
                                                  kw_type_size(form.bias_type);
                v = real_add(real, v,
                             real_gather(real, form.bias_type, own, form.bias_stride, count));
            }
            if (relu) v = real_larger(real, vec_zero(), v);
            if (pools) v = real_larger(real, old, v);
            real_scatter(real, form.type, at, form.stride, v, count);
        }
    }
}

KW_INLINE void finish(kw_type real, const kw_targets *to, const kw_finish *how, kw_rows sums,
                      int64_t rows, int64_t columns) {
    const kw_operand *bias = &how->bias;
    if (to->type == real && to->stride == 1 &&
        (!bias->data || (bias->type == real && bias->column_stride == 1)))
        finish_as(real, (finish_form){real, real, 1, 1}, to, how, sums, rows, columns);
    else
        finish_as(real, (finish_form){to->type, bias->type, to->stride, bias->column_stride}, to,
                  how, sums, rows, columns);
}

/* A row's sum does not depend on how many rows go with it. */
KW_INLINE void dot_rows(kw_type real, int rows, char *sums, kw_rows x, const char *vector,
                        int64_t columns) {
    vec sum[ROWS_AT_ONCE];
    KW_UNROLL for (int i = 0; i < rows; i++) {
        sum[i] = vec_zero();
    }
    for (int64_t j = 0; j < columns; j += real_lanes(real)) {
        const int64_t at = j * real_bytes(real);
        const vec other = vector ? real_load(real, real, vector + at, columns - j) : vec_zero();
        KW_UNROLL for (int i = 0; i < rows; i++) {
            const vec own = real_load(real, real, x.data + i * x.pitch + at, columns - j);
            sum[i] = vec_pin(real_mul_add(real, own, vector ? other : own, sum[i]));
        }
    }
    KW_UNROLL for (int i = 0; i < rows; i++) {
        real_add_lanes(real, sums + i * real_bytes(real), sum[i]);
    }
}

KW_INLINE void along_rows(kw_type real, char *sums, kw_rows x, const char *vector, int64_t rows,
                          int64_t columns) {
    for (int64_t i = 0; i < rows;) {
        char *own = sums + i * real_bytes(real);
        const kw_rows rest = {x.data + i * x.pitch, x.pitch};
        if (i + ROWS_AT_ONCE <= rows) {
            dot_rows(real, ROWS_AT_ONCE, own, rest, vector, columns);
            i += ROWS_AT_ONCE;
        } else {
            dot_rows(real, 1, own, rest, vector, columns);
            i++;
        }
    }
}

KW_INLINE void add_rows(kw_type real, int rows, char *sums, kw_rows x, const char *vector,
                        int64_t columns) {
    vec factors[ROWS_AT_ONCE];
    KW_UNROLL for (int i = 0; i < rows; i++) {
        factors[i] = vector ? real_splat(real, vector + i * real_bytes(real)) : vec_zero();
    }
    for (int64_t j = 0; j < columns; j += real_lanes(real)) {
        const int64_t at = j * real_bytes(real);
        vec sum = vec_load(sums + at);
        KW_UNROLL for (int i = 0; i < rows; i++) {
            const vec own = real_load(real, real, x.data + i * x.pitch + at, columns - j);
            sum = real_mul_add(real, own, vector ? factors[i] : own, sum);
        }
        vec_store(sums + at, sum);
    }
}

KW_INLINE void along_columns(kw_type real, char *sums, kw_rows x, const char *vector, int64_t rows,
                             int64_t columns) {
    for (int64_t i = 0; i < rows;) {
        const char *factors = vector ? vector + i * real_bytes(real) : NULL;
        const kw_rows rest = {x.data + i * x.pitch, x.pitch};
        if (i + ROWS_AT_ONCE <= rows) {
            add_rows(real, ROWS_AT_ONCE, sums, rest, factors, columns);
            i += ROWS_AT_ONCE;
        } else {
            add_rows(real, 1, sums, rest, factors, columns);
            i++;
        }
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
    static void name##_finish(const kw_targets *to, const kw_finish *how, kw_rows sums,            \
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
