#include "devices/cpu/kernels/means.h"

#include "devices/cpu/simd/simd.h"

enum { GAP_VECTORS = KW_GAP_LANES / LANES64, SHORT_GAP = 8 };

/* Adds the upper half of the lanes to the lower, until one is left. */
KW_INLINE double add_halves(double *lanes, int count) {
    for (int half = count / 2; half > 0; half /= 2)
        for (int lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    return lanes[0];
}

/* Lanes without a column hold 0, and can be left out. */
KW_INLINE double short_gap(const double *x, double factor, const double *centre, int64_t count) {
    double lanes[SHORT_GAP];
    KW_UNROLL for (int c = 0; c < SHORT_GAP; c++) {
        const double difference = c < count ? x[c] * factor - centre[c] : 0;
        lanes[c] = difference * difference;
    }
    return add_halves(lanes, SHORT_GAP);
}

KW_INLINE vec gap_step(vec sum, const double *x, double factor, const double *centre) {
    const vec difference = f64_sub(f64_mul(vec_load(x), f64_set(factor)), vec_load(centre));
    return vec_pin(f64_fma(difference, difference, sum));
}

static double gap(const double *x, double factor, const double *centre, int64_t count) {
    if (count <= SHORT_GAP) return short_gap(x, factor, centre, count);
    vec sums[GAP_VECTORS];
    KW_UNROLL for (int v = 0; v < GAP_VECTORS; v++) {
        sums[v] = vec_zero();
    }
    int64_t c = 0;
    for (; c + KW_GAP_LANES <= count; c += KW_GAP_LANES) {
        KW_UNROLL for (int64_t v = 0; v < GAP_VECTORS; v++) {
            sums[v] = gap_step(sums[v], x + c + v * LANES64, factor, centre + c + v * LANES64);
        }
    }
    double lanes[KW_GAP_LANES];
    KW_UNROLL for (int64_t v = 0; v < GAP_VECTORS; v++) {
        if (c + LANES64 <= count) {
            sums[v] = gap_step(sums[v], x + c, factor, centre + c);
            c += LANES64;
        }
        vec_store(lanes + v * LANES64, sums[v]);
    }
    for (; c < count; c++)
        lanes[c % KW_GAP_LANES] =
            kw_fold_step(KW_FOLD_SQUARED_GAP, lanes[c % KW_GAP_LANES], x[c] * factor, centre[c]);
    return add_halves(lanes, KW_GAP_LANES);
}

static void add(double *sums, double weight, const double *x, double factor, const double *anchor,
                int64_t count) {
    int64_t c = 0;
    for (; c + LANES64 <= count; c += LANES64) {
        const vec u = f64_mul(vec_load(x + c), f64_set(factor));
        vec_store(sums + c,
                  f64_fma(f64_set(weight), f64_sub(u, vec_load(anchor + c)), vec_load(sums + c)));
    }
    for (; c < count; c++)
        sums[c] = kw_mean_step(sums[c], weight, x[c] * factor, anchor[c]);
}

static double total(const double *weights, const double *costs, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum = weights ? fma(weights[i], costs[i], sum) : sum + costs[i];
    return sum;
}

const kw_mean_kernels FOR_ISA(kw_mean_kernels) = {gap, add, total};
