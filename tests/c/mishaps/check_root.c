/* Ranks disagree on a root */
// test: status=nonzero flags=--check expect="root 0" expect="root 1" expect=MPI_Bcast
#include "mishap.h"

static void mishap(void) {
    MPI_Bcast(&value, 1, MPI_INT, rank, WORLD);
}
