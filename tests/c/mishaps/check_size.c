/* Ranks disagree on the size of a non-blocking broadcast */
// test: status=nonzero flags=--check expect="4 bytes" expect="8 bytes"
#include "mishap.h"

static void mishap(void) {
    MPI_Ibcast(values, 1 + rank, MPI_INT, 0, WORLD, requests);
    MPI_Wait(requests, IGNORE);
    MPI_Barrier(WORLD);
}
