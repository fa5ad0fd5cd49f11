/* The reference's key, as devices/common/metric.h defines it, with a thread for each pair: those of
 * `list` if job.listed, else all. A pair that precedes its query's limit is appended to
 * `found`, as a kw_finding. This needs f64, and so is only ever OpenCL. */
#include "pairs.cl"

/* The values of METRIC that need more than their fold. */
#define EUCLIDEAN 0
#define COSINE 4
#define DOT 5

typedef struct {
    double query_unit, point_unit;
    double sum, query_squares, point_squares;
} measure;

FUNCTION measure stepped(measure so_far, double q, double x) {
#if METRIC == COSINE
    q *= so_far.query_unit;
    x *= so_far.point_unit;
    so_far.query_squares = fma(q, q, so_far.query_squares);
    so_far.point_squares = fma(x, x, so_far.point_squares);
#endif
    const double gap = q - x;
#if FOLD == PRODUCT
    so_far.sum = fma(q, x, so_far.sum);
#elif FOLD == SQUARED_GAP
    so_far.sum = fma(gap, gap, so_far.sum);
#elif FOLD == GAP
    so_far.sum += fabs(gap);
#else
    so_far.sum = fabs(gap) > so_far.sum || isnan(gap) ? fabs(gap) : so_far.sum;
#endif
    return so_far;
}

FUNCTION double unit_of(double largest) {
    return as_double((2046 - clamp(as_long(largest) >> 52 & 0x7FF, 1L, 2045L)) << 52);
}

FUNCTION measure measured(SCOPE uint q, uint x) {
    measure so_far = {1, 1, 0, 0, 0};
#if METRIC == COSINE
    double query_largest = 0, point_largest = 0;
    ROLLED for (uint c = 0; c < job.depth && job.scaled != 0; c++) {
        query_largest = fmax(query_largest, fabs((double)load_queries(q + c)));
        point_largest = fmax(point_largest, fabs((double)load_points(x + c)));
    }
    if (job.scaled & 1) so_far.query_unit = unit_of(query_largest);
    if (job.scaled & 2) so_far.point_unit = unit_of(point_largest);
#endif
    uint c = 0;
    PIPELINED for (; c + 4 <= job.quad_depth; c += 4) {
        const double4 of_q = REAL4_OF(load4_queries(q + c)), of_x = REAL4_OF(load4_points(x + c));
        so_far = stepped(stepped(so_far, of_q.x, of_x.x), of_q.y, of_x.y);
        so_far = stepped(stepped(so_far, of_q.z, of_x.z), of_q.w, of_x.w);
    }
    ROLLED for (; c < job.depth; c++)
        so_far = stepped(so_far, (double)load_queries(q + c), (double)load_points(x + c));
    return so_far;
}

FUNCTION double key_of(measure pair) {
#if METRIC == EUCLIDEAN
    return sqrt(pair.sum);
#elif METRIC == DOT
    return -pair.sum;
#elif METRIC == COSINE
    const double squares = pair.query_squares * pair.point_squares;
    const double away = 1 - pair.sum / sqrt(squares);
    return squares == 0 ? 1 : away < 0 ? 0 : away > 2 ? 2 : away;
#else
    return pair.sum;
#endif
}

FUNCTION void judge(SCOPE uint query, uint row) {
    const double key = key_of(measured(PASS query * job.query_stride, row * job.point_stride));
    const uint limit = LIMIT(query);
    const double bound = as_double((uint2)(load_limits(limit + 2), load_limits(limit + 3)));
    if (key < bound || (key == bound && row < load_limits(limit + 1))) {
        uint at;
        count_limits(FOUND_COUNT, at);
        if (at < job.capacity) {
            store_found(4 * at, query);
            store_found(4 * at + 1, row);
            store_found(4 * at + 2, as_uint2(key).x);
            store_found(4 * at + 3, as_uint2(key).y);
        }
    }
}

FUNCTION void work(SCOPE uint group, uint thread) {
    uint query, row;
    bool is_pair;
    if (job.listed != 0) {
        const uint at = group * GROUP + thread, listed = load_limits(LISTED_COUNT);
        is_pair = at < listed && listed <= job.capacity;
        if (is_pair) {
            query = load_list(2 * at);
            row = load_list(2 * at + 1);
        }
    } else {
        const uint across = (job.columns + 15) / 16, column = group % across * 16 + thread % 16;
        query = group / across * 16 + thread / 16;
        row = row_at(PASS job.first_position + column);
        is_pair = query < job.rows && column < job.columns && is_wanted(PASS query, row);
    }
    if (is_pair) judge(PASS query, row);
}
