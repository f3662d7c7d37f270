/* One rank broadcasts while the other reduces */
// test: status=nonzero flags=--check expect="different collectives" expect=MPI_Bcast expect=MPI_Reduce
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    else MPI_Reduce(&rank, &value, 1, MPI_INT, MPI_SUM, 0, WORLD);
}
