/* Ranks disagree on a reduction's operation */
// test: status=nonzero flags=--check expect=MPI_SUM expect=MPI_MAX
#include "mishap.h"

static void mishap(void) {
    MPI_Allreduce(&rank, &value, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, WORLD);
}
