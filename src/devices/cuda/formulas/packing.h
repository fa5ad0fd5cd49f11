/* The cells of a fold, packed for the templates. */
#ifndef KW_DEVICES_CUDA_FORMULAS_PACKING_H
#define KW_DEVICES_CUDA_FORMULAS_PACKING_H

#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/formulas.h"
#include "devices/pairwise.h"

/* The device's kw_packing. */
typedef struct kw_gpu_packing {
    void *memory;
    int64_t bytes;
    bool takes_hopper; /* laid out for KW_PAIRS_HOPPER too */
    kw_packed_cells rows, columns;
} kw_gpu_packing;

/* Leaves a packing in the job, unless it has one. Call it inside KW_ON_GPU. */
kw_status kw_gpu_pack(kw_gpu *gpu, const kw_pairwise_recipe *recipe, const kw_pairwise_job *job,
                      kw_error *error);

/* Sets the maps, for a packing that `takes_hopper`. */
kw_status kw_gpu_map_halves(const kw_gpu *gpu, const kw_gpu_packing *packing, int64_t depth,
                            kw_hopper_pairs_arguments *arguments, kw_error *error);

void kw_gpu_unpack(kw_device *device, kw_packing *kept);

#endif
