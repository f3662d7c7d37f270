/* Two ranks both send a small message first */
// test: status=nonzero flags=--check expect=deadlock expect="only because small sends are buffered"
#include "mishap.h"

static void mishap(void) {
    MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
}
