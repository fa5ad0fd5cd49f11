/* What the interpreter and generated code both do: run one program, in one of three shapes, over a
 * rectangle of lanes. The two give the same bits, but for which NaN. */
#ifndef KW_DEVICES_CPU_FORMULAS_PASS_H
#define KW_DEVICES_CPU_FORMULAS_PASS_H

#include "devices/cpu/isa.h"

typedef enum {
    KW_SHAPE_MAP,   /* one row; INPUT k is stream k */
    KW_SHAPE_PAIRS, /* INPUT k is splat k, COLUMN k is stream k, and FOLD is `folds` */
    KW_SHAPE_TILE   /* the nest's register tile: `folds`, taken through the cells, goes to `out` */
} kw_shape;

typedef struct kw_loop {
    const kw_isa *isa;
    const kw_program *program;
    kw_shape shape;
    kw_collect collect; /* KW_COLLECT_EACH, or for pairs also SUM and MIN */
} kw_loop;

/* The bytes of a tile's row. */
static inline int64_t kw_loop_width(const kw_loop *loop) {
    const kw_tile *tile = &loop->isa->tiles->f64[KW_FOLD_PRODUCT];
    return tile->columns * tile->cell_bytes;
}

static inline const kw_primitives *kw_loop_primitives(const kw_loop *loop) {
    return loop->isa->primitives[loop->program->type];
}

/* The vectors of a tile's row. */
static inline int32_t kw_loop_vectors(const kw_loop *loop) {
    return (int32_t)(kw_loop_width(loop) / kw_loop_primitives(loop)->vector_bytes);
}

static inline int64_t kw_loop_totals_pitch(const kw_loop *loop) {
    return loop->program->output_count * kw_loop_primitives(loop)->vector_bytes;
}

/* The primitive that takes an output, which `definition` computes, into its total. For KW_OP_FMA,
 * the factors are the definition's operands. */
static inline kw_op kw_loop_collector(const kw_loop *loop, const kw_instruction *definition) {
    if (loop->collect == KW_COLLECT_MIN) return KW_OP_MIN;
    return definition->op == KW_OP_MUL ? KW_OP_FMA : KW_OP_ADD;
}

/* A job's uniforms, with each number as its bits in the program's type. */
typedef struct kw_environment {
    kw_table tables[KW_MOST_TABLES];
    uint64_t scalars[KW_MOST_SCALARS];
} kw_environment;

/* Lanes are read and stored up to a whole tile's width, but only `count` of them are collected. */
typedef struct kw_pass {
    const kw_environment *environment;
    char *scratch;       /* aligned to 64 bytes */
    int64_t rows, count; /* both at least 1; a tile's `count` is of cells */

    /* Row i reads element first_row + i of a splat, and lane j element first_column + j of a
     * stream. */
    const char *const *splats, *const *streams;
    int64_t first_row, first_column;

    kw_rows cells; /* a tile's, as in kw_tile_kernel */
    const char *panel;

    const char *folds; /* rows of a tile's width */
    /* A row holds the output's lanes, or else a vector of running totals for each output: lane l of
     * it takes lanes l, l + the vector's length, and so on, in that order. */
    char *out;
    int64_t out_pitch; /* for a tile, its width; for totals, kw_loop_totals_pitch */
} kw_pass;

#endif
