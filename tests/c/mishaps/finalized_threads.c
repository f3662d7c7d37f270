/* Receive from a finalized rank under MPI_THREAD_MULTIPLE */
// test: status=nonzero expect=MPI_Recv expect="rank 1 of MPI_COMM_WORLD has finalized"
#define THREADS
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, IGNORE);
}
