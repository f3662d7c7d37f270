/* A small message goes to a rank that has finalized */
// test: status=nonzero flags=--check expect="MPI_Send to rank 1" expect="finalized"
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
}
