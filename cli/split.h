/* Which samples are learnt and which are held out, and this rank's share of each. */
#ifndef KW_CLI_SPLIT_H
#define KW_CLI_SPLIT_H

#include "ranks.h"

/* Fill in the first two, zero the rest, and free `rows` in any case. */
typedef struct split {
    uint64_t seed;
    double validation;

    int64_t learnt, held; /* by all ranks */
    int64_t own_learnt, own_held;
    int64_t *rows; /* of the file: those that this rank learns, then those that it holds out */
} split;

/* The same for any count of ranks. */
outcome draw_split(split *self, int64_t total);

#endif
