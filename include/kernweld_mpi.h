/* libkernweld_mpi: one job over the ranks of a communicator. These comments are its reference;
 * docs/mpi.md has examples and the traffic.
 *
 *     kw_mpi_context_create(MPI_Comm_c2f(comm), "auto", NULL, &context, message, sizeof message);
 *     kw_array_wrap(context, KW_F32, 2, shape, NULL, own_rows, 0, &base);
 *     kw_knn(context, base, queries, 10, NULL, NULL, distances, indices);
 *
 * On such a context, the calls below are collective. Each rank gives its own rows, perhaps none,
 * and they count on from those of the ranks before it. All else must be the same on every rank.
 *
 *     call                       own rows                   every rank gets
 *     kw_knn, kw_index_search    the base and its mask      the neighbours of the queries, or in a
 *                                                           self-search those of its own rows
 *     kw_kmeans                  the points and weights     the centres, and its own rows' labels
 *     kw_plan_run, if pairwise   the j side                 the reduction; or its own j, of a
 *                                                           result that has j
 *     kw_net_fit, kw_net_step    the samples and targets    the same network
 *     kw_net_evaluate            likewise                   the loss over all samples
 *
 * A collective call waits for its work. If it fails on any rank, it fails on all, with that rank's
 * status and its message, which starts as in "rank 2: ". A radius search is refused. Every other
 * call stays on its own rank.
 *
 * Collective calls must come in one order on all ranks, and from one thread at a time. If futures
 * or other threads use the context, MPI must allow MPI_THREAD_SERIALIZED. */
#ifndef KERNWELD_MPI_H
#define KERNWELD_MPI_H

#include "kernweld.h"

#ifdef __cplusplus
extern "C" {
#endif

/* In place of a communicator: all ranks. If MPI has not been started, the context starts it, and
 * ends it when it is destroyed. */
#define KW_MPI_WORLD INT64_MAX

/* Collective. As kw_context_create, for the communicator whose MPI_Comm_c2f is given; it is
 * duplicated. The ranks of a machine take its GPUs in turn, unless `device` gives a number, and by
 * default divide the CPUs that they share. Destroy the context before MPI_Finalize. */
KW_API kw_status KW_CALL kw_mpi_context_create(int64_t communicator, const char *device,
                                               const kw_context_options *options,
                                               kw_context **context, char *message,
                                               int64_t message_size);

/* Returns this process's rank, and gives their `count` unless that is NULL. Any other context is
 * rank 0 of 1. */
KW_API int32_t KW_CALL kw_mpi_rank(const kw_context *context, int32_t *count);

/* Collective. Shares the outcome of whatever a rank has done by itself. `message` holds the cause
 * if `status` is a failure. Both become those of the lowest rank that has failed, if any has.
 *
 * A rank may come here in place of any number of collective calls. Those then fail on the other
 * ranks, and it waits until they have come too. */
KW_API kw_status KW_CALL kw_mpi_agree(kw_context *context, kw_status status, char *message,
                                      int64_t message_size);

/* Collective. Puts each rank's `size` bytes, in their order, into rank 0's `whole`, which they must
 * fill. Rank 0's part may be in its place already. The others' `whole` is not used. */
KW_API kw_status KW_CALL kw_mpi_gather(kw_context *context, const void *part, int64_t size,
                                       void *whole, int64_t whole_size, char *message,
                                       int64_t message_size);

#ifdef __cplusplus
}
#endif

#endif
