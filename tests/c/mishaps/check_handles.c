/* A communicator and a datatype are never freed */
// test: flags=--check status=0 expect="1 communicator, 1 datatype"
#include "mishap.h"

static void mishap(void) {
    MPI_Comm copy;
    MPI_Datatype pair;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Type_contiguous(2, MPI_INT, &pair);
}
