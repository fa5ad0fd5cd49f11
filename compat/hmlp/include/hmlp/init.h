/* Part of hmlp.h: hmlp_init. It is compiled with the program, against the program's own MPI or
 * none, so that one libhmlp serves them all. */
#ifndef HMLP_INIT_H
#define HMLP_INIT_H

namespace hmlp_detail {

struct world {
    int rank, size;    /* a size of 0: MPI is not running */
    int (*stop)(void); /* MPI_Finalize, if this call started MPI */
};

HMLP_API hmlpError_t start(world joined);

} // namespace hmlp_detail

#if defined(HMLP_USE_MPI) || defined(MPI_VERSION)
#include <mpi.h>

namespace hmlp_detail {

static inline hmlpError_t join(bool may_start, int *argc, char ***argv, MPI_Comm comm) {
    if (comm == MPI_COMM_NULL) return HMLP_ERROR_INVALID_VALUE;
    world joined = {0, 0, nullptr};
    int started = 0, stopped = 0, level = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&stopped);
    if (may_start && !started) {
        if (MPI_Init_thread(argc, argv, MPI_THREAD_MULTIPLE, &level) != MPI_SUCCESS)
            return HMLP_ERROR_EXECUTION_FAILED;
        joined.stop = [] {
            int done = 0;
            MPI_Finalized(&done);
            return done ? 0 : MPI_Finalize();
        };
    }
    if ((started || joined.stop) && !stopped &&
        (MPI_Comm_rank(comm, &joined.rank) != MPI_SUCCESS ||
         MPI_Comm_size(comm, &joined.size) != MPI_SUCCESS))
        return HMLP_ERROR_INVALID_VALUE;
    return start(joined);
}

} // namespace hmlp_detail

#else

/* Enough for a program that names MPI's types, and runs as one process. */
typedef int MPI_Comm;
typedef int MPI_Datatype;
typedef int MPI_Message;
typedef int MPI_Op;
typedef int MPI_Request;
typedef struct {
    int MPI_SOURCE, MPI_TAG, MPI_ERROR;
} MPI_Status;

#define MPI_SUCCESS 0
#define MPI_COMM_NULL 0
#define MPI_COMM_WORLD 1
#define MPI_COMM_SELF 2

namespace hmlp_detail {

static inline hmlpError_t join(bool, int *, char ***, MPI_Comm) {
    return start(world{0, 0, nullptr});
}

} // namespace hmlp_detail

#endif

/* The forms with argc start MPI if nothing has. The first communicator given counts until
 * hmlp_finalize; the default is MPI_COMM_WORLD. */
static inline hmlpError_t hmlp_init(int *argc, char ***argv, MPI_Comm comm) {
    return hmlp_detail::join(true, argc, argv, comm);
}

static inline hmlpError_t hmlp_init(int *argc, char ***argv) {
    return hmlp_init(argc, argv, MPI_COMM_WORLD);
}

static inline hmlpError_t hmlp_init(MPI_Comm comm) {
    return hmlp_detail::join(false, nullptr, nullptr, comm);
}

static inline hmlpError_t hmlp_init() {
    return hmlp_init(MPI_COMM_WORLD);
}

#endif
