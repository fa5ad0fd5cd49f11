/* Convolution as a product whose pack gathers patches, and whose finish pools. */
#include <string.h>

#include "devices/cpu/gemm/gemm.h"
#include "devices/cpu/gemm/plan.h"

enum { STRIP_ROWS = 4 * KW_TILE_ROWS }; /* fits L1, and shares the cost of finding its place */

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

static const char *gather_panels(void *operation, kw_range columns, kw_range cells, char *buffer) {
    const conv_plan *plan = plan_of(operation);
    kw_cells to = kw_panel_cells(&plan->product, cells, buffer);
    for (int64_t j = 0; j * to.width < columns.count; j++, to.data += to.panel_bytes) {
        const kw_range own = kw_range_piece(columns, j, to.width);
        if (own.count < to.width) memset(to.data, 0, (size_t)to.panel_bytes);
        plan->product.kernels->gather(&to, plan->patches, cells, own);
    }
    return buffer;
}

/* Rounding keeps the order of numbers, so a window's maximum can build up in the output. */
static void finish_windows(void *operation, kw_range rows, kw_range columns, const char *sums) {
    const conv_plan *plan = plan_of(operation);
    const kw_gemm_job *job = plan->product.job;
    const kw_tile *tile = plan->product.nest.tile;
    const kw_pixel strides = plan->out_strides;
    const int64_t members = plan->product.joined_rows;
    kw_targets to = {.stride = 1, .type = job->c.type};
    kw_pixel window = kw_window_pixel(plan->patches, rows.first / members);
    for (int64_t i = 0, member = rows.first % members; i < rows.count; i++) {
        const int64_t at =
            window.image * strides.image + window.y * strides.y + window.x * strides.x;
        to.rows[i] = job->c.data + (at + columns.first) * kw_type_size(to.type);
        to.pooled |= (uint32_t)(member > 0) << i;
        if (++member < members) continue;
        member = 0;
        window = kw_next_window(plan->patches, window);
    }
    kw_finish how = job->finish;
    how.bias = kw_operand_from(how.bias, 0, 0, columns.first);
    plan->product.kernels->finish(&to, &how, (kw_rows){sums, tile->columns * tile->cell_bytes},
                                  rows.count, columns.count);
}

static kw_operand dense(const char *data, kw_type type, int64_t row_stride) {
    return (kw_operand){
        .data = (char *)data, .row_stride = row_stride, .column_stride = 1, .type = type};
}

static kw_status convolve(kw_device *device, const kw_conv_job *job, kw_error *error) {
    kw_cpu *cpu = (kw_cpu *)device;
    const kw_patches *patches = &job->patches;
    const int64_t k = kw_patch_columns(patches);
    /* Where k is 0, the usual packs stay, and give zeros. */
    kw_gemm_job product = kw_plain_product(
        kw_patch_rows(patches), job->filter_count, k, (kw_operand){.type = patches->type},
        kw_operand_transposed(dense(job->filters, patches->type, k)),
        dense(job->out, job->out_type, 0));
    product.sums = job->sums;
    product.counts = job->counts;
    product.finish.bias = dense(job->bias, job->bias_type, 0);
    product.finish.relu = job->relu;
    conv_plan plan = {kw_product_plan_of(cpu->isa, &product), patches, job->out_strides};
    if (product.k > 0) plan.product.nest.pack_rows = gather_strip;
    plan.product.nest.finish = finish_windows;
    plan.product.strip_rows = STRIP_ROWS;
    plan.product.joined_rows = patches->pool.y * patches->pool.x;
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
    conv_plan plan = {.product = kw_product_plan_of(cpu->isa, &product), .patches = patches};
    if (product.k > 0) plan.product.nest.pack_panel = gather_panels;
    return kw_product_spread(cpu, &plan.product, error);
}

const kw_conv_table kw_cpu_conv = {convolve, filter_gradient};
