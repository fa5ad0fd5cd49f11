/* Measured costs, by which a search chooses its way. They count what a plain tile spends on one
 * column of one pair. */
#ifndef KW_DEVICES_CPU_SEARCH_COSTS_H
#define KW_DEVICES_CPU_SEARCH_COSTS_H

#include "devices/cpu/isa.h"
#include "devices/search.h"

static inline double kw_tile_width(const kw_isa *isa) {
    return (double)isa->tiles->f64[KW_FOLD_PRODUCT].columns;
}

/* Of a pair in plain tiles, with its share of packing the point for that many queries. */
static inline double kw_plain_cost(const kw_isa *isa, int64_t columns, int64_t queries) {
    return (double)columns + 4 + (5 * (double)columns + 2 * kw_tile_width(isa)) / (double)queries;
}

/* Of one column of one pair in a byte tile. Codes of 7 bits cost more. */
static inline double kw_byte_cost(const kw_isa *isa) {
    return isa->tiles->largest_row_code == UINT8_MAX ? 0.15 : 0.22;
}

/* Of a pair on its own. */
static inline double kw_rerank_cost(const kw_isa *isa, int64_t columns) {
    return 5 * (double)columns + 12 * kw_tile_width(isa);
}

/* A pair's share of re-ranking the neighbours themselves, behind any screen. */
static inline double kw_neighbour_cost(const kw_isa *isa, const kw_search_job *job) {
    const double share = 2 * (double)job->k / (double)kw_max(1, job->base.rows);
    return share * kw_rerank_cost(isa, job->base.columns);
}

#endif
