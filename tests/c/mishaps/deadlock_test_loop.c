/* Two ranks test for ever */
// test: status=endless env=CAMPION_DEADLOCK_QUIET_SECONDS=1 expect="warning: possible deadlock" expect="a loop of tests"
#include "mishap.h"

static void mishap(void) {
    MPI_Irecv(values, 1, MPI_INT, 1 - rank, 0, WORLD, requests);
    for (value = 0; !value; usleep(500)) MPI_Test(requests, &value, IGNORE);
}
