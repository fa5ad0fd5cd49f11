#include "devices/cpu/gemm/vector.h"

#include <string.h>

#include "devices/cpu/gemm/plan.h"
#include "runtime/pool.h"

enum {
    RUN = 2048,           /* elements read in order; also the most rows of a piece */
    ACROSS = 256,         /* terms of a sum that is read across, before they join its total */
    PACKED_RUNS = 4,      /* at a time, where elements must be converted or gathered */
    MOST_WORKERS = 128,   /* more would find no memory bandwidth left */
    THREAD_WORK = 1 << 16 /* elements that repay waking a thread */
};

typedef struct scratch {
    double totals[RUN], sums[RUN], vector[RUN], runs[PACKED_RUNS][RUN]; /* or as many floats */
} scratch;

typedef struct product {
    const kw_gemm_job *job;
    const kw_float_kernels *kernels;
    kw_progress *progress;
    bool squares;
    bool across; /* a's columns are adjacent in memory, rather than its rows */
    int64_t piece_rows, row_pieces, items_at_once;
    scratch *scratch; /* one for each worker */
} product;

static bool is_usable(const product *self, const kw_operand *x) {
    return x->type == self->job->sums && x->column_stride == 1;
}

/* Rows of cells: x's own, or copies in `buffer`. */
static kw_rows cells_of(const product *self, const kw_operand *x, int64_t rows, int64_t columns,
                        double *buffer) {
    if (is_usable(self, x)) return (kw_rows){x->data, x->row_stride * kw_type_size(x->type)};
    const kw_cells to = {(char *)buffer, RUN * KW_SIZE_OF(double), RUN, 0};
    self->kernels->pack(&to, x, rows, columns, 0);
    return (kw_rows){to.data, to.pitch};
}

/* Adds some terms of some rows' sums to `own->totals`. */
static void add_terms(const product *self, int64_t item, kw_range rows, kw_range terms,
                      scratch *own) {
    const kw_gemm_job *job = self->job;
    const int64_t size = kw_type_size(job->sums);
    const char *vector = NULL;
    if (!self->squares) {
        const kw_operand b = kw_operand_transposed(kw_operand_from(job->b, item, terms.first, 0));
        vector = cells_of(self, &b, 1, terms.count, own->vector).data;
    }
    const kw_operand a = self->across ? kw_operand_transposed(job->a) : job->a;
    const kw_range lines = self->across ? terms : rows;
    const kw_range run = self->across ? rows : terms;
    const int64_t step = is_usable(self, &a) ? lines.count : PACKED_RUNS;
    if (self->across)
        memset(own->sums, 0, (size_t)(kw_round_up(rows.count, KW_CELL_PADDING) * size));
    for (int64_t i = 0; i < lines.count; i += step) {
        const int64_t count = kw_min(step, lines.count - i);
        const kw_operand some = kw_operand_from(a, item, lines.first + i, run.first);
        const kw_rows x = cells_of(self, &some, count, run.count, own->runs[0]);
        if (self->across)
            self->kernels->along_columns((char *)own->sums, x, vector ? vector + i * size : NULL,
                                         count, run.count);
        else
            self->kernels->along_rows((char *)own->totals + i * size, x, vector, count, run.count);
    }
    if (!self->across) return;
    const kw_operand sums = {.data = (char *)own->sums, .column_stride = 1, .type = job->sums};
    self->kernels->pack(&(kw_cells){(char *)own->totals, 0, RUN, 0}, &sums, 1, rows.count, 1);
}

static void run_piece(void *argument, int64_t piece, int32_t worker) {
    const product *self = argument;
    const kw_gemm_job *job = self->job;
    scratch *own = &self->scratch[worker];
    const kw_range rows =
        kw_range_piece((kw_range){0, job->m}, piece % self->row_pieces, self->piece_rows);
    const kw_range items =
        kw_range_piece((kw_range){0, job->items}, piece / self->row_pieces, self->items_at_once);
    const int64_t step = self->across ? ACROSS : RUN;
    for (int64_t item = items.first; item < kw_range_end(items); item++) {
        memset(own->totals, 0,
               (size_t)(kw_round_up(rows.count, KW_CELL_PADDING) * kw_type_size(job->sums)));
        for (int64_t i = 0; i * step < job->k; i++) {
            if (kw_progress_cancelled(self->progress)) return;
            add_terms(self, item, rows, kw_range_piece((kw_range){0, job->k}, i, step), own);
        }
        /* The column of results is finished as a tile of one row. */
        kw_finish how = job->finish;
        how.bias = kw_operand_transposed(kw_operand_from(how.bias, item, rows.first, 0));
        const kw_target to = {.data = kw_operand_at(&job->c, item, rows.first, 0),
                              .stride = job->c.row_stride,
                              .type = job->c.type,
                              .plain_rows = 1,
                              .bias = how.bias.data};
        self->kernels->finish(&to, &how, (kw_rows){(char *)own->totals, 0}, 1, rows.count);
    }
    if (job->counts) kw_progress_advance(self->progress, items.count * rows.count);
}

kw_status kw_vector_product(kw_cpu *cpu, const kw_gemm_job *job, bool squares, kw_error *error) {
    const kw_host *host = &cpu->device.host;
    product self = {.job = job,
                    .kernels = &cpu->isa->floats[job->sums],
                    .progress = host->progress,
                    .squares = squares,
                    .across = job->a.row_stride == 1 && job->a.column_stride != 1};
    const int64_t row_work = job->k + KW_CELL_PADDING;
    const int64_t fair_rows = kw_ceil_div(job->m, kw_pool_size(host->pool));
    const int64_t most_rows = kw_clamp(kw_max(fair_rows, THREAD_WORK / row_work), 1, RUN);
    self.piece_rows = kw_even_step(job->m, most_rows, self.across ? KW_CELL_PADDING : 1);
    self.row_pieces = kw_ceil_div(job->m, self.piece_rows);
    self.items_at_once = kw_max(1, THREAD_WORK / kw_size_product(job->m, row_work));
    const int64_t pieces = kw_ceil_div(job->items, self.items_at_once) * self.row_pieces;
    const int64_t workers = kw_min(kw_min(pieces, MOST_WORKERS), kw_pool_size(host->pool));
    self.scratch = (scratch *)kw_cpu_borrow(cpu, workers * KW_SIZE_OF(scratch), error);
    if (!self.scratch) return KW_NO_MEMORY;
    kw_pool_run_on(host->pool, workers, pieces, run_piece, &self);
    kw_cpu_return(cpu);
    return kw_progress_check(host->progress, error);
}
