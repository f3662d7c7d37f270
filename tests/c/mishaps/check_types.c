/* An int is received as a float */
// test: status=nonzero flags=--check expect="rank 0 sent MPI_INT by MPI_Send" expect="MPI_Recv takes MPI_FLOAT"
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    else MPI_Recv(&value, 1, MPI_FLOAT, 0, 0, WORLD, IGNORE);
}
