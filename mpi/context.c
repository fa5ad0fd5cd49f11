/* The public calls. A context is given its peers from here, so this library goes only with the
 * libkernweld that it was built beside. */
#include "runtime/context.h"

#include <inttypes.h>
#include <string.h>

#include "kernweld_mpi.h"
#include "placement.h"

static kw_status tell(kw_status status, const kw_error *error, char *message, int64_t size) {
    kw_text_copy(message, size, status ? error->message : "");
    return status;
}

static kw_status check_version(kw_error *error) {
    const int32_t ours = KW_VERSION_MAJOR * 10000 + KW_VERSION_MINOR * 100 + KW_VERSION_PATCH;
    if (kw_version() == ours) return KW_OK;
    return kw_fail(error, KW_UNSUPPORTED, "libkernweld_mpi is version %d, but libkernweld is %d",
                   ours, kw_version());
}

static kw_status create(int64_t communicator, const char *device, const kw_context_options *options,
                        kw_context **created, kw_error *error) {
    kw_transport *transport;
    if (kw_transport_open(communicator, &transport, error)) return error->status;
    kw_peers *peers = &transport->peers;
    kw_context *context = NULL;
    kw_status status = kw_place_rank(transport, device, options, &context, error);
    if (!status) status = check_version(error);
    if (!status && !created)
        status = kw_fail(error, KW_INVALID, "the place for the context is NULL");
    const kw_status shared = peers->count > 1 ? kw_peers_conclude(peers, status, error) : status;
    if (status || shared) {
        kw_context_destroy(context);
        peers->close(peers);
        return shared;
    }
    peers->memory = &context->memory;
    context->peers = peers;
    context->queue.eager = true; /* so that MPI is called from the caller's thread */
    *created = context;
    return KW_OK;
}

kw_status kw_mpi_context_create(int64_t communicator, const char *device,
                                const kw_context_options *options, kw_context **context,
                                char *message, int64_t message_size) {
    if (context) *context = NULL;
    kw_error error;
    const kw_status status = create(communicator, device, options, context, &error);
    return tell(status, &error, message, message_size);
}

int32_t kw_mpi_rank(const kw_context *context, int32_t *count) {
    const kw_peers *peers = context ? context->peers : NULL;
    if (count) *count = peers ? peers->count : 1;
    return peers ? peers->rank : 0;
}

kw_status kw_mpi_agree(kw_context *context, kw_status status, char *message, int64_t message_size) {
    kw_peers *peers = context ? kw_context_peers(context) : NULL;
    if (!peers) return status;
    kw_error error = {status, ""};
    if (status && message && message_size > 0)
        kw_text_copy(error.message, sizeof error.message, message);
    return tell(kw_peers_await(peers, status, &error), &error, message, message_size);
}

static kw_status check_sizes(kw_peers *peers, const void *part, int64_t size, const void *whole,
                             int64_t whole_size, kw_error *error) {
    if (size < 0 || (size > 0 && !part))
        return kw_fail(error, KW_INVALID, "part is NULL, or its size is negative");
    kw_shard shard;
    if (kw_peers_meet(peers, &(kw_agenda){.call = "kw_mpi_gather"}, size, &shard, error))
        return error->status;
    if ((peers && peers->rank > 0) || (shard.total == whole_size && (whole || whole_size == 0)))
        return KW_OK;
    return kw_fail(error, KW_INVALID, "the parts have %" PRId64 " bytes, but whole has %" PRId64,
                   shard.total, whole ? whole_size : 0);
}

kw_status kw_mpi_gather(kw_context *context, const void *part, int64_t size, void *whole,
                        int64_t whole_size, char *message, int64_t message_size) {
    kw_peers *peers = context ? kw_context_peers(context) : NULL;
    kw_error error;
    kw_status status = check_sizes(peers, part, size, whole, whole_size, &error);
    if (peers) status = kw_peers_conclude(peers, status, &error);
    if (!status && size > 0 && whole && part && kw_mpi_rank(context, NULL) == 0)
        memmove(whole, part, (size_t)size);
    if (!status && peers)
        status = kw_transport_gather((kw_transport *)peers, part, size, whole, &error);
    return tell(status, &error, message, message_size);
}
