/* Shares a machine's devices and CPUs among the ranks on it. */
#ifndef KW_MPI_PLACEMENT_H
#define KW_MPI_PLACEMENT_H

#include "transport.h"

/* Collective, though a failure is only this rank's. Otherwise as kw_context_create. */
kw_status kw_place_rank(const kw_transport *transport, const char *device,
                        const kw_context_options *given, kw_context **context, kw_error *error);

#endif
