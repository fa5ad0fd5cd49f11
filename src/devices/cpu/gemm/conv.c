/* Convolution as a product whose pack gathers patches, and whose finish pools. */
#include "devices/cpu/gemm/gemm.h"
#include "devices/cpu/gemm/plan.h"

enum {
    STRIP_ROWS = 4 * KW_TILE_ROWS, /* fits L1, and shares the cost of finding its place */
    RUN_ROWS = 16,
    RUN_BYTES = 1024 /* whole panels of any width */
};

typedef struct conv_plan {
    kw_product_plan product;
    const kw_patches *patches;
    kw_pixel out_strides;
} conv_plan;

static const conv_plan *plan_of(const void *operation) {
    return (const conv_plan *)((const kw_product_item *)operation)->plan;
}

static kw_rows gather_strip(void *operation, kw_range rows, kw_range cells, char *buffer) {
    const conv_plan *plan = plan_of(operation);
    const kw_cells to = kw_strip_cells(&plan->product, buffer);
    plan->product.kernels->gather(&to, plan->patches, rows, cells);
    return (kw_rows){buffer, to.pitch};
}

/* Long runs are cheaper to gather than a panel's short rows, so they go by way of L1. */
static const char *gather_panels(void *operation, kw_range columns, kw_range cells, char *buffer) {
    const conv_plan *plan = plan_of(operation);
    const kw_float_kernels *kernels = plan->product.kernels;
    const kw_type type = plan->product.job->sums;
    const kw_cells panels = kw_cleared_panels(&plan->product, columns, cells, buffer);
    _Alignas(64) char runs[RUN_ROWS * RUN_BYTES + KW_SPILL_CELLS * 8];
    const kw_operand from = {.data = runs,
                             .row_stride = RUN_BYTES / kw_type_size(type),
                             .column_stride = 1,
                             .type = type};
    for (int64_t i = 0; i * RUN_ROWS < cells.count; i++) {
        const kw_range rows = kw_range_piece(cells, i, RUN_ROWS);
        kw_cells to = panels;
        to.data += i * RUN_ROWS * to.pitch;
        for (int64_t j = 0; j * from.row_stride < columns.count; j++) {
            const kw_range some = kw_range_piece(columns, j, from.row_stride);
            kernels->gather(&(kw_cells){.data = runs, .pitch = RUN_BYTES}, plan->patches, rows,
                            some);
            kernels->pack(&to, &from, rows.count, some.count, 0);
            to.data += RUN_BYTES / to.pitch * to.panel_bytes;
        }
    }
    return buffer;
}

/* For an output that is not one plain matrix. Finishes a window at a time, or without pooling, a
 * line. Rounding keeps the order of numbers, so a window's maximum can build up in the output. */
static void finish_windows(void *operation, kw_range rows, kw_range columns, const char *sums) {
    const conv_plan *plan = plan_of(operation);
    const kw_gemm_job *job = plan->product.job;
    const kw_tile *tile = plan->product.nest.tile;
    const kw_pixel strides = plan->out_strides;
    const int64_t members = plan->product.joined_rows;
    const int64_t size = kw_type_size(job->c.type);
    kw_target to = {.pitch = members > 1 ? 0 : strides.x * size,
                    .stride = 1,
                    .type = job->c.type,
                    .bias = kw_operand_from(job->finish.bias, 0, 0, columns.first).data};
    kw_rows rest = {sums, tile->columns * tile->cell_bytes};
    kw_pixel window = kw_window_pixel(plan->patches, rows.first / members);
    for (int64_t left = rows.count, member = rows.first % members; left > 0; member = 0) {
        const int64_t count =
            kw_min(left, members > 1 ? members - member : plan->patches->windows.x - window.x);
        const int64_t at =
            window.image * strides.image + window.y * strides.y + window.x * strides.x;
        to.data = job->c.data + (at + columns.first) * size;
        to.plain_rows = members > 1 ? member == 0 : KW_TILE_ROWS;
        plan->product.kernels->finish(&to, &job->finish, rest, count, columns.count);
        if (members == 1) window.x += count - 1;
        window = kw_next_window(plan->patches, window);
        rest.data += count * rest.pitch;
        left -= count;
    }
}

static kw_operand dense(const char *data, kw_type type, int64_t row_stride) {
    return (kw_operand){
        .data = (char *)data, .row_stride = row_stride, .column_stride = 1, .type = type};
}

static bool is_evenly_spaced(const kw_conv_job *job) {
    const kw_pixel strides = job->out_strides;
    const kw_pair windows = job->patches.windows;
    return strides.y == windows.x * strides.x && strides.image == windows.y * strides.y;
}

static kw_status convolve(kw_device *device, const kw_conv_job *job, kw_error *error) {
    kw_cpu *cpu = (kw_cpu *)device;
    const kw_patches *patches = &job->patches;
    const int64_t k = kw_patch_columns(patches);
    /* Where k is 0, the usual packs stay, and give zeros. */
    kw_gemm_job product = kw_plain_product(
        kw_patch_rows(patches), job->filter_count, k, (kw_operand){.type = patches->type},
        kw_operand_transposed(dense(job->filters, patches->type, k)),
        dense(job->out, job->out_type, job->out_strides.x));
    product.sums = job->sums;
    product.counts = job->counts;
    product.finish.bias = dense(job->bias, job->bias_type, 0);
    product.finish.relu = job->relu;
    conv_plan plan = {.patches = patches, .out_strides = job->out_strides};
    kw_product_plan_init(&plan.product, cpu->isa, &product);
    plan.product.strip_rows = STRIP_ROWS;
    plan.product.foresee_rows = NULL;
    plan.product.joined_rows = patches->pool.y * patches->pool.x;
    if (k > 0) plan.product.nest.pack_rows = gather_strip;
    if (plan.product.joined_rows > 1 || !is_evenly_spaced(job))
        plan.product.nest.finish = finish_windows;
    return kw_product_spread(cpu, &plan.product, error);
}

static kw_status filter_gradient(kw_device *device, const kw_filter_gradient_job *job,
                                 kw_error *error) {
    kw_cpu *cpu = (kw_cpu *)device;
    const kw_patches *patches = &job->patches;
    const int64_t m = job->filter_count;
    const int64_t n = kw_patch_columns(patches);
    kw_gemm_job product =
        kw_plain_product(m, n, kw_patch_rows(patches),
                         kw_operand_transposed(dense(job->out_gradient, patches->type, m)),
                         (kw_operand){.type = patches->type},
                         dense(job->filter_gradient, job->filter_gradient_type, n));
    product.sums = job->sums;
    product.counts = job->counts;
    conv_plan plan = {.patches = patches};
    kw_product_plan_init(&plan.product, cpu->isa, &product);
    if (product.k > 0) plan.product.nest.pack_panel = gather_panels;
    return kw_product_spread(cpu, &plan.product, error);
}

const kw_conv_table kw_cpu_conv = {convolve, filter_gradient};
