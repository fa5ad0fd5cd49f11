/* Exact search among few points, where choosing neighbours costs more than measuring them. The f64
 * tiles run with the sides swapped, so that each query has a lane. Its best so far are the rungs of
 * a ladder in that lane, and every point climbs every ladder without a branch. */
#ifndef KW_DEVICES_CPU_SEARCH_LADDER_H
#define KW_DEVICES_CPU_SEARCH_LADDER_H

#include "devices/cpu/cpu.h"
#include "devices/cpu/search/exact.h"

/* One thread's. It must stay where it is. */
typedef struct kw_ladders {
    kw_exact exact;        /* first, so that its finish finds the rest */
    kw_search_job swapped; /* its queries are the points, and its base the queries */
    kw_results results;
    int64_t k;       /* of the run in hand */
    int32_t *points; /* 0, 1, 2, ... */
    char *rungs;     /* those of each tile's width of queries, as kw_wide_kernels.climb has them */
} kw_ladders;

/* Whether they are the quickest way to k neighbours among these points, for many queries. */
bool kw_ladders_suit(const kw_isa *isa, const kw_matrix *points, int64_t k);

/* Takes its memory from `arena`, for up to `most_queries` at a time, which is no more than
 * KW_BLOCK_ROWS. Of `points`, only the shape counts here. */
void kw_ladders_init(kw_ladders *ladders, const kw_isa *isa, kw_metric metric,
                     const kw_matrix *queries, const kw_matrix *points, int64_t k,
                     int64_t most_queries, kw_arena *arena);

/* Call before the first run, and whenever the points change. They may become fewer. */
void kw_ladders_begin(kw_ladders *ladders, const kw_matrix *points);

/* Finds the listed queries' best, up to k, among the keys that are below `ceiling`. They go to
 * `count` lists from `found` on, best first. Missing ones have that key, and index -1. */
void kw_ladders_run(kw_ladders *ladders, const int32_t *queries, int64_t count, double ceiling,
                    kw_heap found);

/* Whether kw_ladder_job takes the job, and should. */
bool kw_ladders_suit_job(const kw_isa *isa, const kw_search_job *job);

/* A whole job, on all threads. */
kw_status kw_ladder_job(const kw_cpu *cpu, const kw_search_job *job, kw_error *error);

#endif
