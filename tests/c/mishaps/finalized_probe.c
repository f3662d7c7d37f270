/* Probe for a rank that has finalized */
// test: status=nonzero expect=MPI_Probe expect="rank 1 of MPI_COMM_WORLD has finalized"
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) MPI_Probe(1, 0, WORLD, IGNORE);
}
