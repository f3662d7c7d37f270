/* A rank receives from itself */
// test: status=nonzero ranks=1,alone expect=deadlock expect=deadlock_self.c:6
#include "mishap.h"

static void mishap(void) {
    MPI_Recv(&value, 1, MPI_INT, rank, 0, WORLD, IGNORE);
}
