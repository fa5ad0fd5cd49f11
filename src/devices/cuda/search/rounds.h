/* Folds one part into the results of one block of queries: in one round if it can guess their
 * thresholds, and otherwise in rounds over growing slices. */
#ifndef KW_DEVICES_CUDA_SEARCH_ROUNDS_H
#define KW_DEVICES_CUDA_SEARCH_ROUNDS_H

#include "devices/cuda/search/guess.h"
#include "devices/cuda/sketch.h"

/* Steps of a fold in one plain launch: a GPU with slow f64 takes a few tenths of a second. */
static const int64_t KW_PLAIN_WORK = (int64_t)1 << 36;

/* The ways to do a slice. A query that one way defers takes a later one; the last never defers. */
typedef enum { KW_WAY_GUESS, KW_WAY_GUESS_AGAIN, KW_WAY_SCREEN, KW_WAY_PLAIN, KW_WAY_SHORT } kw_way;

typedef struct kw_rounds {
    kw_gpu *gpu;
    const kw_search_job *job;
    const kw_gpu_sketch *sketch; /* NULL: there is no screen */
    kw_guess guess;
    int32_t capacity;   /* of a list, in every other way */
    int64_t list_bytes; /* of all the lists; one of the second guess fits */
    /* The caller sets the block and the working memory, with empty lists and slots. Each round sets
     * the rest. */
    kw_round_arguments round;
    int32_t *deferred[KW_WAY_SHORT]; /* a place for each query */
} kw_rounds;

/* The arguments that a job fixes; and those of up to `most` of its queries.
 */
kw_round_arguments kw_rounds_arguments(const kw_search_job *job);
void kw_rounds_take(kw_round_arguments *round, const kw_search_job *job, int64_t first,
                    int64_t most);

int32_t kw_rounds_capacity(const kw_gpu *gpu, const kw_search_job *job);

/* Whether a round gains by the screen, once the bounds come from that many points. */
bool kw_rounds_screens(int64_t k, int64_t seen);

/* Leaves the lists empty again, unless it fails. */
kw_status kw_rounds_run(kw_rounds *rounds, kw_error *error);

#endif
