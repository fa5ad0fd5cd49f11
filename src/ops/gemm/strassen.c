#include "ops/gemm/strassen.h"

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

int32_t kw_strassen_steps(int32_t levels) {
    return levels == 0 ? 1 : 7 * kw_strassen_steps(levels - 1);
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
            blocks.at[blocks.count++] = (kw_block){
                .row = y * height,
                .column = x * width,
                .rows = kw_clamp(rows - y * height, 0, height),
                .columns = kw_clamp(columns - x * width, 0, width),
                .sign = sign,
                .opens = !is_written(levels, 0, step, y, x),
                .closes = !is_written(levels, step + 1, kw_strassen_steps(levels), y, x)};
        }
    }
    return blocks;
}

kw_gemm_job kw_strassen_step(const kw_gemm_job *plain, int32_t levels, int32_t step) {
    kw_gemm_job job = *plain;
    if (levels == 0) return job;
    job.strassen = levels;
    job.m = kw_ceil_div(plain->m, 1 << levels);
    job.n = kw_ceil_div(plain->n, 1 << levels);
    job.k = kw_ceil_div(plain->k, 1 << levels);
    job.a_blocks = blocks_of(levels, step, A, plain->m, plain->k);
    job.b_blocks = blocks_of(levels, step, B, plain->k, plain->n);
    job.c_blocks = blocks_of(levels, step, C, plain->m, plain->n);
    return job;
}
