/* One rank skips a non-blocking allreduce and finalizes */
// test: status=nonzero ranks=3 expect=MPI_Wait expect="rank 1 of MPI_COMM_WORLD has finalized"
#include "mishap.h"

static void mishap(void) {
    if (rank == 1) return;
    MPI_Iallreduce(&rank, &value, 1, MPI_INT, MPI_SUM, WORLD, requests);
    MPI_Wait(requests, IGNORE);
}
