/* A receive has the wrong tag */
// test: status=nonzero expect=deadlock expect="near miss: a message from that source is waiting, but has tag 1"
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 1, WORLD);
    else MPI_Recv(&value, 1, MPI_INT, 0, 2, WORLD, IGNORE);
    MPI_Barrier(WORLD);
}
