/* Wildcard receive after all senders have finalized */
// test: status=nonzero ranks=4 expect="every other rank of MPI_COMM_WORLD has finalized"
#include "mishap.h"

static void mishap(void) {
    if (rank != 0) MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
    for (int i = 0; rank == 0 && i < size; i++) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
}
