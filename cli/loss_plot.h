/* The picture of a training: its losses, epoch by epoch. */
#ifndef KW_CLI_LOSS_PLOT_H
#define KW_CLI_LOSS_PLOT_H

#include "output.h"

typedef struct epoch_losses {
    double training, validation; /* the second is NaN if nothing is held out */
} epoch_losses;

/* `losses[0]` belongs to epoch `first`. */
outcome plot_losses(const epoch_losses *losses, int64_t first, int64_t count, kw_output *file);

#endif
