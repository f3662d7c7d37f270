/* One rank skips a barrier and finalizes */
// test: status=nonzero ranks=4 expect=MPI_Barrier expect="rank 1 of MPI_COMM_WORLD has finalized"
#include "mishap.h"

static void mishap(void) {
    if (rank != 1) MPI_Barrier(WORLD);
}
