/* The arguments of the templates, and of the kernels that serve them. Valid in C and in CUDA. */
#ifndef KW_DEVICES_CUDA_KERNELS_FORMULAS_H
#define KW_DEVICES_CUDA_KERNELS_FORMULAS_H

#include "base/view.h"
#include "devices/collect.h"
#include "devices/cuda/kernels/shapes.h"

enum {
    KW_PIECE = 4,            /* the elements that a map's thread takes at once */
    KW_PATCH = 4,            /* the rows, and the columns, that a pairwise thread takes at once */
    KW_PATCH_OUTPUTS = 16,   /* at most */
    KW_THREAD_ROWS = 8,      /* at most: the pitch of a thread's totals, from output to output */
    KW_STEP_THREADS = 256,   /* of a block of steps.cu */
    KW_STAGED_COLUMNS = 256, /* that staged.cu holds at a time: as many as a sum may run over */
    KW_STAGED_FEATURES = 16, /* of each, at most */
    KW_HOPPER_SPARE_BYTES = 32768, /* of KW_HOPPER_BYTES, which hopper.cu leaves to L1 */
    KW_PITCH_UNIT = 256,           /* KW_FEATURE_PADDING */
    KW_PARAMETER_WORDS = 320
};

/* Every template's first parameter, which only generated code reads. */
typedef struct kw_words {
    uint64_t at[KW_PARAMETER_WORDS];
} kw_words;

/* Part of a reduction. Only KW_COLLECT_SMALLEST has a column, which is -1 for none. */
typedef struct kw_total {
    double value;
    int64_t column;
} kw_total;

/* Where a reduction's totals go. With several splits, kw_gather merges them into the output. */
typedef struct kw_totals {
    kw_collect collect;
    int32_t lanes; /* in kw_gather, those that share a result: a power of two, up to a warp */
    int64_t count, splits;
    kw_total *parts; /* (count, splits), or NULL for one split */
    kw_view output;  /* of `count` elements */
    int64_t *indices;
} kw_totals;

/* A line is a run of the last axis, and is cut into pieces whose elements lie `spread` apart. Each
 * thread takes one piece; in a reduction, `lanes` threads share each split of each result. */
typedef struct kw_map_arguments {
    int64_t first_thread, end_thread;
    int64_t shape[KW_MAX_RANK], length; /* `length` is that of the last axis */
    int64_t line_pieces, result_pieces;
    int32_t spread, lanes;
    kw_totals totals;      /* without a reduction, only its output */
    const uint64_t *words; /* if they are too many for kw_words */
} kw_map_arguments;

/* A side's cells as the templates read them. `pitch` is the count of points, rounded up to
 * KW_PATCH, or for hopper.cu to KW_TENSOR_TILE. */
typedef struct kw_packed_cells {
    int64_t batches; /* 1 if all batches share them */
    int64_t pitch;
    void *panels; /* (batches, depth, pitch), padded with zeros */
    /* For the tensor cores, or NULL. A point is scale * (high + low). */
    void
        *halves; /* (batches, pitch, 2, chunks): f16; a row's (low, high), a column's (high, low) */
    float *scales; /* (batches, pitch) */
    float *guards; /* likewise: see templates/halves.cuh */
} kw_packed_cells;

typedef struct kw_cells_arguments {
    kw_type type;
    const void *cells;
    int64_t count, depth, cell_batch;
    const float *centre; /* (batches, depth), or NULL for dot products */
    bool are_rows;
    kw_packed_cells to;
} kw_cells_arguments;

typedef struct kw_points {
    int64_t count;
    const void *features;
    int64_t feature_batch;
    uint32_t pitch; /* over KW_PITCH_UNIT, so that one instruction finds a feature */
    kw_packed_cells cells;
} kw_points;

/* A group is a tile of one batch's rows. Block (x, y) takes group first_group + x, and span y of
 * the columns from first_column on. Results are numbered from the first group's first row. */
typedef struct kw_pairs_arguments {
    kw_points rows, columns;
    int64_t first_group, batch_groups, first_row; /* first_row counts through the batches */
    int64_t first_column, end_column;
    int32_t span, depth;
    int32_t tile_rows;
    double start;
    void *values; /* KW_COLLECT_EACH: (rows, end_column - first_column) */
    kw_totals totals;
} kw_pairs_arguments;

/* The blocks of hopper.cu share out those of such a grid, of `groups` x `spans`. */
typedef struct kw_hopper_pairs_arguments {
    kw_pairs_arguments pairs;
    int32_t groups, spans;
    kw_tensor_map rows, columns; /* of the halves, as formulas/packing.c orders them */
} kw_hopper_pairs_arguments;

/* Block b merges segment b % segments of row b / segments into list b. */
typedef struct kw_smallest_arguments {
    kw_type type;
    const void *values;     /* (rows, width) */
    const int64_t *columns; /* likewise, or NULL if they count from first_column */
    int64_t width, first_column;
    int64_t segments, k;
    bool opens; /* the lists hold nothing yet */
    void *list_values;
    int64_t *list_columns;
} kw_smallest_arguments;

KW_SHARED int32_t kw_half_chunks(int64_t depth) {
    return (int32_t)kw_ceil_div(depth, KW_TENSOR_CHUNK);
}

#endif
