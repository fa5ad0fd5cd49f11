#include "devices/cpu/kernels/distances.h"

#include "devices/cpu/simd/real.h"

/* Returns each lane's sum of squared differences. The differences go to `to`, if it is given. */
KW_INLINE vec square_gaps(kw_type real, char *to, const char *a, const char *b, int64_t cells) {
    vec sum = vec_zero();
    for (int64_t at = 0; cells > 0; at += VEC_BYTES, cells -= real_lanes(real)) {
        const vec gap = real_sub(real, real_load(real, real, a + at, cells),
                                 real_load(real, real, b + at, cells));
        if (to) real_store(real, real, to + at, gap, cells);
        sum = real_mul_add(real, gap, gap, sum);
    }
    return sum;
}

KW_INLINE void centre_panel(kw_type real, char *panel, const char *centre, int64_t cells,
                            char *norms) {
    vec sums[TILE_VECTORS];
    KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
        sums[j] = vec_zero();
    }
    for (int64_t c = 0; c < cells; c++, panel += TILE_BYTES) {
        const vec middle = real_splat(real, centre + c * real_bytes(real));
        KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
            const vec gap = real_sub(real, vec_load(panel + j * VEC_BYTES), middle);
            vec_store(panel + j * VEC_BYTES, gap);
            sums[j] = vec_pin(real_mul_add(real, gap, gap, sums[j]));
        }
    }
    KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
        vec_store(norms + j * VEC_BYTES, real_add(real, vec_load(norms + j * VEC_BYTES), sums[j]));
    }
}

KW_INLINE bool expand(kw_type real, char *distances, const char *products, int64_t rows,
                      const char *row_norms, const char *column_norms, uint64_t *lost) {
    uint64_t any = 0;
    for (int64_t i = 0; i < rows; i++) {
        const vec own = real_splat(real, row_norms + i * real_bytes(real));
        uint64_t mask = 0;
        KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
            const int64_t at = i * TILE_BYTES + j * VEC_BYTES;
            const vec norms = real_add(real, own, vec_load(column_norms + j * VEC_BYTES));
            const vec distance =
                real_mul_add(real, real_set(real, -2), vec_load(products + at), norms);
            const vec least = real_mul(real, real_set(real, 0.25), norms);
            vec_store(distances + at, distance);
            mask |=
                (real == KW_F64 ? f64_not_above(distance, least) : f32_not_below(least, distance))
                << j * real_lanes(real);
        }
        any |= lost[i] = mask;
    }
    return any;
}

#define DEFINE_KERNELS(name, real)                                                                 \
    static void name##_centre_row(char *to, const char *from, const char *centre, int64_t cells,   \
                                  char *norm) {                                                    \
        real_add_lanes(real, norm, square_gaps(real, to, from, centre, cells));                    \
    }                                                                                              \
    static void name##_centre_panel(char *panel, const char *centre, int64_t cells, char *norms) { \
        centre_panel(real, panel, centre, cells, norms);                                           \
    }                                                                                              \
    static bool name##_expand(char *distances, const char *products, int64_t rows,                 \
                              const char *row_norms, const char *column_norms, uint64_t *lost) {   \
        return expand(real, distances, products, rows, row_norms, column_norms, lost);             \
    }                                                                                              \
    static double name##_measure(const char *a, const char *b, int64_t cells) {                    \
        return name##_sum(square_gaps(real, NULL, a, b, cells));                                   \
    }
#define KERNELS(name)                                                                              \
    { name##_centre_row, name##_centre_panel, name##_expand, name##_measure }

DEFINE_KERNELS(f64, KW_F64)
DEFINE_KERNELS(f32, KW_F32)

const kw_distance_kernels FOR_ISA(kw_distance_kernels)[2] = {
    [KW_F64] = KERNELS(f64), [KW_F32] = KERNELS(f32)};
