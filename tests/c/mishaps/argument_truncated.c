/* A message is longer than its receive */
// test: status=nonzero expect="rank 0 sent 8 bytes"
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) MPI_Send(values, 2, MPI_INT, 1, 0, WORLD);
    else MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}
