/* A pairwise job's fold, on the nest. Its finish is a tally. */
#ifndef KW_DEVICES_CPU_FORMULAS_FOLD_H
#define KW_DEVICES_CPU_FORMULAS_FOLD_H

#include "devices/cpu/formulas/tally.h"

typedef enum {
    KW_BY_STEP,    /* the formula's own tile */
    KW_BY_PRODUCT, /* the matrix tile */
    KW_BY_NORMS    /* the matrix tile on centred cells, for squared distances */
} kw_fold_method;

/* It depends on the job alone, and so then does each pair's fold. */
kw_fold_method kw_fold_method_for(const kw_pairwise_recipe *recipe, const kw_isa *isa,
                                  const kw_pairwise_job *job);

/* One thread's. */
typedef struct kw_folder {
    kw_tally *tally;
    const kw_routine *step;
    kw_fold_method method;
    kw_tile tile;
    kw_nest nest;
    kw_blocking blocking;
    kw_pass pass;
    char *scratch;
    char *folds; /* a tile of the fold's start, or some tiles of finished distances */
    char *row_norms, *column_norms;
    int64_t first_column; /* of the run */
} kw_folder;

/* The most rows that a run should have: they stay in L2 while the panels pass. */
int64_t kw_fold_rows(kw_type type, int64_t depth);

/* For runs of up to `most` pairs. */
void kw_folder_init(kw_folder *self, kw_tally *tally, const kw_routine *step, kw_fold_method method,
                    kw_extent most, kw_arena *arena);

/* Hands the folds of the tally's rows with these columns to the tally. */
void kw_folder_run(kw_folder *self, kw_range columns);

#endif
