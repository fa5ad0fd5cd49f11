/* The generated code of the pairwise templates, and the choice between them. */
#ifndef KW_DEVICES_CUDA_FORMULAS_PAIRS_CODE_H
#define KW_DEVICES_CUDA_FORMULAS_PAIRS_CODE_H

#include "devices/cuda/formulas/ptx.h"
#include "devices/pairwise.h"

/* The files of templates/, but that the unrolled one is a setting of steps.cu. */
typedef enum {
    KW_PAIRS_DIRECT,
    KW_PAIRS_STAGED,
    KW_PAIRS_STEPS,
    KW_PAIRS_UNROLLED,
    KW_PAIRS_PRODUCTS,
    KW_PAIRS_HOPPER /* the same folds, on a GPU that `is_hopper` */
} kw_pairs_template;

/* One that takes any job. */
kw_pairs_template kw_pairs_template_of(const kw_pairwise_recipe *recipe);

/* The quickest for a large job. It may be slower to compile, or wasteful on few rows. */
kw_pairs_template kw_pairs_template_for_many(const kw_pairwise_recipe *recipe);

/* `recipe` is the kernel's own: its KW_COLLECT_SMALLEST keeps just one. */
kw_splice kw_pairs_splice(const kw_pairwise_recipe *recipe, kw_pairs_template kind,
                          int32_t capability);

#endif
