/* A receive is on the wrong communicator */
// test: status=nonzero expect=deadlock expect="such a message is waiting, but on copy"
#include "mishap.h"

static void mishap(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_set_name(copy, "copy");
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, copy);
    else MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    MPI_Barrier(WORLD);
}
