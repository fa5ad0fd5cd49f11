/* A formula of pairs, collected over the columns. The formula brings `outputs`, `finished` and, if
 * it FOLDS, `step_of`.
 *
 * A thread takes ROWS rows, and LANES threads share the columns of each. The columns are cut into
 * job.splits spans, and one call takes job.stretch of each span, from job.first_column. So a row has
 * splits * LANES parts, each with totals or a heap of its own that last from call to call. */
#include "primitives.cl"

#include "totals.cl"

#define INPUT(k) NUMBER((real)load_row_features(row + k * job.row_pitch))
#if POSTED /* numbers for each column of a run, which the group copies to the board */
#define BOARD_SIZE (RUN * POSTED)
DECLARE_BOARD
#define COLUMN(k) NUMBER(board[column * POSTED + k])
#define FEATURES_OF(mine, column) (column)
#else
#define COLUMN(k) NUMBER((real)load_column_features(column + k * job.column_pitch))
#define FEATURES_OF(mine, column) (mine.batch * job.column_feature_batch + column)
#endif
#if COLLECT == SUM || COLLECT == MIN
#define GIVE(so_far, a) JOINED(so_far, RESULT(a))
#else
#define GIVE(so_far, a) RESULT(a)
#endif
#define GIVE_PRODUCT(so_far, a, b) MULTIPLY_ADD(RESULT(a), RESULT(b), so_far)

#include "formula"

#if SHORT_FINISH
#define EACH_PAIR UNROLLED
#define EACH_COLUMN PIPELINED
#else
#define EACH_PAIR ROLLED
#define EACH_COLUMN ROLLED
#endif

#if FOLDS
#define SIDE 4
#define A_ALONG_DEPTH 1
#define B_ALONG_DEPTH 1
#define A_QUADS 0
#define B_QUADS 0
#define START job.start
#if SHORT_STEP
#define EACH_FOLD UNROLLED
#else
#define EACH_FOLD ROLLED
#endif
#define STEP(so_far, a, b) step_of(PASS so_far, a, b)

FUNCTION real cell_of(SCOPE bool of_a, uint start, uint lane, uint depth) {
    real cell;
    if (of_a)
        cell = load_row_cells(start + lane * job.depth + depth);
    else
        cell = load_column_cells(start + lane * job.depth + depth);
    return cell;
}

#include "nest.cl"
#define ROW_IN_GROUP(thread, i) ROW_IN_TILE(thread, i)
#else
#define ROW_IN_GROUP(thread, i) ((thread) / LANES + (i) * (GROUP / LANES))
#endif

#if COLLECT == SMALLEST
#include "heap.cl"
#endif

/* What a thread knows of its work. Rows past the last are computed as the last, and not kept. */
typedef struct {
    uint batch, row, part, thread;
} seat;

FUNCTION uint row_of(SCOPE seat mine, uint i) {
    return mine.row + ROW_IN_GROUP(mine.thread, i);
}

/* Numbers a part of a row, among those of the call. */
FUNCTION uint slot_of(SCOPE seat mine, uint i) {
    return (mine.part * job.batches + mine.batch) * job.rows + row_of(PASS mine, i);
}

/* For SMALLEST, it is the worst value that the part still takes. */
FUNCTION outputs run_started(SCOPE seat mine, uint i) {
    outputs so_far;
    UNROLLED for (uint k = 0; k < OUTPUTS; k++)
        so_far.at[k] = NEUTRAL;
#if COLLECT == SMALLEST
    if (row_of(PASS mine, i) < job.rows) so_far.at[0] = worst_key(PASS slot_of(PASS mine, i));
#endif
    return so_far;
}

FUNCTION outputs visited(SCOPE outputs so_far, seat mine, uint i, uint column, real fold) {
    const uint row = row_of(PASS mine, i);
    const outputs now =
        finished(PASS so_far, mine.batch * job.row_feature_batch + min(row, job.rows - 1),
                 FEATURES_OF(mine, column), fold);
#if COLLECT == EACH
    if (row < job.rows)
        store_values((mine.batch * job.rows + row) * job.columns + column, now.at[0]);
#elif COLLECT == SMALLEST
    if (row < job.rows && now.at[0] <= so_far.at[0])
        so_far.at[0] = offered(PASS slot_of(PASS mine, i), now.at[0], column);
#else
    so_far = now;
#endif
    return so_far;
}

FUNCTION void end_run(SCOPE outputs so_far, seat mine, uint i, bool is_first) {
#if COLLECT == SUM || COLLECT == MIN
    if (row_of(PASS mine, i) < job.rows) {
        UNROLLED for (uint k = 0; k < OUTPUTS; k++) {
            const uint at = slot_of(PASS mine, i) * OUTPUTS + k;
            total whole = TOTAL_OF(so_far.at[k]);
            if (!is_first) whole = joined(PASS total_at(PASS at), whole);
            set_total(PASS at, whole);
        }
    }
#endif
}

FUNCTION void take_run(SCOPE seat mine, uint first, uint end, bool is_first) {
    outputs so_far[ROWS];
    EACH_PAIR for (uint started = 0; started < ROWS; started++)
        so_far[started] = run_started(PASS mine, started);
#if FOLDS
    ROLLED for (uint tile = first; tile < end; tile += TILE) {
        const patch area = {mine.batch * job.row_cell_batch,
                            mine.batch * job.column_cell_batch,
                            mine.row,
                            tile,
                            0,
                            job.depth};
        const folds sums = folded(PASS area, mine.thread);
        EACH_PAIR for (uint k = 0; k < SIDE * SIDE; k++) {
            const uint i = k / SIDE, column = tile + COLUMN_IN_TILE(mine.thread, k % SIDE);
            if (column < end) so_far[i] = visited(PASS so_far[i], mine, i, column, sums.at[k]);
        }
        BARRIER;
    }
#elif POSTED
    BARRIER;
    const uint own = mine.batch * job.column_feature_batch + min(first + mine.thread, end - 1);
    UNROLLED for (uint k = 0; k < POSTED; k++)
        board[mine.thread * POSTED + k] = (real)load_column_features(own + k * job.column_pitch);
    BARRIER;
    EACH_COLUMN for (uint place = 0; place < end - first; place++)
        EACH_PAIR for (uint i = 0; i < ROWS; i++)
            so_far[i] = visited(PASS so_far[i], mine, i, place, 0);
#else
    EACH_COLUMN for (uint column = first + mine.thread % LANES; column < end; column += LANES)
        EACH_PAIR for (uint i = 0; i < ROWS; i++)
            so_far[i] = visited(PASS so_far[i], mine, i, column, 0);
#endif
    EACH_PAIR for (uint ended = 0; ended < ROWS; ended++)
        end_run(PASS so_far[ended], mine, ended, is_first);
}

FUNCTION void work(SCOPE uint group, uint thread) {
    const uint tile = group % job.tiles, split = group / job.tiles % job.splits;
    const seat mine = {group / job.tiles / job.splits, tile * (ROWS * GROUP / LANES),
                       split * LANES + thread % LANES, thread};
    const uint first = split * job.span + job.first_column;
    const uint end = min(first + job.stretch, job.columns);
    ROLLED for (uint at = first; at < end; at += RUN * LANES)
        take_run(PASS mine, at, min(at + RUN * LANES, end), at == split * job.span);
}
