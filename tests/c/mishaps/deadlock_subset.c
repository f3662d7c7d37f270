/* Two ranks deadlock while the others compute */
// test: status=nonzero ranks=4 expect="deadlock: ranks 0-1 can only"
#include "mishap.h"

static void mishap(void) {
    if (rank < 2) MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
    else sleep(100);
}
