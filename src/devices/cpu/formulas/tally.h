/* The end of a pairwise job: it runs the finish on rectangles of pairs, and collects the values. */
#ifndef KW_DEVICES_CPU_FORMULAS_TALLY_H
#define KW_DEVICES_CPU_FORMULAS_TALLY_H

#include "devices/cpu/formulas/routine.h"
#include "devices/pairwise.h"

/* A lane adds up this many terms in the program's type before they go into an f64 total. */
enum { KW_TALLY_RUN = 256 };

/* For each of some rows, `width` results so far: its outputs, or a heap of its least values. */
typedef struct kw_standings {
    double *keys;
    int64_t *indices; /* for a heap */
    int64_t width;
} kw_standings;

static inline kw_standings kw_standings_from(kw_standings all, int64_t row) {
    return (kw_standings){all.keys + row * all.width, all.indices + row * all.width, all.width};
}

/* One thread's. */
typedef struct kw_tally {
    const kw_pairwise_recipe *recipe;
    const kw_pairwise_job *job;
    const kw_routine *finish;
    kw_pass pass;
    const char **features; /* the rows', then the columns' */
    char *lanes;           /* the rows' running totals, or else a few rows of values */
    int64_t batch;
    kw_range rows;
    kw_standings standings;
} kw_tally;

/* The `width` of a job's standings, which is 0 if it stores each value. */
int64_t kw_standings_width(const kw_pairwise_recipe *recipe, const kw_pairwise_job *job);

/* For up to `rows` rows at a time. */
void kw_tally_init(kw_tally *self, const kw_pairwise_recipe *recipe, const kw_routine *finish,
                   const kw_pairwise_job *job, const kw_environment *environment, int64_t rows,
                   kw_arena *arena);

/* Starts on some rows, and clears their standings. */
void kw_tally_open(kw_tally *self, int64_t batch, kw_range rows, kw_standings standings);

/* Takes in some rows of one tile's columns, or of any columns if `folds` is NULL. The columns start
 * at a multiple of the tile's width. */
void kw_tally_take(kw_tally *self, kw_range rows, kw_range columns, const char *folds);

/* Brings the standings up to date with the last `columns` columns: at most KW_TALLY_RUN vectors. */
void kw_tally_settle(kw_tally *self, int64_t columns);

/* Writes a row's results; `row` counts through all batches. They are joined, in order, from
 * `parts` rows of standings that lie `stride` rows apart, and which are used up. */
void kw_tally_publish(const kw_tally *self, int64_t row, kw_standings standings, int64_t parts,
                      int64_t stride);

#endif
