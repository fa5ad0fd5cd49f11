#include "ops/gemm/strassen.h"

#include "runtime/device.h"

enum { A, B, C };

/* The sign of each quadrant in the seven products: two sums to multiply, and where the result goes.
 */
static const int8_t signs[7][3][2][2] = {
    {{{1, 0}, {0, 1}}, {{1, 0}, {0, 1}}, {{1, 0}, {0, 1}}},
    {{{0, 0}, {1, 1}}, {{1, 0}, {0, 0}}, {{0, 0}, {1, -1}}},
    {{{1, 0}, {0, 0}}, {{0, 1}, {0, -1}}, {{0, 1}, {0, 1}}},
    {{{0, 0}, {0, 1}}, {{1, 0}, {-1, 0}}, {{-1, 0}, {-1, 0}}},
    {{{1, 1}, {0, 0}}, {{0, 0}, {0, 1}}, {{-1, 1}, {0, 0}}},
    {{{1, 0}, {-1, 0}}, {{1, 1}, {0, 0}}, {{0, 0}, {0, -1}}},
    {{{0, 1}, {0, -1}}, {{0, 0}, {1, 1}}, {{1, 0}, {0, 0}}},
};

static int32_t steps_of(int32_t levels) {
    return levels == 0 ? 1 : 7 * steps_of(levels - 1);
}

/* Of block (y, x). Each level takes a digit of the step, and a bit of each coordinate. */
static int32_t sign_of(int32_t levels, int32_t step, int operand, int y, int x) {
    if (levels == 0) return 1;
    return signs[step % 7][operand][y % 2][x % 2] *
           sign_of(levels - 1, step / 7, operand, y / 2, x / 2);
}

static bool is_written(int32_t levels, int32_t first_step, int32_t end_step, int y, int x) {
    for (int32_t step = first_step; step < end_step; step++)
        if (sign_of(levels, step, C, y, x)) return true;
    return false;
}

/* Blocks are rounded up, so those at the far edges are cut short. */
static kw_blocks blocks_of(int32_t levels, int32_t step, int operand, int64_t rows,
                           int64_t columns) {
    const int side = 1 << levels;
    const int64_t height = kw_ceil_div(rows, side);
    const int64_t width = kw_ceil_div(columns, side);
    kw_blocks blocks = {0};
    for (int y = 0; y < side; y++) {
        for (int x = 0; x < side; x++) {
            const int32_t sign = sign_of(levels, step, operand, y, x);
            if (!sign) continue;
            blocks.at[blocks.count++] =
                (kw_block){.row = y * height,
                           .column = x * width,
                           .rows = kw_clamp(rows - y * height, 0, height),
                           .columns = kw_clamp(columns - x * width, 0, width),
                           .sign = sign,
                           .opens = !is_written(levels, 0, step, y, x),
                           .closes = !is_written(levels, step + 1, steps_of(levels), y, x)};
        }
    }
    return blocks;
}

static kw_gemm_job job_of(const kw_gemm_job *plain, int32_t levels, int32_t step) {
    kw_gemm_job job = *plain;
    job.strassen = levels;
    job.m = kw_ceil_div(plain->m, 1 << levels);
    job.n = kw_ceil_div(plain->n, 1 << levels);
    job.k = kw_ceil_div(plain->k, 1 << levels);
    job.a_blocks = blocks_of(levels, step, A, plain->m, plain->k);
    job.b_blocks = blocks_of(levels, step, B, plain->k, plain->n);
    job.c_blocks = blocks_of(levels, step, C, plain->m, plain->n);
    return job;
}

int64_t kw_strassen_work(const kw_gemm_job *plain, int32_t levels) {
    return steps_of(levels) * plain->items * kw_ceil_div(plain->m, 1 << levels) *
           kw_ceil_div(plain->n, 1 << levels);
}

kw_status kw_strassen_multiply(kw_device *device, const kw_gemm_job *plain, int32_t levels,
                               kw_error *error) {
    kw_progress *progress = device->host.progress;
    kw_status status = KW_OK;
    for (int32_t step = 0; step < steps_of(levels) && !status; step++) {
        kw_gemm_job blocked;
        if (levels > 0) blocked = job_of(plain, levels, step);
        const kw_gemm_job *job = levels > 0 ? &blocked : plain;
        const int64_t done = progress->done + job->items * job->m * job->n;
        status = kw_progress_check(progress, error);
        if (!status) status = device->table->gemm->multiply(device, job, error);
        if (!status) progress->done = done;
    }
    return status;
}
