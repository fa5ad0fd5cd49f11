/* What a device does for matrix products. Valid in C and in CUDA, and a job can be a kernel's
 * argument.
 *
 * src/ops/gemm hands over one job for a plain product, and 7 or 49 for Strassen's method, whose
 * operands are sums of blocks and whose result goes to several. A device knows no more of the
 * method than that. It may sum in any order, but the same job must give the same bits, and a long
 * sum must not stall: 2^24 + 1024 ones add up exactly in f32. f32 operands are never coarsened. */
#ifndef KW_DEVICES_GEMM_H
#define KW_DEVICES_GEMM_H

#include "base/error.h"
#include "base/view.h"

struct kw_device;

/* A batch of matrices in the device's memory, aligned only to their elements. */
typedef struct kw_operand {
    char *data;               /* item 0, unless there are... */
    const int64_t *addresses; /* ...these, one for each item; also in the device's memory */
    int64_t item_stride, row_stride, column_stride; /* in elements; of any sign, or 0 */
    kw_type type;                                   /* f64, f32 or f16 */
} kw_operand;

/* kw_type_size for these three types, without its branches. */
KW_SHARED int64_t kw_float_size(kw_type type) {
    return 8 >> (type - KW_F64);
}

KW_SHARED char *kw_operand_at(const kw_operand *x, int64_t item, int64_t row, int64_t column) {
    const int64_t size = kw_float_size(x->type);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the caller lists addresses as integers */
    char *first = x->addresses ? (char *)(intptr_t)x->addresses[item]
                               : x->data + item * x->item_stride * size;
    return first + (row * x->row_stride + column * x->column_stride) * size;
}

KW_SHARED kw_operand kw_operand_transposed(kw_operand x) {
    const int64_t row_stride = x.row_stride;
    x.row_stride = x.column_stride;
    x.column_stride = row_stride;
    return x;
}

/* A rectangle of an operand. It may be smaller than the job's matrix, even empty: past its extent a
 * block of a or b counts as zeros, and a block of c is not written. */
typedef struct kw_block {
    int64_t row, column, rows, columns;
    int32_t sign;       /* 1 or -1 */
    bool opens, closes; /* of c: this job is the first, or the last, to write the block */
} kw_block;

enum { KW_MOST_BLOCKS = 4 };

typedef struct kw_blocks {
    int32_t count; /* at least 1 */
    kw_block at[KW_MOST_BLOCKS];
} kw_blocks;

KW_SHARED void kw_make_whole(kw_blocks *blocks, int64_t rows, int64_t columns) {
    const kw_block whole = {0, 0, rows, columns, 1, true, true};
    blocks->count = 1;
    blocks->at[0] = whole;
}

KW_SHARED kw_blocks kw_whole_block(int64_t rows, int64_t columns) {
    kw_blocks blocks = {0};
    kw_make_whole(&blocks, rows, columns);
    return blocks;
}

/* How a sum becomes element e of a block of c. All arithmetic is in the sums' type:
 *
 *     v = alpha * block.sign * sum
 *     if (!block.opens)              v += c[e]
 *     if (block.opens && beta != 0)  v += beta * c[e]
 *     if (block.opens && bias.data)  v += bias[e]
 *     if (block.closes && relu)      v = v < 0 ? 0 : v       (NaN stays)
 *     c[e] = v, rounded to nearest */
typedef struct kw_finish {
    double alpha, beta;
    kw_operand bias; /* indexed as c is, so usually with strides of 0; of any type; no addresses */
    bool relu;
} kw_finish;

/* For each item, multiplies the signed sum of a's blocks, (m, k), by that of b's, (k, n), and
 * finishes the product into each of c's blocks, which do not overlap. */
typedef struct kw_gemm_job {
    int64_t items, m, n; /* at least 1; m or n of 1 deserves a matrix-vector path */
    int64_t k;           /* may be 0 */
    kw_type sums;        /* f64 or f32, and at least as wide as a, b and c */
    /* a and b have one type. Where m and n both exceed 1, c's column stride is its smaller one. */
    kw_operand a, b, c;
    /* Zero: each operand is one whole block, of sign 1, and c's opens and closes. Otherwise a, b
     * and c have the sums' type. */
    int32_t strassen;
    kw_blocks a_blocks, b_blocks, c_blocks;
    kw_finish finish;
    bool counts; /* see kw_gemm_table */
} kw_gemm_job;

KW_SHARED kw_type kw_sums_type(kw_type operands, kw_type result) {
    return operands == KW_F64 || result == KW_F64 ? KW_F64 : KW_F32;
}

/* Gives a plain job these sizes. */
KW_SHARED void kw_gemm_resize(kw_gemm_job *job, int64_t m, int64_t n, int64_t k) {
    job->m = m;
    job->n = n;
    job->k = k;
    kw_make_whole(&job->a_blocks, m, k);
    kw_make_whole(&job->b_blocks, k, n);
    kw_make_whole(&job->c_blocks, m, n);
}

#if !defined(__CUDACC__)
/* c = a * b, for a (m, k) and b (k, n). The caller may then change the finish, sums and items. */
static inline kw_gemm_job kw_plain_product(int64_t m, int64_t n, int64_t k, kw_operand a,
                                           kw_operand b, kw_operand c) {
    kw_gemm_job job = {.items = 1,
                       .sums = kw_sums_type(a.type, c.type),
                       .a = a,
                       .b = b,
                       .c = c,
                       .finish = {.alpha = 1}};
    kw_gemm_resize(&job, m, n, k);
    return job;
}
#endif

/* The plain job c^T = b^T * a^T, for a plain job c = a * b. */
KW_SHARED kw_gemm_job kw_gemm_transposed(const kw_gemm_job *job) {
    kw_gemm_job turned = *job;
    kw_gemm_resize(&turned, job->n, job->m, job->k);
    turned.a = kw_operand_transposed(job->b);
    turned.b = kw_operand_transposed(job->a);
    turned.c = kw_operand_transposed(job->c);
    turned.finish.bias = kw_operand_transposed(job->finish.bias);
    return turned;
}

/* norms[item, row, 0] = the sum of the squares of x[item, row, :]. */
typedef struct kw_norms_job {
    int64_t items, rows; /* at least 1 */
    int64_t columns;     /* may be 0 */
    kw_type sums;        /* as above */
    kw_operand x, norms;
    bool counts;
} kw_norms_job;

/* The operation counts the progress, job by job. Within a long job that `counts`, a device may add
 * up to items * m * n, or items * rows. */
typedef struct kw_gemm_table {
    kw_status (*multiply)(struct kw_device *device, const kw_gemm_job *job, kw_error *error);
    kw_status (*squared_norms)(struct kw_device *device, const kw_norms_job *job, kw_error *error);
} kw_gemm_table;

#endif
