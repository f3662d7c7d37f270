/* Synchronous send to a rank that has finalized */
// test: status=nonzero expect=MPI_Ssend expect="has finalized"
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) MPI_Ssend(&value, 1, MPI_INT, 1, 0, WORLD);
}
