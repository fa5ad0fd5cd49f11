/* Compiles and launches spliced kernels: what maps and pairwise reductions share. All of it must be
 * called between kw_gpu_enter and kw_gpu_leave. */
#ifndef KW_DEVICES_CUDA_FORMULAS_COMPILED_H
#define KW_DEVICES_CUDA_FORMULAS_COMPILED_H

#include "devices/cuda/formulas/splice.h"
#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/formulas.h"

/* Zeroed until it is first launched. */
typedef struct kw_compiled {
    void *module, *function;
} kw_compiled;

/* Has the driver compile the splice, if `compiled` is still empty, and launches that. */
kw_status kw_compiled_launch(kw_gpu *gpu, kw_compiled *compiled, const kw_splice *splice,
                             kw_grid grid, kw_words *words, void *arguments, kw_error *error);

/* Waits for the work in flight. */
void kw_compiled_discard(kw_gpu *gpu, kw_compiled *compiled);

/* Work is counted in instructions. A launch should have at most this much: about 60 ms. */
double kw_launch_work(const kw_gpu *gpu);

/* Call before each launch, with a `backlog` that starts at 0. Waits whenever a launch's worth is in
 * flight, so that a long job reports its progress and can be cancelled. */
kw_status kw_pace(kw_gpu *gpu, double *backlog, double work, kw_error *error);

/* Merges the totals' parts, if they have any. */
kw_status kw_totals_gather(kw_gpu *gpu, kw_totals totals, kw_error *error);

#endif
