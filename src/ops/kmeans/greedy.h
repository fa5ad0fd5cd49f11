/* Greedy k-means++, many centres to a pass over the points.
 *
 * Each centre is the best of a few trials, which are drawn in proportion to their cost. A round
 * draws all its candidates from the costs at its start, and then accepts each as a trial with the
 * odds of its cost now over its cost then. That gives just the distribution that fresh costs would.
 *
 * The best trial takes the most from the costs of the witnesses. They are all the points, or a
 * sample by cost where there are many for each centre. One radius search finds every witness that a
 * candidate would bring closer, and the rest of the round only follows those links.
 *
 * All ranks have the candidates. Each has its own witnesses, and they add up the trials' gains. */
#ifndef KW_OPS_KMEANS_GREEDY_H
#define KW_OPS_KMEANS_GREEDY_H

#include "ops/kmeans/lottery.h"

typedef struct kw_greedy {
    kw_problem *problem;
    const kw_lottery *lottery; /* filled with the costs to the centres so far; not all 0 */
    uint64_t *random;
    int64_t chosen; /* centres so far: 1 to k - 1 */
    int shrink;     /* halvings of a round's size, after rounds with too many links; 0 at first */
} kw_greedy;

/* Writes the rows of at least one more centre to `rows`, and their number to `count`. */
kw_status kw_greedy_round(kw_greedy *greedy, int64_t *rows, int64_t *count, kw_error *error);

/* About the most memory that a round takes at once. */
int64_t kw_greedy_bytes(kw_problem *problem);

#endif
