/* A ring of synchronous sends */
// test: status=nonzero ranks=4 expect="ranks 0-3: MPI_Ssend" expect="its own rank +1" expect="cycle: 0 -> 1 -> 2 -> 3 -> 0"
// test: status=nonzero ranks=4 flags="-launcher fork -hosts a:2,b:2" env=CAMPION_TCP_INTERFACES=lo expect="ranks 0-3: MPI_Ssend"
#include "mishap.h"

static void mishap(void) {
    MPI_Ssend(&value, 1, MPI_INT, (rank + 1) % size, 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD, IGNORE);
}
