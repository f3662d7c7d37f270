/* A message is probed but never received */
// test: status=nonzero flags=--check expect="a message of 4 bytes from rank 0 with tag 3" expect="never received"
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 3, WORLD);
    else MPI_Probe(0, 3, WORLD, IGNORE);
}
