/* The grammar of descriptions, which docs/networks.md gives. */
#ifndef KW_NN_DESCRIPTION_H
#define KW_NN_DESCRIPTION_H

#include "nn/chain.h"

#define KW_MOST_SAMPLE_VALUES ((int64_t)1 << 31)

/* Gives a chain that has its input the modules, shaped, and its output. */
kw_status kw_description_read(const char *text, kw_chain *chain, kw_error *error);

#endif
