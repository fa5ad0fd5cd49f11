/* Folds one part into the results of one block of queries, in rounds over growing slices. */
#ifndef KW_DEVICES_CUDA_ROUNDS_H
#define KW_DEVICES_CUDA_ROUNDS_H

#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/search.h"
#include "devices/search.h"

/* The ways to do a slice. A query that one way defers takes the next; the last never defers. */
typedef enum { KW_WAY_SCREEN, KW_WAY_PLAIN, KW_WAY_SHORT } kw_way;

typedef struct kw_rounds {
    kw_gpu *gpu;
    const kw_search_job *job;
    /* The caller sets the block and the working memory, with empty lists, and `base_codes` only if
     * the screen may be used. Each round sets the rest. */
    kw_round_arguments round;
    int32_t *deferred[KW_WAY_SHORT]; /* a place for each query */
} kw_rounds;

/* The list capacity that suits k neighbours, or a radius search at k = 0. */
int32_t kw_rounds_capacity(int64_t k);

/* Whether a round that ends at position `end` gains by the screen. */
bool kw_rounds_screens(int64_t k, int64_t end);

/* Leaves the lists empty again, unless it fails. */
kw_status kw_rounds_run(kw_rounds *rounds, kw_error *error);

#endif
