#include "placement.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "base/system.h"
#include "runtime/device.h"
#include "runtime/options.h"

typedef struct seat {
    int number;  /* among the ranks of this machine */
    int sharers; /* of its CPUs, itself included */
} seat;

/* Launchers bind ranks to sets of CPUs that are equal or apart, so the first one names the set. */
static int first_cpu(void) {
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set)) return 0;
    int cpu = 0;
    while (cpu < CPU_SETSIZE - 1 && !CPU_ISSET(cpu, &set))
        cpu++;
    return cpu;
}

static kw_status find_seat(MPI_Comm all, seat *found, kw_error *error) {
    MPI_Comm machine, bound_alike;
    int code = MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    if (code) return kw_mpi_check(code, error);
    (void)MPI_Comm_rank(machine, &found->number);
    if (!(code = MPI_Comm_split(machine, first_cpu(), 0, &bound_alike))) {
        (void)MPI_Comm_size(bound_alike, &found->sharers);
        (void)MPI_Comm_free(&bound_alike);
    }
    (void)MPI_Comm_free(&machine);
    return kw_mpi_check(code, error);
}

typedef struct listing {
    char name[KW_DEVICE_NAME_SIZE], description[KW_DEVICE_DESCRIPTION_SIZE];
} listing;

/* Counts the working devices of the kind of `like`, and of its description if it has one. Number
 * `wanted` of them goes to `found`. */
static int count_alike(const listing *like, int wanted, listing *found) {
    const size_t length = strcspn(like->name, ":");
    int count = 0;
    bool has_met = false;
    for (int32_t position = 0;; position++) {
        listing entry;
        const kw_status status = kw_device_describe(position, entry.name, sizeof entry.name,
                                                    entry.description, sizeof entry.description);
        const bool is_of_kind =
            strcspn(entry.name, ":") == length && strncmp(entry.name, like->name, length) == 0;
        if (status == KW_LIMIT || (has_met && !is_of_kind)) return count;
        has_met = is_of_kind;
        if (is_of_kind && !status &&
            (!*like->description || strcmp(entry.description, like->description) == 0) &&
            count++ == wanted)
            *found = entry;
    }
}

static bool take_turn(const listing *like, int number, listing *own) {
    const int count = count_alike(like, -1, own);
    return count > 0 && count_alike(like, number % count, own);
}

static kw_status open_device(const char *device, const kw_context_options *options,
                             kw_context **context, kw_error *error) {
    return error->status =
               kw_context_create(device, options, context, error->message, sizeof error->message);
}

static bool is_auto(const char *device) {
    return !device || !*device || strcmp(device, "auto") == 0;
}

static kw_status open_own(const char *device, int number, const kw_context_options *options,
                          kw_context **context, kw_error *error) {
    const char *wanted = is_auto(device) ? getenv("KERNWELD_DEVICE") : device;
    const bool has_number =
        wanted && strchr(wanted, ':') && strpbrk(strchr(wanted, ':'), "0123456789");
    listing first, own;
    /* A context on the first GPU would take its memory, if only for a moment. */
    if ((is_auto(wanted) ? options->expected_work == INT64_MAX : strcmp(wanted, "cuda") == 0) &&
        take_turn(&(listing){"cuda", ""}, number, &own))
        return open_device(own.name, options, context, error);

    if (open_device(device, options, context, error)) return error->status;
    kw_context_device(*context, first.name, sizeof first.name, first.description,
                      sizeof first.description);
    if (has_number || strncmp(first.name, "cpu", 3) == 0 || !take_turn(&first, number, &own) ||
        strcmp(own.name, first.name) == 0)
        return KW_OK;
    kw_context_destroy(*context);
    return open_device(own.name, options, context, error);
}

kw_status kw_place_rank(const kw_transport *transport, const char *device,
                        const kw_context_options *given, kw_context **context, kw_error *error) {
    seat own = {0, 1};
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    if (find_seat(transport->communicator, &own, error) ||
        kw_options_read(&options, given, "kw_context_options", error))
        return error->status;
    if (options.threads == 0)
        options.threads = (int32_t)kw_clamp(kw_usable_cpus() / own.sharers, 1, KW_MOST_THREADS);
    return open_own(device, own.number, &options, context, error);
}
