/* Takes a block of queries past a sketch. The byte tile rules out most pairs, and the survivors are
 * re-ranked soon after, so every bound that a test rests on is an exact key. */
#ifndef KW_DEVICES_CPU_SEARCH_SCREEN_H
#define KW_DEVICES_CPU_SEARCH_SCREEN_H

#include "devices/cpu/search/exact.h"
#include "devices/cpu/search/sketch.h"

/* For each neighbour, by kw_scout: about what one re-rank and its insertion cost, in byte tiles. */
enum { KW_SCOUTED_POINTS = 256, KW_MOST_SCOUTED = 32 * KW_SCOUTED_POINTS };

typedef struct kw_screen {
    const kw_sketch *sketch;
    kw_exact *exact;
    kw_encoder encoder;
    kw_nest nest;
    char *scratch;
    double share; /* of a block's pairs: to re-rank more costs more than plain tiles */
    int64_t reranked;

    /* For each query: */
    kw_codes codes[KW_FORM_COUNT];
    kw_dot_query *facts;
    struct kw_screen_query *queries;

    /* The latest scout's: */
    kw_range kept_queries, kept_positions;
    int32_t *kept_sums; /* (panels, queries, the tile's width) */
    int64_t kept_count; /* that there is room for */
    float *leaders;     /* KW_LEADERS for each query */

    /* For each query that screens the block in hand: */
    int32_t *active;
    kw_test *tests;
    kw_marks *marks; /* clear between blocks */
    int64_t most_survivors;
    kw_range block;
    int64_t foreseen_bytes; /* of a panel's full codes, for each query */
} kw_screen;

/* A tile's, from that slot of the kept queries and that position. */
static inline int32_t *kw_kept_sums(const kw_screen *screen, int64_t slot, int64_t position) {
    return screen->kept_sums +
           (position - screen->kept_positions.first) * screen->kept_queries.count +
           slot * screen->nest.tile->columns;
}

/* How many points a query must meet in plain tiles before its bound makes screening pay. */
int64_t kw_screen_warm_up(const kw_isa *isa, const kw_search_job *job);

/* What a pair costs, as in costs.h, with a sketch made for this job alone, on ordinary data. */
double kw_screen_cost(const kw_isa *isa, const kw_search_job *job);

/* Whether a sketch made for this job alone would save more than it costs, on ordinary data. */
bool kw_screen_repays_sketch(const kw_isa *isa, const kw_search_job *job);

/* Takes its memory from `arena`, for blocks of up to `most_queries`. */
void kw_screen_init(kw_screen *screen, const kw_sketch *sketch, kw_exact *exact,
                    int64_t most_queries, kw_arena *arena);

/* Call whenever the results move to a new block of queries. */
void kw_screen_begin(kw_screen *screen);

/* Screens some queries at up to KW_BLOCK_ROWS positions, from a multiple of KW_MOST_TILE_COLUMNS.
 * Lists in `plain` the queries that it leaves to plain tiles, and returns their number. */
int64_t kw_screen_block(kw_screen *screen, kw_range queries, kw_range positions, int32_t *plain);

/* Re-ranks the candidates that still wait. */
void kw_screen_end(kw_screen *screen);

#endif
