/* Every rank receives from any source */
// test: status=nonzero ranks=4 expect=deadlock expect="ranks 0-3: MPI_Recv" expect="any rank"
#include "mishap.h"

static void mishap(void) {
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
}
