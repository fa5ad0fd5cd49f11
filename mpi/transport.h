/* A context's peers, over a communicator. */
#ifndef KW_MPI_TRANSPORT_H
#define KW_MPI_TRANSPORT_H

#include <mpi.h>

#include "runtime/peers.h"

typedef struct kw_transport {
    kw_peers peers; /* its `close` frees the transport */
    MPI_Comm communicator;
    MPI_Op merge;
    bool started_mpi;
} kw_transport;

/* Collective. `communicator` is as kw_mpi_context_create takes it. */
kw_status kw_transport_open(int64_t communicator, kw_transport **transport, kw_error *error);

/* Collective. The parts of ranks from 1 on go to rank 0's `whole`, after its own `size` bytes. */
kw_status kw_transport_gather(kw_transport *self, const char *part, int64_t size, char *whole,
                              kw_error *error);

/* Turns what an MPI call returned into a status. */
kw_status kw_mpi_check(int code, kw_error *error);

#endif
