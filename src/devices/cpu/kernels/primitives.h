/* A formula's primitives on blocks of lanes, for the interpreter, and the kernels that go through a
 * formula's values. There is a table for each instruction set and type. */
#ifndef KW_DEVICES_CPU_KERNELS_PRIMITIVES_H
#define KW_DEVICES_CPU_KERNELS_PRIMITIVES_H

#include <math.h>

#include "devices/map.h"

/* A sum, minimum or maximum: its value before any term, and after one more. */
static inline double kw_collect_start(kw_collect collect) {
    return collect == KW_COLLECT_SUM ? 0 : collect == KW_COLLECT_MAX ? -INFINITY : INFINITY;
}

static inline double kw_collect_step(kw_collect collect, double total, double term) {
    if (collect == KW_COLLECT_SUM) return total + term;
    return (collect == KW_COLLECT_MAX ? term > total : term < total) ? term : total;
}

/* The CPU's KW_OP_FAST_EXP2 is p(a - floor(a)) * 2^floor(a), or 0 below -126. These are p's
 * coefficients for Horner's rule with fma: the minimax fit on [0, 1] that has p(0) = 1. */
#define KW_EXP2_COEFFICIENTS                                                                       \
    { 0x1.e974f8p-10F, 0x1.277856p-7F, 0x1.c91ce6p-5F, 0x1.ebdb56p-3F, 0x1.62e4bap-1F, 1 }
/* a is clamped to these; then the low bits of floor(a) + the bias are 2^floor(a)'s exponent. */
#define KW_EXP2_LOWEST (-127.0F)
#define KW_EXP2_HIGHEST 128.0F
#define KW_EXP2_BIAS (0x1p23F + 127)

/* `rows` rows of `count` lanes. Whole vectors are read and written. */
typedef struct kw_extent {
    int64_t rows, count;
} kw_extent;

/* Vector v of row i is at data + i * pitch + v * step. A mask's lanes are all ones or all zeros. */
typedef struct kw_lanes {
    const char *data;
    int64_t pitch, step;
} kw_lanes;

typedef struct kw_primitives {
    int64_t vector_bytes; /* divides a tile's width */

    /* Fills some vectors with the number whose bits are given. */
    void (*splat)(char *to, uint64_t bits, int64_t vectors);

    /* Any instruction from KW_OP_LOOKUP on, but KW_OP_RARE. `to` overlaps no operand, and operands
     * that the instruction lacks must still be readable. */
    void (*apply)(const kw_instruction *instruction, const kw_table *tables, kw_extent block,
                  const kw_lanes operands[3], char *to, int64_t pitch);

    /* Whether a mask is true in any lane. */
    bool (*any)(kw_extent block, kw_lanes mask);

    /* Takes each row's `count` terms, a vector at a time, into that row's vector of `totals`. With
     * KW_OP_ADD or KW_OP_MIN a term is operands[0]; with KW_OP_FMA it has a second factor. */
    void (*collect)(kw_op op, kw_extent block, const kw_lanes operands[2], char *totals,
                    int64_t pitch);

    /* Takes `count` values into `total`: a sum, in f64, a minimum or a maximum. */
    double (*reduce)(kw_collect collect, double total, const char *values, int64_t count);

    /* The first position from `first` on whose value is at most `limit`, or else `count`. The limit
     * is exact in the type. */
    int64_t (*find)(const char *values, int64_t first, int64_t count, double limit);
} kw_primitives;

/* Indexed by KW_F64 and KW_F32. */
typedef const kw_primitives *const kw_typed_primitives[2];

extern kw_typed_primitives kw_primitives_portable, kw_primitives_avx2, kw_primitives_avx512,
    kw_primitives_neon;

#endif
