/* One step of an optimiser: the device's own kernel, or else maps. */
#ifndef KW_NN_OPTIMIZER_H
#define KW_NN_OPTIMIZER_H

#include "devices/training.h"
#include "nn/algebra.h"

enum { KW_OPTIMIZER_SITES = 4 };

/* All are dense, on the device, and of the algebra's type. */
typedef struct kw_descent_job {
    int64_t count;
    char *gradient, *parameters, *first, *second;
    kw_rates rates;
} kw_descent_job;

/* Cancelling cannot stop it half way. */
void kw_descend(kw_algebra *algebra, kw_inner_map *sites[KW_OPTIMIZER_SITES],
                const kw_descent_job *job);

#endif
