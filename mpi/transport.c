#include "transport.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "base/sizes.h"
#include "kernweld_mpi.h"

/* Of one message. MPI counts in an int, and a reduction takes as much again for itself. */
static const int64_t MOST_BYTES = 8 * KW_MIB;

kw_status kw_mpi_check(int code, kw_error *error) {
    if (code == MPI_SUCCESS) return KW_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    (void)MPI_Error_string(code, text, &length);
    return kw_fail(error, KW_DEVICE_FAILED, "MPI failed: %s", text);
}

/* MPI gives an operation no argument of ours, but calls it on the thread that asked for it. */
static _Thread_local struct {
    kw_merge *merge;
    int64_t size;
} folding;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature */
static void merge_items(void *other, void *into, int *count, MPI_Datatype *type) {
    (void)type;
    folding.merge(into, other, *count, folding.size);
}

static kw_status fold(kw_peers *peers, void *items, int64_t count, int64_t size, kw_merge *merge,
                      kw_error *error) {
    const kw_transport *self = (kw_transport *)peers;
    if (size > INT_MAX)
        return kw_fail(error, KW_LIMIT, "a row of %" PRId64 " bytes is too long for MPI", size);
    MPI_Datatype type;
    int code = MPI_Type_contiguous((int)size, MPI_BYTE, &type);
    if (code) return kw_mpi_check(code, error);
    code = MPI_Type_commit(&type);
    folding.merge = merge;
    folding.size = size;
    const int64_t most = kw_max(1, MOST_BYTES / size);
    for (int64_t first = 0; first < count && !code; first += most)
        code =
            MPI_Allreduce(MPI_IN_PLACE, (char *)items + first * size,
                          (int)kw_min(most, count - first), type, self->merge, self->communicator);
    (void)MPI_Type_free(&type);
    return kw_mpi_check(code, error);
}

static kw_status broadcast(kw_peers *peers, void *data, int64_t bytes, int32_t from,
                           kw_error *error) {
    int code = MPI_SUCCESS;
    for (int64_t done = 0; done < bytes && !code; done += MOST_BYTES)
        code = MPI_Bcast((char *)data + done, (int)kw_min(MOST_BYTES, bytes - done), MPI_BYTE, from,
                         ((kw_transport *)peers)->communicator);
    return kw_mpi_check(code, error);
}

/* A part ends with a message that is short, if need be empty. */
kw_status kw_transport_gather(kw_transport *self, const char *part, int64_t size, char *whole,
                              kw_error *error) {
    int code = MPI_SUCCESS;
    for (int64_t done = 0; self->peers.rank > 0 && done <= size && !code; done += MOST_BYTES)
        code = MPI_Send(size ? part + done : part, (int)kw_min(MOST_BYTES, size - done), MPI_BYTE,
                        0, 0, self->communicator);
    for (int rank = 1; self->peers.rank == 0 && rank < self->peers.count && !code;) {
        MPI_Status message;
        int bytes = 0;
        if (!(code = MPI_Probe(rank, 0, self->communicator, &message)) &&
            !(code = MPI_Get_count(&message, MPI_BYTE, &bytes)))
            code = MPI_Recv(bytes ? whole + size : whole, bytes, MPI_BYTE, rank, 0,
                            self->communicator, MPI_STATUS_IGNORE);
        size += bytes;
        rank += bytes < MOST_BYTES;
    }
    return kw_mpi_check(code, error);
}

static void close_transport(kw_peers *peers) {
    kw_transport *self = (kw_transport *)peers;
    int ended = 0;
    (void)MPI_Finalized(&ended);
    if (!ended && self->merge != MPI_OP_NULL) (void)MPI_Op_free(&self->merge);
    if (!ended && self->communicator != MPI_COMM_NULL) (void)MPI_Comm_free(&self->communicator);
    if (!ended && self->started_mpi) (void)MPI_Finalize();
    free(self);
}

static kw_status start_mpi(kw_transport *self, bool may_start, kw_error *error) {
    int started = 0, ended = 0, level;
    (void)MPI_Initialized(&started);
    (void)MPI_Finalized(&ended);
    if (ended) return kw_fail(error, KW_INVALID, "MPI has been finalized");
    if (started) return KW_OK;
    if (!may_start)
        return kw_fail(error, KW_INVALID,
                       "MPI has not been started, or the communicator is of another MPI than the "
                       "one that libkernweld_mpi was built with");
    if (kw_mpi_check(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level), error))
        return error->status;
    self->started_mpi = true;
    return KW_OK;
}

static kw_status join(kw_transport *self, int64_t communicator, kw_error *error) {
    const bool is_world = communicator == KW_MPI_WORLD;
    if (start_mpi(self, is_world, error)) return error->status;
    MPI_Comm given = is_world ? MPI_COMM_WORLD : MPI_Comm_f2c((MPI_Fint)communicator);
    int joins_two_groups = 0;
    if (!given || given == MPI_COMM_NULL || MPI_Comm_test_inter(given, &joins_two_groups) ||
        joins_two_groups)
        return kw_fail(error, KW_INVALID, "%" PRId64 " is no communicator of one group",
                       communicator);
    int code = MPI_Comm_dup(given, &self->communicator);
    if (!code) code = MPI_Comm_rank(self->communicator, &self->peers.rank);
    if (!code) code = MPI_Comm_size(self->communicator, &self->peers.count);
    if (!code) code = MPI_Op_create(merge_items, true, &self->merge);
    return kw_mpi_check(code, error);
}

kw_status kw_transport_open(int64_t communicator, kw_transport **transport, kw_error *error) {
    kw_transport *self = *transport = malloc(sizeof *self);
    if (!self) return kw_fail(error, KW_NO_MEMORY, "out of memory for a communicator");
    *self = (kw_transport){{.fold = fold, .broadcast = broadcast, .close = close_transport},
                           .communicator = MPI_COMM_NULL,
                           .merge = MPI_OP_NULL};
    const kw_status status = join(self, communicator, error);
    if (status) {
        close_transport(&self->peers);
        *transport = NULL;
    }
    return status;
}
