/* Two ranks both send 4 MiB first */
// test: status=nonzero expect=deadlock expect="to receive 4194304 bytes"
#include "mishap.h"

static void mishap(void) {
    MPI_Send(values, 1 << 20, MPI_INT, 1 - rank, 0, WORLD);
    MPI_Recv(values, 1 << 20, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
}
