/* The losses, as maps. */
#ifndef KW_NN_LOSS_H
#define KW_NN_LOSS_H

#include "kernweld_nn.h"
#include "nn/algebra.h"

enum { KW_LOSS_SITES = 6 };

/* What is kept from batch to batch. Start from a zeroed one. */
typedef struct kw_loss_plan {
    kw_buffer classes; /* 0, 1, 2 and so on */
    kw_buffer room;
    kw_inner_map *sites[KW_LOSS_SITES];
} kw_loss_plan;

void kw_loss_plan_destroy(kw_loss_plan *plan, kw_device *device);

/* All are dense, on the device, and of the algebra's type. */
typedef struct kw_loss_job {
    kw_loss_kind kind;
    int64_t lines, columns; /* of `out` */
    char *out, *targets;
    char *loss;     /* the mean; NaN if a label is bad */
    char *gradient; /* or NULL */
} kw_loss_job;

void kw_loss_run(kw_algebra *algebra, kw_loss_plan *plan, const kw_loss_job *job);

/* Fails with a message that names the first bad label. It reads them on the host. */
void kw_check_labels(kw_algebra *algebra, const kw_view *labels, int64_t classes);

#endif
