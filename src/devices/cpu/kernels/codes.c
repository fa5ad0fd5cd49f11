#include "devices/cpu/kernels/codes.h"

#include "devices/cpu/simd/simd.h"

static void frame(float *to, const double *from, int64_t count, double factor, const double *centre,
                  double scale) {
    for (int64_t c = 0; c < count; c += LANES32) {
        vec halves[2];
        KW_UNROLL for (int64_t half = 0; half < 2; half++) {
            const vec u = f64_mul(vec_load(from + c + half * LANES64), f64_set(factor));
            halves[half] =
                f64_mul(f64_sub(u, vec_load(centre + c + half * LANES64)), f64_set(scale));
        }
        vec_store(to + c, f32_from_f64(halves[0], halves[1]));
    }
}

/* NaN if any value is: magnitudes order as their bits do, with NaN last. */
static float largest_magnitude(const float *values, int64_t count) {
    vec largest = vec_zero();
    for (int64_t c = 0; c < count; c += LANES32)
        largest = i32_max(largest, f32_abs(vec_load(values + c)));
    const int32_t bits = i32_largest(largest);
    float magnitude;
    memcpy(&magnitude, &bits, sizeof magnitude);
    return magnitude;
}

static kw_rounding round_scaled(uint8_t *codes, const float *values, int64_t count, int32_t levels,
                                int32_t zero_point, float least_step) {
    const float largest = largest_magnitude(values, count);
    if (!(largest <= 0x1p40F)) {
        memset(codes, zero_point, (size_t)count);
        return (kw_rounding){.step = INFINITY};
    }
    const float fitting = (largest > 0x1p-32F ? largest : 0x1p-32F) / (float)levels;
    const float step = fitting > least_step ? fitting : least_step;
    const vec per_step = f32_set(1 / step);
    vec residual = vec_zero();
    vec squares = vec_zero();
    vec sum = vec_zero();
    for (int64_t c = 0; c < count; c += LANES32) {
        const vec steps = f32_mul(vec_load(values + c), per_step);
        const vec code = i32_round_f32(steps);
        const vec error = f32_sub(steps, f32_from_i32(code));
        residual = f32_mul_add(error, error, residual);
        squares = i32_add(squares, i32_mul(code, code));
        sum = i32_add(sum, code);
        i32_store_low_bytes(codes + c, i32_add(code, i32_set(zero_point)));
    }
    return (kw_rounding){step, f32_sum(residual), i32_sum(squares), i32_sum(sum)};
}

static float round_fixed(uint8_t *codes, const float *values, int64_t count) {
    vec residual = vec_zero();
    for (int64_t c = 0; c < count; c += LANES32) {
        const vec steps =
            f32_mul(f32_clamp(vec_load(values + c), f32_set(-1), f32_set(1)), f32_set(127));
        const vec code = i32_round_f32(steps);
        residual = f32_add(residual, f32_abs(f32_sub(steps, f32_from_i32(code))));
        i32_store_low_bytes(codes + c, i32_add(code, i32_set(128)));
    }
    return f32_sum(residual);
}

/* One vector of i32 sums, from column j of a tile's row. */
KW_INLINE vec load_sums(kw_fold fold, const char *row, int64_t j) {
    if (fold == KW_FOLD_PRODUCT) return vec_load(row + 4 * j);
    if (fold == KW_FOLD_MAX_GAP) return i32_largest_byte(vec_load(row + 4 * j));
    return i32_from_i64(vec_load(row + 8 * j), vec_load(row + 8 * j + VEC_BYTES));
}

KW_INLINE void select_codes(kw_fold fold, const char *sums, int64_t rows, const kw_test *tests,
                            const kw_column_terms *terms, int64_t column, int64_t place,
                            kw_marks *marks) {
    const int vectors = fold == KW_FOLD_GAP ? TILE_VECTORS / 2 : TILE_VECTORS;
    vec step[TILE_VECTORS];
    vec error[TILE_VECTORS];
    vec extra[TILE_VECTORS];
    vec offset[TILE_VECTORS];
    KW_UNROLL for (int64_t v = 0; v < vectors; v++) {
        step[v] = vec_load(terms->steps + column + v * LANES32);
        error[v] = vec_load(terms->errors + column + v * LANES32);
        extra[v] = vec_load(terms->extras + column + v * LANES32);
        offset[v] = vec_load(terms->offsets + column + v * LANES32);
    }
    for (int64_t i = 0; i < rows; i++, sums += TILE_BYTES) {
        const kw_test *test = &tests[i];
        uint64_t mask = 0;
        KW_UNROLL for (int64_t v = 0; v < vectors; v++) {
            const vec sum = f32_from_i32(i32_sub(load_sums(fold, sums, v * LANES32), offset[v]));
            const vec margin = f32_mul_add(vec_splat32(&test->reach), error[v],
                                           f32_mul(vec_splat32(&test->tilt), extra[v]));
            const vec score = f32_mul_add(vec_splat32(&test->gain), f32_mul(step[v], sum), margin);
            mask |= f32_not_below(score, vec_splat32(&test->least)) << (v * LANES32);
        }
        marks[i].words[(uint64_t)place / 64] |= mask << (uint64_t)place % 64;
    }
}

static void select_products(const char *sums, int64_t rows, const kw_test *tests,
                            const kw_column_terms *terms, int64_t column, int64_t place,
                            kw_marks *marks) {
    select_codes(KW_FOLD_PRODUCT, sums, rows, tests, terms, column, place, marks);
}

static void lead(const char *sums, int64_t rows, const kw_test *tests, const kw_column_terms *terms,
                 int64_t column, int32_t lap, float *leaders) {
    for (int64_t j = 0; j < TILE_VECTORS * LANES32; j += LANES32) {
        const vec step = vec_load(terms->steps + column + j);
        const vec extra = vec_load(terms->extras + column + j);
        const vec offset = vec_load(terms->offsets + column + j);
        for (int64_t i = 0; i < rows; i++) {
            const vec sum = f32_from_i32(i32_sub(vec_load(sums + i * TILE_BYTES + 4 * j), offset));
            const vec score = f32_mul_add(vec_splat32(&tests[i].gain), f32_mul(step, sum),
                                          f32_mul(vec_splat32(&tests[i].tilt), extra));
            const vec entry = i32_add(vec_and(score, i32_set(-KW_MOST_LAPS)), i32_set(lap));
            float *place = leaders + i * KW_LEADERS + j;
            const vec leader = vec_load(place);
            vec_store(place, f32_if_below(leader, entry, entry, leader));
        }
    }
}

static uint64_t best_leaders(const float *leaders, int64_t count) {
    uint64_t best = 0;
    for (int64_t j = 0; j < KW_LEADERS; j += LANES32) {
        const vec own = vec_load(leaders + j);
        vec better = vec_zero();
        for (int64_t other = 0; other < KW_LEADERS; other++)
            better = f32_add(
                better, f32_if_below(own, vec_splat32(leaders + other), f32_set(1), vec_zero()));
        best |= f32_not_below(f32_set((float)count - 1), better) << j;
    }
    return best;
}

static void select_gaps(const char *sums, int64_t rows, const kw_test *tests,
                        const kw_column_terms *terms, int64_t column, int64_t place,
                        kw_marks *marks) {
    select_codes(KW_FOLD_GAP, sums, rows, tests, terms, column, place, marks);
}

static void select_max_gaps(const char *sums, int64_t rows, const kw_test *tests,
                            const kw_column_terms *terms, int64_t column, int64_t place,
                            kw_marks *marks) {
    select_codes(KW_FOLD_MAX_GAP, sums, rows, tests, terms, column, place, marks);
}

/* Four rows at a time, so that their cache misses overlap. */
static void dot_rows(int32_t *sums, const uint8_t *query, const uint8_t *rows, int64_t pitch,
                     const int32_t *list, int64_t count) {
    enum { GROUP = 4 };
    for (int64_t first = 0; first < count; first += GROUP) {
        const uint8_t *row[GROUP];
        vec sum[GROUP];
        KW_UNROLL for (int i = 0; i < GROUP; i++) {
            row[i] = rows + list[kw_min(first + i, count - 1)] * pitch;
            sum[i] = vec_zero();
        }
        for (int64_t c = 0; c < pitch; c += VEC_BYTES) {
            KW_UNROLL for (int i = 0; i < GROUP; i++) {
                sum[i] = vec_pin(u8_dot(sum[i], vec_load(query + c), vec_load(row[i] + c)));
            }
        }
        KW_UNROLL for (int i = 0; i < GROUP; i++) {
            sums[kw_min(first + i, count - 1)] = i32_sum(sum[i]);
        }
    }
}

const kw_code_kernels FOR_ISA(kw_code_kernels) = {
    .frame = frame,
    .round_scaled = round_scaled,
    .round_fixed = round_fixed,
    .select = {[KW_FOLD_PRODUCT] = select_products,
               [KW_FOLD_GAP] = select_gaps,
               [KW_FOLD_MAX_GAP] = select_max_gaps},
    .lead = lead,
    .best_leaders = best_leaders,
    .dot_rows = dot_rows,
};
