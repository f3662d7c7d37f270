/* Two pending receives overlap */
// test: status=nonzero flags=--check expect=overlaps expect=MPI_Irecv
#include "mishap.h"

static void mishap(void) {
    for (int i = 0; i < 2; i++) MPI_Irecv(values + i, 2, MPI_INT, 1 - rank, i, WORLD, requests + i);
    for (int i = 0; i < 2; i++) MPI_Send(&value, 1, MPI_INT, 1 - rank, i, WORLD);
    for (int i = 0; i < 2; i++) MPI_Wait(requests + i, IGNORE);
}
