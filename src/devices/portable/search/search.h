/* Exact search on the portable kernels. A block of queries meets the part in rounds, over growing
 * slices of its shuffled rows, and each query's bound is fixed within a round. Each file here uses
 * only those below it:
 *
 *     search      the blocks and their rounds
 *     judge       exact keys, from a kernel in f64
 *     host_judge  or from the CPU's tiles, where the device has no f64
 *     screen      rules pairs out in f32
 *     round       what they share, and the results so far, which are the host's */
#ifndef KW_DEVICES_PORTABLE_SEARCH_SEARCH_H
#define KW_DEVICES_PORTABLE_SEARCH_SEARCH_H

#include "devices/portable/portable.h"
#include "devices/search.h"

/* What k-means knows beyond a job with k = 1. All of it is in host memory. */
typedef struct kw_labelling {
    kw_matrix queries; /* a copy of the job's */
    /* They take the place of the job's results: each query's nearest row, numbered from
     * `first_index`. If `hinted`, they come in as rows that are probably near. */
    int64_t *labels;
    bool hinted;
} kw_labelling;

/* As kw_search_table says. `labelling` may be NULL. */
kw_status kw_portable_find(kw_portable *portable, const kw_search_job *job,
                           const kw_labelling *labelling, kw_error *error);

#endif
