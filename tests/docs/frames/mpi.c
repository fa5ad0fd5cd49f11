#include <mpi.h>

#include "usual.h"

#define load_own_rows(context, base, message) KW_OK /* usual.h has made them */

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm comm = MPI_COMM_WORLD;
#include "fragment.h"
    return end() || MPI_Finalize();
}
