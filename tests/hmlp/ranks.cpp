/* The runtime calls, as two ranks. MPI starts once a process: given an argument, this program
 * starts it, and otherwise hmlp_init does. It is C++11, which is all that hmlp.h may need. */
#include <cstdio>
#include <cstdlib>

#include "hmlp.h"

#define EXPECT(condition) expect(condition, #condition)

static void expect(bool holds, const char *text) {
    if (holds) return;
    (void)fprintf(stderr, "not so: %s\n", text);
    exit(1);
}

int main(int argc, char **argv) {
    const bool caller_starts = argc > 1;
    EXPECT(hmlp_init() == HMLP_ERROR_SUCCESS);
    EXPECT(hmlp_get_mpi_rank() == 0 && hmlp_get_mpi_size() == 1);
    if (caller_starts) MPI_Init(&argc, &argv);
    EXPECT(hmlp_init(MPI_COMM_NULL) == HMLP_ERROR_INVALID_VALUE);
    EXPECT(hmlp_init(&argc, &argv) == HMLP_ERROR_SUCCESS);
    int rank = -1, stopped = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    EXPECT(hmlp_get_mpi_rank() == rank && hmlp_get_mpi_size() == 2);
    EXPECT(hmlp_finalize() == HMLP_ERROR_SUCCESS);
    EXPECT(hmlp_get_mpi_rank() == 0 && hmlp_get_mpi_size() == 1);
    MPI_Finalized(&stopped);
    EXPECT(stopped == !caller_starts);
    if (caller_starts) {
        MPI_Comm reversed;
        MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
        EXPECT(hmlp_init(&argc, &argv, reversed) == HMLP_ERROR_SUCCESS);
        EXPECT(hmlp_init() == HMLP_ERROR_SUCCESS);
        EXPECT(hmlp_get_mpi_rank() == 1 - rank && hmlp_get_mpi_size() == 2);
        MPI_Finalize();
    }
    EXPECT(hmlp_init(&argc, &argv) == HMLP_ERROR_SUCCESS);
    EXPECT(hmlp_finalize() == HMLP_ERROR_SUCCESS);
}
