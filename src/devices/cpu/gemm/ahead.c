#include "devices/cpu/gemm/ahead.h"

#include "devices/cpu/gemm/plan.h"
#include "runtime/pool.h"

enum {
    BUFFER_BYTES = 13 << 20, /* with the nest's own scratch, under 64 MiB */
    LEAST_SIDE = 384,        /* of a piece, to repay writing the sum and packing b again */
    ROWS_AT_ONCE = 48        /* whole squares, where they are transposed */
};

typedef struct summing {
    const kw_product_plan *plan; /* of the whole job */
    int64_t item;
    kw_range rows;
    kw_operand to;
} summing;

/* Padded, so that a tile's rows do not compete for one set of the cache. */
static int64_t pitch_of(const kw_gemm_job *job) {
    return (kw_ceil_div(job->k, KW_CELL_PADDING) | 1) * KW_CELL_PADDING;
}

static int64_t most_rows(const kw_gemm_job *job) {
    return BUFFER_BYTES / kw_type_size(job->sums) / pitch_of(job) / ROWS_AT_ONCE * ROWS_AT_ONCE;
}

bool kw_is_worth_summing_ahead(const kw_gemm_job *job) {
    return job->a_blocks.count > 1 && job->k > 0 &&
           kw_min(kw_min(job->m, job->n), most_rows(job)) >= LEAST_SIDE;
}

static void sum_rows(void *argument, int64_t piece, int32_t worker) {
    (void)worker;
    const summing *self = argument;
    const kw_gemm_job *job = self->plan->job;
    const kw_cells to = {kw_operand_at(&self->to, 0, piece * ROWS_AT_ONCE, 0),
                         self->to.row_stride * kw_type_size(job->sums), self->to.row_stride, 0};
    kw_pack_blocks(&(kw_product_item){self->plan, self->item}, &job->a, &job->a_blocks,
                   kw_range_piece(self->rows, piece, ROWS_AT_ONCE), (kw_range){0, job->k}, to);
}

/* What is left to do for the rows that have been summed. */
static kw_gemm_job job_for(const summing *self) {
    kw_gemm_job job = *self->plan->job;
    job.items = 1;
    job.m = self->rows.count;
    job.a = self->to;
    job.a_blocks = kw_whole_block(job.m, job.k);
    kw_operand *others[] = {&job.b, &job.c, &job.finish.bias};
    for (int i = 0; i < KW_COUNT_OF(others); i++) {
        *others[i] = kw_operand_from(*others[i], self->item, 0, 0);
        others[i]->addresses = NULL;
    }
    for (kw_block *block = job.c_blocks.at; block < job.c_blocks.at + job.c_blocks.count; block++) {
        block->row += self->rows.first;
        block->rows = kw_clamp(block->rows - self->rows.first, 0, job.m);
    }
    return job;
}

kw_status kw_multiply_summed_ahead(kw_cpu *cpu, const kw_gemm_job *job, kw_error *error) {
    const int64_t step = kw_even_step(job->m, most_rows(job), ROWS_AT_ONCE);
    const int64_t pieces = kw_ceil_div(job->m, step);
    kw_product_plan whole;
    kw_product_plan_init(&whole, cpu->isa, job);
    summing self = {&whole, .to = {.row_stride = pitch_of(job), .column_stride = 1, job->sums}};
    self.to.data =
        kw_allocate(cpu->device.host.memory, step * pitch_of(job) * kw_type_size(job->sums), error);
    kw_status status = self.to.data ? KW_OK : KW_NO_MEMORY;
    for (int64_t piece = 0; piece < job->items * pieces && !status; piece++) {
        self.item = piece / pieces;
        self.rows = kw_range_piece((kw_range){0, job->m}, piece % pieces, step);
        kw_pool_run(cpu->device.host.pool, kw_ceil_div(self.rows.count, ROWS_AT_ONCE), sum_rows,
                    &self);
        const kw_gemm_job rest = job_for(&self);
        kw_product_plan plan;
        kw_product_plan_init(&plan, cpu->isa, &rest);
        status = kw_product_spread(cpu, &plan, error);
    }
    kw_free(self.to.data);
    return status;
}
