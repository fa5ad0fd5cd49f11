/* Running under mpirun. libkernweld_mpi is loaded only then; a lone process is rank 0 of 1. */
#ifndef KW_CLI_RANKS_H
#define KW_CLI_RANKS_H

#include "report.h"

/* Whether a launcher has started this process as one of several. */
bool is_launched(void);

/* Opens the context that the ranks share. From here to leave_ranks, only rank 0 prints, and
 * complaints are held back. */
outcome join_ranks(const char *device, const kw_context_options *options, kw_context **context);

/* Gives every rank the outcome of the whole job. Rank 0 prints the cause of any failure. */
outcome leave_ranks(outcome result);

int rank_count(void);

/* It alone writes the results. */
bool is_first_rank(void);

typedef struct row_range {
    int64_t first, count;
} row_range;

/* This rank's even share. */
row_range share_of(int64_t rows);

/* Puts each rank's rows, of `row_size` bytes, in the first rank's `all`, which has `total`. */
outcome gather_rows(const void *own, int64_t rows, int64_t row_size, void *all, int64_t total);

#endif
