/* A panel of c = a * b, from job.first_row and job.first_column, for job.items items. The depth is
 * cut into job.parts. If PARTIAL, their sums go to `partials`, (items, parts, height, width), for
 * total.cl to finish. */
#define HEIGHT (job.rows - job.first_row)
#define WIDTH (job.columns - job.first_column)

/* The values of TERMS, as in product.h. */
#define PRODUCTS 0
#define BLOCKS 1
#define SQUARES 2
#define PATCHES_AS_A 3
#define PATCHES_AS_B 4

#if TERMS == PATCHES_AS_A || TERMS == PATCHES_AS_B
#define OUTSIDE 0xFFFFFFFFU

/* Where an element of kw_patches lies in the images. Pixels before an edge wrap past the other. */
FUNCTION uint pixel_of(SCOPE uint row, uint column) {
    const uint window = row / (job.pool_y * job.pool_x), member = row % (job.pool_y * job.pool_x);
    const uint strip = window / job.windows_x, tap = column / job.channels;
    const uint y = (strip % job.windows_y * job.pool_y + member / job.pool_x) * job.stride_y +
                   job.origin_y + tap / job.taps_x;
    const uint x = (window % job.windows_x * job.pool_x + member % job.pool_x) * job.stride_x +
                   job.origin_x + tap % job.taps_x;
    const uint pixel = (strip / job.windows_y * job.size_y + y) * job.size_x + x;
    return y < job.size_y && x < job.size_x ? pixel * job.channels + column % job.channels
                                            : OUTSIDE;
}
#endif

FUNCTION uint offset_of(SCOPE bool of_a, uint start, uint lane, uint depth) {
    uint offset = start + lane * (of_a ? job.a_lane : job.b_lane) +
                  depth * (of_a ? job.a_depth : job.b_depth);
#if TERMS == PATCHES_AS_A
    if (of_a) offset = pixel_of(PASS lane, depth);
#elif TERMS == PATCHES_AS_B
    if (!of_a) offset = pixel_of(PASS depth, lane);
#endif
    return offset;
}

FUNCTION bool is_inside(bool of_a, uint offset) {
#if TERMS == PATCHES_AS_A || TERMS == PATCHES_AS_B
    return of_a != (TERMS == PATCHES_AS_A) || offset != OUTSIDE;
#else
    return true;
#endif
}

FUNCTION real element_at(SCOPE bool of_a, uint offset) {
    real cell = 0;
    if (is_inside(of_a, offset)) {
        if (of_a)
            cell = (real)load_a(offset);
        else
            cell = (real)load_b(offset);
    }
    return cell;
}

#if TERMS == BLOCKS
/* The signed sum of up to four blocks: a's come first in the lists. */
FUNCTION real cell_of(SCOPE bool of_a, uint start, uint lane, uint depth) {
    const uint starts[8] = block_starts_list, signs[8] = block_signs_list;
    const uint lanes[8] = block_lanes_list, depths[8] = block_depths_list;
    real sum = 0;
    UNROLLED for (uint k = 0; k < 4; k++) {
        const uint block = of_a ? k : 4 + k;
        if (lane < lanes[block] && depth < depths[block])
            sum += (real)(int)signs[block] *
                   element_at(PASS of_a, offset_of(PASS of_a, start + starts[block], lane, depth));
    }
    return sum;
}
#else
FUNCTION real cell_of(SCOPE bool of_a, uint start, uint lane, uint depth) {
    return element_at(PASS of_a, offset_of(PASS of_a, start, lane, depth));
}
#endif

#if A_QUADS || B_QUADS
FUNCTION real4 cells_of(SCOPE bool of_a, uint start, uint lane, uint depth) {
    const uint offset = offset_of(PASS of_a, start, lane, depth);
    real4 four = 0;
    if (is_inside(of_a, offset)) {
        if (of_a)
            four = REAL4_OF(load4_a(offset));
        else
            four = REAL4_OF(load4_b(offset));
    }
    return four;
}
#endif

#if PARTIAL
FUNCTION void deliver(SCOPE uint item, uint part, uint row, uint column, real sum) {
    const uint plane = item * job.parts + part;
    store_partials((plane * HEIGHT + row - job.first_row) * WIDTH + column - job.first_column, sum);
}
#else
#include "finish.cl"

FUNCTION void deliver(SCOPE uint item, uint part, uint row, uint column, real sum) {
    finish(PASS item, row, column, sum);
}
#endif

#if SIDE > 0
#define START 0
#define STEP(so_far, a, b) MULTIPLY_ADD(a, b, so_far)
#define PADS 1
#define EACH_FOLD UNROLLED
#include "nest.cl"

/* A part is job.part_depth neighbouring depths. */
FUNCTION void work(SCOPE uint group, uint thread) {
    const uint across = (WIDTH + TILE - 1) / TILE, tiles = across * ((HEIGHT + TILE - 1) / TILE);
    const uint tile = group % tiles, part = group / tiles % job.parts;
    const uint item = group / tiles / job.parts;
    const patch area = {item * job.a_item,
                        item * job.b_item,
                        job.first_row + tile / across * TILE,
                        job.first_column + tile % across * TILE,
                        part * job.part_depth,
                        min((part + 1) * job.part_depth, job.depth)};
    const folds sums = folded(PASS area, thread);
#if IS_GPU
    UNROLLED
#else
    ROLLED
#endif
    for (uint k = 0; k < SIDE * SIDE; k++) {
        const uint row = area.row + ROW_IN_TILE(thread, k / SIDE);
        const uint column = area.column + COLUMN_IN_TILE(thread, k % SIDE);
        if (row < job.rows && column < job.columns)
            deliver(PASS item, part, row, column, sums.at[k]);
    }
}
#else
/* Without tiles, a thread takes one part of one sum: every job.parts-th depth. Neighbouring threads
 * take neighbouring parts if job.along_depth, and otherwise neighbouring sums. */
FUNCTION void work(SCOPE uint group, uint thread) {
    const uint index = group * GROUP + thread, sums = job.items * HEIGHT * WIDTH;
    const uint which = job.along_depth != 0 ? index / job.parts : index % sums;
    const uint part = job.along_depth != 0 ? index % job.parts : index / sums;
    const uint item = which / WIDTH / HEIGHT;
    const uint row = job.first_row + which / WIDTH % HEIGHT;
    const uint column = job.first_column + which % WIDTH;
    if (index < sums * job.parts) {
        real sum = 0;
        ROLLED for (uint depth = part; depth < job.depth; depth += job.parts) {
            const real of_a = cell_of(PASS true, item * job.a_item, row, depth);
#if TERMS == SQUARES
            sum = MULTIPLY_ADD(of_a, of_a, sum);
#else
            sum = MULTIPLY_ADD(of_a, cell_of(PASS false, item * job.b_item, column, depth), sum);
#endif
        }
        deliver(PASS item, part, row, column, sum);
    }
}
#endif
