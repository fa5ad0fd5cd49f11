#include "ranks.h"

#include <stdlib.h>
#include <string.h>

#include "base/library.h"
#include "base/sizes.h"
#include "kernweld_mpi.h"
#include "progress.h"

static const char LIBRARY[] = KW_SONAME("kernweld_mpi");

typedef kw_status KW_CALL creator(int64_t, const char *, const kw_context_options *, kw_context **,
                                  char *, int64_t);
typedef int32_t KW_CALL locator(const kw_context *, int32_t *);
typedef kw_status KW_CALL agreer(kw_context *, kw_status, char *, int64_t);
typedef kw_status KW_CALL gatherer(kw_context *, const void *, int64_t, void *, int64_t, char *,
                                   int64_t);

static struct {
    kw_library *library;
    kw_context *context; /* NULL in a lone process */
    int32_t rank, count;
    char complaint[KW_MESSAGE_SIZE];
} job = {.count = 1};

/* The first of two variables that is set: Open MPI's, then that of MPICH and Slurm. Or -1. */
static int64_t launchers_number(const char *name, const char *other) {
    const char *text = getenv(name) ? getenv(name) : getenv(other);
    return text ? strtoll(text, NULL, 10) : -1;
}

static int64_t launched_count(void) {
    return launchers_number("OMPI_COMM_WORLD_SIZE", "PMI_SIZE");
}

bool is_launched(void) {
    const char *wish = getenv("KERNWELD_MPI");
    if (wish && *wish) return strcmp(wish, "0") != 0;
    return launched_count() > 1 || (launched_count() < 0 && getenv("PMIX_RANK"));
}

outcome join_ranks(const char *device, const kw_context_options *options, kw_context **context) {
    if (!(job.library = kw_library_open(LIBRARY)))
        return fail("this is one of several ranks, but %s or its MPI cannot be loaded; set "
                    "KERNWELD_MPI=0 to have each run by itself",
                    LIBRARY);
    creator *create = (creator *)kw_library_find(job.library, "kw_mpi_context_create");
    char message[KW_MESSAGE_SIZE];
    if (create(KW_MPI_WORLD, device, options, context, message, sizeof message))
        return fail("%s", message);
    job.rank = ((locator *)kw_library_find(job.library, "kw_mpi_rank"))(*context, &job.count);
    if (launched_count() > job.count)
        return fail("the launcher is of another MPI than the one that %s was built with", LIBRARY);
    job.context = *context;
    hold_reports(job.complaint, job.rank > 0);
    catch_interrupts(); /* or rank 0 would wait for the dead, and leave its drafts */
    return SUCCESS;
}

outcome leave_ranks(outcome result) {
    if (!job.context) return result;
    agreer *agree = (agreer *)kw_library_find(job.library, "kw_mpi_agree");
    const kw_status status =
        agree(job.context, result ? KW_INVALID : KW_OK, job.complaint, sizeof job.complaint);
    job.context = NULL;
    hold_reports(NULL, job.rank > 0);
    if (status) complain("%s", job.complaint);
    return result || !status ? result : FAILURE;
}

int rank_count(void) {
    return job.count;
}

bool is_first_rank(void) {
    return job.rank == 0;
}

row_range share_of(int64_t rows) {
    const int64_t each = rows / job.count, longer = rows % job.count;
    return (row_range){each * job.rank + kw_min(job.rank, longer), each + (job.rank < longer)};
}

outcome gather_rows(const void *own, int64_t rows, int64_t row_size, void *all, int64_t total) {
    if (!job.context) {
        memmove(all, own, (size_t)(rows * row_size));
        return SUCCESS;
    }
    gatherer *gather = (gatherer *)kw_library_find(job.library, "kw_mpi_gather");
    char message[KW_MESSAGE_SIZE];
    if (gather(job.context, own, rows * row_size, all, total * row_size, message, sizeof message))
        return fail("%s", message);
    return SUCCESS;
}
