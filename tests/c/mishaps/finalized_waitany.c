/* Waitany on receives from ranks that have all finalized */
// test: status=nonzero ranks=3 expect=MPI_Waitany expect="has finalized"
#include "mishap.h"

static void mishap(void) {
    if (rank != 0) return;
    for (int i = 0; i < 2; i++) MPI_Irecv(values + i, 1, MPI_INT, 1 + i, 0, WORLD, requests + i);
    MPI_Waitany(2, requests, &value, IGNORE);
}
