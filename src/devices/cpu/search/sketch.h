/* One part's byte codes, in shuffled order. */
#ifndef KW_DEVICES_CPU_SEARCH_SKETCH_H
#define KW_DEVICES_CPU_SEARCH_SKETCH_H

#include "devices/common/shuffle.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/search/encoder.h"
#include "devices/search.h"

struct kw_sketch {
    kw_codebook book;
    kw_shuffle order;

    /* What the tile reads: the projection if there is one, else all columns. */
    kw_code_form form;
    const kw_tile *tile;
    int64_t cells;
    char *panels;
    kw_column_terms terms;

    /* Behind a projection, all columns, to check its survivors one by one. 8-bit points are as
     * small as their codes, and go without. */
    bool rechecks;
    kw_codes full;

    char *memory;
};

/* Leaves `*sketch` NULL if screening `base` for that many queries cannot pay, or if the sketch
 * would take more than `most_bytes`. */
kw_status kw_sketch_create(const kw_cpu *cpu, const kw_matrix *base, kw_metric metric,
                           int64_t queries, int64_t most_bytes, kw_sketch **sketch,
                           kw_error *error);

/* Accepts NULL. */
void kw_sketch_destroy(kw_sketch *sketch);

#endif
