/* The packs and finishes of products, for one instruction set and one type of sums. Cells have that
 * type; operands and results may be narrower. Only an operand's `data`, type and two strides count
 * here. */
#ifndef KW_DEVICES_CPU_KERNELS_FLOATS_H
#define KW_DEVICES_CPU_KERNELS_FLOATS_H

#include "devices/conv.h"
#include "devices/cpu/nest.h"

/* Every instruction set's vector holds a whole fraction of this many cells. */
enum { KW_CELL_PADDING = 16 };

/* Where a pack writes. Columns go `width` to a panel, which is whole vectors; a pack may fill the
 * rest of its last vector. */
typedef struct kw_cells {
    char *data;
    int64_t pitch; /* bytes from one row to the next */
    int64_t width, panel_bytes;
} kw_cells;

/* Where a tile goes. */
typedef struct kw_target {
    char *data;
    int64_t pitch;  /* bytes from one row to the next */
    int64_t stride; /* elements from one column to the next */
    kw_type type;
    int32_t plain_rows; /* later ones keep the larger of their result and what is there */
    const char *bias;   /* of the first result, or NULL */
} kw_target;

typedef struct kw_float_kernels {
    /* A `sign` of 0 copies; 1 and -1 add to the cells, and subtract from them. */
    void (*pack)(const kw_cells *to, const kw_operand *from, int64_t rows, int64_t columns,
                 int32_t sign);
    /* Into one panel, of any width. Each row may spill up to a vector past its end, and rows go in
     * order. */
    void (*gather)(const kw_cells *to, const kw_patches *from, kw_range rows, kw_range columns);
    /* kw_finish's rule for a block that opens and closes. Of `how->bias`, only the type and strides
     * count. */
    void (*finish)(const kw_target *to, const kw_finish *how, kw_rows sums, int64_t rows,
                   int64_t columns);
    /* The next two add a matrix-vector product to `sums`, which has room for whole vectors. A NULL
     * vector stands for the matrix itself, element by element.
     *     along_rows:    sums[i] += sum over j of x[i][j] * vector[j]
     *     along_columns: sums[j] += sum over i of x[i][j] * vector[i] */
    void (*along_rows)(char *sums, kw_rows x, const char *vector, int64_t rows, int64_t columns);
    void (*along_columns)(char *sums, kw_rows x, const char *vector, int64_t rows, int64_t columns);
    int64_t cache_bytes; /* half the L2 of a small core with this instruction set */
} kw_float_kernels;

/* Indexed by KW_F64 or KW_F32. */
extern const kw_float_kernels kw_float_kernels_portable[2], kw_float_kernels_avx2[2],
    kw_float_kernels_avx512[2], kw_float_kernels_neon[2];

#endif
