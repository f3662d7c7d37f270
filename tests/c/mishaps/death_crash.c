/* A rank crashes */
// test: status=nonzero expect="rank 1" expect=SIGSEGV
#include "mishap.h"

static void mishap(void) {
    if (rank == 1) raise(SIGSEGV);
    MPI_Barrier(WORLD);
}
