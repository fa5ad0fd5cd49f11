#include "devices/cpu/kernels/means.h"

#include "devices/cpu/simd/real.h"

enum { GAP_VECTORS = KW_GAP_LANES / LANES64, SHORT_GAP = 8 };

/* Columns from `c` on, up to a vector's worth. Lanes past `count` are zero. */
KW_INLINE vec load_columns(kw_type type, const void *row, int64_t c, int64_t count) {
    const char *from = (const char *)row + c * kw_type_size(type);
    if (c + LANES64 <= count) return f64_load_as(type, from);
    if (kw_type_size(type) > 1) return real_load(KW_F64, type, from, count - c);
    uint64_t bytes = 0;
    for (int64_t i = 0; i < count - c; i++)
        bytes |= (uint64_t)(uint8_t)from[i] << 8 * i;
    return f64_load_as(type, (const char *)&bytes);
}

KW_INLINE vec gap_step(kw_type type, vec sum, const void *x, double factor, const double *centre,
                       int64_t c, int64_t count) {
    const vec u = f64_mul(load_columns(type, x, c, count), f64_set(factor));
    const vec difference = f64_sub(u, load_columns(KW_F64, centre, c, count));
    return vec_pin(f64_fma(difference, difference, sum));
}

/* Lanes without a column hold 0, so a short row needs fewer `vectors`. */
KW_INLINE double gap_in(int64_t vectors, kw_type type, const void *x, double factor,
                        const double *centre, int64_t count) {
    vec sums[GAP_VECTORS];
    KW_UNROLL for (int64_t v = 0; v < vectors; v++) {
        sums[v] = vec_zero();
    }
    int64_t c = 0;
    for (; vectors == GAP_VECTORS && c + KW_GAP_LANES <= count; c += KW_GAP_LANES) {
        KW_UNROLL for (int64_t v = 0; v < vectors; v++) {
            sums[v] = gap_step(type, sums[v], x, factor, centre, c + v * LANES64, c + KW_GAP_LANES);
        }
    }
    KW_UNROLL for (int64_t v = 0; v < vectors; v++) {
        if (c + v * LANES64 < count)
            sums[v] = gap_step(type, sums[v], x, factor, centre, c + v * LANES64, count);
    }
    KW_UNROLL for (int64_t v = vectors - 1; v > 0; v--) {
        const int64_t half = v >= 16 ? 16 : v >= 8 ? 8 : v >= 4 ? 4 : v >= 2 ? 2 : 1;
        sums[v - half] = f64_add(sums[v - half], sums[v]);
    }
    return f64_sum(sums[0]);
}

KW_INLINE void add_as(kw_type type, double *sums, const kw_member *members, int64_t member_count,
                      const double *anchor, int64_t count) {
    for (int64_t c = 0; c < count; c += LANES64) {
        const vec from = load_columns(KW_F64, anchor, c, count);
        vec sum = load_columns(KW_F64, sums, c, count);
        for (const kw_member *x = members; x < members + member_count; x++) {
            const vec u = f64_mul(load_columns(type, x->row, c, count), f64_set(x->factor));
            sum = vec_pin(f64_fma(f64_set(x->weight), f64_sub(u, from), sum));
        }
        real_store(KW_F64, KW_F64, (char *)(sums + c), sum, count - c);
    }
}

#define DEFINE_KERNELS(name, type)                                                                 \
    static double name##_gap(const void *x, double factor, const double *centre, int64_t count) {  \
        return count <= SHORT_GAP ? gap_in(SHORT_GAP / LANES64, type, x, factor, centre, count)    \
                                  : gap_in(GAP_VECTORS, type, x, factor, centre, count);           \
    }                                                                                              \
    static void name##_pull(double *sums, const kw_member *members, int64_t member_count,          \
                            const double *anchor, int64_t count) {                                 \
        add_as(type, sums, members, member_count, anchor, count);                                  \
    }

DEFINE_KERNELS(f64, KW_F64)
DEFINE_KERNELS(f32, KW_F32)
DEFINE_KERNELS(f16, KW_F16)
DEFINE_KERNELS(u8, KW_U8)
DEFINE_KERNELS(i8, KW_I8)

static double total(const double *weights, const double *costs, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum = weights ? fma(weights[i], costs[i], sum) : sum + costs[i];
    return sum;
}

const kw_mean_kernels FOR_ISA(kw_mean_kernels) = {{f64_gap, f32_gap, f16_gap, u8_gap, i8_gap},
                                                  {f64_pull, f32_pull, f16_pull, u8_pull, i8_pull},
                                                  total};
