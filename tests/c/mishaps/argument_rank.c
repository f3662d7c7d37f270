/* Send to a rank that does not exist */
// test: status=nonzero expect="dest is 2, but the ranks of MPI_COMM_WORLD are 0 to 1"
#include "mishap.h"

static void mishap(void) {
    MPI_Send(&value, 1, MPI_INT, size, 0, WORLD);
}
