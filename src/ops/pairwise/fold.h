/* Finds the fold that a device's tiles can run. */
#ifndef KW_OPS_PAIRWISE_FOLD_H
#define KW_OPS_PAIRWISE_FOLD_H

#include "devices/pairwise.h"
#include "formula/terms.h"

enum { KW_ROWS, KW_COLUMNS, KW_SIDES };

typedef struct kw_tiled_fold {
    kw_id term; /* 0: there is none */
    kw_id cells[KW_SIDES];
    int64_t depth;
    kw_step_form form;
} kw_tiled_fold;

/* The widest fold of `body` that is too wide to write out, and takes one term from each side. The
 * columns lie along `column_axis`. */
kw_tiled_fold kw_find_tiled_fold(const kw_terms *terms, kw_id body, int column_axis);

#endif
