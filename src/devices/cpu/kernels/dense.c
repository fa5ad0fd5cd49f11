#include "devices/cpu/kernels/dense.h"

#include <float.h>

#include "devices/cpu/simd/real.h"

enum { ROWS = 6, PANEL = TILE_VECTORS * LANES32 };

/* The first `count` values, or a whole vector if there are more. */
KW_INLINE vec load_some(const float *from, int64_t count) {
    return real_load(KW_F32, KW_F32, (const char *)from, count);
}

KW_INLINE void store_some(float *to, vec a, int64_t count) {
    real_store(KW_F32, KW_F32, (char *)to, a, count);
}

KW_INLINE vec leaky_gradient(vec delta, vec y, vec slope) {
    return f32_if_below(vec_zero(), y, delta, f32_mul(delta, slope));
}

/* ---- The product ---------------------------------------------------------------------------- */

KW_INLINE void finish_tile(const kw_dense_product *p, kw_dense_finish finish, int rows, int vectors,
                           int64_t row, int64_t column, vec sum[ROWS][TILE_VECTORS]) {
    const kw_sheet addend = p->addend;
    const kw_sheet c = kw_sheet_at(p->c, row, column);
    const kw_sheet y = p->y;
    const vec slope = f32_set(p->slope);
    const int64_t tail = p->columns - column - (vectors - 1) * LANES32;
    KW_UNROLL for (int64_t i = 0; i < rows; i++) {
        KW_UNROLL for (int64_t j = 0; j < vectors; j++) {
            const int64_t count = j == vectors - 1 ? tail : LANES32;
            const int64_t at = column + j * LANES32;
            vec z = sum[i][j];
            if (finish == KW_DENSE_LEAKY_GRADIENT)
                z = leaky_gradient(z, vec_load(kw_sheet_at(y, row + i, at).data), slope);
            else if (addend.data)
                z = f32_add(z, load_some(kw_sheet_at(addend, row + i, at).data, count));
            if (finish == KW_DENSE_RELU) z = f32_if_below(z, vec_zero(), vec_zero(), z);
            if (finish == KW_DENSE_LEAKY) z = f32_if_below(z, vec_zero(), f32_mul(z, slope), z);
            store_some(kw_sheet_at(c, i, j * LANES32).data, z, count);
        }
    }
}

KW_INLINE void tile(const kw_dense_product *p, int rows, int vectors, int64_t row, int64_t column) {
    vec sum[ROWS][TILE_VECTORS];
    KW_UNROLL for (int i = 0; i < rows; i++) {
        KW_UNROLL for (int j = 0; j < vectors; j++) {
            sum[i][j] = vec_zero();
        }
    }
    const float *a = p->a + row * p->a_row;
    const float *b = p->b.data + column / PANEL * p->b_panel;
    for (int64_t k = 0; k < p->depth; k++, a += p->a_step, b += p->b.pitch) {
        vec across[TILE_VECTORS];
        KW_UNROLL for (int64_t j = 0; j < vectors; j++) {
            across[j] = vec_load(b + j * LANES32);
        }
        KW_UNROLL for (int i = 0; i < rows; i++) {
            const vec down = vec_splat32(a + i * p->a_row);
            KW_UNROLL for (int j = 0; j < vectors; j++) {
                sum[i][j] = vec_pin(f32_mul_add(down, across[j], sum[i][j]));
            }
        }
    }
    switch (p->finish) {
    case KW_DENSE_STORE: finish_tile(p, KW_DENSE_STORE, rows, vectors, row, column, sum); break;
    case KW_DENSE_RELU: finish_tile(p, KW_DENSE_RELU, rows, vectors, row, column, sum); break;
    case KW_DENSE_LEAKY: finish_tile(p, KW_DENSE_LEAKY, rows, vectors, row, column, sum); break;
    default: finish_tile(p, KW_DENSE_LEAKY_GRADIENT, rows, vectors, row, column, sum);
    }
}

KW_INLINE void down_panel(const kw_dense_product *p, int vectors, int64_t column) {
    int64_t row = 0;
    for (; row + ROWS <= p->rows; row += ROWS)
        tile(p, ROWS, vectors, row, column);
    if (row + 4 <= p->rows) {
        tile(p, 4, vectors, row, column);
        row += 4;
    } else if (row + 2 <= p->rows) {
        tile(p, 2, vectors, row, column);
        row += 2;
    }
    if (row < p->rows) tile(p, 1, vectors, row, column);
}

static void multiply(const kw_dense_product *p) {
    for (int64_t column = 0; column < p->columns; column += PANEL) {
        const int64_t vectors = kw_ceil_div(p->columns - column, LANES32);
        if (vectors >= TILE_VECTORS)
            down_panel(p, TILE_VECTORS, column);
        else if (TILE_VECTORS > 3 && vectors == 3)
            down_panel(p, 3, column);
        else if (TILE_VECTORS > 2 && vectors == 2)
            down_panel(p, 2, column);
        else
            down_panel(p, 1, column);
    }
}

/* ---- Packing -------------------------------------------------------------------------------- */

/* Raises `largest` to the magnitudes that are not NaN. */
KW_INLINE vec round_to_half(vec a, vec *largest) {
    uint16_t halves[VEC_BYTES / 2];
    vec_store(halves, f16_from_f32(a));
    a = f32_load_f16(halves);
    *largest = f32_if_below(*largest, f32_abs(a), f32_abs(a), *largest);
    return a;
}

KW_INLINE bool any_infinite(vec largest) {
    return f32_not_below(largest, f32_set(INFINITY));
}

static bool copy(kw_sheet to, kw_sheet from, int64_t rows, int64_t columns, bool half) {
    vec largest = vec_zero();
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = 0; j < columns; j += LANES32) {
            const vec a = load_some(kw_sheet_at(from, i, j).data, columns - j);
            vec_store(kw_sheet_at(to, i, j).data, half ? round_to_half(a, &largest) : a);
        }
    }
    return any_infinite(largest);
}

KW_INLINE void transpose_square(float *to, kw_sheet from, int64_t rows, int64_t columns,
                                vec *largest) {
    vec square[LANES32];
    KW_UNROLL for (int i = 0; i < LANES32; i++) {
        square[i] = i < rows ? load_some(kw_sheet_at(from, i, 0).data, columns) : vec_zero();
        if (largest) square[i] = round_to_half(square[i], largest);
    }
    f32_transpose(square);
    KW_UNROLL for (int64_t j = 0; j < LANES32; j++) {
        if (j < columns) vec_store(to + j * PANEL, square[j]);
    }
}

static bool transpose(float *panels, int64_t first, kw_sheet from, int64_t rows, int64_t columns,
                      bool half) {
    vec largest = vec_zero();
    for (int64_t i = 0; i < rows; i += LANES32) {
        float *to = panels + (first + i) / PANEL * PANEL * columns + (first + i) % PANEL;
        for (int64_t j = 0; j < columns; j += LANES32) {
            const kw_sheet square = kw_sheet_at(from, i, j);
            if (!half && rows - i >= LANES32 && columns - j >= LANES32)
                transpose_square(to + j * PANEL, square, LANES32, LANES32, NULL);
            else
                transpose_square(to + j * PANEL, square, rows - i, columns - j,
                                 half ? &largest : NULL);
        }
    }
    return any_infinite(largest);
}

/* ---- Activations and losses ----------------------------------------------------------------- */

/* exp(x) = power * (1 + excess), with x cut to [-87, 87]. NaN stays. */
typedef struct exponential {
    vec power, excess;
} exponential;

KW_INLINE exponential split_exp(vec x) {
    const vec low = f32_set(-87);
    const vec high = f32_set(87);
    const vec n = i32_round_f32(f32_mul(f32_clamp(x, low, high), f32_set(1.44269504F)));
    x = f32_if_below(x, low, low, f32_if_below(high, x, high, x));
    /* ln 2 in two parts, the first short enough for its product to be exact. */
    vec r = f32_mul_add(f32_from_i32(n), f32_set(-0.693359375F), x);
    r = f32_mul_add(f32_from_i32(n), f32_set(2.12194440e-4F), r);
    /* Taylor's series, which on |r| < 0.35 leaves out under 2^-27. */
    static const float terms[] = {1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 1.F / 2};
    vec series = f32_set(1.F / 5040);
    KW_UNROLL for (int i = 0; i < KW_COUNT_OF(terms); i++) {
        series = f32_mul_add(series, r, f32_set(terms[i]));
    }
    return (exponential){i32_mul(i32_add(n, i32_set(127)), i32_set(1 << 23)),
                         f32_mul_add(f32_mul(series, r), r, r)};
}

KW_INLINE vec exp_of(vec x) {
    const exponential e = split_exp(x);
    return f32_mul_add(e.power, e.excess, e.power);
}

KW_INLINE vec tanh_of(vec x) {
    const exponential e = split_exp(f32_add(x, x));
    const vec less_one = f32_mul_add(e.power, e.excess, f32_sub(e.power, f32_set(1)));
    return f32_div(less_one, f32_add(less_one, f32_set(2)));
}

KW_INLINE vec sigmoid_of(vec x) {
    return f32_div(f32_set(1), f32_add(f32_set(1), exp_of(f32_sub(vec_zero(), x))));
}

static void activate(const kw_mlp_layer *layer, kw_sheet y, int64_t rows) {
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = 0; j < layer->outputs; j += LANES32) {
            float *at = kw_sheet_at(y, i, j).data;
            const vec z = vec_load(at);
            store_some(at, layer->activation == KW_TANH ? tanh_of(z) : sigmoid_of(z),
                       layer->outputs - j);
        }
    }
}

static void differentiate(const kw_mlp_layer *layer, kw_sheet delta, kw_sheet y, int64_t rows) {
    if (layer->activation == KW_IDENTITY) return;
    const vec one = f32_set(1);
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = 0; j < layer->outputs; j += LANES32) {
            float *at = kw_sheet_at(delta, i, j).data;
            const vec out = vec_load(kw_sheet_at(y, i, j).data);
            const vec other = layer->activation == KW_TANH ? f32_add(one, out) : out;
            vec_store(at, layer->activation == KW_LEAKY
                              ? leaky_gradient(vec_load(at), out, f32_set(layer->slope))
                              : f32_mul(vec_load(at), f32_mul(f32_sub(one, out), other)));
        }
    }
}

static float squared_error(float *delta, const float *y, const float *target, int64_t count,
                           float scale) {
    vec sum = vec_zero();
    for (int64_t j = 0; j < count; j += LANES32) {
        const vec miss = f32_sub(load_some(y + j, count - j), load_some(target + j, count - j));
        sum = f32_mul_add(miss, miss, sum);
        vec_store(delta + j, f32_mul(miss, f32_set(2 * scale)));
    }
    return f32_sum(sum);
}

static float cross_entropy(float *delta, const float *y, int64_t label, int64_t count,
                           float scale) {
    float most = y[0];
    for (int64_t j = 1; j < count; j++)
        most = y[j] > most ? y[j] : most;
    for (int64_t j = 0; j < count; j += LANES32) {
        const vec below = f32_sub(vec_load(y + j), f32_set(most));
        /* What is left out would only make subnormal products. */
        store_some(delta + j, f32_if_below(below, f32_set(-60), vec_zero(), exp_of(below)),
                   count - j);
    }
    vec sums = vec_zero();
    for (int64_t j = 0; j < count; j += LANES32)
        sums = f32_add(sums, load_some(delta + j, count - j));
    const float sum = f32_sum(sums);
    for (int64_t j = 0; j < count; j += LANES32)
        vec_store(delta + j, f32_mul(load_some(delta + j, count - j), f32_set(scale / sum)));
    delta[label] -= scale;
    /* Not logf, whose last bit differs between C libraries. */
    return (float)log((double)sum) + (most - y[label]);
}

/* ---- The optimiser -------------------------------------------------------------------------- */

static bool total(float *sums, int64_t count, int64_t slices, int64_t stride, float limit) {
    vec largest = vec_zero();
    for (int64_t j = 0; j < count; j += LANES32) {
        vec sum = load_some(sums + j, count - j);
        for (int64_t slice = 1; slice < slices; slice++)
            sum = f32_add(sum, load_some(sums + slice * stride + j, count - j));
        if (slices > 1) store_some(sums + j, sum, count - j);
        largest = i32_max(largest, f32_abs(sum)); /* magnitudes order as their bits do, NaN last */
    }
    return !f32_not_below(largest, f32_set(limit));
}

/* The moments of a dead unit decay for ever, and many processors crawl on subnormals. */
KW_INLINE vec flushed(vec a) {
    return f32_if_below(f32_abs(a), f32_set(FLT_MIN), vec_zero(), a);
}

KW_INLINE void update_run(const kw_update_job *given, bool adaptive, int64_t first, int64_t count) {
    const kw_update_job job = *given;
    const kw_rates *r = &job.rates;
    for (int64_t j = first, left = count; left > 0; j += LANES32, left -= LANES32) {
        const vec w = load_some(job.parameters + j, left);
        const vec g = f32_mul_add(load_some(job.gradient + j, left), f32_set((float)r->gain),
                                  f32_mul(w, f32_set((float)r->decay)));
        vec step = flushed(f32_mul_add(load_some(job.first + j, left), f32_set((float)r->keep1),
                                       f32_mul(g, f32_set((float)r->take1))));
        store_some(job.first + j, step, left);
        if (adaptive) {
            const vec v =
                flushed(f32_mul_add(load_some(job.second + j, left), f32_set((float)r->keep2),
                                    f32_mul(f32_mul(g, f32_set((float)r->take2)), g)));
            store_some(job.second + j, v, left);
            step = f32_div(step, f32_mul_add(f32_sqrt(v), f32_set((float)r->unbias),
                                             f32_set((float)r->epsilon)));
        }
        store_some(
            job.parameters + j,
            f32_mul_add(step, f32_set((float)-r->rate), f32_mul(w, f32_set((float)r->shrink))),
            left);
    }
}

static void update(const kw_update_job *job, int64_t first, int64_t count) {
    if (job->rates.adaptive)
        update_run(job, true, first, count);
    else
        update_run(job, false, first, count);
}

const kw_dense_kernels FOR_ISA(kw_dense_kernels) = {
    .panel = PANEL,
    .multiply = multiply,
    .copy = copy,
    .transpose = transpose,
    .activate = activate,
    .differentiate = differentiate,
    .squared_error = squared_error,
    .cross_entropy = cross_entropy,
    .total = total,
    .update = update,
};
