/* One step of an optimiser: the device's own kernel, or else maps. */
#ifndef KW_NN_OPTIMIZER_H
#define KW_NN_OPTIMIZER_H

#include "devices/training.h"
#include "nn/algebra.h"

/* What the maps keep from step to step. It starts as zeros. */
typedef struct kw_descent_plan {
    kw_inner_map *sites[4];
    kw_buffer new_moments[2];
} kw_descent_plan;

void kw_descent_plan_destroy(kw_descent_plan *plan, kw_device *device);

/* All are dense, on the device, and of the algebra's type. */
typedef struct kw_descent_job {
    int64_t count;
    char *gradient, *parameters, *first, *second;
    kw_rates rates;
} kw_descent_job;

/* Neither cancelling nor a lack of memory can stop it half way. */
void kw_descend(kw_algebra *algebra, kw_descent_plan *plan, const kw_descent_job *job);

#endif
