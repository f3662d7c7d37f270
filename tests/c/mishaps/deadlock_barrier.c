/* One rank receives while the others are in a barrier */
// test: status=nonzero ranks=4 expect=deadlock expect="rank 0: MPI_Recv" expect=MPI_Barrier
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, IGNORE);
    MPI_Barrier(WORLD);
}
