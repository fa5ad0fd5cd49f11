/* The loop nest. A group folds a TILE x TILE patch of pairs, whose cells pass through the board a
 * slab at a time; each of its 16 x 16 threads keeps SIDE x SIDE folds in registers. A kernel gives:
 *
 *     cell_of(of_a, start, lane, depth)   a cell of a row of a, or of a column of b
 *     cells_of(the same)                  four, if the side has QUADS
 *     A_ALONG_DEPTH, B_ALONG_DEPTH        which way neighbouring cells lie, and so those four
 *     START, STEP(fold, a, b)             the fold
 *     PADS                                whether a step on zeros changes nothing
 *     job.rows, job.columns               where the rows and the columns end */
#define TILE (16U * SIDE)
#define SLAB (4 * GROUP / TILE) /* so a thread brings four cells of each side */
#define PITCH (TILE + 4)
#define STAGE (2 * SLAB * PITCH)
#if REAL_BITS == 32
#define BOARD_SIZE (2 * STAGE) /* one is filled while the other is read */
#else
#define BOARD_SIZE STAGE
#endif
DECLARE_BOARD

typedef struct {
    uint a_start, b_start; /* for cell_of */
    uint row, column;
    uint first_depth, end_depth;
} patch;

typedef struct {
    real at[SIDE * SIDE];
} folds;

/* The rows and columns of a thread come in fours, so that it reads the board by vectors. */
#define ROW_IN_TILE(thread, i) ((thread) / 16 * 4 + (i) / 4 * 64 + (i) % 4)
#define COLUMN_IN_TILE(thread, j) ((thread) % 16 * 4 + (j) / 4 * 64 + (j) % 4)

/* The lane and the depth, within a slab, of the first cell that a thread brings. */
FUNCTION uint2 share_of(bool along_depth, uint thread) {
    return along_depth ? VECTOR(uint2)(thread / (SLAB / 4), thread % (SLAB / 4) * 4)
                       : VECTOR(uint2)(thread % (TILE / 4) * 4, thread / (TILE / 4));
}

FUNCTION real4 brought(SCOPE bool of_a, patch area, uint thread, uint slab) {
    const bool along_depth = (of_a ? A_ALONG_DEPTH : B_ALONG_DEPTH) != 0;
    const uint2 share = share_of(along_depth, thread);
    const uint start = of_a ? area.a_start : area.b_start, lanes = of_a ? job.rows : job.columns;
    const uint lane = (of_a ? area.row : area.column) + share.x, depth = slab + share.y;
#if A_QUADS || B_QUADS
    const bool by_quads = (of_a ? A_QUADS : B_QUADS) != 0;
#else
    const bool by_quads = false;
#endif
    real cells[4] = {0, 0, 0, 0};
    UNROLLED for (uint i = 0; i < 4; i++) {
        const uint its_lane = along_depth ? lane : lane + i;
        const uint its_depth = along_depth ? depth + i : depth;
        if (!by_quads && its_lane < lanes && its_depth < area.end_depth)
            cells[i] = cell_of(PASS of_a, start, its_lane, its_depth);
    }
    real4 four = VECTOR(real4)(cells[0], cells[1], cells[2], cells[3]);
#if A_QUADS || B_QUADS
    if (by_quads && lane < lanes && depth < area.end_depth)
        four = cells_of(PASS of_a, start, lane, depth);
#endif
    return four;
}

FUNCTION void put(SCOPE bool along_depth, uint thread, uint base, real4 four) {
    const uint2 share = share_of(along_depth, thread);
    const uint at = base + share.y * PITCH + share.x, next = along_depth ? PITCH : 1U;
    board[at] = four.x;
    board[at + next] = four.y;
    board[at + 2 * next] = four.z;
    board[at + 3 * next] = four.w;
}

FUNCTION folds stepped(SCOPE folds so_far, uint a_at, uint b_at) {
    real a[SIDE], b[SIDE];
    UNROLLED for (uint k = 0; k < SIDE; k += 4) {
        const real4 of_a = LOAD4_BOARD(a_at + 16 * k), of_b = LOAD4_BOARD(b_at + 16 * k);
        a[k] = of_a.x, a[k + 1] = of_a.y, a[k + 2] = of_a.z, a[k + 3] = of_a.w;
        b[k] = of_b.x, b[k + 1] = of_b.y, b[k + 2] = of_b.z, b[k + 3] = of_b.w;
    }
    EACH_FOLD for (uint i = 0; i < SIDE * SIDE; i++)
        so_far.at[i] = STEP(so_far.at[i], a[i / SIDE], b[i % SIDE]);
    return so_far;
}

/* All threads of a group call this together. Depths are folded in order. */
FUNCTION folds folded(SCOPE patch area, uint thread) {
    folds so_far;
    UNROLLED for (uint i = 0; i < SIDE * SIDE; i++)
        so_far.at[i] = START;
    real4 of_a = brought(PASS true, area, thread, area.first_depth);
    real4 of_b = brought(PASS false, area, thread, area.first_depth);
    uint stage = 0;
    ROLLED for (uint slab = area.first_depth; slab < area.end_depth; slab += SLAB) {
        put(PASS A_ALONG_DEPTH != 0, thread, stage, of_a);
        put(PASS B_ALONG_DEPTH != 0, thread, stage + SLAB * PITCH, of_b);
        BARRIER;
        of_a = brought(PASS true, area, thread, slab + SLAB);
        of_b = brought(PASS false, area, thread, slab + SLAB);
        const uint a_at = stage + ROW_IN_TILE(thread, 0U);
        const uint b_at = stage + SLAB * PITCH + COLUMN_IN_TILE(thread, 0U);
#if PADS && IS_GPU
        UNROLLED for (uint depth = 0; depth < SLAB; depth++)
#else
        ROLLED for (uint depth = 0; depth < min(SLAB, area.end_depth - slab); depth++)
#endif
            so_far = stepped(PASS so_far, a_at + depth * PITCH, b_at + depth * PITCH);
#if REAL_BITS == 32
        stage = STAGE - stage;
#else
        BARRIER;
#endif
    }
    return so_far;
}
