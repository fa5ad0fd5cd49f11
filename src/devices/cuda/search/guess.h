/* Sizes a round that takes a whole part at once, under thresholds guessed from a sample of it. A
 * wrong guess is found out, and costs only time. */
#ifndef KW_DEVICES_CUDA_SEARCH_GUESS_H
#define KW_DEVICES_CUDA_SEARCH_GUESS_H

#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/search.h"
#include "devices/search.h"

/* Up to so many, a thread for each pair reads the base about as fast as it could be sketched. */
enum { KW_UNTILED_QUERIES = 4 };

/* As in kw_round_arguments. */
typedef struct kw_attempt {
    int32_t rank, capacity, room;
} kw_attempt;

typedef struct kw_guess {
    int32_t sample; /* the positions to scout */
    int32_t slot_count, hopeless_slots;
    kw_attempt
        first; /* with no capacity if the job suits no guess; with no rank if it needs none */
    kw_attempt second; /* for the queries that the first defers: more careful, with longer lists */
} kw_guess;

/* Then memory is plentiful, and it is the waits between rounds that cost. */
static inline bool kw_queries_are_few(const kw_gpu *gpu, const kw_search_job *job) {
    return job->queries.rows <= gpu->multiprocessors;
}

/* The most shared memory that a launch of kw_settle may ask for. */
static inline int32_t kw_settle_bytes(const kw_gpu *gpu) {
    return gpu->shared_bytes - KW_SETTLE_STATIC_BYTES;
}

kw_guess kw_guess_for(const kw_gpu *gpu, const kw_search_job *job, bool is_raw);

/* Without a screen, the fewest queries need no guess if they can list every pair of the part. */
kw_guess kw_guess_plainly(const kw_gpu *gpu, const kw_search_job *job);

/* Of a slice as long as all before it, about k points beat the k-th best so far. That count is
 * gamma-distributed: at 6 deviations, under one query in a million passes this. */
double kw_most_survivors(double k, double deviations);

#endif
