/* A product as packs and a finish for the nest. Convolution replaces some of them. */
#ifndef KW_DEVICES_CPU_GEMM_PLAN_H
#define KW_DEVICES_CPU_GEMM_PLAN_H

#include "devices/cpu/cpu.h"

typedef struct kw_product_plan {
    const kw_gemm_job *job;
    const kw_float_kernels *kernels;
    kw_nest nest; /* its operation is a kw_product_item */
    int64_t slab_cells, strip_rows;
    void (*foresee_rows)(void *operation, kw_range rows, kw_range cells);
    /* Runs of this many rows are finished in order, by one thread, and count as one result. */
    int64_t joined_rows;
    kw_finish finishes[KW_MOST_BLOCKS]; /* each block of c's, as if it opened and closed */
} kw_product_plan;

typedef struct kw_product_item {
    const kw_product_plan *plan;
    int64_t item;
} kw_product_item;

/* Depends on the job alone, and so fixes the order of each sum. */
void kw_product_plan_init(kw_product_plan *plan, const kw_isa *isa, const kw_gemm_job *job);

/* The nest's two buffers, as a pack sees them. A last panel that the columns do not fill is zeroed,
 * since stale bytes could be subnormal, and so slow. */
kw_cells kw_strip_cells(const kw_product_plan *plan, char *buffer);
kw_cells kw_cleared_panels(const kw_product_plan *plan, kw_range columns, kw_range cells,
                           char *buffer);

/* Packs the signed sum of an operand's blocks. */
void kw_pack_blocks(const kw_product_item *self, const kw_operand *x, const kw_blocks *blocks,
                    kw_range rows, kw_range columns, kw_cells to);

/* The matrix of one item from (row, column) on, as kernels take it. */
static inline kw_operand kw_operand_from(kw_operand x, int64_t item, int64_t row, int64_t column) {
    if (x.data || x.addresses) x.data = kw_operand_at(&x, item, row, column);
    return x;
}

/* Runs a plan on the context's threads, with the same bits on any number of them. */
kw_status kw_product_spread(kw_cpu *cpu, const kw_product_plan *plan, kw_error *error);

#endif
