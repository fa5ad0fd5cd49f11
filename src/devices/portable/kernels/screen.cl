/* Scores each of job.rows queries against job.columns points, and appends to `list` the pairs that
 * it cannot rule out: a query and a row each. They are counted even past job.capacity. */
#include "pairs.cl"

#define A_ALONG_DEPTH 0
#define B_ALONG_DEPTH 0
#define A_QUADS 1
#define B_QUADS 1
#define START 0
#define PADS 1
#define EACH_FOLD UNROLLED
#if FOLD == GAP
#define STEP(so_far, a, b) (so_far + MAGNITUDE(a - b))
#elif FOLD == MAX_GAP
#define STEP(so_far, a, b) max(so_far, MAGNITUDE(a - b))
#else
#define STEP(so_far, a, b) MULTIPLY_ADD(-a, b, so_far)
#endif

FUNCTION float4 cells_of(SCOPE bool of_a, uint start, uint lane, uint depth) {
    float4 four;
    if (of_a)
        four = load4_query_codes(depth * job.query_pitch + lane);
    else
        four = load4_point_codes(depth * job.point_pitch + lane);
    return four;
}

FUNCTION float cell_of(SCOPE bool of_a, uint start, uint lane, uint depth) {
    return cells_of(PASS of_a, start, lane, depth).x;
}

#include "nest.cl"

/* A bit for each pair of four of the thread's rows, from row `first`. */
FUNCTION uint passing(SCOPE folds sums, patch area, uint thread, uint first) {
    uint passed = 0;
    UNROLLED for (uint j = 0; j < SIDE; j++) {
        const uint column = area.column + COLUMN_IN_TILE(thread, j);
        const float squares = load_squares(min(column, job.columns - 1));
        const float bias = job.bias_factor * squares;
        UNROLLED for (uint i = 0; i < 4; i++) {
            const uint row = area.row + ROW_IN_TILE(thread, first + i);
            const float threshold = FLOAT_OF(load_limits(LIMIT(min(row, job.rows - 1))));
            if (bias + sums.at[(first + i) * SIDE + j] <= threshold || squares < 0)
                passed |= 1U << (i * SIDE + j);
        }
    }
    return passed;
}

FUNCTION void list_pairs(SCOPE uint passed, patch area, uint thread, uint first) {
    ROLLED while (passed != 0) {
        const uint bit = HIGHEST_BIT(passed);
        passed ^= 1U << bit;
        const uint query = area.row + ROW_IN_TILE(thread, first + bit / SIDE);
        const uint column = area.column + COLUMN_IN_TILE(thread, bit % SIDE);
        const uint row = row_at(PASS job.first_position + column);
        if (query < job.rows && column < job.columns && is_wanted(PASS query, row)) {
            uint at;
            count_limits(LISTED_COUNT, at);
            if (at < job.capacity) {
                store_list(2 * at, query);
                store_list(2 * at + 1, row);
            }
        }
    }
}

FUNCTION void work(SCOPE uint group, uint thread) {
    const uint across = (job.columns + TILE - 1) / TILE;
    const patch area = {0, 0, group / across * TILE, group % across * TILE, 0, job.depth};
    const folds sums = folded(PASS area, thread);
    uint passed[SIDE / 4];
    UNROLLED for (uint i = 0; i < SIDE / 4; i++)
        passed[i] = passing(PASS sums, area, thread, 4 * i);
    UNROLLED for (uint j = 0; j < SIDE / 4; j++)
        list_pairs(PASS passed[j], area, thread, 4 * j);
}
