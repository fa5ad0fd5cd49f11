/* The state of a search. Queries are numbered within their block, and rows within the part. */
#ifndef KW_DEVICES_PORTABLE_SEARCH_ROUND_H
#define KW_DEVICES_PORTABLE_SEARCH_ROUND_H

#include "devices/common/heap.h"
#include "devices/common/shuffle.h"
#include "devices/portable/call.h"
#include "devices/search.h"

/* These four are the kernels' own forms too: see kernels/pairs.cl. */
typedef struct kw_round_head {
    uint32_t listed, found, unused[2];
} kw_round_head;

typedef struct kw_limit {
    float threshold; /* the greatest score that the screen lets pass */
    uint32_t row;    /* at an equal key, only rows below this are wanted */
    double key;
} kw_limit;

typedef struct kw_candidate {
    uint32_t query, row;
} kw_candidate;

typedef struct kw_finding {
    kw_candidate pair;
    double key;
} kw_finding;

/* How the screen sees points, and what that may lose: a code is within `relative` of its own
 * length, and `absolute` more, of the point in the frame. */
typedef struct kw_lens {
    bool works;   /* false: it lets every pair pass */
    kw_type real; /* in which points are taken into the frame */
    double scale, relative, absolute;
    double summing; /* bounds the error of an f32 sum, relative to its terms' magnitudes */
} kw_lens;

typedef struct kw_round {
    kw_portable *device;
    const kw_search_job *job;
    kw_shuffle shuffle;
    kw_lens lens;
    int64_t most_queries, most_positions; /* of a block, and of a screened slice */
    int64_t capacity;                     /* of each list; at least most_queries */

    int64_t first_query;
    kw_matrix queries; /* the block */
    int64_t first_position, positions;

    struct {
        char *centre, *query_codes, *query_squares, *point_codes, *point_squares;
        char *limits, *list, *found;
    } far; /* on the device, all from one loan */

    /* On the host: */
    kw_heap heaps; /* query 0's; the others follow it. A radius search has only its bounds here */
    float *query_squares;
    kw_round_head *head; /* the block's limits follow it */
    kw_finding *found;   /* room for a list of findings, or for two of candidates */
} kw_round;

static inline kw_heap kw_round_heap(const kw_round *round, int64_t query) {
    const kw_heap first = round->heaps;
    return (kw_heap){first.keys + query * first.size, first.indices + query * first.size,
                     first.size};
}

/* Takes pairs, in the round's numbering, that may enter the results. Threads may call it together
 * for different queries. */
void kw_round_take(const kw_round *round, kw_match *matches, int64_t count);

/* Gives a call what kernels/shuffle.cl needs, and kernels/pairs.cl with it. */
void kw_round_bind_shuffle(kw_call *call, kw_shuffle shuffle, int64_t first_position);
void kw_round_bind(kw_call *call, const kw_round *round);

#endif
