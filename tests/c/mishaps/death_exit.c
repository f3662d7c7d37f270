/* A rank exits with status 0 and no MPI_Finalize */
// test: status=nonzero expect="rank 1" expect="without calling MPI_Finalize"
#include "mishap.h"

static void mishap(void) {
    if (rank == 1) exit(0);
    MPI_Barrier(WORLD);
}
