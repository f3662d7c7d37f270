/* A rank is killed */
// test: status=nonzero expect="rank 1" expect=SIGKILL
#include "mishap.h"

static void mishap(void) {
    if (rank == 1) raise(SIGKILL);
    MPI_Barrier(WORLD);
}
