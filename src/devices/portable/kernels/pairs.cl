/* What the screen and the judge share. `limits` is a kw_round_head, then a kw_limit for each query.
 */
#include "shuffle.cl"

#define LISTED_COUNT 0
#define FOUND_COUNT 1
#define LIMIT(query) (4 + 4 * (query))

/* The values of FOLD, as in devices/common/metric.h. */
#define PRODUCT 0
#define SQUARED_GAP 1
#define GAP 2
#define MAX_GAP 3

/* Query q leaves out job.skipped rows, up to row q + job.own_row. */
FUNCTION bool is_wanted(SCOPE uint query, uint row) {
    bool wanted = query + job.own_row - row >= job.skipped;
    if (job.masked != 0) wanted = wanted && load_mask(row) != 0;
    return wanted;
}
