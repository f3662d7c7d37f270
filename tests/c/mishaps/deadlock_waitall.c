/* Waitall on a receive and on a barrier that the other rank never starts */
// test: status=nonzero expect=deadlock expect=MPI_Waitall
#include "mishap.h"

static void mishap(void) {
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    MPI_Ibarrier(WORLD, requests);
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, requests + 1);
    MPI_Status statuses[2];
    MPI_Waitall(2, requests, statuses);
}
