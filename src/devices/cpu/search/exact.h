/* Exact keys on the nest, in f64 tiles. Many queries against a block of the part is the plain path;
 * one query against its candidates is the re-rank. */
#ifndef KW_DEVICES_CPU_SEARCH_EXACT_H
#define KW_DEVICES_CPU_SEARCH_EXACT_H

#include "devices/cpu/isa.h"
#include "devices/cpu/search/results.h"

/* The part is searched a block of at most this many rows at a time. */
enum { KW_BLOCK_ROWS = 1024 };

typedef struct kw_exact {
    const kw_isa *isa;
    kw_results *results;
    kw_nest nest;
    char *scratch;
    bool measures;            /* the queries: always for a product */
    kw_length *query_lengths; /* the unit is 1 but for cosine */

    /* The run in hand. A pair goes on to kw_results_offer unless sum * weight > limit. */
    const int32_t *queries, *rows;
    int64_t row_count;
    bool prefetches;
    double *limits;                    /* by position in `queries` */
    double *weights, *units, *squares; /* by position in `rows`; the last two for cosine only */
} kw_exact;

/* Takes its memory from `arena`, for blocks of up to `most_queries`. */
void kw_exact_init(kw_exact *exact, const kw_isa *isa, kw_results *results, int64_t most_queries,
                   kw_arena *arena);

/* Call whenever the results move to a new block of queries. */
void kw_exact_begin(kw_exact *exact);

/* Offers each listed row of the part, up to KW_BLOCK_ROWS, to each listed query. */
void kw_exact_run(kw_exact *exact, const int32_t *queries, int64_t query_count, const int32_t *rows,
                  int64_t row_count);

/* Only its tiles, for a caller that has brought a finish of its own. */
void kw_exact_fold(kw_exact *exact, const int32_t *queries, int64_t query_count,
                   const int32_t *rows, int64_t row_count);

/* kw_exact_run for one query and up to KW_GAP_ROWS rows. */
void kw_exact_rerank(kw_exact *exact, int32_t query, const int32_t *rows, int64_t row_count);

/* Whether a re-rank needs no panel. */
bool kw_exact_reads_in_place(const kw_search_job *job);

/* If so, the worst key of 1 to KW_GAP_ROWS rows, which are not offered. A NaN counts as infinite.
 */
double kw_exact_worst(const kw_exact *exact, int32_t query, const int32_t *rows, int64_t count);

#endif
