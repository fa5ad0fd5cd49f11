/* The f32 screen: it rules pairs out with sums that are taken in any order, straight from the rows.
 * Nothing is packed or coded, so it serves where queries are too few to repay that, and where byte
 * codes are too coarse. docs/architecture.md gives its bounds. */
#ifndef KW_DEVICES_CPU_SEARCH_ROUGH_H
#define KW_DEVICES_CPU_SEARCH_ROUGH_H

#include "devices/cpu/search/exact.h"

typedef struct kw_rough {
    kw_exact *exact;
    kw_rough_kernel *fold; /* NULL if it does not serve the job */
    /* Products, which give squared distances in half the arithmetic, unless the points are far
     * longer than those. NULL if they do not serve the job, or have failed. */
    kw_rough_kernel *expansion;
    bool has_expanded;
    int64_t reranked;
    int32_t failures, rest; /* blocks in a row that it failed; blocks left to sit out */
    const char **rows;
    char *copies; /* a slab of each query in hand, aligned: a load across two lines costs double */
    int64_t slab_cells, copy_pitch;
    float *scores;  /* a row for each query in hand */
    float *lengths; /* of the rows, for a product */
} kw_rough;

/* What a pair costs, as in costs.h, in this screen or in plain tiles: whichever suits the job. */
double kw_scan_cost(const kw_isa *isa, const kw_search_job *job);

/* Takes its memory from `arena`, for blocks of up to `most_queries`. */
void kw_rough_init(kw_rough *rough, kw_exact *exact, int64_t most_queries, kw_arena *arena);

/* As kw_exact_run, but it may leave queries to that. It moves those to the front of the list, and
 * returns their number. */
int64_t kw_rough_run(kw_rough *rough, int32_t *queries, int64_t query_count, const int32_t *rows,
                     int64_t row_count);

#endif
