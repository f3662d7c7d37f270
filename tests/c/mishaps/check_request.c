/* A request is never completed */
// test: status=nonzero flags=--check expect="MPI_Irecv from rank 1 with tag 3" expect="never completed" expect="(posted at check_request.c:6)"
#include "mishap.h"

static void mishap(void) {
    if (rank == 0) MPI_Irecv(&value, 1, MPI_INT, 1, 3, WORLD, requests);
}
