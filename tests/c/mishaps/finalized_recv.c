/* Receive from a rank that has finalized */
// test: status=nonzero expect="rank 0" expect=MPI_Recv expect="rank 1 of MPI_COMM_WORLD has finalized"
// test: status=nonzero env=CAMPION_TRANSPORT=tcp env=CAMPION_TCP_INTERFACES=lo expect="rank 1 of MPI_COMM_WORLD has finalized"
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, IGNORE);
}
