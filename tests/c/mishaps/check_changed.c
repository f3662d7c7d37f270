/* A send buffer is changed in flight */
// test: status=nonzero flags=--check expect="the buffer of MPI_Isend to rank 1" expect="changed"
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) {
        MPI_Isend(&value, 1, MPI_INT, 1, 0, WORLD, requests);
        value++;
        MPI_Wait(requests, IGNORE);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    }
}
