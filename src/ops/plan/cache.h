/* A context's compiled kernels, found by their recipe. It keeps the most recently used, within a
 * bound. For tasks only. */
#ifndef KW_OPS_PLAN_CACHE_H
#define KW_OPS_PLAN_CACHE_H

#include "devices/pairwise.h"
#include "runtime/context.h"

/* Either kind: the other's programs are NULL. */
typedef struct kw_recipe {
    kw_map_recipe map;
    kw_pairwise_recipe pairs;
    /* Where it was last found, which saves the search. Zero to start with. */
    int32_t entry;
    int64_t serial;
} kw_recipe;

/* NULL if it is not there. A kernel lasts until the next one is compiled. */
kw_runnable *kw_cache_find(kw_context *context, kw_recipe *recipe);

/* Compiles it if it is not there. */
kw_status kw_cache_get(kw_context *context, kw_recipe *recipe, kw_runnable **kernel,
                       kw_error *error);

#endif
